"""`heapq` and `bisect` in plain Python. They make CPython's comparisons, so equal items end up in the same places."""

from __future__ import annotations

from collections.abc import Callable, Iterable, MutableSequence, Sequence
from typing import Any, TypeVar

from autocf.overloads.prelude.comparisons import precedes
from autocf.overloads.prelude.containers import as_position, item_at, set_item_at

CONVERTED_AS_USER_CODE = True
_T = TypeVar("_T")


def heappush(heap: list[_T], item: _T) -> None:
    heap.append(item)
    rise(heap, item, len(heap) - 1, 0)


def heappop(heap: list[_T]) -> _T:
    last = heap.pop()
    return replace_least(heap, last) if heap else last


def heapreplace(heap: list[_T], item: _T) -> _T:
    if not heap:
        raise IndexError("index out of range")
    return replace_least(heap, item)


def heappushpop(heap: list[_T], item: _T) -> _T:
    return replace_least(heap, item) if heap and precedes(item_at(heap, 0), item) else item


def heapify(heap: list[_T]) -> None:
    for place in range(len(heap) // 2 - 1, -1, -1):
        sink(heap, item_at(heap, place), place)


def replace_least(heap: list[_T], item: _T) -> _T:
    least = item_at(heap, 0)
    sink(heap, item, 0)
    return least


def rise(heap: list[_T], item: _T, place: int, top: int) -> None:
    while place > top and precedes(item, item_at(heap, (place - 1) // 2)):
        above = as_position((place - 1) // 2)
        set_item_at(heap, place, item_at(heap, above))
        place = above
    set_item_at(heap, place, item)


def sink(heap: list[_T], item: _T, top: int) -> None:
    """Moves the lesser child up all the way to a leaf, and lets the item rise from there."""
    place, size = top, len(heap)
    while place < size // 2:
        child = 2 * place + 1
        child += bool(child + 1 < size and not precedes(item_at(heap, child), item_at(heap, child + 1)))
        set_item_at(heap, place, item_at(heap, child))
        place = as_position(child)
    rise(heap, item, place, top)


def nsmallest(n: int, iterable: Iterable[Any], key: Callable[..., Any] | None = None) -> list[object]:
    return sorted(iterable, key=key)[: max(n, 0)]


def nlargest(n: int, iterable: Iterable[Any], key: Callable[..., Any] | None = None) -> list[object]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def bisect_left(
    a: Sequence[_T], x: object, lo: int = 0, hi: int | None = None, *, key: Callable[[_T], object] | None = None
) -> int:
    return bisected(a, lo, hi, lambda item: precedes(item if key is None else key(item), x))


def bisect_right(
    a: Sequence[_T], x: object, lo: int = 0, hi: int | None = None, *, key: Callable[[_T], object] | None = None
) -> int:
    return bisected(a, lo, hi, lambda item: not precedes(x, item if key is None else key(item)))


def bisected(items: Sequence[_T], low: int, high: int | None, is_before: Callable[[_T], object]) -> int:
    if low < 0:
        raise ValueError("lo must be non-negative")
    high = len(items) if high is None else high
    while low < high:
        middle = (low + high) // 2
        if is_before(items[middle]):
            low = middle + 1
        else:
            high = middle
    return low


def insort_left(
    a: MutableSequence[_T], x: _T, lo: int = 0, hi: int | None = None, *, key: Callable[[_T], object] | None = None
) -> None:
    a.insert(bisect_left(a, x if key is None else key(x), lo, hi, key=key), x)


def insort_right(
    a: MutableSequence[_T], x: _T, lo: int = 0, hi: int | None = None, *, key: Callable[[_T], object] | None = None
) -> None:
    a.insert(bisect_right(a, x if key is None else key(x), lo, hi, key=key), x)
