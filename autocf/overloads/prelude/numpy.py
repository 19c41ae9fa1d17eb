"""The functions of NumPy that are written in its others. Each is named as its original is."""

# NumPy's stubs give no type for most results.
# mypy: warn-return-any=False
from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

CONVERTED_AS_USER_CODE = True
_Array = NDArray[Any]


def _at(array: _Array, axis: int, index: object) -> _Array:
    key: Any = (slice(None),) * (axis % array.ndim) + (index,)
    return array[key]


def _along(a: ArrayLike, axis: int | None) -> tuple[_Array, int]:
    return (np.ravel(a), 0) if axis is None else (np.asarray(a), axis)


def _inexact(a: ArrayLike) -> _Array:
    return np.asarray(a) * 1.0


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> _Array:
    order = list(range(np.ndim(a)))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return np.transpose(a, order)


def moveaxis(a: ArrayLike, source: int, destination: int) -> _Array:
    order = list(range(np.ndim(a)))
    order.insert(range(len(order))[destination], order.pop(source))
    return np.transpose(a, order)


def atleast_1d(a: ArrayLike) -> _Array:
    return np.asarray(a) if np.ndim(a) else np.reshape(a, -1)


def atleast_2d(a: ArrayLike) -> _Array:
    return np.asarray(a) if np.ndim(a) > 1 else np.reshape(a, (1, -1))


def fliplr(m: ArrayLike) -> _Array:
    return np.asarray(m)[:, ::-1]


def flipud(m: ArrayLike) -> _Array:
    return np.asarray(m)[::-1]


def rot90(m: ArrayLike, k: int = 1) -> _Array:
    turned = np.asarray(m)[:]
    for _ in range(k % 4):
        turned = swapaxes(fliplr(turned), 0, 1)
    return turned


def take(a: ArrayLike, indices: ArrayLike, axis: int | None = None) -> _Array:
    return _at(*_along(a, axis), np.asarray(indices)).copy()


def take_along_axis(arr: _Array, indices: _Array, axis: int = -1) -> _Array:
    key = list(ix_(*[np.arange(size) for size in arr.shape]))
    key[axis] = indices
    return arr[tuple(key)]


def ix_(*args: ArrayLike) -> tuple[_Array, ...]:
    vectors = [np.flatnonzero(x) if np.asarray(x).dtype == bool else np.asarray(x) for x in args]
    return tuple([x.reshape([-1 if axis == own else 1 for axis in range(len(args))]) for own, x in enumerate(vectors)])


def meshgrid(x: ArrayLike, y: ArrayLike, *, indexing: str = "xy") -> tuple[_Array, _Array]:
    if indexing == "xy":
        return np.tile(np.ravel(x), (np.size(y), 1)), np.tile(np.reshape(y, (-1, 1)), (1, np.size(x)))
    across, down = meshgrid(y, x)
    return down, across


def delete(arr: ArrayLike, obj: ArrayLike, axis: int | None = None) -> _Array:
    array, axis = _along(arr, axis)
    is_kept = np.ones(array.shape[axis], bool)
    is_kept[np.asarray(obj)] = False
    return _at(array, axis, np.flatnonzero(is_kept))


def insert(arr: ArrayLike, obj: int, values: ArrayLike, axis: int | None = None) -> _Array:
    (array, axis), place = _along(arr, axis), operator.index(obj)
    if not -array.shape[axis] <= place <= array.shape[axis]:
        raise IndexError("the index is out of bounds")
    if np.ndim(values) > 1:
        raise NotImplementedError("np.insert of several rows, where a tensor decides")
    rows, new = moveaxis(array, axis, 0), np.asarray(values, array.dtype)
    new = np.ravel(new) if array.ndim == 1 else np.full((1, *rows.shape[1:]), new)
    return moveaxis(np.concatenate([rows[:place], new, rows[place:]]), 0, axis).copy()


