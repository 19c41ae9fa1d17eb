"""`heapq` and `bisect` in plain Python. They make CPython's comparisons, so equal items end up in the same places."""

from __future__ import annotations

from typing import Any

from autocf.overloads.prelude.comparisons import precedes

CONVERTED_AS_USER_CODE = True


def heappush(heap: Any, item: Any) -> None:
    heap.append(item)
    rise(heap, item, len(heap) - 1, 0)


def heappop(heap: Any) -> Any:
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


def heapreplace(heap: Any, item: Any) -> Any:
    least = heap[0]
    sink(heap, item, 0)
    return least


def heappushpop(heap: Any, item: Any) -> Any:
    return heapreplace(heap, item) if heap and precedes(heap[0], item) else item


def heapify(heap: Any) -> None:
    for place in range(len(heap) // 2 - 1, -1, -1):
        sink(heap, heap[place], place)


def rise(heap: Any, item: Any, place: Any, top: Any) -> None:
    while place > top and precedes(item, heap[(place - 1) // 2]):
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = item


def sink(heap: Any, item: Any, top: Any) -> None:
    """Moves the lesser child up all the way to a leaf, and lets the item rise from there."""
    place, size = top, len(heap)
    while (child := 2 * place + 1) < size:
        if child + 1 < size and not precedes(heap[child], heap[child + 1]):
            child += 1
        heap[place] = heap[child]
        place = child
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
