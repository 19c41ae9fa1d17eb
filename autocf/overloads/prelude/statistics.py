"""`statistics`, for numbers that depend on a tensor. It computes in fractions, so these agree up to rounding."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from statistics import StatisticsError
from typing import TypeVar

CONVERTED_AS_USER_CODE = True
_T = TypeVar("_T")


def _at_least(count: int, data: Iterable[_T]) -> list[_T]:
    items = list(data)
    if len(items) < count:
        raise StatisticsError(f"this requires at least {count} data point{'s' * (count > 1)}")
    return items


def fmean(data: Iterable[float]) -> float:
    items = _at_least(1, data)
    return math.fsum(items) / len(items)


def mean(data: Iterable[float]) -> float:
    items = _at_least(1, data)
    if all(isinstance(item, int) for item in items) and sum(items) % len(items) == 0:
        return sum(items) // len(items)
    return fmean(items)


def median(data: Iterable[float]) -> float:
    items = sorted(_at_least(1, data))
    middle = len(items) // 2
    return items[middle] if len(items) % 2 else (items[middle - 1] + items[middle]) / 2


def mode(data: Iterable[_T]) -> _T:
    return Counter(_at_least(1, data)).most_common(1)[0][0]


def median_low(data: Iterable[float]) -> float:
    items = sorted(_at_least(1, data))
    return items[(len(items) - 1) // 2]


def median_high(data: Iterable[float]) -> float:
    items = sorted(_at_least(1, data))
    return items[len(items) // 2]


def _variance(data: Iterable[float], lost: int) -> float:
    items = _at_least(1 + lost, data)
    # Equal items must give zero, though their mean may be rounded.
    offsets = [item - items[0] for item in items]
    centre = fmean(offsets)
    return math.fsum((offset - centre) ** 2 for offset in offsets) / (len(items) - lost)


def variance(data: Iterable[float]) -> float:
    return _variance(data, 1)


def pvariance(data: Iterable[float]) -> float:
    return _variance(data, 0)


def stdev(data: Iterable[float]) -> float:
    return math.sqrt(variance(data))


def pstdev(data: Iterable[float]) -> float:
    return math.sqrt(pvariance(data))
