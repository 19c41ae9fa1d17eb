"""Checks the work on tensors whose length is known only at run time, which `jit_compile=True` lets into XLA.

XLA pads such a tensor to the most that its length can be. Many of its kernels read the padding, none broadcasts a
length that turns out to be one, and none fails on lengths that do not fit.
"""

from __future__ import annotations

from collections.abc import Iterator

import tensorflow as tf

from autocf.backends.xla.checks import DOUBTFUL, require
from autocf.backends.xla.conditions import Test
from autocf.backends.xla.support import IGNORE_PADDING
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Value, operators
from autocf.tf_private import execution


def with_lengths_checked(builder: Builder, operation: Operation) -> Answer:
    """Adds its checks before the operation. Where one fails, the executor answers."""
    if not operation.regions and any(map(_may_be_padded, operation.inputs)):
        for test, operands in _tests(operation):
            require(builder, builder.call(test, *operands), DOUBTFUL)
    return None


def _may_be_padded(value: Value) -> bool:
    return value.dtype not in (tf.resource, tf.variant) and None in (value.shape or ())


def _tests(operation: Operation) -> Iterator[Test]:
    kind, inputs = operation.kind, operation.inputs
    if kind not in IGNORE_PADDING:
        yield from ((_is_full, [value]) for value in inputs if _may_be_padded(value))
    elif any(value.shape is None for value in inputs):
        return
    elif kind in ("ArgMax", "ArgMin"):
        yield _has_elements, inputs[:1]
    elif kind == "TopKV2":
        yield _has_enough, inputs
    elif kind == "Reshape":
        yield _fills, inputs
    elif kind == "ConcatV2":
        yield _agree_but_along, [inputs[-1], *inputs[:-1]]
    elif kind == "MatMul":
        yield _chain, [*inputs, operation["transpose_a"], operation["transpose_b"]]
    elif (kind in operators.ELEMENTWISE or kind == "Pack") and sum(value.shape != () for value in inputs) > 1:
        yield _agree, inputs


def _is_full(tensor: tf.Tensor) -> tf.Tensor:
    padded = tensor
    for axis, length in enumerate(tensor.shape):
        if length is None:
            padded = execution.xla_ops.xla_remove_dynamic_dimension_size(padded, axis)
    return tf.equal(tf.size(padded), tf.size(tensor))


def _has_elements(tensor: tf.Tensor) -> tf.Tensor:
    return tf.size(tensor) > 0


def _has_enough(tensor: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return tf.shape(tensor, count.dtype)[-1] >= count


def _fills(tensor: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    size, given = tf.size(tensor, shape.dtype), tf.reduce_prod(shape)
    return tf.where(given < 0, tf.equal(size % tf.maximum(-given, 1), 0), tf.equal(size, given))


def _agree_but_along(axis: tf.Tensor, *tensors: tf.Tensor) -> tf.Tensor:
    shapes, rank = tf.stack([tf.shape(x) for x in tensors]), tensors[0].shape.rank
    return tf.reduce_all(tf.equal(shapes, shapes[0]) | tf.equal(tf.range(rank, dtype=axis.dtype), axis % rank))


def _chain(left: tf.Tensor, right: tf.Tensor, flips_left: bool, flips_right: bool) -> tf.Tensor:
    return tf.equal(tf.shape(left)[1 - flips_left], tf.shape(right)[int(flips_right)])


def _agree(*tensors: tf.Tensor) -> tf.Tensor:
    """Whether all that broadcasts has a length that XLA knows to be one."""
    holds = tf.constant(True)
    for axis in range(-max(x.shape.rank for x in tensors), 0):
        along = [x for x in tensors if x.shape.rank >= -axis and x.shape[axis] != 1]
        if len(along) > 1 and any(x.shape[axis] is None for x in along):
            lengths = tf.stack([tf.shape(x)[axis] for x in along])
            is_one = tf.stack([tf.equal(tf.shape(x)[axis], 1) & _is_full(x) for x in along])
            holds &= tf.reduce_all(tf.equal(lengths, tf.reduce_max(lengths)) | is_one)
    return holds
