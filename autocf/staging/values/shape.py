"""The shape of a tensor whose sizes only the run knows. Eager code reads numbers there, never None."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.staging.trace import refusal
from autocf.staging.values.weak import Weak


class LiveShape(tf.TensorShape):
    """Libraries see the static shape, or as a tensor the real one. Converted code sees the sizes."""

    def __init__(self, tensor: tf.Tensor, part: slice = slice(None)) -> None:
        super().__init__(tensor.shape[part])
        self.tensor = tensor
        self.axes = None if tensor.shape.rank is None else range(tensor.shape.rank)[part]

    def size(self, position: int) -> Any:
        if self.axes is not None and self[position] is not None:
            return self[position]
        return Weak(tf.shape(self.tensor)[position if self.axes is None else self.axes[position]], int, 31, 0)

    def sizes(self) -> list[Any]:
        if self.axes is None:
            raise refusal(NEEDS_VALUE, "Python needs the rank of this tensor, which only the run will know")
        return [self.size(position) for position in range(len(self.axes))]

    def count(self) -> Any:
        return math.prod(self.sizes())

    def part(self, part: slice) -> tf.TensorShape:
        if self.axes is None:
            self.sizes()
        if self[part].is_fully_defined():
            return tf.TensorShape(self[part])
        axes = self.axes[part]  # type: ignore[index]
        return LiveShape(self.tensor, slice(axes.start, None if axes.stop < 0 else axes.stop, axes.step))

    def __add__(self, other: Any) -> Any:
        return (*self.sizes(), *(other.sizes() if type(other) is LiveShape else other))

    def __radd__(self, other: Any) -> Any:
        return (*other, *self.sizes())


def attr(owner: Any, name: str) -> Any:
    from autocf.staging.values.choice import Choice, narrow, split

    if type(owner := narrow(owner)) is Choice:
        return split(owner, lambda option: attr(option, name))
    value = getattr(owner, name)
    if not isinstance(owner, tf.Tensor) or owner.shape.is_fully_defined():
        return value
    if name == "shape":
        return LiveShape(owner)
    return Weak(tf.rank(owner), int, 31, 0) if value is None else value


def _convert(
    shape: LiveShape, dtype: tf.DType | None = None, name: str | None = None, as_ref: bool = False
) -> tf.Tensor:
    sizes = tf.shape(shape.tensor) if shape.axes is None else tf.stack([tf.convert_to_tensor(n) for n in shape.sizes()])
    return tf.cast(sizes, dtype or tf.int32)


tf.register_tensor_conversion_function(LiveShape, _convert, priority=50)
