"""Generators. A fresh one with one consumer is inverted: each `yield` calls the consumer. Python steps the others."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from types import CodeType, FrameType, FunctionType, GeneratorType
from typing import Any, NamedTuple, cast

from autocf import runtime
from autocf.errors import Location
from autocf.errors.staging import RECURSION, STEERED_GENERATOR
from autocf.objects.classes import is_consumable
from autocf.objects.protocol import ObjectType, register
from autocf.runtime.statements import staging
from autocf.signals import Return
from autocf.staging.balancer.outcomes import FALL, RAISE, RETURN, certain
from autocf.staging.control import raising
from autocf.staging.control.blocks import (
    Block,
    Unreachable,
    dead_cells,
    drained,
    go_on,
    innermost_sink,
    open_blocks,
    run_through,
)
from autocf.staging.control.graph_loop import open_loops
from autocf.staging.control.iterables import unrolled
from autocf.staging.control.raising import open_catchers
from autocf.staging.control.recursion import DELEGATE, call_depth, call_function, open_recursions, suspended_since
from autocf.staging.control.truth import truth
from autocf.staging.heap.access import enter
from autocf.staging.heap.frozen import freeze
from autocf.staging.heap.names import usage
from autocf.staging.heap.reach import Reach, links_of_generator, use_counts
from autocf.staging.heap.snapshot import Snapshot, frame_variables, root_snapshot
from autocf.staging.speculation import LISTED, generalize, is_generalized, retract
from autocf.staging.trace import TraceLocal, active, here, local, refusal
from autocf.staging.values.union import narrow
from autocf.tf_private import tracing

# Generators that were run to their end, though Python may have left them early.
spent_iterators: TraceLocal[dict[int, object]] = TraceLocal(dict)
# For an iterator, those that it draws from.
iterator_feeds: TraceLocal[dict[int, tuple[object, list[object]]]] = TraceLocal(dict)
# The functions of the generators that Python is stepping through.
_stepping: TraceLocal[list[CodeType]] = TraceLocal(list)


class Through(NamedTuple):
    """A consumer's exit, on its way past the generator's own loops and handlers."""

    completion: Hashable
    depth: int


class Sink:
    def __init__(self, consume: Callable[[Any], None], roots: Sequence[object], throws_in: bool) -> None:
        """With `throws_in`, what the consumer raises is raised at the `yield`, as a context manager needs."""
        trace = active()
        self.consume, self.roots, self.throws_in = consume, roots, throws_in
        self.depth, self.catchers, self.mark = len(open_blocks()), len(open_catchers()), trace.registry.mark()
        self.calls = call_depth()
        self.has_started = self.was_left = self.has_exit = False
        self.delegates = getattr(consume, "__func__", None) is Sink.take

    def take(self, item: object) -> None:
        trace = active()
        catchers = list(open_catchers())
        del open_catchers()[len(catchers) if self.throws_in else self.catchers :]
        trace.sinks.pop()
        try:
            with suspended_since(self.calls):
                outcome = Block([*self.roots, item], relabel=self._wrapped).run(self.consume, item)
        except Exception as error:
            is_data_dependent = trace.registry.mark() != self.mark
            if self.throws_in or not (
                raising.happens_at_run_time(error) if is_data_dependent else not raising.is_fatal(error)
            ):
                raise
            self.was_left = True
            raise Unreachable(certain(Through(RAISE, self.depth), error)) from None
        finally:
            trace.sinks.append(self)
            open_catchers()[:] = catchers
        go_on(outcome)

    def _wrapped(self, completion: Hashable, payload: object) -> tuple[Hashable, object]:
        if completion is FALL or (completion is RAISE and self.throws_in):
            return completion, payload
        self.was_left, self.has_exit = True, self.has_exit or completion is not RAISE
        return Through(completion, self.depth), payload

    def unwrapped(self, completion: Hashable, payload: object) -> tuple[Hashable, object]:
        if type(completion) is Through and completion.depth == self.depth:
            return completion.completion, payload
        return completion, payload


def is_fresh(items: object) -> bool:
    if type(items) is not GeneratorType or inspect.getgeneratorstate(items) != inspect.GEN_CREATED:
        return False
    code, names = items.gi_code, items.gi_frame.f_globals  # type: ignore[union-attr]
    return any(each is runtime for each in (*code.co_consts, *map(names.get, code.co_names)))


def is_unnamed(generator: object) -> bool:
    """Whether nothing can resume it later, as in `next(x for x in items)`."""
    held = [value for _, _, value in frame_variables()]
    return id(generator) not in Reach([*held, *root_snapshot().roots]).seen


def push(generator: Any, consume: Callable[[object], None], roots: Sequence[object], throws_in: bool = False) -> object:
    """Runs the whole generator, and gives what it returns."""
    trace, sink = active(), Sink(consume, roots, throws_in)
    arguments = links_of_generator(generator)
    # Under a condition it is used up on some paths only, which matters just if it is used again.
    is_last_use = trace.is_conditional and not any(id(generator) in loop.older for loop in open_loops())
    is_last_use = is_last_use and id(generator) not in spent_iterators()
    if not is_last_use:
        touch(generator)

    def exhaust() -> object:
        trace.sinks.append(sink)
        try:
            return drained(generator, sink)
        finally:
            trace.sinks.pop()
            if sink.was_left or is_last_use:
                spend(generator)

    return go_on(Block([*roots, *arguments], relabel=sink.unwrapped).run(exhaust, gives_value=True))


def pushing() -> bool:
    return bool(local.trace and local.trace.sinks and local.trace.sinks[-1])


def generate(body: FunctionType) -> Generator[object, object, object]:
    """Called by the runtime's `yielding.run`, which the converted generator delegates to."""
    if pushing() and not (sink := innermost_sink()).has_started:
        sink.has_started = True
        caller = sys._getframe(2)
        if is_generalized(caller.f_code) and is_generalized((LISTED, caller.f_code)):
            return Return(_list_and_replay(body, caller, cast(Sink, sink)))
        return Return(call_function(body, caller, None, run_through))
    enter(body.__code__, body.__globals__)
    return (yield from _stepped(body(), sys._getframe(2).f_code))


