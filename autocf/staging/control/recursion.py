"""Recursion. It is unrolled while Python's values seem to bound it, and otherwise traced once, as a state machine.

A call passes the arguments and the heap that the function changes, and gets back the heap and the outcome.
"""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any

import tensorflow as tf

from autocf.errors import Location
from autocf.errors.staging import RECURSION, SHARED_OBJECT
from autocf.lowering.basic_blocks import suspension_point
from autocf.lowering.regions import Region
from autocf.objects.protocol import UNBOUND, read, storage, values_in
from autocf.staging.balancer.abstract_lists import Trips
from autocf.staging.balancer.identity import unknown_identities, work_done
from autocf.staging.balancer.invariants import State
from autocf.staging.balancer.join import note_joined
from autocf.staging.balancer.outcomes import FALL, RETURN, Outcome, Path
from autocf.staging.balancer.solver import sample
from autocf.staging.control import raising
from autocf.staging.control.blocks import Block, Unreachable, go_on
from autocf.staging.control.branches import refuse_hidden, require
from autocf.staging.control.deferred import defer, resume
from autocf.staging.control.functions import call_body
from autocf.staging.control.graph_loop import History, loop_statements
from autocf.staging.control.raising import Catcher, open_catchers
from autocf.staging.control.suspending import MOST_TRACES, Signature, held_at_suspension, lowered, template, tensors_for
from autocf.staging.conversion import is_prelude
from autocf.staging.heap.access import enter
from autocf.staging.heap.frozen import frozen_objects
from autocf.staging.heap.reach import Reach
from autocf.staging.heap.snapshot import Snapshot, View, open_snapshots
from autocf.staging.speculation import (
    LISTED,
    NESTED_RESULTS,
    can_be_in_arena,
    generalize,
    is_generalized,
    reroll,
    retract,
    retract_rerolling,
)
from autocf.staging.trace import TraceLocal, active, here, refusal
from autocf.staging.values.staged import Poison, is_reference, is_staged, poison_contents
from autocf.staging.values.union import narrowed
from autocf.types import Slot

Start = Callable[[FunctionType], object] | None
# How many calls under tensor conditions are unrolled before a state machine is tried, and after it has failed.
_FEW_CALLS, _MOST_CALLS = 24, 500
# Past this many calls, unrolling also ends once it has cost this much.
_FEWEST_CALLS, _MOST_WORK = 6, 150
# The path of a recursive call whose outcome is not known yet.
_UNKNOWN = "waits for its own outcome"
DELEGATE = "hand on the inner call's items with `yield from`, or return a list in place of yielding."
_DEPTH = Slot(tf.int32)
# Moves a list or dict into the arena of an owner, and gives a reference to it. The overloads register it.
BOXERS: list[Callable[[object, Hashable], object]] = []
open_recursions: TraceLocal[list[Recursion]] = TraceLocal(list)
_activations: TraceLocal[list[Activation]] = TraceLocal(list)


@dataclass
class Activation:
    """One call of a converted function. `body` holds its arguments, and what it closes over, in cells."""

    body: FunctionType
    caller: FrameType
    captured: Collection[str] | None
    start: Start

    def __post_init__(self) -> None:
        self.code: CodeType = self.caller.f_code
        self.cells = dict(zip(self.body.__code__.co_freevars, self.body.__closure__ or (), strict=True))
        self.parameters = [name for name in self.cells if name in self.code.co_cellvars]
        self.arguments = tuple(narrowed(*values_in(read(self.cells[name])) or [UNBOUND]) for name in self.parameters)
        self.mark, self.calls, self.work_before = active().registry.mark(), 0, work_done()

    def is_like(self, other: Activation) -> bool:
        """Whether both are calls of one function."""
        shared = (name for name in self.cells if name not in self.parameters)
        return self.code is other.code and all(self.cells[name] is other.cells[name] for name in shared)

    def run(self, arguments: tuple[object, ...] | None = None) -> object:
        body = self.body
        if arguments is not None:
            given = (CellType() if value is UNBOUND else CellType(value) for value in arguments)
            cells = self.cells | dict(zip(self.parameters, given, strict=True))
            body = FunctionType(body.__code__, body.__globals__, closure=tuple(cells.values()))
        return call_body(body, self.caller, self.captured, self.start)


def call_function(
    body: FunctionType, caller: FrameType, captured: Collection[str] | None, start: Start = None
) -> object:
    """Runs the body of the converted function whose frame is `caller`."""
    call, activations = Activation(body, caller, captured, start), _activations()
    recursion = next((each for each in reversed(open_recursions()) if each.root.is_like(call)), None)
    if recursion is not None:
        if recursion.can_take(call):
            return recursion.call(call)
        generalize((LISTED, call.code))
    if earlier := [each for each in activations if each.mark != call.mark and each.is_like(call)]:
        _limit_unrolling(call, earlier)
    activations.append(call)
    try:
        return Recursion(call).run() if recursion is None and is_generalized(call.code) else call.run()
    finally:
        activations.pop()


