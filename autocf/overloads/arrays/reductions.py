"""NumPy's reductions, scans, sorts and searches."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.overloads.arrays.operands import kernel_dtype, result_dtype, tensor_for
from autocf.staging.checks import insist
from autocf.staging.control.branches import raise_if
from autocf.staging.control.raising import throw
from autocf.staging.control.truth import truth
from autocf.staging.trace import refusal
from autocf.staging.values.arrays import numpy_value
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import is_staged
from autocf.staging.values.weak import Weak, as_numpy

Axis = int | tuple[int, ...] | None


def _axes(tensor: tf.Tensor, axis: Axis) -> list[int]:
    if is_staged(axis):
        raise refusal(NEEDS_VALUE, "NumPy needs to know this axis", remedy="branch on it, and pass a Python int.")
    axes = range(tensor.shape.rank) if axis is None else [axis] if isinstance(axis, int) else axis
    if not all(-tensor.shape.rank <= each < tensor.shape.rank for each in axes):
        throw(np.exceptions.AxisError(f"axis {axis} is out of bounds"))
    return [each % tensor.shape.rank for each in axes]


def _count(tensor: tf.Tensor, axes: list[int]) -> Any:
    return math.prod(LiveShape(tensor).size(axis) for axis in axes)


def _require_items(tensor: tf.Tensor, axes: list[int]) -> None:
    raise_if(truth(_count(tensor, axes) == 0), lambda: ValueError("a zero-size array has no least or greatest item"))


def _mean(tensor: tf.Tensor, axes: list[int], keepdims: bool, ddof: int = 0) -> tf.Tensor:
    count = tensor_for(_count(tensor, axes) - ddof, tensor.dtype)
    return tf.reduce_sum(tensor, axes, keepdims) / tf.maximum(count, 0)


def _variance(tensor: tf.Tensor, axes: list[int], keepdims: bool, ddof: int = 0) -> tf.Tensor:
    return _mean(tf.square(tensor - _mean(tensor, axes, True)), axes, keepdims, ddof)


def _extreme(kernel: Callable[..., tf.Tensor], tensor: tf.Tensor, axes: list[int], keepdims: bool) -> tf.Tensor:
    _require_items(tensor, axes)
    return kernel(tensor, axes, keepdims)


def _median(tensor: tf.Tensor, axes: list[int], keepdims: bool) -> tf.Tensor:
    if keepdims or len(axes) not in (1, tensor.shape.rank):
        raise refusal(NEEDS_VALUE, "`np.median` is staged over one axis or all, without `keepdims`")
    tensor, axis = (tensor, axes[0]) if len(axes) == 1 else (tf.reshape(tensor, [-1]), 0)
    ordered, count = _sorted(tensor, axis), tf.shape(tensor)[axis]
    return tf.reduce_mean(tf.gather(ordered, [(count - 1) // 2, count // 2], axis=axis), axis)


def _reduction(
    original: Callable[..., object], kernel: Callable[..., tf.Tensor], takes_truth: bool = False
) -> Callable[..., object]:
    def reduce(a: object, axis: Axis = None, *, keepdims: bool = False, dtype: object = None, ddof: int = 0) -> object:
        wanted = result_dtype(original, a, **{"dtype": dtype} if dtype is not None else {})
        tensor = tensor_for(a, tf.bool) if takes_truth else tf.cast(tensor_for(a, wanted), kernel_dtype(wanted))
        return numpy_value(tf.cast(kernel(tensor, _axes(tensor, axis), keepdims, *[ddof] * bool(ddof)), wanted))

    return reduce


def _along(a: object, axis: int | None, dtype: object = None) -> tuple[tf.Tensor, int]:
    tensor = tensor_for(a, dtype)
    tensor = tf.cast(tensor, kernel_dtype(tensor.dtype))
    return (tf.reshape(tensor, [-1]), 0) if axis is None else (tensor, _axes(tensor, axis)[0])


def _position(kernel: Callable[..., tf.Tensor], a: object, axis: int | None = None) -> object:
    """A NaN wins."""
    tensor, axis = _along(a, axis)
    _require_items(tensor, [axis])
    found = kernel(tensor, axis)
    if tensor.dtype.is_floating:
        is_nan = tf.math.is_nan(tensor)
        found = tf.where(tf.reduce_any(is_nan, axis), tf.argmax(tf.cast(is_nan, tf.int32), axis), found)
    return numpy_value(found) if found.shape.rank else as_numpy(Weak(found, int, 31, 0))


def _scan(
    original: Callable[..., object], kernel: Callable[..., tf.Tensor], a: object, axis: int | None = None
) -> object:
    dtype = result_dtype(original, a)
    return numpy_value(tf.cast(kernel(*_along(a, axis, dtype)), dtype))


def _order(tensor: tf.Tensor, axis: int) -> tf.Tensor:
    if tensor.dtype.is_floating:
        insist(~tf.reduce_any(tf.math.is_nan(tensor)), "this sort meets a NaN")
    # `top_k` is stable.
    falling = 0 - tensor if tensor.dtype.is_floating else tf.bitwise.invert(tensor)
    swap = tf.experimental.numpy.swapaxes
    return swap(tf.math.top_k(swap(falling, axis, -1), tf.shape(tensor)[axis]).indices, axis, -1)


def _sorted(tensor: tf.Tensor, axis: int) -> tf.Tensor:
    result = tf.experimental.numpy.take_along_axis(tensor, _order(tensor, axis), axis)
    result.set_shape(tensor.shape)
    return result


def _sort(a: object, axis: int | None = -1, kind: str | None = None) -> object:
    return numpy_value(tf.cast(_sorted(*_along(a, axis)), result_dtype(np.asarray, a)))


def _argsort(a: object, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> object:
    tensor, axis = _along(a, axis)
    if not stable and kind not in ("stable", "mergesort"):
        ordered = tf.experimental.numpy.swapaxes(_sorted(tensor, axis), axis, -1)
        cause = 'the order of equal items in `np.argsort` depends on the CPU. Instead: pass `kind="stable"`.'
        insist(tf.reduce_all(tf.not_equal(ordered[..., 1:], ordered[..., :-1])), cause)
    order = tf.cast(_order(tensor, axis), tf.int64)
    order.set_shape(tensor.shape)
    return numpy_value(order)


def _searchsorted(a: object, v: object, side: str = "left") -> object:
    dtype = kernel_dtype(result_dtype(lambda x, y: np.maximum(x, np.asarray(y)), a, v))
    wanted = tensor_for(v, dtype)
    found = tf.searchsorted(tensor_for(a, dtype), tf.reshape(wanted, [-1]), side, tf.int64)
    return numpy_value(tf.reshape(found, tf.shape(wanted)))


def _bincount(x: object, weights: object = None, minlength: object = 0) -> object:
    bins = tensor_for(x, tf.int32)
    raise_if(tf.reduce_any(bins < 0), lambda: ValueError("'list' argument must have no negative elements"))
    size = tf.maximum(tf.reduce_max(tf.concat([bins, [-1]], 0)) + 1, tensor_for(minlength, tf.int32))
    amounts = tf.ones_like(bins, tf.int64) if weights is None else tensor_for(weights, tf.float64)
    return numpy_value(tf.math.unsorted_segment_sum(amounts, bins, size))


def _norm(x: object, ord: float | None = None, axis: int | None = None, keepdims: bool = False) -> object:
    tensor = tensor_for(x, result_dtype(np.linalg.norm, x))
    if ord is not None and (axis is None and tensor.shape.rank > 1 or ord not in (1, 2, np.inf)):
        raise refusal(
            NEEDS_VALUE, "`np.linalg.norm` is staged for `ord` of 1, 2 or inf over one axis", remedy="use `tf.norm`."
        )
    reduce = functools.partial(
        tf.reduce_max if ord == np.inf else tf.reduce_sum, axis=_axes(tensor, axis), keepdims=keepdims
    )
    return numpy_value(tf.sqrt(reduce(tf.square(tensor))) if ord in (None, 2) else reduce(tf.abs(tensor)))


def _count_true(tensor: tf.Tensor, axes: list[int], keepdims: bool) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(tensor, tf.int64), axes, keepdims)


_MINIMUM, _MAXIMUM = (functools.partial(_extreme, kernel) for kernel in (tf.reduce_min, tf.reduce_max))
_OF_NUMBERS: dict[Callable[..., object], Callable[..., tf.Tensor]] = {
    np.sum: tf.reduce_sum,
    np.prod: tf.reduce_prod,
    np.mean: _mean,
    np.var: _variance,
    np.median: _median,
}
_OF_NUMBERS |= {np.min: _MINIMUM, np.amin: _MINIMUM, np.max: _MAXIMUM, np.amax: _MAXIMUM}
_OF_NUMBERS[np.std] = lambda *args: tf.sqrt(_variance(*args))
_OF_TRUTHS: dict[Callable[..., object], Callable[..., tf.Tensor]] = {
    np.any: tf.reduce_any,
    np.all: tf.reduce_all,
    np.count_nonzero: _count_true,
}
REDUCTIONS: dict[Callable[..., object], Callable[..., Any]] = {
    **{original: _reduction(original, kernel) for original, kernel in _OF_NUMBERS.items()},
    **{original: _reduction(original, kernel, takes_truth=True) for original, kernel in _OF_TRUTHS.items()},
    np.argmin: functools.partial(_position, tf.argmin),
    np.argmax: functools.partial(_position, tf.argmax),
    np.cumsum: functools.partial(_scan, np.cumsum, tf.cumsum),
    np.cumprod: functools.partial(_scan, np.cumprod, tf.math.cumprod),
    np.sort: _sort,
    np.argsort: _argsort,
    np.searchsorted: _searchsorted,
    np.bincount: _bincount,
    np.linalg.norm: _norm,
}
