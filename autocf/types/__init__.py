"""Dtypes and dimensions: what a slot of a branch or loop holds, and how Python numbers meet tensors."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import NamedTuple

import tensorflow as tf

# Python's own arithmetic, as near as a graph gets.
WEAK_DTYPES: dict[type, tf.DType] = {bool: tf.bool, int: tf.int64, float: tf.float64}
DEFAULT_DTYPES: dict[type, tf.DType] = {bool: tf.bool, int: tf.int32, float: tf.float32}


class Slot(NamedTuple):
    """The type of one tensor that crosses a branch or loop. `element` is that of the items, for a list's buffer."""

    dtype: tf.DType
    dims: tuple[int | None, ...] | None = ()
    element: Slot | None = None

    @property
    def shape(self) -> tf.TensorShape:
        return tf.TensorShape(self.dims)

    @property
    def is_static(self) -> bool:
        return self.dims is not None and None not in self.dims

    def __str__(self) -> str:
        return f"{self.dtype.name}{'[...]' if self.dims is None else list(self.dims)}"


def dims_of(shape: tf.TensorShape) -> tuple[int | None, ...] | None:
    return None if shape.rank is None else tuple(shape.as_list())


def join_shapes(shapes: Iterable[tf.TensorShape]) -> tuple[int | None, ...] | None:
    """What all the shapes agree on: 2 and 3 give unknown."""
    return dims_of(functools.reduce(lambda a, b: a if a == b else a.most_specific_compatible_shape(b), shapes))


def fits(kind: type, dtype: tf.DType) -> bool:
    """Whether a Python number of this kind takes the dtype of a tensor that it meets."""
    if kind is bool:
        return bool(dtype.is_bool)
    return bool(dtype.is_floating or dtype.is_complex or (kind is int and dtype.is_integer))
