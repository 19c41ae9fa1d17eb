"""A block runs code that may leave on some inputs only, and traces all that follows an exit under a guard."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from autocf.errors import Location
from autocf.lowering.regions import Region
from autocf.signals import Jump, Return
from autocf.staging.balancer.join import Arm, join, merge
from autocf.staging.balancer.outcomes import FALL, RAISE, RETURN, Outcome, Path, certain
from autocf.staging.control import raising, replicas
from autocf.staging.journal.snapshot import Snapshot, frame_variables
from autocf.staging.registry import Predicate
from autocf.staging.trace import active, here
from autocf.staging.values.choice import narrowed
from autocf.tf_private import tracing

# Nested guards run faster than a row of them, but TensorFlow recurses over the nesting.
MOST_NESTED = 8
_LINK = "goes on to the next guard"
Relabel = Callable[[Hashable, Any], tuple[Hashable, Any]]


class Unreachable(BaseException):
    """No input gets past this point. Unwinds Python's stack to the block that takes the exits."""

    def __init__(self, exits: Outcome) -> None:
        self.exits = exits


class Guard(NamedTuple):
    """`exits` left just before it, and `alive` says that none of them did."""

    exits: list[tuple[Hashable, Path]]
    alive: Predicate
    region: Region
    location: Location | None


