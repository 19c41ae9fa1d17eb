"""The short way of a repeated call still follows all that the long way does."""

import collections
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.tf_private import execution

Pair = collections.namedtuple("Pair", "first second")


def halved(x, limit=1):
    while tf.reduce_max(x) > limit:
        x = x // 2
    return x


def assert_each_twice(function, calls):
    staged = autocf.function(function)
    for args, kwargs in calls * 2:
        want, got = tf.convert_to_tensor(function(*args, **kwargs)), staged(*args, **kwargs)
        assert (got.dtype, got.numpy().tobytes(), got.shape) == (want.dtype, want.numpy().tobytes(), want.shape)


def test_a_repeat_skips_tensorflows_own_dispatch():
    staged = autocf.function(halved)
    assert [int(staged(tf.constant(x), limit=3)) for x in (9, 100, 2)] == [2, 3, 2]
    assert staged.experimental_get_tracing_count() == 1 and not staged.cached_traces()


def test_follows_dtypes_shapes_and_python_values():
    arguments = tf.constant(9), tf.constant(9.0), tf.constant([9, 40]), np.array([9, 40], np.int64)
    assert_each_twice(halved, [((x,), {}) for x in arguments] + [((arguments[0], 4), {})])


def test_tells_equal_python_values_apart():
    calls = [((value,), {}) for value in (2, 3, 0.5, "2", b"3", None)]
    assert_each_twice(lambda value: tf.constant(len(repr(value)) + ord(repr(value)[-1])), calls)


def test_follows_keywords_and_containers():
    def difference(a, b):
        first, second = (b["first"], b["second"]) if isinstance(b, dict) else b
        return a * 100 + first * 10 + second

    one, two, three = map(tf.constant, (1, 2, 3))
    calls = [((one, (one, one)), {}), ((one, (two, three)), {}), ((), {"b": Pair(one, two), "a": three})]
    calls += [((one,), {"b": {"second": two, "first": x}}) for x in (two, three)]
    calls += [((one, {"second": two, "first": three}), {}), ((), {"a": one, "b": [three, two]})]
    assert_each_twice(difference, calls)


def test_follows_variables_passed_and_captured():
    scale = tf.Variable(2)

    @autocf.function
    def add(total, other, n):
        for _ in tf.range(n):
            total.assign_add(other * scale)

    a, b, n = tf.Variable(1), tf.Variable(10), tf.constant(2)
    add(a, b, n)
    add(b, a, n)
    scale.assign(1)
    add(a, a, n)
    add(a, b, n)
    assert (int(a), int(b)) == (164 + 2 * 174, 174)


def test_follows_the_instance_of_a_method():
    class Counter(tf.Module):
        def __init__(self, step):
            self.step, self.total = step, None

        @autocf.function
        def add(self, n):
            if self.total is None:
                self.total = tf.Variable(0)
            for _ in tf.range(n):
                self.total.assign_add(self.step)
            return self.total.read_value()

    first, second = Counter(1), Counter(10)
    assert [int(counter.add(tf.constant(2))) for counter in (first, second, first, second)] == [2, 20, 4, 40]


def test_a_tape_sees_a_call_that_has_taken_the_short_way():
    @autocf.function
    def power(x):
        while x < 10:
            x = x * x
        return x

    x = tf.Variable(2.0)
    assert power(x + 0) == power(x + 0) == 16
    with tf.GradientTape() as tape:
        y = power(x + 0)
    assert tape.gradient(y, x) == 32


def test_follows_the_device_scope():
    staged, x = autocf.function(halved, passes="-native"), tf.constant(9)
    assert staged(x) == staged(x) == 1
    with tf.device("CPU:0"):
        assert staged(x).device.endswith("CPU:0")
    with mock.patch.object(execution.pywrap_tfe, "TFE_Py_Execute", wraps=execution.pywrap_tfe.TFE_Py_Execute) as run:
        with tf.device("CPU:0"):
            staged(x)
    assert run.call_args.args[1].endswith("CPU:0")


def test_runs_eagerly_when_tensorflow_is_told_to():
    seen = []
    staged = autocf.function(lambda x: seen.append(tf.executing_eagerly()))
    staged(tf.constant(1))
    tf.config.run_functions_eagerly(True)
    try:
        staged(tf.constant(1))
    finally:
        tf.config.run_functions_eagerly(False)
    assert seen == [False, True]


def test_threads_share_a_function_from_its_first_call():
    staged, start, thresholds = autocf.function(halved), threading.Barrier(4), gc.get_threshold()

    def work(k):
        start.wait()
        return [staged(tf.fill([1 + k % 2], 8 * k + i), 7).numpy()[0] for i in range(30)]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4)))
    assert results == [[halved(tf.constant(8 * k + i), 7).numpy() for i in range(30)] for k in range(4)]
    assert gc.get_threshold() == thresholds


def test_a_dropped_function_frees_its_variables_and_definitions():
    def make():
        step = tf.Variable(2)

        @autocf.function
        def reduced(x):
            while x > 9:
                x -= step
            return x

        assert reduced(tf.constant(20)) == reduced(tf.constant(10)) == 8
        return weakref.ref(step), weakref.ref(reduced.executable(tf.constant(1)))

    def defined():
        gc.collect()
        return {name for name in execution.context.context().list_function_names() if name.startswith("autocf_")}

    before, references = defined(), make()
    assert defined() <= before and [reference() for reference in references] == [None, None]


def test_a_call_does_not_keep_its_arguments():
    class Options:
        limit = 3

    staged, options, x = autocf.function(lambda x, options: halved(x, options.limit)), Options(), tf.constant(9)
    assert staged(x, options) == staged(x, options) == 2
    references = weakref.ref(options), weakref.ref(x)
    del options, x
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_plan_that_xla_refuses_gives_way_to_the_traced_graph():
    staged, x = autocf.function(halved, passes="-native"), tf.constant(9)
    executable, run = staged.executable(x), execution.run

    def refusing(name, *rest):
        if name.startswith("autocf_"):
            raise tf.errors.UnimplementedError(None, None, "no kernel")
        return run(name, *rest)

    with mock.patch.object(execution, "run", refusing), pytest.warns(UserWarning, match="no kernel"):
        assert staged(x) == 1
    assert executable.is_portable
