"""NumPy's functions that make, join and multiply arrays."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.overloads.arrays.operands import as_dtype, example, result_dtype, sizes, tensor_for
from autocf.overloads.arrays.ufuncs import apply_ufunc, require_broadcast
from autocf.overloads.arrays.views import as_array, diagonal, reshape, reshaped, squeeze, transpose, view_of_array
from autocf.overloads.syntax import lists
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.iteration import list_of
from autocf.overloads.syntax.tensors import concatenated, leaves_of, with_first_axis_at
from autocf.staging.checks import insist
from autocf.staging.control.branches import raise_if
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.sources import as_index
from autocf.staging.control.truth import truth
from autocf.staging.trace import refusal
from autocf.staging.values.arrays import NumpyValue, numpy_value
from autocf.staging.values.dynamic_list import SEQUENCES, is_dynamic
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import is_staged, loaded
from autocf.staging.values.weak import is_number, weak_bool

Function = Callable[..., Any]
_SCALAR_TYPES = (np.bool_, np.int8, np.uint8, np.int16, np.int32, np.int64, np.float32, np.float64)


def _full(shape: object, fill_value: object, dtype: object = None) -> object:
    dimensions = sizes(shape)
    raise_if(truth(tf.reduce_any(dimensions < 0)), lambda: ValueError("negative dimensions are not allowed"))
    filled = tf.broadcast_to(tensor_for(fill_value, dtype), dimensions)
    filled.set_shape(_static(shape))
    return numpy_value(filled)


def _static(shape: object) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in (shape if isinstance(shape, SEQUENCES) else [shape])]


def _full_like(a: object, fill_value: object, dtype: object = None) -> object:
    model = tensor_for(a, dtype)
    return _full(tuple(LiveShape(model).sizes()), fill_value, model.dtype)


def _arange(*bounds: object, dtype: object = None) -> object:
    wide = tf.float64 if any(np.asarray(example(each)).dtype.kind == "f" for each in bounds) else tf.int64
    start, stop, step = (tensor_for(each, wide) for each in ((0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]))
    raise_if(truth(tf.equal(step, 0)), lambda: ZeroDivisionError("division by zero"))
    count = tf.cast(tf.math.ceil(tf.cast(stop - start, tf.float64) / tf.cast(step, tf.float64)), tf.int64)
    return numpy_value(tf.cast(start + tf.cast(tf.range(tf.maximum(count, 0)), wide) * step, as_dtype(dtype or wide)))


def _linspace(start: object, stop: object, num: object = 50) -> object:
    dtype = result_dtype(np.linspace, start, stop)
    return numpy_value(tf.linspace(tensor_for(start, dtype), tensor_for(stop, dtype), as_index(as_integer(num))))


def _einsum(subscripts: str, *operands: object) -> object:
    dtype = result_dtype(lambda *given: np.einsum(subscripts, *given), *map(as_array, operands))
    if len(operands) == 1:
        raise refusal(NEEDS_VALUE, "`np.einsum` of one array may be a view", remedy="use `sum`, `trace` or `.T`.")
    return numpy_value(tf.einsum(subscripts, *(tensor_for(each, dtype) for each in operands)))


def _tensordot(a: object, b: object, axes: object = 2) -> object:
    dtype = result_dtype(np.multiply, as_array(a), as_array(b))
    return numpy_value(tf.tensordot(tensor_for(a, dtype), tensor_for(b, dtype), axes))


def _common(arrays: object) -> tuple[tf.DType, object]:
    if isinstance(arrays := loaded(arrays), NumpyValue):
        arrays = list_of(arrays)
    return result_dtype(np.asarray, list(arrays)) if is_staged(arrays) else tf.float64, arrays


def _concatenate(arrays: Any, axis: int = 0, least_rank: int = 0) -> object:
    dtype, arrays = _common(arrays)

    def part(array: object) -> tf.Tensor:
        tensor = tensor_for(array, dtype)
        return tf.identity(tensor[(None,) * max(least_rank - tensor.shape.rank, 0)])

    raise_if(truth(lists.length(arrays) == 0), lambda: ValueError("need at least one array to concatenate"))
    if not is_dynamic(arrays):
        return numpy_value(tf.concat(list(map(part, arrays)), axis))
    dynamic = lists.copied(arrays)
    return numpy_value(concatenated([mapped(dynamic.count, lambda index: part(dynamic.item(index)))], axis))


def _hstack(tup: object) -> object:
    return _concatenate(tup, int(np.ndim(example(next(leaves_of([list_of(tup)])))) > 1), 1)


def _append(arr: object, values: object, axis: int | None = None) -> object:
    parts = [tensor_for(arr), tensor_for(values)]
    return _concatenate([tf.reshape(part, [-1]) if axis is None else part for part in parts], axis or 0)


def _where(condition: object, *choices: object) -> Any:
    mask = tensor_for(condition, tf.bool)
    if not choices:
        return tuple(map(numpy_value, tf.unstack(tf.where(mask), axis=1)))
    dtype = result_dtype(np.where, True, *choices)
    tensors = [mask, *(tensor_for(each, dtype) for each in choices)]
    require_broadcast(*tensors)
    return numpy_value(tf.where(*tensors))


def _clip(a: object, a_min: object = None, a_max: object = None) -> object:
    raised = as_array(a) if a_min is None else apply_ufunc(np.maximum, as_array(a), a_min)
    return copy.copy(raised) if a_max is None else apply_ufunc(np.minimum, raised, a_max)


def _round(a: object, decimals: int = 0) -> object:
    tensor = tensor_for(a)
    if not tensor.dtype.is_floating and decimals < 0:
        raise refusal(NEEDS_VALUE, "`np.round` of integers to tens is not staged", remedy="use `round`.")
    return numpy_value(tf.round(tensor * 10.0**decimals) / 10.0**decimals if tensor.dtype.is_floating else tensor)


def _dot(a: object, b: object) -> object:
    ranks = [tensor_for(each).shape.rank for each in (a, b)]
    if max(ranks) > 2:
        raise refusal(NEEDS_VALUE, "`np.dot` is staged for vectors and matrices", remedy="use `@`, or `tf.tensordot`.")
    return apply_ufunc(np.matmul if min(ranks) else np.multiply, as_array(a), as_array(b))


def _isclose(a: object, b: object, rtol: float = 1e-5, atol: float = 1e-8) -> object:
    a, b = (each if is_number(each) else as_array(each) for each in (a, b))
    dtype = result_dtype(lambda x, y: np.multiply(x, y) * 1.0, a, b)
    x, y = tensor_for(a, dtype), tensor_for(b, dtype)
    require_broadcast(x, y)
    return numpy_value((tf.abs(x - y) <= atol + rtol * tf.abs(y)) & tf.math.is_finite(y) | tf.equal(x, y))


def _array_equal(a1: object, a2: object) -> object:
    dtype = result_dtype(lambda x, y: np.maximum(np.ravel(x)[:1], np.ravel(y)[:1]), a1, a2)
    x, y = tensor_for(a1, dtype), tensor_for(a2, dtype)
    if x.shape.rank != y.shape.rank:
        return False
    count = tf.minimum(tf.size(x), tf.size(y))
    has_same_items = tf.reduce_all(tf.equal(tf.reshape(x, [-1])[:count], tf.reshape(y, [-1])[:count]))
    return weak_bool(tf.reduce_all(tf.equal(tf.shape(x), tf.shape(y))) & has_same_items)


def _flip(m: object, axis: int | None = None) -> object:
    array = as_array(m)
    is_flipped = (axis is None or each == axis % array.ndim for each in range(array.ndim))
    return array[tuple(slice(None, None, -1 if flips else None) for flips in is_flipped)]


def _roll(a: object, shift: object, axis: int | None = None) -> object:
    tensor, steps = tensor_for(a), tensor_for(shift, tf.int32)
    rolled = tf.roll(tensor, steps, axis) if axis is not None else tf.roll(tf.reshape(tensor, [-1]), steps, 0)
    return numpy_value(tf.reshape(rolled, tf.shape(tensor)))


def _isin(element: object, test_elements: object) -> object:
    dtype = result_dtype(lambda x, y: np.maximum(np.ravel(x)[:1], np.ravel(y)[:1]), element, test_elements)
    wanted = tf.reshape(tensor_for(test_elements, dtype), [-1])
    return numpy_value(tf.reduce_any(tf.equal(tensor_for(element, dtype)[..., None], wanted), -1))


def _diag(v: object) -> Any:
    tensor = tensor_for(v)
    return numpy_value(tf.linalg.diag(tensor)) if tensor.shape.rank == 1 else view_of_array(v, diagonal, None)


def _as_column(a: Any) -> object:
    return a[:, None] if a.ndim == 1 else a


def _tile(a: object, reps: object) -> object:
    tensor, counts = tensor_for(a), sizes(reps)
    extra = counts.shape[0] - tensor.shape.rank
    tensor = tensor[(None,) * max(extra, 0) + (...,)]
    return numpy_value(tf.tile(tensor, tf.pad(counts, [[max(-extra, 0), 0]], constant_values=1)))


def _pad(array: object, pad_width: object, *, constant_values: float = 0) -> object:
    tensor = tensor_for(array)
    widths = tf.broadcast_to(tensor_for(pad_width, tf.int32), [tensor.shape.rank, 2])
    raise_if(truth(tf.reduce_any(widths < 0)), lambda: ValueError("index can't contain negative values"))
    return numpy_value(tf.pad(tensor, widths, constant_values=tensor_for(constant_values, tensor.dtype)))


def _triangle(m: object, k: object, keeps: Function) -> object:
    tensor = tensor_for(m)
    rows, columns = tf.shape(tensor)[-min(2, tensor.shape.rank)], tf.shape(tensor)[-1]
    is_kept = keeps(tf.range(columns) - tf.range(rows)[:, None], tensor_for(k, tf.int32))
    return numpy_value(tf.where(is_kept, tensor, tf.zeros([], tensor.dtype)))


def _vectors(name: str, dtype: tf.DType, *operands: object) -> list[tf.Tensor]:
    vectors = [tensor_for(each, dtype) for each in operands]
    if any(vector.shape.rank != 1 for vector in vectors):
        raise refusal(NEEDS_VALUE, f"`np.{name}` is staged for vectors only", remedy="call it on each row.")
    return vectors


def _convolve(a: object, v: object, mode: str = "full") -> object:
    signal, kernel = _vectors("convolve", result_dtype(np.convolve, a, v, mode=mode), a, v)
    short, long = tf.minimum(tf.size(signal), tf.size(kernel)), tf.maximum(tf.size(signal), tf.size(kernel))
    raise_if(truth(short == 0), lambda: ValueError("an operand of `convolve` cannot be empty"))
    places = tf.range(tf.size(signal))[:, None] + tf.range(tf.size(kernel))
    full = tf.math.unsorted_segment_sum(signal[:, None] * kernel, places, short + long - 1)
    start, stop = {"same": ((short - 1) // 2, (short - 1) // 2 + long), "valid": (short - 1, long)}.get(mode, (0, None))
    return numpy_value(full[start:stop])


def _quantile(a: object, q: object) -> object:
    shares = tensor_for(q, tf.float64)
    raise_if(
        truth(tf.reduce_any((shares < 0) | (shares > 1))), lambda: ValueError("Quantiles must be in the range [0, 1]")
    )
    ranked = tf.sort(tf.reshape(tensor_for(a, result_dtype(np.quantile, a, q)), [-1]))
    raise_if(truth(tf.size(ranked) == 0), lambda: IndexError("index -1 is out of bounds for axis 0 with size 0"))
    place = shares * tf.cast(tf.size(ranked) - 1, tf.float64)
    low, high = (tf.gather(ranked, tf.cast(rounded(place), tf.int32)) for rounded in (tf.floor, tf.math.ceil))
    between = low + (high - low) * tf.cast(place - tf.floor(place), ranked.dtype)
    insist(tf.reduce_all(tf.math.is_finite(ranked)), "a quantile is staged for finite numbers only")
    return numpy_value(between)


FUNCTIONS: dict[Function, Function] = {
    np.array: lambda object, dtype=None: numpy_value(tensor_for(object, dtype)),
    np.copy: lambda a: numpy_value(tensor_for(a)),
    np.asarray: as_array,
    np.full: _full,
    np.full_like: _full_like,
    np.zeros: lambda shape, dtype=float: _full(shape, 0, dtype),
    np.zeros_like: lambda a, dtype=None: _full_like(a, 0, dtype),
    np.ones: lambda shape, dtype=float: _full(shape, 1, dtype),
    np.ones_like: lambda a, dtype=None: _full_like(a, 1, dtype),
    np.identity: lambda n, dtype=float: numpy_value(tf.eye(sizes(n)[0], dtype=as_dtype(dtype))),
    np.arange: _arange,
    np.linspace: _linspace,
    np.reshape: reshape,
    np.ravel: lambda a: reshaped(a, (-1,), needs_order=True),
    np.transpose: transpose,
    np.expand_dims: lambda a, axis: view_of_array(a, tf.expand_dims, axis),
    np.squeeze: squeeze,
    np.flip: _flip,
    np.roll: _roll,
    np.concatenate: lambda arrays, axis=0: _concatenate(arrays, axis),
    np.vstack: lambda tup: _concatenate(tup, 0, 2),
    np.hstack: _hstack,
    np.stack: lambda arrays, axis=0: numpy_value(with_first_axis_at(tensor_for(arrays), axis)),
    np.append: _append,
    np.repeat: lambda a, repeats, axis=None: numpy_value(tf.repeat(tensor_for(a), tensor_for(repeats, tf.int32), axis)),
    np.where: _where,
    np.nonzero: lambda a: _where(a),
    np.flatnonzero: lambda a: _where(tf.reshape(tensor_for(a), [-1]))[0],
    np.argwhere: lambda a: numpy_value(tf.where(tensor_for(a, tf.bool))),
    np.unravel_index: lambda indices, shape: tuple(
        map(
            numpy_value,
            tf.unstack(tf.unravel_index(tensor_for(indices, tf.int64), tf.cast(sizes(shape), tf.int64)), len(shape)),
        )
    ),
    np.column_stack: lambda tup: _concatenate([_as_column(as_array(each)) for each in tup], 1),
    np.tile: _tile,
    np.pad: _pad,
    np.triu: lambda m, k=0: _triangle(m, k, tf.greater_equal),
    np.tril: lambda m, k=0: _triangle(m, k, tf.less_equal),
    np.ptp: lambda a, axis=None: as_array(a).max(axis) - as_array(a).min(axis),
    np.convolve: _convolve,
    np.quantile: _quantile,
    np.percentile: lambda a, q: _quantile(a, (q if is_number(q) else as_array(q)) / 100),
    np.clip: _clip,
    np.round: _round,
    np.dot: _dot,
    np.einsum: _einsum,
    np.tensordot: _tensordot,
    np.outer: lambda a, b: view_of_array(a, tf.reshape, (-1, 1)) * view_of_array(b, tf.reshape, (1, -1)),
    np.diag: _diag,
    np.diagonal: lambda a: view_of_array(a, diagonal, None),
    np.trace: lambda a: _diag(a).sum(),
    np.isclose: _isclose,
    np.allclose: lambda a, b, rtol=1e-5, atol=1e-8: weak_bool(tf.reduce_all(tensor_for(_isclose(a, b, rtol, atol)))),
    np.array_equal: _array_equal,
    np.isin: _isin,
    np.shape: lambda a: tuple(LiveShape(tensor_for(a)).sizes()),
    np.ndim: lambda a: tensor_for(a).shape.rank,
    np.size: lambda a: LiveShape(tensor_for(a)).count(),
    **{
        kind: functools.partial(lambda kind, value: numpy_value(tensor_for(value, kind)), kind)
        for kind in _SCALAR_TYPES
    },
}
_SYNONYMS: dict[Function, Function] = {
    np.empty: np.zeros,
    np.empty_like: np.zeros_like,
    np.around: np.round,
}
FUNCTIONS |= {synonym: FUNCTIONS[original] for synonym, original in _SYNONYMS.items()}
