"""The shape of a tensor whose sizes only the run knows. Eager code reads numbers there, never None."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeGuard

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.lowering.regions import is_symbolic
from autocf.objects.protocol import Maker, ObjectType, register
from autocf.staging.trace import refusal
from autocf.staging.values.weak import Integer, Weak


class LiveShape(tf.TensorShape):
    """Libraries see the static shape, or as a tensor the real one. Converted code sees the sizes."""

    def __init__(self, tensor: tf.Tensor | None, given: Sequence[Integer] = ()) -> None:
        """The shape of a tensor, or with none, of the `given` sizes."""
        super().__init__([None if type(n) is Weak else n for n in given] if tensor is None else tensor.shape)
        self.tensor, self.given = tensor, tuple(given)

    def size(self, position: int) -> Integer:
        if self.tensor is None:
            return self.given[position]
        if self.rank is not None and self[position] is not None:
            return int(self[position])
        return Weak(tf.shape(self.tensor)[position if self.rank is None else position % self.rank], int, 31, 0)

    def sizes(self, part: slice = slice(None)) -> list[Integer]:
        if self.rank is None:
            raise refusal(NEEDS_VALUE, "Python needs the rank of this tensor, which only the run will know")
        return [self.size(position) for position in range(self.rank)[part]]

    def count(self) -> Integer:
        return math.prod(self.sizes())

    def part(self, part: slice) -> tf.TensorShape:
        """Live even if all its sizes are known, so that `[count] + shape[1:]` works."""
        return LiveShape(None, self.sizes(part))

    def __copy__(self) -> LiveShape:
        return self

    def __deepcopy__(self, memo: object) -> LiveShape:
        return self

    def __add__(self, other: object) -> object:
        return shape_of([*self.sizes(), *sizes_of(other)])

    def __radd__(self, other: object) -> object:
        return shape_of([*sizes_of(other), *self.sizes()])


def is_live(value: object) -> TypeGuard[LiveShape]:
    """Whether it is a shape with a size that only the run knows."""
    return type(value) is LiveShape and not value.is_fully_defined()


def shape_of(sizes: Sequence[Any]) -> tf.TensorShape:
    sizes = [Weak(size, int, 31, 0) if is_symbolic(size) else size for size in sizes]
    return LiveShape(None, sizes) if Weak in map(type, sizes) else tf.TensorShape(sizes)


def live_shape(owner: Any) -> object:
    """The `shape` of any object."""
    shape = owner.shape
    if not isinstance(owner, (tf.Tensor, tf.RaggedTensor, tf.SparseTensor)) or shape.is_fully_defined():
        return shape
    if isinstance(owner, tf.Tensor):
        return LiveShape(owner)
    if tf.executing_eagerly() or shape.rank is None:
        return shape
    if isinstance(owner, tf.SparseTensor):
        sizes = tf.unstack(owner.dense_shape, shape.rank)
    else:
        # A ragged axis has no size in eager either.
        sizes = [owner.nrows(), owner.uniform_row_length, *sizes_of(live_shape(owner.values))[1:]]
    return shape_of([size if known is None else known for known, size in zip(shape, sizes, strict=True)])


def sizes_of(shape: object) -> list[Any]:
    return shape.sizes() if type(shape) is LiveShape else list(shape) if isinstance(shape, Iterable) else [shape]


def _convert(
    shape: LiveShape, dtype: tf.DType | None = None, name: str | None = None, as_ref: bool = False
) -> tf.Tensor:
    if shape.is_fully_defined():
        return tf.convert_to_tensor(tf.TensorShape(shape), dtype)
    dtype = dtype or tf.int32
    if shape.rank is None:
        return tf.cast(tf.shape(shape.tensor), dtype)
    return tf.stack([tf.convert_to_tensor(size, dtype) for size in shape.sizes()])


tf.register_tensor_conversion_function(LiveShape, _convert, priority=50)


def _maker(shape: tf.TensorShape) -> Maker | None:
    if shape.rank is None or (type(shape) is LiveShape and shape.tensor is not None):
        return None
    return Maker("shape", (tf.TensorShape, shape.rank), sizes_of, shape_of)


register(ObjectType(maker=_maker), tf.TensorShape)
