"""Drops what neither the result nor an effect needs, down to single outputs of branches and state of loops."""

from __future__ import annotations

from collections.abc import Sequence

from autocf.program.ir import Operation, Region, Value
from autocf.program.traits import EFFECT, traits


def prune(region: Region) -> Region:
    """Gives the same region if nothing was dropped."""
    return _pruned(region, tuple(range(len(region.outputs))))


def _pruned(region: Region, wanted: tuple[int, ...]) -> Region:
    """The region with just these of its outputs."""
    # Remembered, since each loop asks again until its state settles, and so does each loop around it.
    answers = vars(region).setdefault("pruned", {})
    if wanted not in answers:
        outputs = _picked(region.outputs, wanted)
        needed, kept = set(outputs), []
        for operation in reversed(region.operations):
            used = tuple(i for i, value in enumerate(operation.outputs) if value in needed)
            if used or traits(operation) & EFFECT:
                kept.append(operation := _narrowed(operation, used))
                needed.update(operation.uses)
        parts = tuple(reversed(kept)), outputs
        answers[wanted] = None if parts == (region.operations, region.outputs) else Region(region.inputs, *parts)
    return answers[wanted] or region


def _narrowed(operation: Operation, used: tuple[int, ...]) -> Operation:
    if operation.kind == "While":
        return _narrowed_loop(operation, used)
    if operation.kind not in ("If", "Case"):
        return operation
    regions = tuple(_pruned(region, used) for region in operation.regions)
    if regions == operation.regions:
        return operation
    return operation.but(outputs=_picked(operation.outputs, used), regions=regions)


def _narrowed_loop(loop: Operation, used: tuple[int, ...]) -> Operation:
    test = prune(loop.regions[0])
    live = {*used, *_read_inputs(test)}
    while True:
        body = _pruned(loop.regions[1], kept := tuple(sorted(live)))
        live |= _read_inputs(body)
        if len(live) == len(kept):
            break
    if (test, body) == loop.regions:
        return loop
    regions = [Region(_picked(region.inputs, kept), region.operations, region.outputs) for region in (test, body)]
    return loop.but(inputs=_picked(loop.inputs, kept), outputs=_picked(loop.outputs, kept), regions=regions)


def _read_inputs(region: Region) -> set[int]:
    read = {*region.outputs, *(value for operation in region.operations for value in operation.uses)}
    return {i for i, value in enumerate(region.inputs) if value in read}


def _picked(values: Sequence[Value], positions: Sequence[int]) -> tuple[Value, ...]:
    return tuple(values[i] for i in positions)
