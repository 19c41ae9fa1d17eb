"""`<`, `==` and `in` on containers."""

from __future__ import annotations

import dataclasses
import operator
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

CONVERTED_AS_USER_CODE = True


def is_same_item(left: object, right: object) -> bool:
    """Containers take an item for equal to itself, without asking `==`."""
    return left is right


def ordered(left: object, right: object, relation: Callable[[object, object], object]) -> object:
    if isinstance(left, (tuple, list, deque)) and isinstance(right, (tuple, list, deque)):
        for a, b in zip(left, right):  # noqa: B905
            if not is_same_item(a, b) and a != b:
                # No tail call, which would become a loop over items of all types.
                holds = ordered(a, b, relation)
                return holds
        return relation(len(left), len(right))
    return relation(left, right)


def precedes(left: Any, right: object) -> object:
    return left < right


def contains(items: Iterable[object], wanted: object) -> bool:
    for item in items:
        if is_same_item(item, wanted) or item == wanted:
            return True
    return False


def has_key(table: Mapping[object, object], key: object) -> bool:
    """What a mapping of the user's inherits."""
    try:
        table[key]
    except KeyError:
        return False
    return True


def in_range(item: float, start: int, stop: int, step: int) -> bool:
    if start <= item < stop if step > 0 else stop < item <= start:
        return bool((item - start) % step == 0)
    return False


def equal_sequences(left: Collection[object], right: Collection[object]) -> bool:
    if len(left) != len(right):
        return False
    for a, b in zip(left, right):  # noqa: B905
        if not is_same_item(a, b) and not a == b:
            return False
    return True


def equal_dicts(left: Mapping[object, object], right: Mapping[object, object]) -> bool:
    if len(left) != len(right):
        return False
    for key, value in left.items():
        if key not in right or (not is_same_item(value, right[key]) and not value == right[key]):
            return False
    return True


def compared_fields(left: Any, right: Any, name: str) -> object:
    if right.__class__ is not left.__class__:
        return NotImplemented
    for field in dataclasses.fields(type(left)):
        if field.compare:
            a, b = getattr(left, field.name), getattr(right, field.name)
            if not is_same_item(a, b) and not a == b:
                return name != "eq" and bool(getattr(operator, name)(a, b))
    return name in ("eq", "le", "ge")


class Compared:
    """What `functools.cmp_to_key` makes of an item."""

    autocf_is_own = True

    def __init__(self, compare: Callable[[object, object], float], item: object) -> None:
        self.compare, self.obj = compare, item

    def __lt__(self, other: Compared) -> bool:
        return self.compare(self.obj, other.obj) < 0

    def __gt__(self, other: Compared) -> bool:
        return self.compare(self.obj, other.obj) > 0

    def __le__(self, other: Compared) -> bool:
        return self.compare(self.obj, other.obj) <= 0

    def __ge__(self, other: Compared) -> bool:
        return self.compare(self.obj, other.obj) >= 0

    def __eq__(self, other: Any) -> bool:
        return self.compare(self.obj, other.obj) == 0
