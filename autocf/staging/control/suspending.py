"""What recursive functions and stepped generators share: a trace with suspension points, and its lowering."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from types import FrameType

import tensorflow as tf

from autocf.errors import Location
from autocf.errors.staging import RECURSION
from autocf.lowering.basic_blocks import FlowGraph
from autocf.lowering.control import as_tensor
from autocf.lowering.regions import Region
from autocf.lowering.state_machine import StateMachine
from autocf.staging.balancer.abstract import AbstractValue, Leaf, Same
from autocf.staging.balancer.arms import open_tapes
from autocf.staging.balancer.grouping import Example
from autocf.staging.balancer.invariants import State
from autocf.staging.heap.snapshot import Snapshot, View, frame_variables
from autocf.staging.registry import Step
from autocf.staging.trace import active, refusal
from autocf.tf_private import backprop, control_flow, tracing
from autocf.types import Slot

MOST_TRACES = 10


class Signature:
    """The one abstract value of all that is passed, returned or yielded."""

    def __init__(self, state: State, name: str) -> None:
        self._state, self._name = state, name
        self.examples: list[Example] = []
        self.abstract: AbstractValue = Same(None)

    def add(self, value: object, view: View) -> None:
        self.examples.append(Example(value, view))
        self.abstract = self._state.solver(self._name).abstract(self.examples)

    def reset(self, kept: int) -> None:
        """Forgets all but the first examples."""
        examples, self.examples, self.abstract = self.examples[:kept], [], Same(None)
        for example in examples:
            self.add(*example)

    def tensors(self, value: object, view: View) -> list[tf.Tensor]:
        return tensors_for(self.abstract.flatten(value, view), self.abstract.slots)


def tensors_for(leaves: Sequence[Leaf], slots: Sequence[Slot]) -> list[tf.Tensor]:
    return [as_tensor(active().resolve(leaf), slot) for leaf, slot in zip(leaves, slots, strict=True)]


@contextlib.contextmanager
def template(snapshot: Snapshot, location: Location | None, meaning: str) -> Iterator[Region]:
    """A region that never runs, but is copied into a state machine. Tapes record only that."""
    trace, tapes = active(), list(open_tapes())
    mark = trace.registry.mark()
    trace.registry.path.append(Step(location, meaning))
    open_tapes().clear()
    try:
        with contextlib.ExitStack() as paused:
            for tape in filter(backprop.is_recording, tapes):
                paused.enter_context(tape.stop_recording())
            with Region() as region:
                yield region
        region.seal()
    finally:
        open_tapes()[:] = tapes
        trace.registry.rewind(mark)
        snapshot.restore()


def held_at_suspension(root: FrameType, callee: FrameType | None = None) -> tuple[object, ...]:
    """The variables of the frames that wait. A tape among them could not see past the point."""
    if open_tapes():
        raise refusal(RECURSION, "a tape is open inside this function while it calls itself or yields", remedy=_TAPE)
    variables = frame_variables(below=root)
    return tuple(x for frame, name, x in variables if frame is not callee and name not in frame.f_code.co_freevars)


def lowered(region: Region, results: list[tf.Tensor], slots: Sequence[Slot], recurses: bool) -> StateMachine:
    if any(
        control_flow.hides_control_flow(inner)
        for op in region.graph.get_operations()
        for inner in tracing.operations_in(op)
    ):
        cause = "a persistent or nested tape, opened in code that is not converted, hides this function's branches"
        raise refusal(RECURSION, cause, remedy="put `@autocf.convert` on the function that opens the tape.")
    with region:
        results = list(map(tf.identity, results))
    backprop.watch_variables_of(region.graph)
    return StateMachine(FlowGraph(region, results), slots, recurses, active().resolve)


_TAPE = "open the tape outside, round the outermost call."
