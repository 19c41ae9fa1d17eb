"""`heapq` and `bisect` in plain Python. They make CPython's comparisons, so equal items end up in the same places."""

from __future__ import annotations

from typing import Any

from autocf.overloads.prelude.comparisons import precedes
from autocf.overloads.prelude.containers import as_position, item_at, set_item_at

CONVERTED_AS_USER_CODE = True


def heappush(heap: Any, item: Any) -> None:
    heap.append(item)
    rise(heap, item, len(heap) - 1, 0)


def heappop(heap: Any) -> Any:
    last = heap.pop()
    return replace_least(heap, last) if heap else last


def heapreplace(heap: Any, item: Any) -> Any:
    if not heap:
        raise IndexError("index out of range")
    return replace_least(heap, item)


def heappushpop(heap: Any, item: Any) -> Any:
    return replace_least(heap, item) if heap and precedes(item_at(heap, 0), item) else item


def heapify(heap: Any) -> None:
    for place in range(len(heap) // 2 - 1, -1, -1):
        sink(heap, item_at(heap, place), place)


def replace_least(heap: Any, item: Any) -> Any:
    least = item_at(heap, 0)
    sink(heap, item, 0)
    return least


def rise(heap: Any, item: Any, place: Any, top: Any) -> None:
    while place > top and precedes(item, item_at(heap, (place - 1) // 2)):
        above = as_position((place - 1) // 2)
        set_item_at(heap, place, item_at(heap, above))
        place = above
    set_item_at(heap, place, item)


def sink(heap: Any, item: Any, top: Any) -> None:
    """Moves the lesser child up all the way to a leaf, and lets the item rise from there."""
    place, size = top, len(heap)
    while place < size // 2:
        child = 2 * place + 1
        child += bool(child + 1 < size and not precedes(item_at(heap, child), item_at(heap, child + 1)))
        set_item_at(heap, place, item_at(heap, child))
        place = as_position(child)
    rise(heap, item, place, top)


def nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key)[: max(n, 0)]


def nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return bisected(a, lo, hi, lambda item: precedes(item if key is None else key(item), x))


def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return bisected(a, lo, hi, lambda item: not precedes(x, item if key is None else key(item)))


def bisected(items: Any, low: Any, high: Any, is_before: Any) -> Any:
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


def insort_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(bisect_left(a, x if key is None else key(x), lo, hi, key=key), x)


def insort_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(bisect_right(a, x if key is None else key(x), lo, hi, key=key), x)