def _list_and_replay(body: FunctionType, caller: FrameType, sink: Sink) -> object:
    """Runs a recursive generator to its end before its consumer starts.

    Nothing shows that, if it has no effects, no handler watches,
    and the consumer takes every item and changes nothing that it reads.
    """
    graph, code = tracing.default_graph(), caller.f_code
    first = len(graph.get_operations())
    with Snapshot([body]) as before:
        items, result = cast(tuple[list[object], object], call_function(body, caller, None, _collect))
        is_outermost = all(each.root.code is not code for each in open_recursions())
        has_effects = is_outermost and tracing.changes_state(graph.get_operations()[first:])
        read = Reach([body, *active().arenas]).places.keys() - dead_cells([body], code.co_cellvars)
        has_effects |= not read.isdisjoint(before.without_setup())
        staging().delegate(items)
        if has_effects or sink.has_exit or raising.is_watched() or not read.isdisjoint(before.without_setup()):
            cause = (
                f"`{code.co_name}` calls itself, and must give its items one by one, for effects, a handler or an exit"
            )
            error = refusal(RECURSION, cause, remedy=DELEGATE)
            retract(code, error)
            raise error
    return result


def _collect(body: FunctionType) -> Return:
    items = list[object]()

    def keep(item: object) -> None:
        # The consumer would have seen it as it is now.
        for key, (place, _) in Reach([item]).places.items():
            if key not in usage().lasting:
                freeze(place)
        items.append(narrow(item))

    sink = Sink(keep, [items], False)
    sink.has_started = True
    active().sinks.append(sink)
    try:
        block = Block([body, items], relabel=lambda kind, payload: (FALL if kind is RETURN else kind, payload))
        result = go_on(block.run(run_through, body))
    finally:
        active().sinks.pop()
    return Return((items, result))


def _stepped(steps: Generator[object, object, object], code: CodeType) -> Generator[object, object, object]:
    resume: Any = steps.send
    sent: Any = None
    while True:
        try:
            item = _step(resume, sent, code)
        except StopIteration as stop:
            return stop.value
        try:
            resume, sent = steps.send, (yield item)
        except BaseException as thrown:
            resume, sent = steps.throw, thrown


def _step(resume: Callable[[object], object], sent: object, code: CodeType) -> object:
    if (trace := local.trace) is None:
        return resume(sent)
    block = Block()
    trace.sinks.append(None)
    _stepping().append(code)
    try:
        try:
            outcome = block.run(resume, sent, gives_value=True)
        finally:
            trace.sinks.pop()
            if block.continuations:
                raise _data_dependent(block.continuations[0].location)
        if outcome.keys() != {FALL}:
            raise _data_dependent()
    finally:
        _stepping().pop()
    return outcome[FALL].payload


def _data_dependent(location: Location | None = None) -> Exception:
    if _stepping():
        generalize((GeneratorType, _stepping()[-1]))
    return refusal(
        STEERED_GENERATOR, "a tensor controls this generator, which is stepped through item by item", location
    )


def pulled_truth(test: object) -> bool:
    if not isinstance(holds := truth(test), bool):
        raise _data_dependent()
    return holds


def pulled(items: Iterable[object]) -> Iterator[object]:
    """Python's own iteration."""
    known: Iterable[object] = unrolled(used(items))
    return iter(known)


def used(value: object) -> Any:
    """Whatever is handed to Python where it may be walked passes through here."""
    if is_consumable(type(value)):
        touch(value)
    return value


def touch(thing: object) -> None:
    """Records a use of an iterator, file or source of random numbers, and of those that feed it."""
    if id(thing) in spent_iterators():
        raise refusal(STEERED_GENERATOR, "this iterator is resumed after a loop that a tensor may have left early")
    use_counts()[id(thing)] = thing, use_counts().get(id(thing), (None, 0))[1] + 1, here()
    for feed in iterator_feeds().get(id(thing), (None, ()))[1]:
        touch(feed)


def spend(iterator: object) -> None:
    """Tracing has taken it further than some runs will."""
    spent_iterators()[id(iterator)] = iterator
    if id(iterator) in root_snapshot().seen:
        raise refusal(STEERED_GENERATOR, "a tensor decides how far this loop takes an iterator that outlives the call")
    for feed in iterator_feeds().get(id(iterator), (None, ()))[1]:
        spend(feed)


register(ObjectType(lambda sink: sink.roots), Sink)
