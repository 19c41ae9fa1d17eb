"""Subscripts of a staged array. A basic index gives a view, and an array of positions or a mask gives a copy."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.objects.protocol import walk
from autocf.overloads.arrays.operands import laid_out, tensor_for
from autocf.overloads.structures.arenas import whole
from autocf.overloads.syntax import lists, tensor_items
from autocf.overloads.syntax.classes import class_of
from autocf.overloads.syntax.coercion import as_integer
from autocf.staging.checks import ACCOUNTED, insist
from autocf.staging.control.branches import raise_if, require
from autocf.staging.control.raising import throw
from autocf.staging.control.sources import Mapped, Numbers, Source, as_index
from autocf.staging.control.splitting import split, splitting
from autocf.staging.heap.frozen import freeze
from autocf.staging.speculation import NESTED_VIEWS, is_generalized
from autocf.staging.trace import active, refusal
from autocf.staging.values.arrays import (
    Array,
    ArrayView,
    NumpyValue,
    Scalar,
    has_row_major_axes,
    numpy_value,
    refuse_change,
)
from autocf.staging.values.staged import install, is_reference, is_staged, loaded
from autocf.staging.values.union import GuardedUnion, choose, narrow, options_of
from autocf.staging.values.weak import is_number

Key = tuple[Any, ...]


def _parts(index: object, rank: int) -> Key:
    """Integers, slices, None and tensors of positions, with nothing left out. A mask becomes its positions."""
    parts: list[Any] = []
    for part in index if type(index) is tuple else (index,):
        part = int(part) if isinstance(part := loaded(narrow(part)), np.integer) else part
        if isinstance(part, (list, tuple, range, Numbers, np.ndarray, Array, ArrayView, tf.Tensor)):
            part = tensor_for(part, None if is_staged(part) or np.size(cast(Any, part)) else np.int64)
            if part.dtype.is_floating:
                throw(IndexError("arrays used as indices must be of integer (or boolean) type"))
            parts += (
                tf.unstack(tf.where(part), axis=1)
                if part.dtype.is_bool
                else [part if part.shape.rank else as_integer(part)]
            )
        elif getattr(part, "kind", type(part)) in (bool, np.bool_):
            raise refusal(NEEDS_VALUE, "an array is indexed by a bool, which adds an axis", remedy="use `int(flag)`.")
        else:
            parts.append(part if part is None or part is ... else as_integer(part))
    missing = rank - sum(part is not None and part is not ... for part in parts)
    if missing < 0:
        throw(IndexError("too many indices for array"))
    place = next((number for number, part in enumerate(parts) if part is ...), len(parts))
    return (*parts[:place], *[slice(None)] * missing, *parts[place + 1 :])


def _checked(array: NumpyValue, index: object) -> Key:
    """With positions counted from the front."""
    sizes, checked = iter(array.shape), list[Any]()
    for part in _parts(index, array.ndim):
        size = None if part is None else next(sizes)
        if isinstance(part, tf.Tensor):
            part, size = tf.cast(part, tf.int32), as_index(size)
            raise_if(tf.reduce_any((part < -size) | (part >= size)), lambda: IndexError("index is out of bounds"))
            part = tf.where(part < 0, part + size, part)
        elif part is not None and type(part) is not slice:
            part = lists.position(part, size, "index is out of bounds")
        checked.append(part)
    return tuple(checked)


def basic_item(tensor: tf.Tensor, key: Key) -> tf.Tensor:
    if key and all(map(is_number, key)):
        return tf.gather_nd(tensor, tf.stack(list(map(as_index, key))), name=ACCOUNTED)
    with tf.name_scope(ACCOUNTED):
        result = tensor_items.subscript(tensor, tensor_items.settled_index(key))
    result.set_shape([None] * sum(not is_number(part) for part in key))
    return result


def _picked(tensor: tf.Tensor, key: Key) -> tf.Tensor:
    """The axes that the arrays index become one block, which stands first if they are not side by side."""
    if not any(isinstance(part, tf.Tensor) for part in key):
        return basic_item(tensor, key)
    axes = [axis for axis, part in enumerate(key) if part is not None and type(part) is not slice]
    tensor = basic_item(tensor, tuple(slice(None) if axis in axes else part for axis, part in enumerate(key)))
    positions = [tf.convert_to_tensor(as_index(key[axis])) for axis in axes]
    zeros = tf.zeros_like(sum(positions[1:], positions[0]))
    others = [axis for axis in range(len(key)) if axis not in axes]
    places = tf.stack([each + zeros for each in positions], -1)
    result, block = tf.gather_nd(tf.transpose(tensor, axes + others), places, name=ACCOUNTED), zeros.shape.rank
    before = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    return tf.transpose(
        result, [*range(block, block + before), *range(block), *range(block + before, result.shape.rank)]
    )


def frozen_copy(view: ArrayView) -> Array:
    """A copy that stands in for the view, so neither it nor what it shows may change."""
    for each in walk([made := Array(view.tensor, has_row_major_axes(view)), view]):
        if type(each) is Array or is_reference(each):
            freeze(each.autocf_arena.rows if is_reference(each) else each)
    return made


def _item(array: NumpyValue, key: Key) -> object:
    if type(array) is Scalar or all(map(is_number, key)) or any(isinstance(part, tf.Tensor) for part in key):
        picked = numpy_value(_picked(array.tensor, key))
        # NumPy makes the axes that arrays index the slowest ones, wherever they stand.
        return laid_out(picked, [array], bool(key) and type(key[0]) is slice)
    view = ArrayView(array, basic_item, key)  # type: ignore[arg-type]
    if not is_generalized(NESTED_VIEWS) or view.ndim < array.ndim:
        return view
    return frozen_copy(view)


def _with_parts(index: object, use: Callable[[object], object], roots: list[object]) -> object:
    """Calls `use` on each tuple that the index may be."""
    return splitting(lambda *parts: use(parts), roots)(*map(_not_none, index)) if type(index) is tuple else use(index)


def _not_none(part: object) -> object:
    """A None among positions is a marker that seldom gets here, and not a new axis."""
    options = options_of(part)
    others = [pair for pair in options if pair[1] is not None]
    if len(others) in (0, len(options)):
        return part
    insist(active().registry.any(test for test, _ in others), "an index is None on this input, and a number on others")
    return choose(others)


def _getitem(array: NumpyValue, index: object) -> object:
    item = _with_parts(index, lambda known: _item(array, _checked(array, known)), [array])
    # An array of no dimensions picks as an int does, but gives a copy.
    is_copy = any(isinstance(part, np.ndarray) for part in (index if type(index) is tuple else (index,)))
    return copy.copy(item) if is_copy and type(item) is ArrayView else item


def assign(array: Any, index: object, value: object) -> None:
    if isinstance(array, np.ndarray):
        refuse_change(array)
    if type(array) not in (Array, ArrayView):
        throw(TypeError(f"'{class_of(array).__name__}' object does not support item assignment"))
    given = tensor_for(value, array.dtype)
    _with_parts(index, lambda known: _store(array, _checked(array, known), given), [array])


def _store(array: Array | ArrayView, key: Key, value: tf.Tensor) -> None:
    if isinstance(array, ArrayView) and array.operation is basic_item and all(map(is_row_or_all, array.argument)):
        if not any(part is None or isinstance(part, tf.Tensor) for part in key):
            rest = iter(key)
            return _store(array.base, tuple(next(rest) if type(x) is slice else x for x in array.argument), value)
    tensor, count = array.tensor, sum(1 for _ in itertools.takewhile(is_number, key))
    if all(is_row_or_all(part) and type(part) is slice for part in key[count:]):
        value = _filling(value, tensor.shape[count:], tf.shape(tensor)[count:])
        place = tf.stack(list(map(as_index, key[:count])))[None] if count else None
        return _replace(
            array, tf.tensor_scatter_nd_update(tensor, place, value[None], name=ACCOUNTED) if count else value
        )
    return _replace(array, _scattered(tensor, lambda numbers: _picked(numbers, key), value))


def is_row_or_all(part: object) -> bool:
    return is_number(part) or (isinstance(part, slice) and part.start is part.stop is part.step is None)


def _filling(value: tf.Tensor, known: tf.TensorShape, shape: tf.Tensor) -> tf.Tensor:
    if known.is_fully_defined() and value.shape == known:
        return value
    if (extra := value.shape.rank - known.rank) > 0:
        require(
            tf.reduce_all(tf.equal(tf.shape(value)[:extra], 1)), "setting an array element with a sequence", ValueError
        )
        value = tf.reshape(value, tf.shape(value)[extra:])
    if rank := value.shape.rank:
        fits = tf.equal(tf.shape(value), 1) | tf.equal(tf.shape(value), shape[-rank:])
        with tf.control_dependencies(require(tf.reduce_all(fits), "could not broadcast the input array", ValueError)):
            value = tf.identity(value)
    filled = tf.broadcast_to(value, shape)
    filled.set_shape(known)
    return filled


def _scattered(tensor: tf.Tensor, pick: Callable[[tf.Tensor], tf.Tensor], value: tf.Tensor) -> tf.Tensor:
    """Whatever `pick` does, it picks the same places from a tensor of their numbers. A plain slice needs none."""
    window = pick(tensor := tf.identity(tensor))
    if window.op.type == "StridedSlice" and window.op.inputs[0] is tensor:
        value = _filling(value, window.shape, tf.shape(window))
        bounds = dict(zip(("input", "begin", "end", "strides"), window.op.inputs, strict=True))
        masks = {name: window.op.get_attr(name) for name in window.op.node_def.attr if name.endswith("_mask")}
        return tf.raw_ops.TensorStridedSliceUpdate(**bounds, value=value, **masks, name=ACCOUNTED)
    numbers = tf.reshape(tf.range(tf.size(tensor)), tf.shape(tensor))
    numbers.set_shape(tensor.shape)
    places = pick(numbers)
    values = tf.reshape(_filling(value, places.shape, tf.shape(places)), [-1])
    flat = tf.tensor_scatter_nd_update(tf.reshape(tensor, [-1]), tf.reshape(places, [-1, 1]), values, name=ACCOUNTED)
    return tf.reshape(flat, tf.shape(tensor))


def _replace(array: Any, tensor: tf.Tensor) -> None:
    if type(array) is GuardedUnion:
        split(array, lambda option: _replace(option, tensor))
    elif type(array) is Array:
        tensor.set_shape(array.tensor.shape)
        array.tensor = tensor
    elif array.operation is whole:
        tensor.set_shape(array.tensor.shape)
        split(array.base, lambda row: row.autocf_arena.set(row, tensor))
    elif array.operation is tf.reshape and type(array.base) is not Array:
        raise refusal(
            NEEDS_VALUE, "this writes to a reshaped view, which NumPy may have copied", remedy="`.copy()` it."
        )
    else:
        pick = lambda numbers: array.operation(numbers, array.argument)  # noqa: E731
        _replace(array.base, _scattered(tf.convert_to_tensor(array.base), pick, tensor))


def _source(array: NumpyValue) -> Source:
    if type(array) is Scalar:
        throw(TypeError(f"'{array.eager_class().__name__}' object is not iterable"))
    rest = (slice(None),) * (array.ndim - 1)
    return Mapped(Numbers(0, array.shape[0], 1), lambda position: _item(array, (position, *rest)), array)


install(NumpyValue, __getitem__=_getitem, __setitem__=assign, autocf_source=_source)
install(NumpyValue, autocf_truth=lambda value: value.tensor)
