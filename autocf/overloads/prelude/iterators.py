"""`iter`, `next`, `enumerate`, `zip`, `map` and `filter`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from autocf.overloads.prelude.comparisons import is_same_item

CONVERTED_AS_USER_CODE = True
_T = TypeVar("_T")
_U = TypeVar("_U")
NOTHING: Any = object()
ENDED: Any = object()


def next_or(iterator: Iterator[_T], default: _U) -> _T | _U:
    try:
        return iterator.__next__()
    except StopIteration:
        return default


def first(items: Iterable[_T], default: _U) -> _T | _U:
    for item in items:
        return item
    if default is NOTHING:
        raise StopIteration
    return default


def until(function: Callable[[], _T], sentinel: object) -> Iterator[_T]:
    while True:
        try:
            item = function()
        except StopIteration:
            return
        if is_same_item(item, sentinel) or item == sentinel:
            return
        yield item


def columns(rows: Collection[Sequence[_T]], width: int) -> tuple[tuple[_T, ...], ...]:
    for row in rows:
        if len(row) != width:
            raise NotImplementedError("zip(*rows) on rows that differ in length, and whose number a tensor decides")
    if not rows:
        return ()
    return tuple([tuple([row[place] for row in rows]) for place in range(width)])


def enumerate_(items: Iterable[_T], number: int) -> Iterator[tuple[int, _T]]:
    for item in items:
        yield number, item
        number += 1


def zip_(leader: Iterable[_T], before: list[Iterator[_T]], after: list[Iterator[_T]]) -> Iterator[tuple[_T, ...]]:
    """The leader is not resumed once one before it has ended: it may have effects."""
    if (front := next_of_each(before)) is None:
        return
    for item in leader:
        if (back := next_of_each(after)) is None:
            return
        yield (*front, item, *back)
        if (front := next_of_each(before)) is None:
            return


def in_turns(iterators: list[Iterator[_T]], strict: bool) -> Iterator[tuple[_T, ...]]:
    while True:
        if (first := next(iterators[0], ENDED)) is ENDED:
            return
        if (rest := next_of_each(iterators[1:])) is None:
            if strict:
                raise ValueError("zip() arguments differ in length")
            return
        yield (first, *rest)


def next_of_each(iterators: list[Iterator[_T]]) -> tuple[_T, ...] | None:
    row: tuple[_T, ...] = ()
    for iterator in iterators:
        if (item := next(iterator, ENDED)) is ENDED:
            return None
        row += (item,)
    return row


def map_(function: Callable[..., _T], rows: Iterable[Iterable[object]], spreads: bool) -> Iterator[_T]:
    for row in rows:
        yield function(*row) if spreads else function(row)


def filter_(function: Callable[[_T], object] | None, items: Iterable[_T]) -> Iterator[_T]:
    for item in items:
        if item if function is None else function(item):
            yield item


def islice(items: Iterable[_T], start: int, stop: int | None, step: int) -> Iterator[_T]:
    if start < 0 or step <= 0 or (stop is not None and stop < 0):
        raise ValueError("islice() takes no negative index, and only a positive step")
    return _slice_of(items, start, stop, step)


def _slice_of(items: Iterable[_T], start: int, stop: int | None, step: int) -> Iterator[_T]:
    if stop is not None and stop <= 0:
        return
    for number, item in enumerate(items):
        if number >= start and (step == 1 or (number - start) % step == 0):
            yield item
        if stop is not None and number + 1 >= stop:
            return
