"""Finds the blocks of a loop that picks one by a label, as recursion does, so that they can jump to each other.

LLVM threads no jump through the head of a loop, where all the state would have to meet on each step.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from autocf.optimize.branches import is_plain_if
from autocf.program import Builder, Operation, Region, Value


class StateMachine(NamedTuple):
    """`flag` and `label` are positions in the loop's state.

    Each block takes and gives the whole state, and runs if the label is below its bound and no earlier one's.
    """

    flag: int
    label: int
    bounds: Sequence[float]
    blocks: Sequence[Region]

    def successor(self, state: Sequence[Value]) -> int | None:
        """The position of the block that runs on this state, if that is known now."""
        if not state[self.flag].is_all(True) or (label := state[self.label].constant) is None:
            return None
        return next(position for position, bound in enumerate(self.bounds) if label < bound)


def state_machine(loop: Operation) -> StateMachine | None:
    test, body = loop.regions
    if not (label := _label_of(loop)) or not tail_of(body):
        return None

    def blocks(region: Region, bound: float) -> Iterator[tuple[float, Region]]:
        if (found := _dispatch(region)) and found[0] is label and (tail := tail_of(region)):
            yield from blocks(tail.regions[0], min(bound, found[1]))
            yield from blocks(tail.regions[1], bound)
        else:
            yield bound, Region(body.inputs, region.operations, region.outputs)

    bounds, regions = zip(*blocks(body, math.inf), strict=True)
    return StateMachine(test.inputs.index(test.outputs[0]), body.inputs.index(label), bounds, regions)


def tail_of(region: Region) -> Operation | None:
    """The branch that ends the region, if its results are the region's."""
    last = region.operations[-1] if region.operations else None
    return last if last and is_plain_if(last) and last.outputs == region.outputs else None


def with_tails(builder: Builder, loop: Operation) -> Sequence[Value] | None:
    """Has each path through a state machine give the whole state, so that its next label shows as a constant."""
    if loop.kind != "While" or not _label_of(loop):
        return None
    return builder.add(loop.but(regions=[loop.regions[0], _with_tail(loop.regions[1])]))


def _with_tail(region: Region) -> Region:
    if not region.operations or not is_plain_if(branch := region.operations[-1]):
        return region
    arms = []
    for arm in branch.regions:
        own = dict(zip(branch.outputs, arm.outputs, strict=True))
        arms.append(_with_tail(arm.returning(own.get(value, value) for value in region.outputs)))
    tail = branch.but(outputs=[value.like() for value in region.outputs], regions=arms)
    return Region(region.inputs, (*region.operations[:-1], tail), tail.outputs)


def _label_of(loop: Operation) -> Value | None:
    test, body = loop.regions
    found = _dispatch(body) if not test.operations and test.outputs[0] in test.inputs else None
    return found[0] if found and found[0] in body.inputs else None


def _dispatch(region: Region) -> tuple[Value, int] | None:
    """The integer and the bound, if the region only branches on whether one is below the other."""
    if len(region.operations) != 2:
        return None
    test, branch = region.operations
    if test.kind != "Less" or not is_plain_if(branch) or branch.inputs != test.outputs:
        return None
    label, bound = test.inputs
    is_read_again = test.outputs[0] in (*region.outputs, *branch.uses[1:])
    return None if is_read_again or bound.constant is None or not label.dtype.is_integer else (label, int(bound.array))
