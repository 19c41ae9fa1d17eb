"""Iterators in plain Python, which staged loops walk as they walk the user's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

CONVERTED_AS_USER_CODE = True


class Cursor:
    """An iterator over a source. Its position is ordinary state, which branches and loops carry."""

    autocf_is_own = True

    def __init__(self, source: Any) -> None:
        self.source = source
        self.position: Any = 0

    def __iter__(self) -> Cursor:
        return self

    def __next__(self) -> object:
        position = self.position
        if not self.source.is_endless and position >= self.source.length():
            raise StopIteration
        self.position = position + 1
        return self.source.at(position)


def stepping(iterator: Any) -> Iterator[object]:
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item


def items_from(items: Any, position: Any) -> Iterator[object]:
    while position < len(items):
        yield items[position]
        position += 1


class PartialView:
    """A view of a dict that has some keys on some paths only.

    `all_keys` gives the keys that the dict has on any path, and `part` is the name of the dict's method.
    """

    autocf_is_own = True

    def __init__(self, table: Any, part: str, all_keys: Callable[[Any], Iterator[Any]]) -> None:
        self.table, self.part, self.all_keys = table, part, all_keys

    def __iter__(self) -> Iterator[object]:
        table, part = self.table, self.part
        for key in self.all_keys(table):
            if key in table:
                yield key if part == "keys" else table[key] if part == "values" else (key, table[key])

    def __len__(self) -> int:
        return len(self.table)
