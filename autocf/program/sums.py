"""Finds the inputs of a branch or loop that must be hidden from Grappler.

It turns `x + x` into `2 * x`, and if `x` comes straight from the region's `Switch`, the result is an empty tensor.
"""

from __future__ import annotations

from collections.abc import Sequence

from autocf.program.ir import Region, Value

_SUMS = {"Add", "AddN", "AddV2"}
# Grappler may find that these leave an operand as it is, as in `x - 0`.
_MAY_VANISH = _SUMS | {"BroadcastTo", "Cast", "Identity", "Mul", "Neg", "Pow", "RealDiv", "Reshape", "SelectV2"}
_MAY_VANISH |= {"Slice", "Snapshot", "Squeeze", "StopGradient", "StridedSlice", "Sub", "Sum", "Tile", "Transpose"}


def summed_inputs(region: Region, arguments: Sequence[Value]) -> set[Value]:
    """The arguments that Grappler might find as more than one operand of a sum."""
    origins, summed = {value: value for value in arguments}, set()
    for operation in region.operations:
        found = [origins[value] for value in operation.inputs if value in origins]
        if operation.kind in _SUMS and len(found) > 1:
            summed.update(found)
        elif operation.kind in _MAY_VANISH and len(found) == 1:
            origins[operation.outputs[0]] = found[0]
    return summed
