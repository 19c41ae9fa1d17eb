"""Steers sums round a fault in TensorFlow's graph optimiser.

In a branch or loop, Grappler turns `x + x` into `2 * x`. If it first has to find out that the operands are the same, as
in `x + (x - 0)`, it ties the 2 to the other side of the condition, and the result is silently an empty tensor.
"""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from autocf.tf_private import tracing
from autocf.types.static import static_scalar

# The operand that changes nothing, and where it may stand.
_NEUTRAL = {"AddV2": (0, (0, 1)), "Sub": (0, (1,)), "Mul": (1, (0, 1)), "RealDiv": (1, (1,)), "Pow": (1, (1,))}
_FILLED = {"ZerosLike": 0, "OnesLike": 1}


def show_equal_operands(graph: tracing.Graph) -> None:
    for op in graph.get_operations():
        if op.type in ("AddV2", "AddN") and (first := _source(op.inputs[0])).op.type == "Placeholder":
            if all(_source(operand) is first for operand in op.inputs[1:]):
                tracing.set_inputs(op, [first] * len(op.inputs))


def _source(tensor: tf.Tensor) -> tf.Tensor:
    """The tensor without the operations that leave it as it is."""
    op = tensor.op
    if op.type == "Identity" and not op.control_inputs:
        return _source(op.inputs[0])
    neutral, places = _NEUTRAL.get(op.type, (None, ()))
    for place in places:
        other, kept = op.inputs[place], op.inputs[1 - place]
        keeps_shape = other.shape.rank == 0 or (other.shape.is_fully_defined() and other.shape == kept.shape)
        if keeps_shape and _is_all(other, neutral):
            return _source(kept)
    return tensor


def _is_all(tensor: tf.Tensor, number: int | None) -> bool:
    if tensor.op.type in ("Const", "Cast", "Fill"):
        return bool(np.all(tf.get_static_value(tensor) == number))
    return bool(_FILLED.get(tensor.op.type, static_scalar(tensor, depth=2)) == number)
