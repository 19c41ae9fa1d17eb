"""`itertools`, for arguments that a tensor controls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from autocf.overloads.prelude.comparisons import is_same_item
from autocf.overloads.prelude.iterators import NOTHING

CONVERTED_AS_USER_CODE = True
_T = TypeVar("_T")


def accumulate(
    iterable: Iterable[_T], func: Callable[[_T, _T], _T] | None = None, *, initial: _T | None = None
) -> Iterator[_T]:
    total = NOTHING
    if initial is not None:
        total = initial
        yield total
    for item in iterable:
        total = item if total is NOTHING else total + item if func is None else func(total, item)
        yield total


def chain(*iterables: Iterable[_T]) -> Iterator[_T]:
    for items in iterables:
        yield from items


def from_iterable(iterables: Iterable[Iterable[_T]]) -> Iterator[_T]:
    for items in iterables:
        yield from items


def takewhile(function: Callable[[_T], object], items: Iterable[_T]) -> Iterator[_T]:
    for item in items:
        if not function(item):
            return
        yield item


def dropwhile(function: Callable[[_T], object], items: Iterable[_T]) -> Iterator[_T]:
    drops = True
    for item in items:
        drops = drops and bool(function(item))
        if not drops:
            yield item


def filterfalse(function: Callable[[_T], object] | None, items: Iterable[_T]) -> Iterator[_T]:
    for item in items:
        if not (item if function is None else function(item)):
            yield item


def compress(data: Iterable[_T], selectors: Iterable[object]) -> Iterator[_T]:
    for item, is_kept in zip(data, selectors):  # noqa: B905
        if is_kept:
            yield item


def starmap(function: Callable[..., _T], rows: Iterable[Iterable[object]]) -> Iterator[_T]:
    for row in rows:
        yield function(*row)


def pairwise(items: Iterable[_T]) -> Iterator[tuple[_T, _T]]:
    previous = NOTHING
    for item in items:
        if previous is not NOTHING:
            yield previous, item
        previous = item


def groupby(iterable: Iterable[_T], key: Callable[[_T], object] | None = None) -> Iterator[tuple[object, Iterator[_T]]]:
    """For a sequence, so that reading ahead cannot be seen."""
    group: list[_T] = []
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


def permutations(iterable: Iterable[_T], r: int) -> Iterator[tuple[_T, ...]]:
    pool = list(iterable)
    for places in product(range(len(pool)), repeat=r):
        if all([a != b for number, a in enumerate(places) for b in places[:number]]):
            yield tuple([pool[place] for place in places])


def repeat(object: _T, times: int | None = None) -> Iterator[_T]:
    while times is None:
        yield object
    for _ in range(times):
        yield object


def cycle(items: Iterable[_T]) -> Iterator[_T]:
    saved = list(items)
    while saved:
        yield from saved


def product(*iterables: Iterable[_T], repeat: int = 1) -> Iterator[tuple[_T, ...]]:
    return _rows([list(items) for items in iterables] * repeat, ())


def _rows(pools: list[list[_T]], start: tuple[_T, ...]) -> Iterator[tuple[_T, ...]]:
    if not pools:
        yield start
        return
    for item in pools[0]:
        yield from _rows(pools[1:], (*start, item))


def combinations(iterable: Iterable[_T], r: int) -> Iterator[tuple[_T, ...]]:
    if r < 0:
        raise ValueError("r must be non-negative")
    return _picks(list(iterable), r, 0, ())


def _picks(pool: list[_T], wanted: int, first: int, start: tuple[_T, ...]) -> Iterator[tuple[_T, ...]]:
    if wanted == 0:
        yield start
        return
    for place in range(first, len(pool)):
        yield from _picks(pool, wanted - 1, place + 1, (*start, pool[place]))


def zip_longest(*iterables: Iterable[object], fillvalue: object = None) -> Iterator[tuple[object, ...]]:
    pools = [list(items) for items in iterables]
    for place in range(max(map(len, pools))):
        yield tuple([pool[place] if place < len(pool) else fillvalue for pool in pools])
