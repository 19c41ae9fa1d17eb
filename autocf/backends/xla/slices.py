"""XLA's reads and writes at an index known only at run time. Both clamp it, so neither fails."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from autocf.tf_private import execution


def read_at(buffer: tf.Tensor, start: tf.Tensor, shape: Sequence[int]) -> tf.Tensor:
    return execution.xla_ops.xla_dynamic_slice(buffer, start, tf.constant(list(shape), start.dtype))


def write_at(buffer: tf.Tensor, update: tf.Tensor, start: tf.Tensor) -> tf.Tensor:
    return execution.xla_ops.xla_dynamic_update_slice(buffer, update, start)


def read_row(buffer: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    return tf.reshape(read_at(buffer, _start(buffer, index), [1, *buffer.shape[1:]]), buffer.shape[1:])


def write_row(buffer: tf.Tensor, index: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
    return write_at(buffer, tf.reshape(row, [1, *buffer.shape[1:]]), _start(buffer, index))


def _start(buffer: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    return tf.stack([index, *[0] * (buffer.shape.rank - 1)])