def call_depth() -> tuple[int, int]:
    return len(_activations()), len(open_recursions())


@contextlib.contextmanager
def suspended_since(depth: tuple[int, int]) -> Iterator[None]:
    """Takes calls off the stack. The consumer of a generator runs inside its `yield`, but is not called by it."""
    activations, recursions = list(_activations()), list(open_recursions())
    del _activations()[depth[0] :], open_recursions()[depth[1] :]
    try:
        yield
    finally:
        _activations()[:], open_recursions()[:] = activations, recursions


def _limit_unrolling(call: Activation, earlier: list[Activation]) -> None:
    earlier[0].calls += 1
    makes_no_progress = any(_static_part(each.arguments) == _static_part(call.arguments) for each in earlier)
    is_users, is_constructor = not is_prelude(call.caller.f_globals), call.code.co_name == "__init__"
    is_costly = earlier[0].calls > (1 if is_constructor else _FEW_CALLS) or (
        earlier[0].calls > _FEWEST_CALLS and call.work_before - earlier[0].work_before > _MOST_WORK
    )
    # Each unrolled call takes dozens of Python's frames.
    is_costly |= 3 * sum(1 for _ in traceback.walk_stack(call.caller)) > 2 * sys.getrecursionlimit()
    if is_users and (makes_no_progress or is_costly) and not active().compiles_whole:
        if is_constructor:
            # Each call fills an object that its caller holds too.
            for kind in filter(can_be_in_arena, (type(each) for each in call.arguments if not is_reference(each))):
                generalize(kind)
        if call.code not in active().generalized:
            # Each unrolled call would be a state machine, or a state of one.
            for site in loop_statements():
                reroll(site)
        generalize(call.code)
    if len({each.mark for each in earlier}) > _FEW_CALLS or (is_users and earlier[0].calls > _MOST_CALLS):
        cause = f"`{call.code.co_name}` calls itself to a depth that a tensor decides"
        raise active().generalized.get(call.code) or refusal(RECURSION, cause, remedy=call.start and DELEGATE)


def _static_part(value: object) -> object:
    """What Python knows of an argument, and so might end the recursion by."""
    if isinstance(value, tf.Tensor):
        return str(value.shape)
    if isinstance(value, (list, tuple)):
        return tuple(map(_static_part, value)) if len(value) <= _FEW_CALLS else len(value)
    if isinstance(value, dict):
        return len(value)
    return None if is_staged(value) else value if isinstance(value, (int, float, str)) else id(value)


