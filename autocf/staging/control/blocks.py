"""A block runs code that may leave on some inputs only, and traces all that follows an exit under a continuation."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import tensorflow as tf

from autocf.errors import Location
from autocf.lowering.regions import Region, encloses_here
from autocf.signals import Branch, Jump, Return, Signal
from autocf.staging.balancer.arms import open_tapes
from autocf.staging.balancer.join import Arm, join, merge
from autocf.staging.balancer.outcomes import FALL, RAISE, RETURN, Outcome, Path, certain
from autocf.staging.control import raising
from autocf.staging.heap.snapshot import Snapshot, frame_variables, open_snapshots
from autocf.staging.registry import Predicate
from autocf.staging.trace import Consumer, TraceLocal, active, here
from autocf.staging.values.union import narrowed
from autocf.tf_private import backprop, tracing

# Nested continuations run faster than a row of them, but TensorFlow recurses over the nesting.
MOST_NESTED = 8
_LINK = "goes on to the next continuation"
Relabel = Callable[[Hashable, Any], tuple[Hashable, Any]]
# The statements and calls in progress that can take an exit, outermost first.
open_blocks: TraceLocal[list[Block]] = TraceLocal(list)
# Each may take a `raise` that no handler watches, in place of a continuation, and then gives True.
RAISE_TAKERS: list[Callable[[Path], bool]] = []


class Unreachable(BaseException):
    """No input gets past this point. Unwinds Python's stack to the block that takes the exits."""

    def __init__(self, exits: Outcome) -> None:
        self.exits = exits


class Continuation(NamedTuple):
    """`exits` left just before it, and `alive` says that none of them did."""

    exits: list[tuple[Hashable, Path]]
    alive: Predicate
    region: Region
    location: Location | None


