"""Threads, interrupts and leaks: a trace leaves nothing behind, however it ends."""

import concurrent.futures
import gc
import sys
import threading
import weakref

import pytest
import tensorflow as tf

import autocf
from autocf.signals import current, traces
from autocf.staging import conversion, trace


class Meter:
    def __init__(self):
        self.total, self.seen = 0.0, []

    def add(self, x):
        if x > 2:
            raise ValueError("too large")
        self.total += x
        self.seen.append(x)


def measure(xs, meter):
    meter.total, meter.seen = 0.0, []
    for x in xs:
        if x < 0:
            break
        try:
            meter.add(x)
        except ValueError:
            meter.total -= 1
    return meter.total + len(meter.seen)


XS = tf.constant([1.0, 3.0, 2.0, -1.0, 1.0])


def assert_clean(meter, seen):
    assert trace.local.trace is None and current.staged is None and not traces and not conversion._swapped
    assert tf.executing_eagerly()
    assert meter.total == 0.0 and meter.seen is seen and not seen


def test_eight_threads_trace_and_call_at_once():
    shared, barrier = autocf.function(lambda xs: measure(xs, Meter())), threading.Barrier(8)

    def work(number):
        own, xs = autocf.function(lambda xs: measure(xs, Meter()) + number), XS[: 2 + number % 3]
        barrier.wait()
        return [(float(own(xs)) - number, float(shared(xs)), float(measure(xs, Meter()))) for _ in range(5)]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        rows = [row for rows in pool.map(work, range(8)) for row in rows]
    assert len(rows) == 40 and all(own == shared == eager for own, shared, eager in rows)
    assert not conversion._swapped


class Interrupter:
    """Raises at the start of the n-th call of a function of staging, as a signal may."""

    def __init__(self, kind, target):
        self.kind, self.target, self.calls = kind, target, 0

    def __call__(self, frame, event, argument):
        # An error in a generator's clean-up would be ignored by Python.
        is_ours = any(
            part in frame.f_code.co_filename for part in ("/staging/", "/lowering/", "/overloads/", "/objects/")
        )
        if is_ours and not frame.f_code.co_flags & 0x20:
            self.calls += 1
            if self.calls == self.target:
                raise self.kind

    def trace(self, meter):
        staged = autocf.function(lambda xs: measure(xs, meter))
        sys.settrace(self)
        try:
            staged.get_concrete_function(XS)
        finally:
            sys.settrace(None)


@pytest.mark.parametrize("kind", [KeyboardInterrupt, MemoryError])
def test_an_interrupt_at_any_point_leaves_all_clean(kind):
    for _ in range(2):
        (counter := Interrupter(kind, 0)).trace(Meter())
    # The last few calls come after the trace is complete.
    for target in range(1 + (kind is MemoryError), counter.calls - 20, counter.calls // 15):
        seen = (meter := Meter()).seen
        with pytest.raises(kind):
            Interrupter(kind, target).trace(meter)
        assert_clean(meter, seen)
    assert autocf.function(lambda xs: measure(xs, meter))(XS) == measure(XS, Meter())


def test_a_trace_that_fails_leaves_their_objects_clean():
    def failing(xs):
        return measure(xs, meter) + {}["missing"]

    seen = (meter := Meter()).seen
    with pytest.raises(KeyError):
        autocf.function(failing).get_concrete_function(XS)
    assert_clean(meter, seen)


@pytest.mark.parametrize("use", [lambda m: m.total + 1, lambda m: float(m.total), lambda m: sum(m.seen)])
def test_what_a_trace_left_in_an_object_cannot_be_used_silently(use):
    meter = Meter()
    assert autocf.function(lambda xs: measure(xs, meter)).get_concrete_function(XS)(XS) == 4
    with pytest.raises((autocf.AutocfError, TypeError), match=r"outlives-call|out of scope|SymbolicTensor"):
        use(meter)


def test_a_dropped_function_frees_its_graph():
    staged = autocf.function(lambda xs: measure(xs, Meter()))
    staged(XS)
    graph = weakref.ref(staged.get_concrete_function(XS).graph)
    del staged
    gc.collect()
    assert graph() is None


def test_repeated_calls_keep_no_objects():
    def objects_after(calls):
        for _ in range(calls):
            staged(XS)
        gc.collect()
        return len(gc.get_objects())

    staged = autocf.function(lambda xs: measure(xs, Meter()))
    before = objects_after(10)
    assert objects_after(3000) - before < 100


def endless(x):
    return endless(x + 1) * 2


def endless_by_tensor(x):
    return (endless_by_tensor(x - 1), endless_by_tensor(x - 2)) if x > 0 else x


def nesting(x):
    state = ()
    while x > 0:
        state, x = (state, state), x - 1
    return len(state)


@pytest.mark.parametrize(
    ("function", "name"), [(endless, "recursion"), (endless_by_tensor, "recursion"), (nesting, "unsettled-loop")]
)
def test_what_never_ends_is_refused_at_its_line(function, name):
    with pytest.raises(autocf.AutocfError, match=r"test_faults\.py:\d+") as caught:
        autocf.function(function)(tf.constant(3))
    assert caught.value.name == name