class Block:
    def __init__(
        self,
        roots: Sequence[Any] = (),
        dead: Collection[int] = (),
        relabel: Relabel | None = None,
        snapshot: Snapshot | None = None,
    ) -> None:
        """With no `snapshot`, one is taken from `roots` at the first guard: most blocks never need it.

        `relabel` turns the ways of leaving that this block takes, with their payloads, into what they mean outside.
        """
        self.roots, self.dead, self.snapshot = roots, dead, snapshot
        self.relabel = relabel or (lambda way, payload: (way, payload))
        self.is_region = snapshot is not None
        self.guards: list[Guard] = []
        self.tapes: dict[int, Any] = {}

    def run(self, body: Callable[..., Any], *arguments: Any, gives_value: bool = False) -> Outcome:
        """The body returns a signal, or with `gives_value` any value. The objects are left as they were found."""
        trace = active()
        self.frame, self.mark = sys._getframe(), trace.registry.mark()
        depth = len(trace.snapshots)
        trace.blocks.append(self)
        try:
            try:
                result = body(*arguments)
                outcome = certain(FALL, result) if gives_value else outcome_of(result)
            except Unreachable as stop:
                outcome = stop.exits
            except BaseException as error:
                if not (self.guards or self.is_region) or not raising.happens_at_run_time(error):
                    raise
                outcome = certain(RAISE, error)
            paths = self._pictured(outcome)
        except BaseException as error:
            if self.guards or self.is_region:
                raising.fail_trace(error)
            del trace.snapshots[depth:]
            raise
        finally:
            trace.blocks.pop()
            trace.registry.rewind(self.mark)
            del self.frame
            if self.guards:
                self.guards[-1].region.__exit__()
        if self.snapshot is None:
            return dict(paths)
        try:
            self.snapshot.restore()
            with tracing.recording(self.tapes.values()):
                return self.close(paths)
        finally:
            del trace.snapshots[depth:]

    def watch(self, roots: Sequence[Any]) -> None:
        """Adds what the body will change by other ways than its own variables."""
        self.roots = [*self.roots, *roots]
        if self.snapshot is not None:
            self.snapshot.extend(roots)

    def take_snapshot(self) -> Snapshot:
        held = [value for _, _, value in frame_variables(below=self.frame)]
        return Snapshot([*self.roots, *held], self.dead)

    def _pictured(self, outcome: Outcome, guarding: bool = False) -> list[tuple[Hashable, Path]]:
        """The paths as this block's snapshot sees them."""
        paths = []
        for way, path in outcome.items():
            is_lost = way is RAISE and not raising.is_watched()
            way, payload = self.relabel(way, narrowed(path.payload))
            paths.append((way, path._replace(payload=payload), is_lost))
        if self.snapshot is None:
            if not guarding and len({way for way, _, _ in paths}) == len(paths):
                return [(way, path) for way, path, _ in paths]
            self.snapshot = self.take_snapshot().__enter__()
        facts, picture = active().registry.since(self.mark), self.snapshot.picture
        return [
            (way, Path(taken, picture(payload, writes, only_payload=is_lost), payload, [*facts, *own]))
            for way, (taken, writes, payload, own), is_lost in paths
        ]

    def guard(self, exits: Outcome, going: Path) -> None:
        """Lets the exits leave. What Python runs next is traced under the predicate of the path that goes on."""
        registry, location = active().registry, here()
        paths = self._pictured(exits, guarding=True)
        going.apply()
        self.tapes.update((id(tape), tape) for tape in active().tapes)
        if self.guards:
            self.guards[-1].region.__exit__()
        self.guards.append(Guard(paths, going.taken, Region().__enter__(), location))
        registry.assume([(going.taken, True), *going.facts])

    def close(self, last: list[tuple[Hashable, Path]]) -> Outcome:
        snapshot: Any = self.snapshot
        guards = self.guards
        if not guards:
            return merge(last, snapshot, here())
        exports = self._exports(last) if len(guards) > MOST_NESTED else {}
        before, alive = guards[0].exits, guards[0].alive
        for start in range(0, len(guards), MOST_NESTED):
            nest, following = guards[start : start + MOST_NESTED], guards[start + MOST_NESTED :]
            sent = tuple(exports.get(start // MOST_NESTED, {}).values())
            paths = [*following[0].exits, (_LINK, Path(following[0].alive, {}, sent))] if following else last
            with nest[-1].region:
                outcome = merge(paths, snapshot, nest[-1].location)
            for outer, guard in reversed(list(zip(nest, nest[1:], strict=False))):
                with outer.region:
                    outcome = self._close_guard(guard, outcome)
            outcome = self._close_guard(nest[0]._replace(exits=before, alive=alive), outcome)
            if following:
                link = outcome.pop(_LINK)
                before, alive = list(outcome.items()), link.taken
                active().moved.update({id(old): (old, new) for old, new in zip(sent, link.payload, strict=True)})
        return outcome

    def _close_guard(self, guard: Guard, outcome: Outcome) -> Outcome:
        snapshot: Any = self.snapshot
        (way, path), *others = guard.exits
        with Region() as skipped:
            exits = merge(guard.exits, snapshot, guard.location) if others else {way: path._replace(taken=True)}
        return join(guard.alive, [Arm(guard.region, outcome), Arm(skipped, exits)], snapshot, guard.location, "guard")

    def _exports(self, last: list[tuple[Hashable, Path]]) -> dict[int, dict[int, Any]]:
        """For each nest of guards, its tensors that later nests use."""
        nest_of = {id(guard.region.graph): number // MOST_NESTED for number, guard in enumerate(self.guards)}
        endings = [[*guard.exits, (FALL, Path(guard.alive, {}))] for guard in self.guards[1:]] + [last]
        exports: dict[int, dict[int, Any]] = {}
        for number, (guard, paths) in enumerate(zip(self.guards, endings, strict=True)):
            used = [*tracing.captures(guard.region.graph), *(tensor for _, path in paths for tensor in path.tensors())]
            for tensor in map(active().resolve, used):
                if (nest := nest_of.get(id(getattr(tensor, "graph", None)), number)) < number // MOST_NESTED:
                    exports.setdefault(nest, {})[id(tensor)] = tensor
        return exports


def outcome_of(signal: Any) -> Outcome:
    return certain(RETURN, signal.value) if type(signal) is Return else certain(FALL if signal is None else signal)


def go_on(outcome: Outcome, way: Hashable = FALL) -> Any:
    """Follows the path that leaves this way, and gives its payload. The others leave through the innermost block."""
    trace = active()
    decided = {each: path for each, path in outcome.items() if trace.registry.decide(path.taken) is not False}
    exits = decided or dict(outcome)
    if (going := exits.pop(way, None)) is None:
        if exits.keys() == {RAISE} and isinstance(exits[RAISE].payload, BaseException):
            exits[RAISE].apply()
            raise exits[RAISE].payload
        raise Unreachable(exits)
    if exits.keys() == {RAISE} and not raising.is_watched() and replicas.may_meet_later():
        raising.discharge(exits.pop(RAISE), is_root=True)
    if exits and trace.registry.decide(going.taken) is not True:
        trace.blocks[-1].guard(exits, going)
    else:
        going.apply()
    return going.payload


def signal_of(outcome: Outcome) -> Any:
    """Goes on after a statement, and gives the signal with which Python leaves it."""
    if len(outcome) == 1:
        (way,) = outcome
        if type(way) is Jump or way is RETURN:
            payload = go_on(outcome, way)
            return Return(payload) if way is RETURN else way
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


def run_through(branch: Callable[..., Any] | None, *arguments: Any) -> Any:
    """Calls a branch function, and hands what it yields to the consumer."""
    if branch is None:
        return None
    result = branch(*arguments)
    if not getattr(branch, "__code__", None) or not branch.__code__.co_flags & inspect.CO_GENERATOR:
        return result
    return drained(result, active().sinks[-1])


def drained(steps: Iterator[Any], sink: Any) -> Any:
    """Hands each item to the consumer, and gives what the generator returns."""
    while True:
        try:
            item = next(steps)
        except StopIteration as stop:
            return stop.value
        sink.take(item)
