"""Arithmetic on sizes and positions, each of which is a Python integer if it is known now."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Sequence

from autocf.backends.native.assembler import I64, U64, Code, Condition, Index, Scalar

Dims = tuple[Index, ...]

# A tensor of at most this many elements lives in registers, and loops over it are unrolled.
SMALL = 16


def as_index(number: Scalar) -> Index:
    return number.to(I64) if number.known is None else int(number.known)


def is_known(size: Index, value: int) -> bool:
    return isinstance(size, int) and size == value


def equal(a: Index, b: Index) -> Condition:
    if a is b:
        return True
    if isinstance(a, Scalar):
        return a.compare("eq", b)
    return b.compare("eq", a) if isinstance(b, Scalar) else a == b


def negated(holds: Condition) -> Condition:
    return not holds if isinstance(holds, bool) else ~holds


def all_of(conditions: Iterable[Condition]) -> Condition:
    return functools.reduce(operator.and_, conditions, True)


def same_dims(a: Sequence[Index], b: Sequence[Index]) -> Condition:
    return len(a) == len(b) and all_of(map(equal, a, b))


def is_below(position: Index, limit: Index) -> Condition:
    """Whether 0 <= position < limit, for a limit that is not negative."""
    if isinstance(position, Scalar):
        return position.to(U64) < limit
    return position >= 0 and position < limit


def pick(holds: Condition, then: Index, otherwise: Index) -> Index:
    return (then if holds else otherwise) if isinstance(holds, bool) else holds.select(then, otherwise)


def clamp(position: Index, low: Index, high: Index) -> Index:
    return pick(position < low, low, pick(position > high, high, position))


def quotient(dividend: Index, divisor: Index) -> Index:
    """For a dividend that is not negative, and a positive divisor."""
    if isinstance(dividend, Scalar):
        return dividend / divisor
    return dividend / divisor if isinstance(divisor, Scalar) else dividend // divisor


def size_of(dims: Iterable[Index]) -> Index:
    return functools.reduce(operator.mul, dims, 1)


def offset_of(position: Sequence[Index], dims: Sequence[Index]) -> Index:
    """In row-major order. A position with fewer axes than `dims` stands for the start of that part."""
    offset: Index = 0
    for place, size in itertools.zip_longest(position, dims, fillvalue=0):
        offset = place if is_known(offset, 0) else offset * size + place
    return offset


def static_dims(dims: Sequence[Index]) -> tuple[int, ...] | None:
    known = tuple(size for size in dims if isinstance(size, int))
    return known if len(known) == len(dims) else None


def is_small(dims: Sequence[Index]) -> bool:
    return (known := static_dims(dims)) is not None and math.prod(known) <= SMALL


def positions(code: Code, dims: Sequence[Index]) -> Iterator[Dims]:
    """Yields for the body of a loop over all positions: once, or once for each position if they are few."""
    if any(is_known(size, 0) for size in dims):
        return
    if is_small(dims):
        yield from itertools.product(*map(range, static_dims(dims) or ()))
    elif any(isinstance(size, Scalar) for size in dims[1:]):
        # An empty tensor may still have an axis too long to count through.
        with code.when(all_of(size > 0 for size in dims[1:])):
            yield from _nest(code, dims)
    else:
        yield from _nest(code, dims)


def _nest(code: Code, dims: Sequence[Index]) -> Iterator[Dims]:
    if not dims:
        yield ()
        return
    for first in [0] if is_known(dims[0], 1) else code.range(0, dims[0]):
        for rest in _nest(code, dims[1:]):
            yield first, *rest
