"""Indexes of tensors and arrays, and the assignment of items, which gives a new tensor."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from autocf.lowering import keys
from autocf.staging.checks import ACCOUNTED
from autocf.staging.control.branches import require
from autocf.staging.control.raising import is_caught
from autocf.staging.control.truth import truth
from autocf.staging.values.arrays import NumpyValue
from autocf.staging.values.union import GuardedUnion
from autocf.staging.values.weak import Weak
from autocf.tf_private import tracing
from autocf.tf_private.emitting import Index


def settled_index(index: object) -> object:
    if type(index) is tuple:
        return tuple(map(settled_index, index))
    if type(index) is slice:
        return slice(*map(settled_index, (index.start, index.stop, index.step)))
    if type(index) is Weak:
        # What does not fit is out of bounds either way.
        narrow = index.bits <= 31 or index.kind is not int
        return (index if narrow else Weak(tf.clip_by_value(index.tensor, -(2**31), 2**31 - 1), int, 31)).settled()
    return tf.convert_to_tensor(index) if isinstance(index, (GuardedUnion, NumpyValue)) else index


def _is_position(index: object) -> bool:
    if isinstance(index, (tf.Tensor, tf.Variable)):
        return bool(index.dtype.is_integer and index.shape.rank == 0)
    return isinstance(index, (int, np.integer)) and not isinstance(index, bool)


def _position(index: Any, size: Index) -> object:
    """Counts from the front, and fails as NumPy does."""
    if tf.executing_eagerly():
        index, size = int(index), int(size)
    if not tf.is_tensor(index) and not tf.is_tensor(size):
        if not -size <= index < size:
            raise IndexError(f"index {index} is out of bounds for an axis of size {size}")
        return int(index % size)
    index = tf.cast(index, tf.int32)
    with tf.control_dependencies(require((index >= -size) & (index < size), "index is out of bounds", IndexError)):
        return tf.where(index < 0, index + size, index)


def _size(tensor: tf.Tensor, axis: int) -> Index:
    return tensor.shape[axis] if tensor.shape.rank and tensor.shape[axis] is not None else tf.shape(tensor)[axis]


def read(tensor: tf.Tensor, index: object) -> tf.Tensor:
    """Where a handler would take the kernel's error, the positions are checked first."""
    index, error = settled_index(index), tf.errors.InvalidArgumentError
    parts = index if type(index) is tuple else (index,)
    is_simple = all(type(part) is slice or _is_position(part) for part in parts) and isinstance(tensor, tf.Tensor)
    if not is_simple or not is_caught(error(None, None, "")):
        return subscript(tensor, index)
    for axis, part in enumerate(parts):
        if type(part) is not slice:
            size, part = _size(tensor, axis), tf.cast(part, tf.int32)
            require(truth((part >= -size) & (part < size)), "slice index out of bounds", error)
    with tf.name_scope(ACCOUNTED):
        return subscript(tensor, index)


def subscript(tensor: tf.Tensor, index: object) -> tf.Tensor:
    """Under TensorFlow's own `jit_compile`, as in Keras, no optimiser of ours comes between the graph and XLA."""
    key = index if type(index) is tuple else (index,)
    ranges = [item for item in key if type(item) is slice]
    if not ranges or type(tensor) is tf.RaggedTensor or tf.executing_eagerly():
        return tensor[index]
    parts = [part for item in key for part in ((item.start, item.stop, item.step) if type(item) is slice else (item,))]
    if not any(map(tf.is_tensor, parts)) or not all(x is None or x is ... or _is_position(x) for x in parts):
        return tensor[index]
    if tracing.in_xla_context():
        result = keys.in_steps(tf.convert_to_tensor(tensor), key, lambda *given: keys.by_axis(*given)[0])
    elif any(item.step is not None for item in ranges):
        # The trace may be compiled later. Ranges stay together, as the optimiser reads them best so.
        result = keys.in_steps(tf.convert_to_tensor(tensor), key)
    else:
        return tensor[index]
    if not isinstance(tensor, tf.Tensor):
        result.assign = tensor[index].assign
    return result


def updated(tensor: tf.Tensor, index: object, value: Any) -> tf.Tensor:
    index, value = settled_index(index), tf.convert_to_tensor(value, tensor.dtype)
    parts = index if type(index) is tuple else (index,)
    if parts and all(map(_is_position, parts)):
        where = [_position(part, _size(tensor, axis)) for axis, part in enumerate(parts)]
        rest = tensor.shape[len(parts) :]
        if not (rest.is_fully_defined() and value.shape == rest):
            value = tf.broadcast_to(value, tf.shape(tensor)[len(parts) :])
        return tf.tensor_scatter_nd_update(tensor, tf.stack(where)[None], value[None], name=ACCOUNTED)
    if isinstance(index, (list, np.ndarray)):
        index = tf.convert_to_tensor(index)
    if isinstance(index, tf.Tensor) and index.dtype.is_bool and value.shape.rank == 0:
        rank = tensor.shape.rank - index.shape.rank
        return tf.where(index[(..., *[None] * rank)], value, tensor)
    # Whatever the index means, it picks the same places from a tensor of their numbers.
    numbers = tf.reshape(tf.range(tf.size(tensor)), tf.shape(tensor))
    if isinstance(index, tf.Tensor) and index.dtype.is_integer:
        places = tf.gather(numbers, tf.where(index < 0, index + tf.cast(_size(tensor, 0), index.dtype), index))
    else:
        places = subscript(numbers, index)
    values = tf.reshape(tf.broadcast_to(value, tf.shape(places)), [-1])
    flat = tf.tensor_scatter_nd_update(tf.reshape(tensor, [-1]), tf.reshape(places, [-1, 1]), values)
    result = tf.reshape(flat, tf.shape(tensor))
    result.set_shape(tensor.shape)
    return result
