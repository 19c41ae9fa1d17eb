"""Turns subscripts with run-time indices into XLA's dynamic slices, each with its check."""

from __future__ import annotations

import math
from typing import NamedTuple

import tensorflow as tf

from autocf.backends.xla.checks import DOUBTFUL, require
from autocf.backends.xla.conditions import slice_fits
from autocf.backends.xla.keys import components, flags_of
from autocf.backends.xla.slices import read_at, write_at
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Value, constant
from autocf.program.counting import linear_terms

_COMBINERS = {"TensorScatterAdd": tf.add, "TensorScatterSub": tf.subtract, "TensorScatterUpdate": None}
# A scatter keeps XLA from making one kernel of the loop around it. Up to this many places are written one by one.
_FEW_PLACES = 8


class _Axis(NamedTuple):
    """What a subscript takes along one axis: one index, a constant range, or a window that ends at `end`."""

    start: Value | int
    size: int
    is_index: bool = False
    end: Value | None = None


def dynamic_slices(builder: Builder, operation: Operation) -> Answer:
    """Covers `x[i]`, `x[i] = v`, and in a loop `x[i : i + 3]`, which is taken to lie whole inside `x`."""
    if operation.kind in _COMBINERS:
        return _scattered(builder, operation)
    if operation.kind == "Slice":
        return _window(builder, operation)
    if operation.kind == "StridedSliceGrad":
        return _gradient(builder, operation)
    if operation.kind in ("StridedSlice", "GatherV2") and operation.inputs[0].size == 0 and operation.outputs[0].size:
        # It fails if it is reached. XLA would not compile it even where it is not.
        require(builder, constant(False, tf.bool))
        return [builder.call(tf.zeros, operation.outputs[0].shape, operation.outputs[0].dtype)]
    if operation.kind not in ("StridedSlice", "TensorStridedSliceUpdate") or not (found := _axes(builder, operation)):
        return None
    (axes, shape), source = found, operation.inputs[0]
    if operation.kind == "StridedSlice":
        if source.is_static and all(x.constant is not None for x in operation.inputs[1:]):
            return None
    elif not (source.is_static and operation.inputs[4].is_static):
        return None
    start, sizes = _corner(builder, source, axes)
    if operation.kind == "StridedSlice":
        return [builder.call(_read, source, start, sizes, shape)]
    return [builder.call(_write, source, operation.inputs[4], start, sizes, shape)]


def _window(builder: Builder, window: Operation) -> Answer:
    """XLA would compile a `tf.slice` again for each offset."""
    (source, begin, _), (result,) = window.inputs, window.outputs
    if begin.constant is not None or not (source.size and result.size and result.shape):
        return None
    if any(size > length for size, length in zip(result.dimensions, source.dimensions, strict=True)):
        return None
    require(builder, builder.call(slice_fits, *window.inputs))
    return [builder.call(read_at, source, begin, result.shape)]


def _gradient(builder: Builder, gradient: Operation) -> Answer:
    """It is a write into zeros. XLA would compile it for each index, and fail on one that its branch never uses."""
    (result,), (_, begin, end, *rest) = gradient.outputs, gradient.inputs
    if not (result.is_static and begin.size and end.size) or begin.constant is not None:
        return None
    # A vector that came out of the forward branch or loop no longer shows its parts.
    bounds = [x if components(builder, x) else builder.call(_repacked, x) for x in (begin, end)]
    inputs = [builder.call(tf.zeros, result.shape, result.dtype), *bounds, *rest]
    return dynamic_slices(builder, gradient.but(kind="TensorStridedSliceUpdate", inputs=inputs))


def _repacked(vector: tf.Tensor) -> tf.Tensor:
    return tf.stack(tf.unstack(vector))


def _corner(builder: Builder, source: Value, axes: list[_Axis]) -> tuple[Value, tuple[int, ...]]:
    starts = [_start(builder, source, position, axis) for position, axis in enumerate(axes)]
    return builder.call(_stack, *starts), tuple(axis.size for axis in axes)


def _scattered(builder: Builder, scatter: Operation) -> Answer:
    target, indices, updates = scatter.inputs
    if not all(x.size for x in scatter.inputs) or len(indices.dimensions) < 2:
        return None
    if math.prod(indices.dimensions[:-1]) > _FEW_PLACES:
        return None
    require(builder, builder.call(_are_inside, indices, target.shape))
    return [builder.call(_write_each, target, indices, updates, scatter.kind)]