def array_split(ary: ArrayLike, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[_Array]:
    array, cuts = np.asarray(ary), indices_or_sections
    if not isinstance(cuts, (list, tuple, np.ndarray)):
        if cuts <= 0:  # type: ignore[operator]
            raise ValueError("number sections must be larger than 0.")
        size, extra = divmod(array.shape[axis], operator.index(cuts))  # type: ignore[arg-type]
        cuts = [part * size + min(part, extra) for part in range(1, operator.index(cuts))]  # type: ignore[arg-type]
    bounds = [0, *cuts, array.shape[axis]]
    return [_at(array, axis, slice(bounds[part], bounds[part + 1])) for part in range(len(bounds) - 1)]


def split(ary: ArrayLike, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[_Array]:
    if isinstance(indices_or_sections, int) and np.shape(ary)[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


def fill_diagonal(a: _Array, val: float) -> None:
    places = np.arange(min(a.shape))
    a[(places,) * a.ndim] = val


def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> _Array:
    return np.asarray(np.arange(N)[:, None] + k == np.arange(N if M is None else M), dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> _Array:
    return np.asarray(np.arange(N)[:, None] + k >= np.arange(N if M is None else M), dtype)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[_Array, ...]:
    return np.nonzero(~tri(n, m, k - 1, bool))


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[_Array, ...]:
    return np.nonzero(tri(n, m, k, bool))


def fromiter(iter: Iterable[object], dtype: DTypeLike) -> _Array:
    return np.array(list(iter), dtype)


def ndenumerate(arr: ArrayLike) -> Iterator[tuple[tuple[int, ...], object]]:
    array = np.asarray(arr)
    for place in range(array.size):
        index = tuple([int(each) for each in np.unravel_index(place, array.shape)])
        yield index, array[index]


def apply_along_axis(func1d: Callable[..., ArrayLike], axis: int, arr: ArrayLike) -> _Array:
    rows = moveaxis(arr, axis, -1)
    results = np.array([func1d(row) for row in rows.reshape(-1, rows.shape[-1])])
    if results.ndim == 1:
        return results.reshape(rows.shape[:-1])
    return moveaxis(results.reshape(*rows.shape[:-1], results.shape[1]), -1, axis % rows.ndim)


def select(condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0) -> ArrayLike:
    for holds, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(holds, choice, default)
    return default


def diff(a: ArrayLike, n: int = 1, axis: int = -1, prepend: float | None = None, append: float | None = None) -> _Array:
    array = np.asarray(a)
    for edge, is_first in ((prepend, True), (append, False)):
        if edge is not None:
            shape = [1 if each == axis % array.ndim else size for each, size in enumerate(array.shape)]
            added = np.asarray(edge) if np.ndim(edge) else np.full(shape, edge)
            array = np.concatenate([added, array] if is_first else [array, added], axis)
    for _ in range(n):
        later, earlier = _at(array, axis, slice(1, None)), _at(array, axis, slice(-1))
        array = later != earlier if array.dtype == bool else later - earlier
    return array


def gradient(f: ArrayLike, spacing: float = 1.0) -> _Array | tuple[_Array, ...]:
    if np.ndim(spacing):
        raise NotImplementedError("np.gradient with uneven spacing, where a tensor decides")
    slopes = [moveaxis(_slopes(moveaxis(_inexact(f), axis, 0)), 0, axis) / spacing for axis in range(np.ndim(f))]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _slopes(rows: _Array) -> _Array:
    if len(rows) < 2:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    return np.concatenate([rows[1:2] - rows[:1], (rows[2:] - rows[:-2]) / 2, rows[-1:] - rows[-2:-1]])


def trapezoid(y: ArrayLike, x: ArrayLike | None = None, dx: float = 1.0) -> _Array:
    heights = np.asarray(y)
    widths = dx if x is None else np.diff(x)
    return np.sum(widths * (heights[..., 1:] + heights[..., :-1]) / 2.0, -1)


def interp(x: ArrayLike, xp: ArrayLike, fp: ArrayLike) -> _Array:
    at, knots, values = np.asarray(x, float), np.asarray(xp, float), np.asarray(fp, float)
    if len(knots) != len(values) or len(knots) == 0:
        raise ValueError("fp and xp are empty, or not of the same length.")
    if np.any(knots[1:] < knots[:-1]):
        raise NotImplementedError("np.interp between points that do not rise, where a tensor decides")
    low = np.clip(np.searchsorted(knots, at, "right") - 1, 0, len(knots) - 1)
    high = np.minimum(low + 1, len(knots) - 1)
    between = (values[high] - values[low]) / (knots[high] - knots[low]) * (at - knots[low]) + values[low]
    return np.where((at <= knots[low]) | (at >= knots[-1]), values[low], between)


def polyval(p: ArrayLike, x: ArrayLike) -> _Array:
    coefficients = np.asarray(p)
    total = np.zeros_like(np.asarray(x) * coefficients[:1].sum(dtype=coefficients.dtype))
    for coefficient in coefficients:
        total = total * np.asarray(x) + coefficient
    return total


def inner(a: ArrayLike, b: ArrayLike) -> _Array:
    return np.dot(a, np.transpose(b))


def vdot(a: ArrayLike, b: ArrayLike) -> _Array:
    return np.dot(np.ravel(a), np.ravel(b))


def cross(a: ArrayLike, b: ArrayLike) -> _Array:
    u, v = np.asarray(a), np.asarray(b)
    if u.shape[-1] != 3 or v.shape[-1] != 3:
        raise NotImplementedError("np.cross of vectors that do not have three items, where a tensor decides")
    return np.roll(u, -1, -1) * np.roll(v, -2, -1) - np.roll(u, -2, -1) * np.roll(v, -1, -1)


def correlate(a: _Array, v: _Array, mode: Any = "valid") -> _Array:
    if mode == "same" and np.size(v) > np.size(a):
        return np.convolve(v, np.flip(a), mode)[::-1]
    return np.convolve(a, np.flip(v), mode)


def average(a: _Array, axis: int | None = None, weights: ArrayLike | None = None) -> ArrayLike:
    if weights is None:
        return np.mean(a, axis)
    values, shares = np.asarray(a), np.asarray(weights)
    if shares.ndim != values.ndim and axis is not None:
        values, axis = moveaxis(values, axis, -1), -1
    if shares.shape != values.shape[-shares.ndim :] or (axis is None and shares.ndim != values.ndim):
        raise (TypeError if axis is None else ValueError)("the shapes of a and weights differ")
    if np.any((total := np.sum(shares, axis)) == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return np.sum(values * shares, axis) / total


def cov(m: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, ddof: int = 1) -> _Array:
    parts = [np.asarray(each, float) for each in ((m,) if y is None else (m, y))]
    rows = np.vstack([each if rowvar else each.T for each in parts])
    centred = rows - rows.mean(1, keepdims=True)
    matrix = centred @ centred.T / max(rows.shape[1] - ddof, 0)
    return matrix[0, 0] if y is None and parts[0].ndim == 1 else matrix


def corrcoef(x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True) -> _Array:
    matrix = cov(x, y, rowvar)
    if matrix.ndim == 0:
        return matrix / matrix
    deviations = np.sqrt(np.diag(matrix))
    return np.clip(matrix / deviations[:, None] / deviations, -1, 1)


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> _Array:
    edges, side = np.asarray(bins), "left" if right else "right"
    if np.all(edges[1:] >= edges[:-1]):
        return np.searchsorted(edges, x, side)  # type: ignore[call-overload]
    if np.any(edges[1:] > edges[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(edges) - np.searchsorted(edges[::-1], x, side)  # type: ignore[call-overload]


def histogram(a: ArrayLike, bins: Any = 10, range: tuple[float, float] | None = None) -> tuple[_Array, _Array]:
    values = np.ravel(a)
    if np.ndim(bins):
        edges = np.asarray(bins)
    else:
        low, high = range or (values.min() * 1.0, values.max() * 1.0)
        spare = 0.5 * bool(low == high)
        edges = np.asarray(np.linspace(low - spare, high + spare, bins + 1), _inexact(values).dtype)
    inside = values[(values >= edges[0]) & (values <= edges[-1])]
    places = np.minimum(np.searchsorted(edges, inside, "right"), len(edges) - 1) - 1
    return np.bincount(places, minlength=len(edges) - 1), edges


def lexsort(keys: Sequence[ArrayLike]) -> _Array:
    order = np.argsort(keys[0], kind="stable")
    for key in keys[1:]:
        order = order[np.argsort(np.asarray(key)[order], kind="stable")]
    return order


def unique(
    ar: ArrayLike, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> _Array | tuple[_Array, ...]:
    values = np.ravel(ar)
    order = np.argsort(values, kind="stable")
    ranked = values[order]
    starts = np.flatnonzero((np.arange(len(ranked)) == 0) | (ranked != np.roll(ranked, 1)))
    found = [ranked[starts]] + [order[starts]] * return_index
    if return_inverse:
        found.append(np.searchsorted(found[0], np.asarray(ar)))
    if return_counts:
        found.append(np.diff(starts, append=len(ranked)))
    return tuple(found) if found[1:] else found[0]


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> _Array:
    return np.unique(np.append(ar1, ar2))


def intersect1d(ar1: ArrayLike, ar2: ArrayLike) -> _Array:
    both = union1d(ar1, ar2)
    return both[np.isin(both, ar1) & np.isin(both, ar2)]


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike) -> _Array:
    first = np.unique(ar1)
    return first[~np.isin(first, ar2)]


def nan_to_num(x: ArrayLike, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> _Array:
    array = np.array(x)
    if array.dtype.kind != "f":
        return array
    most = float(np.finfo(array.dtype).max)
    array = np.where(array == np.inf, most if posinf is None else posinf, array)
    array = np.where(array == -np.inf, -most if neginf is None else neginf, array)
    return np.where(np.isnan(array), nan, array)


def _without_nan(a: ArrayLike, stand_in: float) -> _Array:
    return np.where(np.isnan(a), stand_in, a) if np.asarray(a).dtype.kind == "f" else np.asarray(a)


def nansum(a: ArrayLike, axis: int | None = None) -> _Array:
    return np.sum(_without_nan(a, 0), axis)


def nanmean(a: ArrayLike, axis: int | None = None) -> _Array:
    total = nansum(_inexact(a), axis)
    return total / np.sum(~np.isnan(a), axis).astype(total.dtype)


def nanmax(a: ArrayLike, axis: int | None = None) -> _Array:
    return _unless_all_nan(a, axis, np.max(_without_nan(a, -np.inf), axis))


def nanmin(a: ArrayLike, axis: int | None = None) -> _Array:
    return _unless_all_nan(a, axis, np.min(_without_nan(a, np.inf), axis))


def _unless_all_nan(a: ArrayLike, axis: int | None, result: _Array) -> _Array:
    return np.where(np.all(np.isnan(a), axis), np.nan, result) if np.asarray(a).dtype.kind == "f" else result


def matrix_power(a: ArrayLike, n: int) -> _Array:
    square = np.array(a)
    if n < 0:
        if square.dtype.kind != "f":
            raise NotImplementedError("a negative power of a matrix of integers, where a tensor decides")
        square = np.linalg.inv(square).astype(square.dtype)
    result, n = np.where(n == 0, np.identity(len(square), square.dtype), square), abs(n) - 1
    while n > 0:
        result, square, n = np.where(n % 2, result @ square, result), square @ square, n // 2
    return result


def accumulate(ufunc: np.ufunc, array: _Array, axis: int = 0) -> _Array:
    if ufunc in (np.add, np.multiply):
        return np.cumsum(array, axis) if ufunc is np.add else np.cumprod(array, axis)
    rows = moveaxis(array, axis, 0)
    totals = rows.astype(ufunc(rows, rows).dtype)
    for place in range(1, len(rows)):
        totals[place] = ufunc(totals[place - 1], rows[place])
    return moveaxis(totals, 0, axis)


def reduce(ufunc: np.ufunc, array: ArrayLike, axis: int | None = 0) -> _Array:
    whole: dict[object, Callable[..., _Array]] = {np.add: np.sum, np.multiply: np.prod, np.logical_and: np.all}
    whole |= {np.logical_or: np.any, np.maximum: np.max, np.minimum: np.min}
    if ufunc in whole:
        return whole[ufunc](array, axis)
    array, axis = _along(array, axis)
    if array.shape[axis] == 0:
        raise NotImplementedError("this reduces an empty array, whose length a tensor decides")
    return _at(accumulate(ufunc, array, axis), axis, -1).copy()


def outer(ufunc: np.ufunc, a: ArrayLike, b: ArrayLike) -> _Array:
    return ufunc(np.asarray(a)[(...,) + (None,) * np.ndim(b)], np.asarray(b))


def at(ufunc: np.ufunc, a: _Array, indices: ArrayLike | tuple[ArrayLike, ...], b: ArrayLike) -> None:
    parts = indices if isinstance(indices, tuple) else (indices,)
    if any([np.asarray(part).dtype.kind not in "iu" for part in parts]):
        raise NotImplementedError("`at` with an index that is not of integers, where a tensor decides")
    zeros = np.asarray(sum([np.zeros_like(part, int) for part in parts]))
    places = [np.ravel(zeros + np.asarray(part)) for part in parts]
    values = np.full((*zeros.shape, *a.shape[len(parts) :]), b).reshape(len(places[0]), *a.shape[len(parts) :])
    for number in range(len(values)):
        key = tuple([each[number] for each in places])
        a[key] = ufunc(a[key], values[number])
