"""How each type of the IR is held at run time.

| Type                                         | Held as                                              |
|----------------------------------------------|------------------------------------------------------|
| A number, or a small tensor of static shape  | `Registers`                                          |
| Any other tensor of numbers, of known rank   | `Array`: a block, an address in it, and the sizes    |
| A list or an optional                        | `List`: a block of items, and their number           |
| Strings, handles, other dtypes, unknown rank | `Boxed`: only TensorFlow's kernels can work on these |
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from autocf.backends.native import assembler
from autocf.backends.native.assembler import BOOL, F32, F64, I64, POINTER, Code, Condition, Index, Scalar
from autocf.backends.native.indices import SMALL, Dims, offset_of
from autocf.program.types import ListType, OptionalType, TensorType, Type

TYPES: dict[tf.DType, assembler.Type] = {tf.bool: BOOL, tf.float32: F32, tf.float64: F64}
for _dtype in (tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.uint32, tf.uint64):
    TYPES[_dtype] = assembler.Type(f"i{8 * _dtype.size}", "u" if _dtype.is_unsigned else "i", _dtype.size)


class Registers:
    """The elements of a small tensor, in row-major order."""

    def __init__(self, code: Code, dtype: tf.DType, dims: Dims, items: Sequence[Scalar]) -> None:
        self.dtype, self.dims, self.items = dtype, dims, list(items)
        self._code, self._birthplace = code, code.bookmark()
        self._data: Scalar | None = None

    @property
    def data(self) -> Scalar:
        """The address of a copy in memory, which is made where the elements are, and only if something asks."""
        if self._data is None:
            code, known = self._code, [item.known for item in self.items]
            if None not in known:
                self._data = code.data(np.array(known, self.dtype.as_numpy_dtype).tobytes())
                return self._data
            self._data = code.array(TYPES[self.dtype], len(self.items))
            with code.at(self._birthplace):
                for position, item in enumerate(self.items):
                    self._data.store(item, position)
        return self._data

    def at(self, position: Sequence[Index]) -> Scalar:
        offset = offset_of(position, self.dims)
        if isinstance(offset, Scalar) and len(self.items) > 1:
            return self.data.load(TYPES[self.dtype], offset)
        # A position outside the tensor is reached only after a failed check, which is never.
        offset = offset if isinstance(offset, int) else 0
        return self.items[offset] if 0 <= offset < len(self.items) else self._code.constant(0, TYPES[self.dtype])


@dataclass(frozen=True, eq=False)
class Array:
    """Elements in row-major order at `data`. `owner` is the block that keeps them alive; None for the stack."""

    dtype: tf.DType
    dims: Dims
    owner: Scalar | None
    data: Scalar

    def at(self, position: Sequence[Index]) -> Scalar:
        return self.data.load(TYPES[self.dtype], offset_of(position, self.dims))

    def put(self, position: Sequence[Index], value: Scalar) -> None:
        self.data.store(value, offset_of(position, self.dims))

    def part(self, position: Sequence[Index], dims: Dims) -> Array:
        """The elements from this position on, as a tensor of other sizes."""
        data = self.data.advanced(offset_of(position, self.dims), TYPES[self.dtype])
        return Array(self.dtype, dims, self.owner, data)


@dataclass(frozen=True, eq=False)
class Formula:
    """A tensor that is not stored: `at` adds the code that computes one element. This is how operations are fused.

    Attributes:
        usual: conditions that mostly hold, and under which `at` becomes simple enough to vectorise.
    """

    dtype: tf.DType
    dims: Dims
    at: Callable[[Sequence[Index]], Scalar]
    usual: tuple[Condition, ...] = field(default=())


@dataclass(frozen=True, eq=False)
class List:
    """The payload of `owner` holds small tensors as they are, and boxes for all other items.

    Attributes:
        limit: the length at which a push fails, or -1.
    """

    owner: Scalar
    length: Scalar
    limit: Scalar


@dataclass(frozen=True, eq=False)
class Boxed:
    owner: Scalar


Stored: TypeAlias = Registers | Array
Tensor: TypeAlias = Registers | Array | Formula
Held: TypeAlias = Registers | Array | Formula | List | Boxed


def layout_of(kind: Type | None) -> type[Held]:
    if isinstance(kind, (ListType, OptionalType)):
        return List
    if not isinstance(kind, TensorType) or kind.dtype not in TYPES or kind.shape is None:
        return Boxed
    return Registers if kind.size is not None and kind.size <= SMALL else Array


def owner_of(held: Held) -> Scalar | None:
    return None if isinstance(held, (Registers, Formula)) else held.owner


class Slot:
    """Variables for one value of a type, in which the sides of a branch or the iterations of a loop meet."""

    def __init__(self, code: Code, kind: Type) -> None:
        self._code, self.type, self._layout = code, kind, layout_of(kind)
        types = [POINTER, I64, I64] if self._layout is List else [POINTER]
        if isinstance(kind, TensorType) and self._layout is Registers:
            types = [TYPES[kind.dtype]] * (kind.size or 0)
        elif isinstance(kind, TensorType) and self._layout is Array:
            types += [POINTER, *(I64 for size in kind.shape or () if size is None)]
        self._types, self._variables = types, [assembler.Variable(code, each) for each in types]

    @property
    def words(self) -> int:
        return len(self._types)

    def spill(self, frame: Scalar, start: int) -> None:
        for word, variable in enumerate(self._variables, start):
            frame.advanced(word, I64).store(variable.get())

    def reload(self, frame: Scalar, start: int) -> None:
        for word, (variable, kind) in enumerate(zip(self._variables, self._types, strict=True), start):
            variable.set(frame.advanced(word, I64).load(kind))

    def set(self, held: Held) -> None:
        """For a value that already has the layout of the type."""
        parts: list[Index | None] = [owner_of(held)]
        if isinstance(held, Registers):
            parts = [*held.items]
        elif isinstance(held, Array) and isinstance(self.type, TensorType):
            pairs = zip(held.dims, self.type.shape or (), strict=True)
            parts += [held.data, *(size for size, declared in pairs if declared is None)]
        elif isinstance(held, List):
            parts += [held.length, held.limit]
        for variable, part in zip(self._variables, parts, strict=True):
            assert part is not None
            variable.set(part)

    def get(self) -> Held:
        parts = [variable.get() for variable in self._variables]
        if not isinstance(self.type, TensorType) or self._layout is Boxed:
            return List(*parts) if self._layout is List else Boxed(*parts)
        sizes = iter(parts[2:])
        dims = tuple(next(sizes) if size is None else size for size in self.type.shape or ())
        if self._layout is Registers:
            return Registers(self._code, self.type.dtype, dims, parts)
        return Array(self.type.dtype, dims, parts[0], parts[1])
