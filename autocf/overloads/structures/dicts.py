"""The methods of a dict whose keys a tensor decides. This code is converted as the user's is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from autocf.overloads.prelude.iterators import NOTHING
from autocf.overloads.structures import sets, tables
from autocf.signals import Thunk

CONVERTED_AS_USER_CODE = True
Dict = dict[Any, Any]


def get(holder: Dict, key: object, default: object = None) -> object:
    return holder[key] if key in holder else default


def count_of(counter: Dict, key: object) -> object:
    return tables.lookup(counter, key) if tables.contains(counter, key) else 0


def discard(counter: Dict, key: object) -> None:
    if tables.contains(counter, key):
        tables.delete(counter, key)


def lookup_or_make(holder: Dict, key: object, make: Thunk) -> object:
    return tables.lookup(holder, key) if tables.contains(holder, key) else store(holder, key, make())


def store(holder: Dict, key: object, value: object) -> object:
    """Gives what the dict now holds, which for a container may be a reference."""
    table = tables.table_of(holder)
    value, found = tables.stored(table, value), tables.probe(table, key)
    table = tables.with_value(table, found.position, value) if found.is_found else tables.added(table, found, value)
    tables.replace_table(holder, table)
    return value


def setdefault(holder: Dict, key: object, default: object = None) -> object:
    if key not in holder:
        holder[key] = default
    return holder[key]


def pop(holder: Dict, key: object, default: object = NOTHING) -> object:
    if key not in holder:
        if default is NOTHING:
            raise KeyError(key)
        return default
    value = holder[key]
    del holder[key]
    return value


def popitem(holder: Dict, last: object = True) -> tuple[object, object]:
    table = tables.table_of(holder)
    if tables.size(table) == 0:
        raise KeyError("popitem(): dictionary is empty")
    position = tables.entry_count(table) - 1 if last else tables.finger(table)
    while not tables.is_present(table, position):
        position += -1 if last else 1
    key, value = tables.key_at(table, position), tables.value_at(table, position)
    table = tables.removed(table, tables.probe(table, key))
    tables.replace_table(holder, tables.truncated(table, position) if last else tables.with_finger(table, position))
    return key, value


def move_to_end(holder: Dict, key: object, last: object = True) -> None:
    value = tables.lookup(holder, key)
    tables.delete(holder, key)
    rest = [] if last else list(holder.items())
    if not last:
        holder.clear()
    store(holder, key, value)
    update(holder, rest)


def remembered(
    memo: Dict, key: object, function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    if key in memo:
        return memo[key]
    result = memo[key] = function(*args, **kwargs)
    return result


def update(holder: Dict, other: Any) -> None:
    for key, value in other.items() if hasattr(other, "keys") else other:
        holder[key] = value


def fill(holder: Dict, keys: Iterable[object], value: object) -> None:
    for key in keys:
        holder[key] = value


def count(counter: Dict, items: Any, sign: int = 1) -> None:
    for key, step in items.items() if hasattr(items, "keys") else ((item, 1) for item in items):
        counter[key] = counter.get(key, 0) + sign * step


def most_common(counter: Dict, n: int | None = None) -> list[object]:
    ranked = sorted(counter.items(), key=lambda pair: pair[1], reverse=True)
    return list(ranked if n is None else ranked[: max(n, 0)])


def total(counter: Dict) -> object:
    return sum(counter.values())


def elements(counter: Dict) -> Iterator[object]:
    for key, times in counter.items():
        for _ in range(times):
            yield key


def walk(holder: Dict, part: str, is_reversed: bool = False) -> Iterator[object]:
    before = tables.table_of(holder)
    positions = range(tables.entry_count(before))
    for position in reversed(positions) if is_reversed else positions:
        table = tables.table_of(holder)
        if tables.is_present(table, position):
            if part == "values":
                yield tables.value_at(table, position)
            else:
                key = tables.key_at(table, position)
                yield key if part == "keys" else (key, tables.value_at(table, position))
            tables.require_same_keys(before, tables.table_of(holder), "dictionary")


def walk_box(box: Any, part: str, is_reversed: bool = False) -> Iterator[object]:
    size = len(box)
    for key in reversed(tables.contents_of(box)) if is_reversed else tables.contents_of(box):
        yield key if part == "keys" else box[key] if part == "values" else (key, box[key])
        if len(box) != size:
            raise RuntimeError("dictionary changed size during iteration")


def walk_set(box: Any) -> Iterator[object]:
    size = len(box)
    for member in tables.contents_of(box):
        yield member
        if len(box) != size:
            raise RuntimeError("Set changed size during iteration")


class DictView:
    """`part` is the name of the dict's method."""

    autocf_is_own = True

    def __init__(self, table: Dict, part: str) -> None:
        self.table, self.part = table, part

    def __iter__(self) -> Iterator[object]:
        return (walk if tables.is_direct(self.table) else walk_box)(self.table, self.part)

    def __reversed__(self) -> Iterator[object]:
        return (walk if tables.is_direct(self.table) else walk_box)(self.table, self.part, True)

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, item: object) -> bool:
        return item in self.table if self.part == "keys" else any(each == item for each in self)

    def _as_set(self) -> sets.DynamicSet:
        if self.part == "values":
            raise TypeError("the values of a dict are not a set")
        return sets.new_set(self)

    def __and__(self, other: object) -> object:
        return sets.unordered(self._as_set().intersection(other))

    def __or__(self, other: object) -> object:
        return sets.unordered(self._as_set().union(other))

    def __xor__(self, other: object) -> object:
        return self._as_set().symmetric_difference(other)

    def __sub__(self, other: object) -> object:
        return sets.unordered(self._as_set().difference(other))

    def __rsub__(self, other: object) -> object:
        return sets.unordered(sets.new_set(other).difference(self._as_set()))

    def isdisjoint(self, other: object) -> bool:
        return self._as_set().isdisjoint(other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    __eq__ = __le__ = __lt__ = __ge__ = __gt__ = __repr__ = tables.refuse_view
