"""Finds the inputs of a branch or loop that must be hidden from Grappler.

`lowering/shields.py` says why, and does the same for the traced graph.
"""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from autocf.lowering.shields import MAY_VANISH, SUMS
from autocf.program.ir import Region, Value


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
        if operation.kind in SUMS and len(found) > 1:
            summed.update(found)
        elif operation.kind in MAY_VANISH and len(found) == 1:
            origins[operation.outputs[0]] = found[0]
    return summed
