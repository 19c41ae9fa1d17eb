"""A `TensorArray` that can grow under XLA."""

from __future__ import annotations

from collections.abc import Callable

CONVERTED_AS_USER_CODE = True


class GrowingArray:
    """A TensorArray of dynamic size, as a list: XLA cannot grow the real one."""

    autocf_is_own = True
    dynamic_size = True

    def __init__(self, dtype: object, convert: Callable[..., object]) -> None:
        self.dtype, self.convert, self.items = dtype, convert, list[object]()

    def write(self, index: int, value: object, name: str | None = None) -> GrowingArray:
        if index == len(self.items):
            self.items.append(self.convert(value, self.dtype))
        else:
            self.items[index] = self.convert(value, self.dtype)
        return self

    def read(self, index: int, name: str | None = None) -> object:
        return self.items[index]

    def size(self, name: str | None = None) -> object:
        return self.convert(len(self.items))

    def stack(self, name: str | None = None) -> object:
        return self.convert(self.items, self.dtype)
