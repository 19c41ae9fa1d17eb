"""Calls of converted functions: each takes its own returns, and passes on or checks what it raises."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from types import FrameType, FunctionType
from typing import Any

from autocf.objects.protocol import held_by
from autocf.signals import Return
from autocf.staging.balancer.outcomes import FALL, RETURN, Outcome, Path
from autocf.staging.control.blocks import Block, dead_cells, go_on
from autocf.staging.control.raising import open_catchers
from autocf.staging.heap.access import enter
from autocf.staging.heap.reach import Reach
from autocf.staging.heap.snapshot import Snapshot, frame_variables, root_snapshot
from autocf.staging.trace import TraceLocal, active

open_calls: TraceLocal[list[Call]] = TraceLocal(list)
# Holds True when the next call is a step of the loop that stands for tail recursion.
driven_calls: TraceLocal[list[bool]] = TraceLocal(list)


@dataclass
class Call:
    """A function in progress, and how deep in conditions and handlers it began."""

    code: Any
    facts: int
    catchers: int
    # Set by a tail call: makes, in a loop, the calls that the function hands back.
    finish: Callable[[object], object] | None = None


class FunctionBlock(Block):
    """What only the function's own variables reach ends with it, unless it is returned."""

    def __init__(self, body: Callable[..., object], caller: FrameType, captured: Collection[str] | None) -> None:
        own = caller.f_code.co_cellvars
        super().__init__([body], dead_cells([body], set(own) - set(own if captured is None else captured)), _returning)
        self.caller, self.own = caller, dead_cells([body], own)
        cells = (cell for cell in body.__closure__ or () if id(cell) in self.own)
        self.arguments = [value for cell in cells for value in held_by(cell)]

    def take_snapshot(self) -> Snapshot:
        held = [
            value
            for frame, _, value in frame_variables(below=self.frame)
            if type(value) is not FunctionType or value.__code__ not in frame.f_code.co_consts
        ]
        return Snapshot([*self.roots, *self.arguments, *held], self.dead)

    def close(self, last: list[tuple[Hashable, Path]]) -> Outcome:
        snapshot: Any = self.snapshot
        paths = [
            path for _, path in (*last, *(each for continuation in self.continuations for each in continuation.exits))
        ]
        outliving = root_snapshot()
        changed = {key for path in paths for key in path.writes if key in snapshot.places}
        if doubtful := {key for key in changed if key not in outliving.seen or key in self.own}:
            above = [value for frame, _, value in frame_variables() if frame is not self.caller]
            roots = [*self.roots, *self.arguments, *above, *active().roots]
            world = Reach(roots, known=self.own)
            for key, place in snapshot.forget(doubtful - world.seen.keys()).items():
                for path in paths:
                    path.writes.setdefault(key, place)
        return super().close(last)


def _returning(completion: Hashable, payload: object) -> tuple[Hashable, object]:
    return RETURN if completion is FALL else completion, payload


def call_body(
    body: FunctionType,
    caller: FrameType,
    captured: Collection[str] | None,
    start: Callable[[FunctionType], object] | None = None,
) -> object:
    """Runs the body of the converted function whose frame is `caller`."""
    calls = open_calls()
    enter(caller.f_code, caller.f_globals)
    call = Call(caller.f_code, active().registry.mark()[1], len(open_catchers()))
    is_driven = bool(driven_calls() and driven_calls().pop())
    calls.append(call)
    try:
        outcome = FunctionBlock(body, caller, captured).run(lambda: _as_signal(start(body) if start else body()))
    finally:
        calls.pop()
    result = go_on(outcome, RETURN)
    return result if call.finish is None or is_driven else call.finish(result)


def _as_signal(result: object) -> Return:
    return result if type(result) is Return else Return(result)
