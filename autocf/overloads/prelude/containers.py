"""The methods and slices of lists, and `sorted`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, MutableSequence, Sequence
from typing import Any, TypeVar

from autocf.overloads.prelude.comparisons import is_same_item, precedes

CONVERTED_AS_USER_CODE = True
_T = TypeVar("_T")
_U = TypeVar("_U")


def item_at(items: Sequence[_T], position: int) -> _T:
    """The position is in range, so the overload need not check it."""
    return items[position]


def set_item_at(items: MutableSequence[_T], position: int, item: _T) -> None:
    items[position] = item


def as_position(number: int) -> int:
    """Says that the number is a position in some list, so that arithmetic on it needs no overflow check."""
    return number


def sequence_parts(items: Sequence[object], count: int, star: int | None, with_rest: bool) -> tuple[object, ...] | None:
    """What the sub-patterns of a sequence pattern face."""
    if len(items) != count if star is None else len(items) < count - 1:
        return None
    if star is None:
        return tuple([items[place] for place in range(count)])
    end = len(items) - (count - 1 - star)
    rest = [items[place] for place in range(star, end)] if with_rest else None
    return (*[items[place] for place in range(star)], rest, *[items[end + n] for n in range(count - 1 - star)])


def extend(target: MutableSequence[_T], items: Iterable[_T]) -> None:
    for item in items:
        target.append(item)


def paired(keys: Sequence[_U], items: Sequence[_T]) -> list[tuple[_U, _T]]:
    return [(item_at(keys, place), item_at(items, place)) for place in range(len(items))]


def merge_sort(pairs: list[tuple[object, _T]], reverse: object) -> list[_T]:
    size, width = len(pairs), 1
    while width < size:
        merged = []
        left = right = middle = end = 0
        for place in range(size):
            if place == end:
                left, middle = place, as_position(min(place + width, size))
                end = as_position(min(place + 2 * width, size))
                right = middle
            takes_right = left == middle
            if not takes_right and right < end:
                first, second = (left, right) if reverse else (right, left)
                takes_right = bool(precedes(item_at(pairs, first)[0], item_at(pairs, second)[0]))
            merged.append(item_at(pairs, right if takes_right else left))
            left, right = as_position(left + 1 - takes_right), as_position(right + takes_right)
        pairs, width = merged, as_position(min(width * 2, size))
    return [item for _, item in pairs]


def insertion_sort(pairs: list[tuple[object, _T]], reverse: object) -> list[_T]:
    """For a list of known length, which so keeps it."""
    for end in range(1, len(pairs)):
        place, moving = end, pairs[end]
        while place > 0 and (
            precedes(item_at(pairs, place - 1)[0], moving[0])
            if reverse
            else precedes(moving[0], item_at(pairs, place - 1)[0])
        ):
            set_item_at(pairs, place, item_at(pairs, place - 1))
            place = as_position(place - 1)
        set_item_at(pairs, place, moving)
    return [item for _, item in pairs]


def index(items: Sequence[object], wanted: object, start: int | None = None, stop: int | None = None) -> int:
    if start is not None:
        return places_of(slice(start, stop), len(items))[index(list(items)[start:stop], wanted)]
    for position, item in enumerate(items):
        if is_same_item(item, wanted) or item == wanted:
            return position
    raise ValueError("the item is not in the list")


def count(items: Iterable[object], wanted: object) -> int:
    return sum(1 for item in items if is_same_item(item, wanted) or item == wanted)


def without(items: Iterable[_T], position: int) -> list[_T]:
    return [item for number, item in enumerate(items) if number != position]


def without_stepped(items: Sequence[_T], part: slice) -> list[_T]:
    places = places_of(part, len(items))
    return [item for number, item in enumerate(items) if number not in places]


def inserted(items: list[_T], position: int, new: _T) -> list[_T]:
    return items[:position] + [new] + items[position:]


def rotated(items: list[_T], steps: int) -> list[_T]:
    cut = -steps % max(len(items), 1)
    return items[cut:] + items[:cut]


def places_of(part: slice, size: int) -> range:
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


def stepped(items: Sequence[_T], part: slice) -> list[_T]:
    return [items[place] for place in places_of(part, len(items))]


def set_stepped(items: MutableSequence[_T], part: slice, new: list[_T]) -> None:
    places = places_of(part, len(items))
    if len(places) != len(new):
        raise ValueError("attempt to assign a sequence to an extended slice of another size")
    for number, place in enumerate(places):
        items[place] = new[number]


def for_each_pair(pairs: Iterable[tuple[object, object]], take: Callable[..., None], target: object) -> None:
    for first, second in pairs:
        take(target, first, second)


def is_rectangular(rows: Sequence[object]) -> bool:
    """Whether the rows stack into one tensor."""
    return all([_are_alike(row, item_at(rows, 0)) for row in rows])


def _are_alike(left: Any, right: Any) -> bool:
    if not isinstance(left, (list, tuple)):
        return not hasattr(left, "shape") or list(left.shape) == list(right.shape)
    return len(left) == len(right) and all([_are_alike(item, item_at(right, 0)) for item in left])