def _axes(builder: Builder, subscript: Operation) -> tuple[list[_Axis], tuple[int, ...]] | None:
    """What it takes along each axis of the source, and the shape of that; None if XLA has no form for it."""
    source, strides = subscript.inputs[0], subscript.inputs[3].constant
    begins, ends = (components(builder, value) for value in subscript.inputs[1:3])
    if not source.shape or 0 in source.shape or None in source.shape[1:]:
        return None
    if not begins or not ends or strides is None or (strides != 1).any():
        return None
    flags = flags_of(subscript)
    items = [item for item in zip(flags, begins, ends, strict=True) if "ellipsis" not in item[0]]
    spare = len(source.shape) - sum("new_axis" not in has for has, _, _ in items)
    gap = next((i for i, has in enumerate(flags) if "ellipsis" in has), len(items))
    items[gap:gap] = [(frozenset({"begin", "end"}), begins[0], ends[0])] * spare
    axes: list[_Axis] = []
    shape: list[int] = []
    for has, begin, end in items if spare >= 0 else ():
        if "new_axis" in has:
            shape.append(1)
        elif "shrink_axis" in has:
            axes.append(_Axis(begin, 1, is_index=True))
        elif axis := _range(
            builder, None if "begin" in has else begin, None if "end" in has else end, source.shape[len(axes)]
        ):
            axes.append(axis)
            shape.append(axis.size)
        else:
            return None
    return (axes, tuple(shape)) if axes else None


def _range(builder: Builder, begin: Value | None, end: Value | None, length: int | None) -> _Axis | None:
    if all(bound is None or bound.constant is not None for bound in (begin, end)):
        taken = range(length or 0)[slice(*(int(bound.array) if bound else None for bound in (begin, end)))]
        return _Axis(taken.start, len(taken)) if taken else None
    if not (begin and end and builder.outer):
        return None
    terms = linear_terms(builder, end)
    terms.subtract(linear_terms(builder, begin))
    size = terms.pop(None, 0)
    return _Axis(begin, size, end=end) if not any(terms.values()) and 0 < size <= (length or 16) else None


def _start(builder: Builder, source: Value, position: int, axis: _Axis) -> Value:
    if isinstance(axis.start, int):
        return constant(axis.start, tf.int32)
    length = builder.call(_length, source, position, axis.start.dtype)
    if axis.is_index:
        require(builder, builder.call(_is_index, axis.start, length))
    else:
        require(builder, builder.call(_is_window, axis.start, axis.end, axis.size, length), DOUBTFUL)
    return builder.call(_from_front, axis.start, length, axis.is_index)


def _length(source: tf.Tensor, axis: int, dtype: tf.DType) -> tf.Tensor:
    return tf.shape(source, dtype)[axis]


def _is_index(index: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    return (index >= -length) & (index < length)


def _is_window(begin: tf.Tensor, end: tf.Tensor, size: int, length: tf.Tensor) -> tf.Tensor:
    return (begin >= 0) & (begin <= length - size) & tf.equal(end, begin + size)


def _from_front(index: tf.Tensor, length: tf.Tensor, wraps: bool) -> tf.Tensor:
    return tf.cast(tf.where(index < 0, index + length, index) if wraps else index, tf.int32)


def _stack(*starts: tf.Tensor) -> tf.Tensor:
    return tf.stack(starts)


def _read(source: tf.Tensor, start: tf.Tensor, sizes: tuple[int, ...], shape: tuple[int, ...]) -> tf.Tensor:
    return tf.reshape(read_at(source, start, sizes), shape)


def _write(
    target: tf.Tensor, update: tf.Tensor, start: tf.Tensor, sizes: tuple[int, ...], shape: tuple[int, ...]
) -> tf.Tensor:
    return write_at(target, tf.reshape(tf.broadcast_to(update, tf.constant(shape, tf.int32)), sizes), start)


def _places(indices: tf.Tensor) -> list[list[tf.Tensor]]:
    parts, depth = tf.unstack(tf.reshape(indices, [-1])), indices.shape[-1]
    return [parts[i : i + depth] for i in range(0, len(parts), depth)]


def _are_inside(indices: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    inside = tf.constant(True)
    for place in _places(indices):
        for part, length in zip(place, shape, strict=False):
            inside &= (part >= 0) & (part < length)
    return inside


def _write_each(target: tf.Tensor, indices: tf.Tensor, updates: tf.Tensor, kind: str) -> tf.Tensor:
    depth, combine = indices.shape[-1], _COMBINERS[kind]
    rest = target.shape[depth:]
    for place, update in zip(_places(indices), tf.unstack(tf.reshape(updates, [-1, *[1] * depth, *rest])), strict=True):
        start = tf.stack([*place, *[0] * rest.rank])
        target = write_at(target, combine(read_at(target, start, update.shape), update) if combine else update, start)
    return target
