"""Finds the inputs of a branch or loop that must be hidden from Grappler.

`lowering/shields.py` says why, and does the same for the traced graph.
"""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from autocf.program.ir import Region, Value

_SUMS = {"Add", "AddN", "AddV2"}
# Grappler may find that these leave an operand as it is, as in `x - 0`.
_MAY_VANISH = _SUMS | {"BroadcastTo", "Cast", "Identity", "Mul", "Neg", "Pow", "RealDiv", "Reshape", "SelectV2"}
_MAY_VANISH |= {"Slice", "Snapshot", "Squeeze", "StopGradient", "StridedSlice", "Sub", "Sum", "Tile", "Transpose"}


def exposed_inputs(region: Region, arguments: Sequence[Value]) -> list[Value]:
    exposed = _summed(region, arguments)
    for operation in region.operations:
        picks = operation.kind in ("GatherV2", "StridedSlice") and operation.outputs[0].is_static
        if not (picks or operation.kind in ("Shape", "Size", "Rank", "If", "Case")):
            exposed.update(x for x in operation.inputs if not x.is_static and x.dtype not in (tf.variant, tf.resource))
    return [value for value in arguments if value in exposed]


def _summed(region: Region, arguments: Sequence[Value]) -> set[Value]:
    """The arguments that Grappler might find as more than one operand of a sum."""
    origins, summed = {value: value for value in arguments}, set()
    for operation in region.operations:
        found = [origins[value] for value in operation.inputs if value in origins]
        if operation.kind in _SUMS and len(found) > 1:
            summed.update(found)
        elif operation.kind in _MAY_VANISH and len(found) == 1:
            origins[operation.outputs[0]] = found[0]
    return summed
