"""`itertools`, for arguments that a tensor controls."""

from __future__ import annotations

import math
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
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    return _rows([list(items) for items in iterables] * repeat, ())


def _rows(pools: list[list[_T]], start: tuple[_T, ...]) -> Iterator[tuple[_T, ...]]:
    if not pools:
        yield start
        return
    for item in pools[0]:
        yield from _rows(pools[1:], (*start, item))


def power(iterable: Iterable[_T], repeat: int) -> Iterator[tuple[_T, ...]]:
    """`product(iterable, repeat=repeat)`, where a tensor decides the length."""
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    return _counted(list(iterable), repeat)


def _counted(pool: list[_T], length: int) -> Iterator[tuple[_T, ...]]:
    for number in range(len(pool) ** abs(length)):
        yield tuple([pool[number // len(pool) ** abs(length - 1 - place) % len(pool)] for place in range(length)])


def permutations(iterable: Iterable[_T], r: int | None = None) -> Iterator[tuple[_T, ...]]:
    if r is not None and r < 0:
        raise ValueError("r must be non-negative")
    return _arrangements(list(iterable), r)


def _arrangements(pool: list[_T], r: int | None) -> Iterator[tuple[_T, ...]]:
    length = len(pool) if r is None else r
    for number in range(math.perm(len(pool), length)):
        places, chosen, rest = list(range(len(pool))), [], number
        for step in range(length):
            pick, rest = divmod(rest, math.perm(len(pool) - 1 - step, length - 1 - step))
            chosen.append(pool[places.pop(pick)])
        yield tuple(chosen)


def combinations(iterable: Iterable[_T], r: int) -> Iterator[tuple[_T, ...]]:
    return _selections(list(iterable), r, 1)


def combinations_with_replacement(iterable: Iterable[_T], r: int) -> Iterator[tuple[_T, ...]]:
    return _selections(list(iterable), r, 0)


def _selections(pool: list[_T], length: int, gap: int) -> Iterator[tuple[_T, ...]]:
    if length < 0:
        raise ValueError("r must be non-negative")
    return _rising(pool, length, gap)


def _rising(pool: list[_T], length: int, gap: int) -> Iterator[tuple[_T, ...]]:
    """Each position in the pool is at least `gap` past the one before it."""
    places = [gap * number for number in range(length)]
    while length == 0 or places[-1] < len(pool):
        yield tuple([pool[place] for place in places])
        if length == 0:
            return
        moved = length - 1
        while moved > 0 and places[moved] + gap * (length - 1 - moved) == len(pool) - 1:
            moved -= 1
        first = places[moved] + 1
        places = [place if at < moved else first + gap * (at - moved) for at, place in enumerate(places)]


def zip_longest(*iterables: Iterable[object], fillvalue: object = None) -> Iterator[tuple[object, ...]]:
    pools = [list(items) for items in iterables]
    for place in range(max(map(len, pools))):
        yield tuple([pool[place] if place < len(pool) else fillvalue for pool in pools])
