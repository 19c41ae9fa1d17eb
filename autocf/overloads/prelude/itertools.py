"""`itertools`, for arguments that a tensor controls."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from autocf.overloads.prelude.comparisons import is_same_item
from autocf.overloads.prelude.iterators import NOTHING

CONVERTED_AS_USER_CODE = True


def accumulate(iterable: Iterable[Any], func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total = NOTHING
    if initial is not None:
        total = initial
        yield total
    for item in iterable:
        total = item if total is NOTHING else total + item if func is None else func(total, item)
        yield total


def chain(*iterables: Iterable[Any]) -> Iterator[Any]:
    for items in iterables:
        yield from items


def from_iterable(iterables: Iterable[Iterable[Any]]) -> Iterator[Any]:
    for items in iterables:
        yield from items


def takewhile(function: Any, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if not function(item):
            return
        yield item


def dropwhile(function: Any, items: Iterable[Any]) -> Iterator[Any]:
    drops = True
    for item in items:
        drops = drops and bool(function(item))
        if not drops:
            yield item


def filterfalse(function: Any, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if not (item if function is None else function(item)):
            yield item


def compress(data: Iterable[Any], selectors: Iterable[Any]) -> Iterator[Any]:
    for item, is_kept in zip(data, selectors):  # noqa: B905
        if is_kept:
            yield item


def starmap(function: Any, rows: Iterable[Any]) -> Iterator[Any]:
    for row in rows:
        yield function(*row)


def pairwise(items: Iterable[Any]) -> Iterator[Any]:
    previous = NOTHING
    for item in items:
        if previous is not NOTHING:
            yield previous, item
        previous = item


def groupby(iterable: Iterable[Any], key: Any = None) -> Iterator[Any]:
    """For a sequence, so that reading ahead cannot be seen."""
    group: list[Any] = []
    current = None
    for item in iterable:
        label = item if key is None else key(item)
        if group and not (is_same_item(current, label) or current == label):
            yield current, chain(group)
            # As in CPython, a group that is walked too late is empty.
            group.clear()
        if not group:
            current = label
        group.append(item)
    if group:
        yield current, chain(group)
        group.clear()


def permutations(iterable: Iterable[Any], r: int) -> Iterator[Any]:
    pool = list(iterable)
    for places in product(range(len(pool)), repeat=r):
        if all([a != b for number, a in enumerate(places) for b in places[:number]]):
            yield tuple([pool[place] for place in places])


def repeat(object: Any, times: Any = None) -> Iterator[Any]:
    while times is None:
        yield object
    for _ in range(times):
        yield object


def cycle(items: Iterable[Any]) -> Iterator[Any]:
    saved = list(items)
    while saved:
        yield from saved


def product(*iterables: Iterable[Any], repeat: int = 1) -> Iterator[Any]:
    return _rows([list(items) for items in iterables] * repeat, ())


def _rows(pools: list[Any], start: tuple[Any, ...]) -> Iterator[Any]:
    if not pools:
        yield start
        return
    for item in pools[0]:
        yield from _rows(pools[1:], (*start, item))


def combinations(iterable: Iterable[Any], r: int) -> Iterator[Any]:
    if r < 0:
        raise ValueError("r must be non-negative")
    return _picks(list(iterable), r, 0, ())


def _picks(pool: Any, wanted: int, first: Any, start: tuple[Any, ...]) -> Iterator[Any]:
    if wanted == 0:
        yield start
        return
    for place in range(first, len(pool)):
        yield from _picks(pool, wanted - 1, place + 1, (*start, pool[place]))


def zip_longest(*iterables: Iterable[Any], fillvalue: Any = None) -> Iterator[Any]:
    pools = [list(items) for items in iterables]
    for place in range(max(map(len, pools))):
        yield tuple([pool[place] if place < len(pool) else fillvalue for pool in pools])