class Recursion:
    def __init__(self, root: Activation) -> None:
        self.root, self.location = root, Location(root.code.co_filename, root.code.co_firstlineno)
        self._outer_sinks, self._outer_catchers = len(active().sinks), len(open_catchers())
        # The handlers round the recursive calls, which see what the inner calls raise.
        self._catchers: dict[Hashable, Catcher] = {}

    def can_take(self, call: Activation) -> bool:
        """A generator that does not list its items must pass them on unchanged, as `yield from` does."""
        sinks = active().sinks[self._outer_sinks :] if call.start and not is_generalized((LISTED, call.code)) else []
        return all(sink is not None and sink.delegates for sink in sinks)

    def run(self) -> object:
        try:
            outcome = self._lower()
        except Exception as error:
            retract_rerolling(error)
            retract(self.root.code, raising.as_refusal(error) or error)
            raise
        return go_on(outcome, RETURN)

    def _lower(self) -> Outcome:
        root = self.root
        enter(root.code, root.caller.f_globals)
        with Snapshot([root.body], [id(root.cells[name]) for name in root.parameters]) as snapshot:
            self.older = snapshot.seen
            self._heap = heap = State(snapshot, Trips(None, True), self.location, Region())
            self._arguments, self._outcome = Signature(heap, "arguments"), Signature(heap, "outcome")
            self._arguments.add(root.arguments, first := View(snapshot, {}, held=root.arguments))
            with raising.postponing_errors():
                region, end = self._settle()
            with region:
                results = [*self._heap_tensors(end), *self._outcome.tensors(end.held, end)]
            machine = lowered(region, results, self._result_slots, recurses=True)
            arguments = [tf.constant(0), *self._heap_tensors(first), *self._arguments.tensors(root.arguments, first)]
        note_joined(snapshot, heap.carried(), self.location)
        return self._returned(iter(machine.run(machine.start(arguments)).registers))

    @property
    def _result_slots(self) -> list[Slot]:
        return [*self._heap.slots, *self._outcome.abstract.slots]

    def _heap_tensors(self, view: View) -> list[tf.Tensor]:
        return tensors_for(self._heap.leaves(view), self._heap.slots)

    def _assumptions(self) -> tuple[object, ...]:
        outcome = self._outcome.abstract if self._outcome.examples else None
        return self._heap.places, self._arguments.abstract, outcome, len(self._catchers), active().variables_made

    @property
    def _signatures(self) -> tuple[Signature, Signature]:
        return self._arguments, self._outcome

    def _types(self) -> list[str]:
        return [str(signature.abstract) for signature in self._signatures]

    def _start_from(self, history: History) -> list[str]:
        """Assumes what held when an enclosing loop last traced this call. Gives the types assumed, if any."""
        heap = self._heap
        if not history.signatures or not all(map(heap.holds_nothing_new, history.signatures)):
            return []
        heap.expect({}, history.seeds)
        for signature, abstract in zip(self._signatures, history.signatures, strict=True):
            signature.add(value := sample(abstract), View(heap.snapshot, heap.snapshot.write_set(value), held=value))
        return self._types() if self._types() == list(map(str, history.signatures)) else self._reset()

    def _reset(self) -> list[str]:
        self._heap.reset()
        self._arguments.reset(1)
        self._outcome.reset(0)
        return []

    def _settle(self) -> tuple[Region, View]:
        """Traces the function until what it assumes of its calls covers what they pass and give."""
        history = History.of_loop_here()
        seeded = self._start_from(history)
        for _ in range(MOST_TRACES):
            assumed, active().doubts = self._assumptions(), []
            with template(self._heap.snapshot, self.location, "in any call") as region, history.trace():
                end = self._trace(region)
            if end is not None:
                self._heap.update(end)
                self._outcome.add(end.held, end)
            if assumed == self._assumptions():
                if end is None:
                    raise refusal(RECURSION, f"`{self.root.code.co_name}` never stops calling itself", self.location)
                history.seeds, history.signatures = self._heap.seeds(), [x.abstract for x in self._signatures]
                return region, end
            if seeded and (self._heap.outgrows_seeds() or seeded != self._types()):
                seeded = self._reset()
        cause = f"the structure of what `{self.root.code.co_name}` takes or gives changes with each call"
        raise refusal(RECURSION, cause, self.location)

    def _trace(self, region: Region) -> View | None:
        heap, self._region, self._frame = self._heap, region, sys._getframe()
        self._depth = region.argument(_DEPTH)
        leaves = iter([region.argument(slot) for slot in (*heap.slots, *self._arguments.abstract.slots)])
        heap.enter(leaves)

        def body() -> object:
            require(self._depth < sys.getrecursionlimit(), "maximum recursion depth exceeded", RecursionError)
            self._own_arguments = self._arguments.abstract.build(unknown_identities(leaves))
            result = self.root.run(self._own_arguments)
            return BOXERS[0](result, self.root.code) if is_generalized(NESTED_RESULTS) else result

        open_recursions().append(self)
        open_catchers().extend(self._catchers.values())
        try:
            with Snapshot(heap.snapshot.roots, heap.snapshot.dead) as entry:
                outcome = Block(relabel=_deferring, snapshot=entry).run(body, gives_value=True)
        finally:
            open_recursions().pop()
            del open_catchers()[self._outer_catchers :]
        refuse_hidden(outcome, entry, self.location)
        if (path := outcome.get(FALL)) is None:
            return None
        return View(heap.snapshot, heap.snapshot.write_set(path.payload, path.writes), held=path.payload)

    def call(self, call: Activation) -> Any:
        heap, snapshot = self._heap, self._heap.snapshot
        held = call.arguments, self._own_arguments, held_at_suspension(self._frame, call.caller)
        heap.update(view := View(snapshot, snapshot.write_set(held), held=held))
        self._arguments.add(call.arguments, view)
        for catcher in filter(None, open_catchers()[self._outer_catchers :]):
            self._catchers.setdefault(tuple(handler.__code__ for _, handler in catcher.handlers), catcher)
        if not self._outcome.examples:
            raise Unreachable({_UNKNOWN: Path(True, {})})
        given = [self._depth + 1, *self._heap_tensors(view), *self._arguments.tensors(call.arguments, view)]
        for each in open_snapshots()[open_snapshots().index(snapshot) + 1 :]:
            each.extend(container for container, _ in heap.carried())
        self._outdate_copies(view)
        return go_on(self._returned(iter(suspension_point(self._region, given, self._result_slots))), RETURN)

    def _outdate_copies(self, view: View) -> None:
        """The call gives a new copy of each object that the heap holds by value. An expression may hold the old."""
        held = [value for container, _ in self._heap.carried() for value in values_in(view.contents(container))]
        for key, (each, _) in Reach(held, known=view.snapshot.seen).places.items():
            if key not in frozen_objects() and storage(each).blank and type(each) is not CellType:
                poison_contents(each, Poison(here(), (SHARED_OBJECT, "a recursive call may have changed this object")))

    def _returned(self, leaves: Iterator[object]) -> Outcome:
        self._heap.enter(leaves)
        return resume(self._outcome.abstract.build(unknown_identities(leaves)))


def _deferring(completion: Hashable, payload: object) -> tuple[Hashable, object]:
    if completion is _UNKNOWN:
        return completion, payload
    return FALL, defer(RETURN if completion is FALL else completion, payload)
