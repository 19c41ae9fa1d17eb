"""The methods and slices of lists and dicts, and `sorted`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from autocf.overloads.prelude.comparisons import is_same_item, precedes
from autocf.overloads.prelude.iterators import NOTHING

CONVERTED_AS_USER_CODE = True


def sequence_parts(items: Any, count: int, star: int | None, with_rest: bool) -> tuple[Any, ...] | None:
    """What the sub-patterns of a sequence pattern face."""
    if len(items) != count if star is None else len(items) < count - 1:
        return None
    if star is None:
        return tuple([items[place] for place in range(count)])
    end = len(items) - (count - 1 - star)
    rest = [items[place] for place in range(star, end)] if with_rest else None
    return (*[items[place] for place in range(star)], rest, *[items[end + n] for n in range(count - 1 - star)])


def extend(target: Any, items: Iterable[Any]) -> None:
    for item in items:
        target.append(item)


def paired(keys: Any, items: Any) -> list[Any]:
    return [(keys[place], items[place]) for place in range(len(items))]


def merge_sort(pairs: list[Any], reverse: object) -> list[object]:
    size, width = len(pairs), 1
    while width < size:
        merged = []
        left = right = middle = end = 0
        for place in range(size):
            if place == end:
                left, middle, end = place, min(place + width, size), min(place + 2 * width, size)
                right = middle
            takes_right = left == middle
            if not takes_right and right < end:
                first, second = (left, right) if reverse else (right, left)
                takes_right = bool(precedes(pairs[first][0], pairs[second][0]))
            merged.append(pairs[right if takes_right else left])
            left, right = left + 1 - takes_right, right + takes_right
        pairs, width = merged, width * 2
    return [item for _, item in pairs]


def insertion_sort(pairs: list[Any], reverse: Any) -> list[Any]:
    """For a list of known length, which so keeps it."""
    for end in range(1, len(pairs)):
        place, moving = end, pairs[end]
        while place > 0 and (
            precedes(pairs[place - 1][0], moving[0]) if reverse else precedes(moving[0], pairs[place - 1][0])
        ):
            pairs[place] = pairs[place - 1]
            place -= 1
        pairs[place] = moving
    return [item for _, item in pairs]


def index(items: Iterable[Any], wanted: Any) -> Any:
    for position, item in enumerate(items):
        if is_same_item(item, wanted) or item == wanted:
            return position
    raise ValueError("the item is not in the list")


def count(items: Iterable[Any], wanted: Any) -> Any:
    return sum(1 for item in items if is_same_item(item, wanted) or item == wanted)


def without(items: Any, position: Any) -> list[Any]:
    return [item for number, item in enumerate(items) if number != position]


def inserted(items: Any, position: Any, new: Any) -> list[Any]:
    return items[:position] + [new] + items[position:]


def rotated(items: Any, steps: Any) -> list[Any]:
    cut = -steps % max(len(items), 1)
    return items[cut:] + items[:cut]


def places_of(part: slice, size: Any) -> Any:
    """`range(*part.indices(size))`."""
    step = 1 if part.step is None else part.step
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, size) if step > 0 else (-1, size - 1)
    start, stop = (low, high) if step > 0 else (high, low)
    if part.start is not None:
        start = min(max(part.start + size * (part.start < 0), low), high)
    if part.stop is not None:
        stop = min(max(part.stop + size * (part.stop < 0), low), high)
    return range(start, stop, step)


def stepped(items: Any, part: slice) -> list[Any]:
    return [items[place] for place in places_of(part, len(items))]


def set_stepped(items: Any, part: slice, new: list[Any]) -> None:
    places = places_of(part, len(items))
    if len(places) != len(new):
        raise ValueError("attempt to assign a sequence to an extended slice of another size")
    for number, place in enumerate(places):
        items[place] = new[number]


def get(table: Any, key: Any, default: Any = None) -> Any:
    return table[key] if key in table else default


def setdefault(table: Any, key: Any, default: Any = None) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


def pop_key(table: Any, key: Any, default: Any = NOTHING) -> Any:
    if default is not NOTHING and key not in table:
        return default
    value = table[key]
    del table[key]
    return value


def for_each_pair(pairs: Iterable[Any], take: Callable[..., None], target: object) -> None:
    for first, second in pairs:
        take(target, first, second)