class Block:
    def __init__(
        self,
        roots: Sequence[object] = (),
        dead: Collection[int] = (),
        relabel: Relabel | None = None,
        snapshot: Snapshot | None = None,
    ) -> None:
        """With no `snapshot`, one is taken from `roots` at the first continuation: most blocks never need it.

        `relabel` turns the completion kinds that this block takes, with their payloads, into what they mean outside.
        """
        self.roots, self.dead, self.snapshot = roots, dead, snapshot
        self.relabel = relabel or (lambda completion, payload: (completion, payload))
        self.is_region = snapshot is not None
        self.continuations: list[Continuation] = []
        self.tapes: dict[int, tf.GradientTape] = {}

    def run(self, body: Branch, *arguments: Any, gives_value: bool = False) -> Outcome:
        """The body returns a signal, or with `gives_value` any value. The objects are left as they were found."""
        trace = active()
        self.frame, self.mark = sys._getframe(), trace.registry.mark()
        depth = len(open_snapshots())
        open_blocks().append(self)
        try:
            try:
                result = body(*arguments)
                outcome = certain(FALL, result) if gives_value else outcome_of(result)
            except Unreachable as stop:
                outcome = stop.exits
            except BaseException as error:
                if not (self.continuations or self.is_region) or not raising.happens_at_run_time(error):
                    raise
                outcome = certain(RAISE, error)
            paths = self._with_write_sets(outcome)
        except BaseException as error:
            if self.continuations or self.is_region:
                raising.fail_trace(error)
            del open_snapshots()[depth:]
            raise
        finally:
            open_blocks().pop()
            trace.registry.rewind(self.mark)
            del self.frame
            if self.continuations:
                self.continuations[-1].region.__exit__()
        if self.snapshot is None:
            return dict(paths)
        try:
            self.snapshot.restore()
            with backprop.recording(self.tapes.values()):
                return self.close(paths)
        finally:
            del open_snapshots()[depth:]

    def watch(self, roots: Sequence[object]) -> None:
        """Adds what the body will change by other ways than its own variables."""
        self.roots = [*self.roots, *roots]
        if self.snapshot is not None:
            self.snapshot.extend(roots)

    def take_snapshot(self) -> Snapshot:
        held = [value for _, _, value in frame_variables(below=self.frame)]
        return Snapshot([*self.roots, *held], self.dead)

    def _with_write_sets(self, outcome: Outcome, continuing: bool = False) -> list[tuple[Hashable, Path]]:
        """The paths as this block's snapshot sees them."""
        paths = []
        for completion, path in outcome.items():
            is_lost = completion is RAISE and not raising.is_watched()
            if is_lost:
                raising.note_unwatched(path.writes)
            completion, payload = self.relabel(completion, narrowed(path.payload))
            paths.append((completion, path._replace(payload=payload), is_lost))
        if self.snapshot is None:
            if not continuing and len({completion for completion, _, _ in paths}) == len(paths):
                return [(completion, path) for completion, path, _ in paths]
            self.snapshot = self.take_snapshot().__enter__()
        facts, write_set = active().registry.since(self.mark), self.snapshot.write_set
        return [
            (completion, Path(taken, write_set(payload, writes, only_payload=is_lost), payload, [*facts, *own]))
            for completion, (taken, writes, payload, own), is_lost in paths
        ]

    def continuation(self, exits: Outcome, going: Path) -> None:
        """Lets the exits leave. What Python runs next is traced under the predicate of the path that goes on."""
        registry, location = active().registry, here()
        paths = self._with_write_sets(exits, continuing=True)
        going.apply()
        self.tapes.update((id(tape), tape) for tape in open_tapes())
        if self.continuations:
            self.continuations[-1].region.__exit__()
        self.continuations.append(Continuation(paths, going.taken, Region().__enter__(), location))
        registry.assume([(going.taken, True), *going.facts])

    def close(self, last: list[tuple[Hashable, Path]]) -> Outcome:
        snapshot: Any = self.snapshot
        continuations = self.continuations
        if not continuations:
            return merge(last, snapshot, here())
        exports = self._exports(last) if len(continuations) > MOST_NESTED else {}
        before, alive = continuations[0].exits, continuations[0].alive
        for start in range(0, len(continuations), MOST_NESTED):
            nest, following = continuations[start : start + MOST_NESTED], continuations[start + MOST_NESTED :]
            sent = tuple(exports.get(start // MOST_NESTED, {}).values())
            paths = [*following[0].exits, (_LINK, Path(following[0].alive, {}, sent))] if following else last
            with nest[-1].region:
                outcome = merge(paths, snapshot, nest[-1].location)
            for outer, continuation in reversed(list(zip(nest, nest[1:], strict=False))):
                with outer.region:
                    outcome = self._close_continuation(continuation, outcome)
            outcome = self._close_continuation(nest[0]._replace(exits=before, alive=alive), outcome)
            if following:
                link = outcome.pop(_LINK)
                before, alive = list(outcome.items()), link.taken
                active().moved.update({id(old): (old, new) for old, new in zip(sent, link.payload, strict=True)})
        return outcome

    def _close_continuation(self, continuation: Continuation, outcome: Outcome) -> Outcome:
        snapshot: Any = self.snapshot
        (completion, path), *others = continuation.exits
        with Region() as skipped:
            exits = (
                merge(continuation.exits, snapshot, continuation.location)
                if others
                else {completion: path._replace(taken=True)}
            )
        return join(
            continuation.alive,
            [Arm(continuation.region, outcome), Arm(skipped, exits)],
            snapshot,
            continuation.location,
            "continuation",
        )

    def _exports(self, last: list[tuple[Hashable, Path]]) -> dict[int, dict[int, object]]:
        """For each nest of continuations, its tensors that later nests use."""
        nest_of = {
            id(continuation.region.graph): number // MOST_NESTED
            for number, continuation in enumerate(self.continuations)
        }
        endings = [
            [*continuation.exits, (FALL, Path(continuation.alive, {}))] for continuation in self.continuations[1:]
        ] + [last]
        exports: dict[int, dict[int, Any]] = {}
        for number, (continuation, paths) in enumerate(zip(self.continuations, endings, strict=True)):
            used = [
                *tracing.captures(continuation.region.graph),
                *(tensor for _, path in paths for tensor in path.tensors()),
            ]
            for tensor in map(active().resolve, used):
                if (nest := nest_of.get(id(getattr(tensor, "graph", None)), number)) < number // MOST_NESTED:
                    exports.setdefault(nest, {})[id(tensor)] = tensor
        return exports


def is_in_scope(tensor: tf.Tensor) -> bool:
    """Whether every path to the code being traced has computed the tensor."""
    graphs = (continuation.region.graph for block in open_blocks() for continuation in block.continuations)
    return encloses_here(tensor) or any(graph is tensor.graph for graph in graphs)


def outcome_of(signal: Signal) -> Outcome:
    return certain(RETURN, signal.value) if type(signal) is Return else certain(FALL if signal is None else signal)


def go_on(outcome: Outcome, completion: Hashable = FALL) -> object:
    """Follows the path that leaves this way, and gives its payload. The others leave through the innermost block."""
    trace = active()
    decided = {each: path for each, path in outcome.items() if trace.registry.decide(path.taken) is not False}
    exits = decided or dict(outcome)
    if (going := exits.pop(completion, None)) is None:
        if exits.keys() == {RAISE} and isinstance(exits[RAISE].payload, BaseException):
            exits[RAISE].apply()
            raise exits[RAISE].payload
        raise Unreachable(exits)
    if exits.keys() == {RAISE} and not raising.is_watched() and any(take(exits[RAISE]) for take in RAISE_TAKERS):
        raising.note_unwatched(exits.pop(RAISE).writes)
    if exits and trace.registry.decide(going.taken) is not True:
        open_blocks()[-1].continuation(exits, going)
    else:
        going.apply()
    return going.payload


def signal_of(outcome: Outcome) -> Signal:
    """Goes on after a statement, and gives the signal with which Python leaves it."""
    if len(outcome) == 1:
        (completion,) = outcome
        if type(completion) is Jump or completion is RETURN:
            payload = go_on(outcome, completion)
            return completion if type(completion) is Jump else Return(payload)
    go_on(outcome)
    return None


def dead_cells(functions: Sequence[Any], names: Collection[str]) -> set[int]:
    pairs = (
        pair
        for f in functions
        if names and hasattr(f, "__code__")
        for pair in zip(f.__code__.co_freevars, f.__closure__ or (), strict=True)
    )
    return {id(cell) for name, cell in pairs if name in names}


def run_through(branch: Branch | None, *arguments: object) -> Signal:
    """Calls a branch function, and hands what it yields to the consumer. A test gives its value for a signal."""
    if branch is None:
        return None
    result = branch(*arguments)
    is_generator = hasattr(branch, "__code__") and branch.__code__.co_flags & inspect.CO_GENERATOR
    return cast(Signal, drained(result, innermost_sink()) if is_generator else result)


def innermost_sink() -> Consumer:
    sink = active().sinks[-1]
    assert sink is not None, "Python steps through this generator"
    return sink


def drained(steps: Iterator[object], sink: Consumer) -> object:
    """Hands each item to the consumer, and gives what the generator returns."""
    while True:
        try:
            item = next(steps)
        except StopIteration as stop:
            return stop.value
        sink.take(item)
