"""The TensorFlow functions that take a list of run-time length or a weak number in their own way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from types import MethodType
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.lowering.regions import root_of
from autocf.overloads import prelude
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.syntax import lists, tensors
from autocf.overloads.syntax.tensors import as_tensor, common_dtype
from autocf.overloads.table import FINDERS, overload
from autocf.staging.control.branches import raise_if
from autocf.staging.control.hints import set_loop_options
from autocf.staging.control.sources import Source, get_next, is_stream
from autocf.staging.control.truth import truth
from autocf.staging.conversion import convert_class
from autocf.staging.trace import active
from autocf.staging.values.dynamic_list import SEQUENCES, is_dynamic
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import Staged, TensorBacked, is_staged, loaded
from autocf.staging.values.weak import Weak, weaken
from autocf.tf_private import control_flow, structures


def _is_nested_staged(value: object) -> bool:
    """Whether it holds a value that TensorFlow cannot convert by itself. A list of plain tensors does not."""
    if isinstance(value, SEQUENCES):
        return any(map(_is_nested_staged, value))
    return isinstance(value, (Staged, Source, LiveShape))


@overload(tf.stack)
def _stack(values: object, axis: int = 0, name: str = "stack") -> tf.Tensor:
    kinds: Any = (tf.Tensor, Weak, int, float, TensorBacked)
    values = loaded(values)
    if is_dynamic(values):
        # No input need put None there, though the registry cannot always tell.
        kinds += (tf.Variable, np.ndarray, np.generic, str, bytes, type(None))
    if not _is_nested_staged(values) or not all(isinstance(x, kinds) for x in tensors.leaves_of(values)):
        return call_foreign(tf.stack, values, axis, name)
    stacked = as_tensor(values)
    return tensors.with_first_axis_at(stacked, axis)


@overload(tf.concat)
def _concat(values: object, axis: int, name: str = "concat") -> tf.Tensor:
    if is_dynamic(values := loaded(values)):
        _require_items(
            values, partial(tf.errors.InvalidArgumentError, None, None, "tf.concat needs at least one tensor")
        )
        return tensors.concatenated(values, axis)
    if isinstance(values, SEQUENCES) and (_is_nested_staged(values) or _has_other_integers(values)):
        dtype = common_dtype(values)
        values = [as_tensor(_with_integers_as(dtype, value), dtype) for value in values]
    return call_foreign(tf.concat, values, axis, name)


def _has_other_integers(values: Sequence[object]) -> bool:
    """Eager converts a list of scalars by value, so there an int64 in a list may meet an int32 tensor."""
    listed = (leaf for value in values if isinstance(value, SEQUENCES) for leaf in tensors.leaves_of(value))
    return any(_is_other_integer(leaf, common_dtype(values)) for leaf in listed)


def _is_other_integer(leaf: object, dtype: tf.DType) -> bool:
    return bool(
        isinstance(leaf, tf.Tensor)
        and leaf.dtype.is_integer
        and leaf.shape.rank == 0
        and dtype.is_integer
        and leaf.dtype != dtype
    )


def _with_integers_as(dtype: tf.DType, value: object) -> object:
    if not isinstance(value, SEQUENCES) or is_dynamic(value):
        return value
    return [weaken(item) if _is_other_integer(item, dtype) else _with_integers_as(dtype, item) for item in value]


@overload(tf.add_n)
def _add_n(inputs: object, name: str | None = None) -> tf.Tensor:
    if not is_dynamic(inputs := loaded(inputs)):
        return call_foreign(tf.add_n, inputs, name)
    _require_items(inputs, partial(ValueError, "tf.add_n needs at least one tensor"))
    return tf.reduce_sum(as_tensor(inputs), 0)


def _require_items(items: Sequence[object], make_error: Callable[[], Exception]) -> None:
    raise_if(truth(lists.length(items) == 0), make_error)


@overload(tf.convert_to_tensor)
def _convert_to_tensor(
    value: object, dtype: tf.DType | None = None, dtype_hint: tf.DType | None = None, name: str | None = None
) -> tf.Tensor:
    if not _is_nested_staged(value):
        return call_foreign(tf.convert_to_tensor, value, dtype, dtype_hint, name)
    return tf.convert_to_tensor(as_tensor(value, dtype and tf.as_dtype(dtype) or dtype_hint), dtype)


@overload(tf.constant)
def _constant(value: object, dtype: tf.DType | None = None, shape: object = None, name: str = "Const") -> tf.Tensor:
    if not is_staged([value, shape]) and not _is_nested_staged(value):
        return call_foreign(tf.constant, value, dtype, shape, name)
    tensor = tf.stop_gradient(_convert_to_tensor(value, dtype))
    if shape is None:
        return tensor
    return tf.fill(as_tensor(shape), tensor) if tensor.shape.rank == 0 else tf.reshape(tensor, as_tensor(shape))


@overload(tf.cast)
def _cast(x: object, dtype: tf.DType, name: str | None = None) -> tf.Tensor:
    if type(x) is Weak:
        # Eager makes a float32 of a Python float first.
        return tf.cast(x.settled() if x.kind is float else x.tensor, dtype)
    return call_foreign(tf.cast, as_tensor(x) if _is_nested_staged(x) else x, dtype, name)


@overload(tf.strings.join)
def _join(inputs: object, separator: str = "", name: str | None = None) -> object:
    if is_dynamic(inputs):
        return tf.strings.reduce_join(tensors.as_tensor(inputs), 0, separator=separator)
    return call_foreign(tf.strings.join, inputs, separator, name)


@overload(tf.TensorArray)
def _tensor_array(
    dtype: tf.DType, size: object = None, dynamic_size: object = None, *args: object, **kwargs: object
) -> object:
    if dynamic_size and active().compiles_whole and isinstance(size, int) and size == 0:
        convert_class(prelude.tensor_array.GrowingArray)
        return prelude.tensor_array.GrowingArray(tf.as_dtype(dtype), as_tensor)
    return call_foreign(tf.TensorArray, dtype, size, dynamic_size, *args, **kwargs)


def _find(method: Any) -> Callable[..., object] | None:
    """For what the table cannot hold: bound methods."""
    owner: Any = method.__self__ if type(method) is MethodType else None
    if type(owner) is tf.TensorArray and method.__name__ in ("write", "scatter", "unstack", "split"):
        is_ours = structures.array_implementation(owner) and root_of(owner.flow.graph) is active().graph
        # In the body of a `tf.while_loop`, the array is that loop's to carry.
        if is_ours and not control_flow.is_control_flow(active().graph):
            return partial(_in_place, method)
    if owner is not None and method.__name__ == "get_next" and is_stream(owner):
        return partial(get_next, owner)
    return None


def _in_place(method: Any, *args: object, **kwargs: object) -> tf.TensorArray:
    """In eager a TensorArray changes, and `write` gives the array itself."""
    array = method.__self__
    if method.__name__ == "write" and len(args) == 2 and _is_nested_staged(args[1]):
        args = args[0], as_tensor(args[1], array.dtype)
    changed = call_foreign(method, *args, **kwargs)
    structures.set_flow(array, changed.flow)
    return array


overload(tf.autograph.experimental.set_loop_options)(set_loop_options)


FINDERS.append(_find)
