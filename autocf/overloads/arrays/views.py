"""The NumPy functions that give a view, and when `reshape` and `ravel` give a copy instead."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.overloads.arrays.indexing import basic_item, frozen_copy, is_row_or_all
from autocf.overloads.arrays.operands import as_dtype, tensor_for
from autocf.overloads.structures.arenas import whole
from autocf.overloads.syntax.coercion import as_integer
from autocf.staging.checks import insist
from autocf.staging.control.branches import raise_if
from autocf.staging.control.truth import truth
from autocf.staging.heap.frozen import freezing_guesses
from autocf.staging.registry import Predicate
from autocf.staging.speculation import FLATTENED_COPIES, is_generalized
from autocf.staging.trace import refusal
from autocf.staging.values.arrays import Array, ArrayView, NumpyValue, has_row_major_axes, numpy_value
from autocf.staging.values.dynamic_list import SEQUENCES
from autocf.staging.values.staged import is_staged
from autocf.staging.values.weak import is_number


def as_array(a: object, dtype: object = None) -> Any:
    """The array itself, where NumPy makes no copy."""
    if isinstance(a, (Array, ArrayView)) and (dtype is None or as_dtype(dtype) == a.tensor.dtype):
        return a
    return numpy_value(tensor_for(a, dtype))


def view_of_array(a: object, operation: Callable[..., tf.Tensor], argument: object) -> Any:
    base = as_array(a)
    result = operation(tensor_for(base), argument)
    is_view = isinstance(base, (Array, ArrayView)) and result.shape.rank > 0
    return ArrayView(base, operation, argument) if is_view else numpy_value(result)


def reshape(a: object, shape: object, *more: object) -> object:
    given = tuple(map(as_integer, (shape, *more) if more or not isinstance(shape, SEQUENCES) else shape))
    size = as_array(a).size if isinstance(as_array(a), NumpyValue) else 1
    rest = math.prod(each for each in given if not isinstance(each, int) or each != -1)
    has_free = any(isinstance(each, int) and each == -1 for each in given)
    raise_if(truth(size % rest != 0 if has_free else size != rest), lambda: ValueError("cannot reshape the array"))
    return reshaped(a, tuple(tensor_for(each, tf.int32) if is_staged(each) else each for each in given))


def reshaped(a: object, shape: tuple[object, ...], needs_order: bool = False) -> object:
    """A view, unless the items lie apart where axes merge. `ravel` also `needs_order` along a single axis."""
    view = view_of_array(a, tf.reshape, shape)
    if type(view) is not ArrayView or _is_contiguous(source := view.base):
        return view
    axes, new_axes = (sum(size != 1 for size in each.tensor.shape) for each in (source, view))
    if not needs_order and (axes < 2 or source.tensor.shape == view.tensor.shape):
        return view
    is_copy = _must_copy_to_flatten(source) if new_axes < 2 else False
    if is_copy is not True and (is_copy is False or not is_generalized(FLATTENED_COPIES)):
        # While neither changes, a copy cannot be told from a view.
        freezing_guesses().update([FLATTENED_COPIES] * (is_copy is not False))
        return frozen_copy(view)
    if is_copy is not True:
        insist(is_copy, "NumPy gives a view here at these sizes, and a copy at others. Instead: use `flatten()`.")
    return Array(view.tensor)


def _is_contiguous(array: object) -> bool:
    """Whether its items lie in order and side by side, whatever its sizes are."""
    if type(array) is not ArrayView:
        return has_row_major_axes(array)
    if array.operation is basic_item:
        slices = list(itertools.dropwhile(is_number, (part for part in array.argument if part is not None)))
        is_whole = all(type(part) is slice and is_row_or_all(part) for part in slices[1:])
        return is_whole and not any(map(_has_step, slices)) and _is_contiguous(array.base)
    keeps_order = array.operation in (tf.reshape, tf.expand_dims, tf.squeeze, whole)
    return (keeps_order or (array.operation is tf.transpose and array.ndim < 2)) and _is_contiguous(array.base)


def _must_copy_to_flatten(array: Array | ArrayView) -> Predicate:
    """Known for a block of a matrix, or a transposed one."""
    if not isinstance(array, ArrayView) or array.ndim != 2 or not _is_contiguous(array.base):
        return False
    rows, columns = array.shape
    if array.operation is tf.transpose:
        return truth((rows > 1) & (columns > 1) & (array.argument in (None, (1, 0))))
    is_block = array.operation is basic_item and all(type(x) is slice and not _has_step(x) for x in array.argument)
    return is_block and truth((rows > 1) & (columns > 0) & (columns < array.base.shape[-1]))


def _has_step(part: object) -> bool:
    return type(part) is slice and part.step is not None


def transpose(a: object, axes: Any = None, *more: int) -> object:
    return view_of_array(a, tf.transpose, (axes, *more) if more else axes and tuple(axes))


def squeeze(a: object, axis: int | None = None) -> object:
    if axis is None and not tensor_for(a).shape.is_fully_defined():
        raise refusal(NEEDS_VALUE, "`np.squeeze` needs to know which sizes are one", remedy="pass the `axis`.")
    return view_of_array(a, tf.squeeze, axis)


def diagonal(tensor: tf.Tensor, _: None) -> tf.Tensor:
    if tensor.shape.rank != 2:
        raise refusal(NEEDS_VALUE, "`np.diagonal` is staged for matrices", remedy="use `tf.linalg.diag_part`.")
    return tf.linalg.diag_part(tensor)
