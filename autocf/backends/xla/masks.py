"""Lets XLA take `tf.reduce_sum(a[:i] * b[:i])` and `tf.reduce_max(x[x < 0])`, whose parts have run-time lengths.

Such a part is computed over its whole axis, and a mask keeps the other places out of the reduction that ends it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from autocf.backends.xla.checks import require
from autocf.backends.xla.subscripts import whole_range
from autocf.optimize.folding import Answer
from autocf.optimize.indexing import gathers_rows
from autocf.program import Builder, Operation, Region, Value, constant, operators, rewrite

# With more elements than this, the places outside the mask may cost more than the executor does.
_LARGEST = 1 << 14
_FILLERS = {"All": True, "Any": False, "Mean": 0, "Prod": 1, "Sum": 0}


class _Part(NamedTuple):
    """The places of `whole`, along an axis counted from the end, where `mask` is true.

    Attributes:
        key: equal for parts that have the same mask.
        first: the first place, if the places are a range.
    """

    whole: Value
    axis: int
    mask: Value
    key: tuple[object, ...]
    first: Value | None = None


def with_masks(region: Region) -> Region:
    """Adds the masked form beside the original, which pruning drops if only reductions used it."""
    parts: dict[Value, _Part] = {}

    def masked(builder: Builder, step: Operation) -> Answer:
        if step.regions or len(step.outputs) != 1 or step.device:
            return None
        given = [parts.get(value) for value in step.inputs]
        found = _derived(builder, step, given) if any(given) else _source(builder, step)
        if isinstance(found, Value):
            return [found]
        if found and (found.whole.size or _LARGEST + 1) <= _LARGEST:
            parts[step.outputs[0]] = found
        return None

    return rewrite(region, masked)


def _source(builder: Builder, step: Operation) -> _Part | None:
    if step.kind == "Where" and (mask := step.inputs[0]).dtype == tf.bool and mask.shape == (mask.size,):
        if not mask.size or mask.size > _LARGEST:
            return None
        return _Part(constant(np.arange(mask.dimensions[0])[:, None], tf.int64), -2, mask, (mask,))
    if step.kind == "StridedSlice" and (found := whole_range(builder, step)):
        whole, axis, begin, end = found
        length = whole.dimensions[axis]
        mask, first = builder.call_all(_within, begin, end, length)
        return _Part(whole, axis, mask, (begin, end, length), first)
    return None


def _derived(builder: Builder, step: Operation, given: list[_Part | None]) -> _Part | Value | None:
    part = next(filter(None, given))
    inputs = [each.whole if each else value for each, value in zip(given, step.inputs, strict=True)]
    if any(each and each.key != part.key for each in given) or not all(value.is_static for value in inputs):
        return None
    kind, rank = step.kind, len(part.whole.dimensions)
    if kind in operators.ELEMENTWISE:
        lengths = (_length(value, part.axis) for each, value in zip(given, inputs, strict=True) if not each)
        if any(each and each.axis != part.axis for each in given) or any(length != 1 for length in lengths):
            return None
        return part._replace(whole=builder.like(step, inputs)[0])
    if kind in ("MatMul", "BatchMatMulV2"):
        return _product(builder, step, given)
    if gathers_rows(step) and given[1] and not given[0]:
        return part._replace(whole=builder.like(step, inputs)[0], axis=part.axis + 1 - len(inputs[0].dimensions))
    if given[0] is None or any(value.constant is None for value in step.inputs[1:]):
        return None
    if kind in operators.REDUCTIONS:
        return _reduced(builder, step, part, {int(axis) % rank - rank for axis in inputs[1].array.flat})
    if kind in ("Shape", "Size"):
        return builder.call(_measure, part.mask, part.whole.shape, part.axis, kind, step.outputs[0].dtype)
    if kind == "ExpandDims":
        is_after = int(inputs[1].array.item()) % (rank + 1) > rank + part.axis
        return part._replace(whole=builder.like(step, inputs)[0], axis=part.axis - is_after)
    if kind == "Squeeze" and (axes := {axis % rank - rank for axis in step["squeeze_dims"]}) and part.axis not in axes:
        return part._replace(whole=builder.like(step, inputs)[0], axis=part.axis + sum(x > part.axis for x in axes))
    return None


def _length(value: Value, axis: int) -> int:
    return value.dimensions[axis] if -axis <= len(value.dimensions) else 1


def _product(builder: Builder, step: Operation, given: list[_Part | None]) -> Value | None:
    """A product that sums over the masked axis of both sides."""
    (left, right), flips = given, ("transpose_a", "transpose_b") if step.kind == "MatMul" else ("adj_x", "adj_y")
    if not (left and right) or (left.axis, right.axis) != (-1 - step[flips[0]], -2 + step[flips[1]]):
        return None
    return builder.like(step, [_filled(builder, left, 0), _filled(builder, right, 0)])[0]


def _reduced(builder: Builder, step: Operation, part: _Part, axes: set[int]) -> _Part | Value | None:
    kind, dtype, finds_place = step.kind, part.whole.dtype, step.kind.startswith("Arg")
    if part.axis not in axes:
        dropped = sum(axis > part.axis for axis in axes) if finds_place or not step["keep_dims"] else 0
        return part._replace(whole=builder.like(step, [part.whole, step.inputs[1]])[0], axis=part.axis + dropped)
    if (kind == "Mean" and not dtype.is_floating) or (finds_place and (not part.first or dtype == tf.bool)):
        return None
    if kind in _FILLERS:
        filler: float = _FILLERS[kind]
    else:
        filler = (-np.inf, np.inf)["Min" in kind] if dtype.is_floating else (dtype.min, dtype.max)["Min" in kind]
    (result,) = builder.like(step, [_filled(builder, part, filler), step.inputs[1]])
    if finds_place:
        require(builder, builder.call(tf.reduce_any, part.mask))
        return builder.call(_counted_from, result, part.first)
    return builder.call(_rescaled, result, part.mask) if kind == "Mean" else result


def _filled(builder: Builder, part: _Part, filler: float) -> Value:
    return builder.call(_fill, part.whole, part.mask, part.axis, constant(filler, part.whole.dtype))


def _fill(whole: tf.Tensor, mask: tf.Tensor, axis: int, filler: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.reshape(mask, [*mask.shape, *[1] * (-axis - 1)]), whole, filler)


def _within(begin: tf.Tensor | None, end: tf.Tensor | None, length: int) -> list[tf.Tensor]:
    def place(bound: tf.Tensor | None, default: int) -> tf.Tensor:
        if bound is None:
            return tf.constant(default)
        return tf.cast(tf.clip_by_value(tf.where(bound < 0, bound + length, bound), 0, length), tf.int32)

    places, first = tf.range(length), place(begin, 0)
    return [(places >= first) & (places < place(end, length)), first]


def _count(mask: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return tf.cast(tf.reduce_sum(tf.cast(mask, tf.int32)), dtype)


def _measure(mask: tf.Tensor, shape: Sequence[int], axis: int, kind: str, dtype: tf.DType) -> tf.Tensor:
    sizes = tf.stack([_count(mask, dtype) if i == axis % len(shape) else size for i, size in enumerate(shape)])
    return sizes if kind == "Shape" else tf.reduce_prod(sizes)


def _counted_from(place: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
    """A filler before the range wins only if all in the range equal it."""
    return tf.maximum(place - tf.cast(first, place.dtype), 0)


def _rescaled(mean: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    return mean * mask.shape[0] / _count(mask, mean.dtype)
