"""Running sums and products along an axis of run-time size.

If a loop gave that size, the XLA of TensorFlow 2.21 and of JAX 0.10 keeps just the first item, or crashes. Over the
padded axis it is right.
"""

from __future__ import annotations

import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation
from autocf.tf_private import execution

_NEUTRAL = {"Cumsum": 0, "Cumprod": 1, "CumulativeLogsumexp": float("-inf")}


def over_padding(builder: Builder, operation: Operation) -> Answer:
    if operation.kind not in _NEUTRAL:
        return None
    values, axis = operation.inputs
    if not values.shape or axis.constant is None or values.shape[position := int(axis.constant)] is not None:
        return None
    options = bool(operation["exclusive"]), bool(operation["reverse"])
    return [builder.call(_scan, values, operation.kind, position % len(values.shape), *options)]


def _scan(values: tf.Tensor, kind: str, axis: int, exclusive: bool, reverse: bool) -> tf.Tensor:
    size = tf.shape(values)[axis]
    padded = execution.xla_ops.xla_remove_dynamic_dimension_size(values, axis)
    if reverse:
        is_real = tf.reshape(tf.range(tf.shape(padded)[axis]) < size, [-1, *[1] * (values.shape.rank - axis - 1)])
        padded = tf.where(is_real, padded, tf.constant(_NEUTRAL[kind], values.dtype))
    scanned = getattr(tf.raw_ops, kind)(x=padded, axis=axis, exclusive=exclusive, reverse=reverse)
    result = execution.xla_ops.xla_set_dynamic_dimension_size(scanned, axis, size)
    result.set_shape(values.shape)
    return result
