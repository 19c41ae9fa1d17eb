"""Values that are known while tracing, such as a test on a static shape."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import tensorflow as tf

# Shallow, so that a loop on constants is not unrolled for ever.
_DEPTH = 5
_FOLDED = {
    "Identity": lambda value: value,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "LogicalNot": np.logical_not,
    "LogicalAnd": np.logical_and,
    "LogicalOr": np.logical_or,
    "AddV2": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "FloorMod": lambda a, b: a % b if b else None,
    "FloorDiv": lambda a, b: a // b if b else None,
}


def static_scalar(tensor: tf.Tensor, depth: int = _DEPTH) -> Any:
    """The NumPy value of a scalar, or None if only the run can tell."""
    if tensor.shape.rank != 0 or not depth:
        return None
    if hasattr(tensor, "_numpy") or tensor.op.type in ("Const", "Size", "Rank"):
        value = tf.get_static_value(tensor)
        return None if value is None else np.asarray(value)[()]
    op = tensor.op
    if op.type == "StridedSlice" and op.inputs[0].op.type in ("Shape", "Const") and op.inputs[0].shape.rank == 1:
        vector, index = op.inputs[0], tf.get_static_value(op.inputs[1])
        if vector.op.type == "Const":
            sizes = tf.get_static_value(vector)
        else:
            sizes = vector.op.inputs[0].shape.as_list() if vector.shape[0] is not None else []
        fits = index is not None and len(index) == 1 and -len(sizes) <= index[0] < len(sizes)
        return None if not fits or sizes[index[0]] is None else np.asarray(sizes[index[0]])[()]
    if op.type not in _FOLDED:
        return None
    operands = []
    for operand in op.inputs:
        operands.append(static_scalar(operand, depth - 1))
        if operands[-1] is None:
            return None
    with np.errstate(all="ignore"):
        return _FOLDED[op.type](*operands)  # type: ignore[operator]


def is_size(tensor: tf.Tensor) -> bool:
    """Whether the scalar was read from a shape, and so is not negative."""
    op = getattr(tensor, "op", None) if not hasattr(tensor, "_numpy") else None
    return op is not None and (op.type == "Size" or (op.type == "StridedSlice" and op.inputs[0].op.type == "Shape"))
