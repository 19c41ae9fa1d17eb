"""The functions that make one value of many."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from autocf.overloads.prelude.comparisons import precedes
from autocf.overloads.prelude.iterators import NOTHING

CONVERTED_AS_USER_CODE = True


def reduce(function: Callable[[object, object], object], items: Iterable[object], total: object = NOTHING) -> object:
    for item in items:
        total = item if total is NOTHING else function(total, item)
    if total is NOTHING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


def sum_(items: Iterable[object], start: Any = 0) -> object:
    for item in items:
        start = start + item
    return start


def fsum(items: Iterable[float]) -> float:
    """Compensated, so exact up to the last bit in all but contrived cases."""
    total = lost = 0.0
    for item in map(float, items):
        rounded = total + item
        if math.isfinite(rounded):
            lost += (total - rounded) + item if abs(total) >= abs(item) else (item - rounded) + total
        total = rounded
    return total + lost


def prod(items: Iterable[int], *, start: int = 1) -> int:
    for item in items:
        start = start * item
    return start


def any_(items: Iterable[object]) -> bool:
    for item in items:
        if item:
            return True
    return False


def all_(items: Iterable[object]) -> bool:
    for item in items:
        if not item:
            return False
    return True


def extreme(
    name: str, items: Iterable[object], key: Callable[[object], object] | None = None, default: object = NOTHING
) -> object:
    best = NOTHING
    for item in items:
        rank = item if key is None else key(item)
        if best is NOTHING or (precedes(rank, best[0]) if name == "min" else precedes(best[0], rank)):
            best = rank, item
    if best is NOTHING:
        if default is NOTHING:
            raise ValueError(f"{name}() arg is an empty sequence")
        return default
    return best[1]


def dist(p: Sequence[float], q: Sequence[float]) -> float:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    total = 0.0
    for a, b in zip(p, q):  # noqa: B905
        total = math.hypot(total, float(a) - float(b))
    return total
