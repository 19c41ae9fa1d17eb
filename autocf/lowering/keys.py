"""Splits a subscript that XLA's kernel would misread into several that it gets right.

Once a bound is known only at run time, it ignores every stride but the first, starts constant ranges at zero, and in
TensorFlow 2.20 lets a range pass the end. On an axis of run-time length, it counts a constant bound from the most that
the length can be. An axis of one element keeps it, though the range is empty.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from autocf.tf_private.emitting import Index

Key = tuple[Any, ...]
_WHOLE = slice(None)


def in_steps(source: tf.Tensor, key: Key, take: Callable[[tf.Tensor, Key], tf.Tensor] = operator.getitem) -> tf.Tensor:
    """`x[i, ::2]` as `x[i, :][::2]`, and `x[i::-1]` as `x[::-1][-1 - i :]`. `take` does the part with the bounds."""
    before, bounded, after = (sum(items, ()) for items in zip(*map(_steps, key), strict=True))
    return _taken(take(_taken(source, before), bounded), after)


def _steps(item: object) -> tuple[Key, Key, Key]:
    """What one item of the key adds to each of the three subscripts."""
    if item is ...:
        return (item,), (item,), (item,)
    if item is None:
        return (), (item,), (_WHOLE,)
    if type(item) is not slice:
        return (_WHOLE,), (item,), ()
    if item.start is None and item.stop is None:
        return (_WHOLE,), (_WHOLE,), (item,)
    step = 1 if item.step is None else item.step
    sign = tf.sign(step) if tf.is_tensor(step) else int(step > 0) - int(step < 0)
    bounds = (None if bound is None else _facing(bound, sign) for bound in (item.start, item.stop))
    return (slice(None, None, sign),), (slice(*bounds),), (slice(None, None, abs(step)),)


def _facing(place: Index, sign: tf.Tensor) -> Index:
    """Place p of an axis is place -1 - p of its reverse."""
    if tf.is_tensor(sign):
        return tf.cast(tf.where(sign < 0, -1 - place, place), sign.dtype)
    return -1 - place if sign < 0 else place


def by_axis(source: tf.Tensor, key: Key) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives each range, which has no stride, its own subscript, with bounds between zero and its axis's length.

    Returns the result, and whether it emptied no axis of one element.
    """
    rest, axis, is_safe = list(key), 0, tf.constant(True)
    for position, item in enumerate(key):
        if item is ...:
            axis = -sum(later is not None for later in key[position + 1 :])
        if item is ... or item is None:
            continue
        known = source.shape[axis] if source.shape.rank else None
        length = tf.shape(source)[axis] if known is None else known
        if type(item) is not slice:
            rest[position] = _from_the_front(item, length) if known is None else item
        elif not _takes_all(item):
            if known is None or tf.is_tensor(item.start) or tf.is_tensor(item.stop):
                item = slice(_clamped(item.start, 0, length), _clamped(item.stop, length, length))
                is_safe &= tf.not_equal(length, 1) | (item.start < item.stop) if known in (1, None) else True
            source, rest[position] = source[_on_axis(item, axis)], _WHOLE
        axis += 1
    return _taken(source, tuple(rest)), is_safe


def _from_the_front(index: Index, length: tf.Tensor) -> object:
    """An index that is out of range stays so, for its check."""
    index = tf.convert_to_tensor(index)
    length = tf.cast(length, index.dtype)
    return tf.where((index < 0) & (index >= -length), index + length, index)


def _clamped(bound: tf.Tensor | None, default: Index, length: Index) -> Index:
    if bound is None:
        return default
    bound = tf.convert_to_tensor(bound)
    length = tf.cast(length, bound.dtype)
    return tf.cast(tf.minimum(tf.maximum(tf.where(bound < 0, bound + length, bound), 0), length), tf.int32)


def _on_axis(item: slice, axis: int) -> Key:
    return (*[_WHOLE] * axis, item) if axis >= 0 else (..., item, *[_WHOLE] * (-axis - 1))


def _taken(source: tf.Tensor, key: Key) -> tf.Tensor:
    return source if all(map(_takes_all, key)) else source[key]


def _takes_all(item: slice) -> bool:
    if type(item) is not slice:
        return item is ...
    return item.start is None and item.stop is None and not tf.is_tensor(item.step) and item.step in (None, 1)
