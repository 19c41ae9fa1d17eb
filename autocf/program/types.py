"""The types of the IR. TensorFlow gives every container the dtype `variant`; here a list knows what it holds."""

from __future__ import annotations

import math
from dataclasses import dataclass

import tensorflow as tf

# None for an unknown rank, or for one unknown size.
Shape = tuple[int | None, ...] | None


@dataclass(frozen=True)
class TensorType:
    dtype: tf.DType
    shape: Shape

    @property
    def size(self) -> int | None:
        return None if self.shape is None or None in self.shape else math.prod(size or 0 for size in self.shape)

    def __str__(self) -> str:
        sizes = "..." if self.shape is None else ",".join("?" if n is None else str(n) for n in self.shape)
        return f"{self.dtype.name}[{sizes}]"


@dataclass(frozen=True)
class ListType:
    """`item` is None if nothing says what the list holds, or if it holds items of several types."""

    item: Type | None

    def __str__(self) -> str:
        return f"list<{self.item or '?'}>"


@dataclass(frozen=True)
class OptionalType:
    """Nothing, or a tuple of values: what one side of a branch keeps for its gradient."""

    def __str__(self) -> str:
        return "optional"


@dataclass(frozen=True)
class HandleType:
    """A reference to state outside the program. `content` is a variable's type, and None for a table or iterator."""

    content: TensorType | None

    def __str__(self) -> str:
        return f"variable<{self.content}>" if self.content else "resource"


Type = TensorType | ListType | OptionalType | HandleType


def join_shapes(a: Shape, b: Shape) -> Shape:
    """The most that is known of a tensor that has one of the two shapes."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b, strict=True))


def meet_shapes(a: Shape, b: Shape) -> Shape:
    """What is known of a tensor that has both shapes. Where they disagree, the first wins."""
    if a is None or b is None or len(a) != len(b):
        return b if a is None else a
    return tuple(n if m is None else m for m, n in zip(a, b, strict=True))


def are_compatible(a: Shape, b: Shape) -> bool:
    """Whether one tensor could have both shapes."""
    return meet_shapes(a, b) == meet_shapes(b, a)
