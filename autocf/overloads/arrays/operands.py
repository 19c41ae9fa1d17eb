"""Makes tensors of what NumPy takes for an array, and asks NumPy itself for the dtypes of results."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.objects.classes import is_variable
from autocf.objects.protocol import walk
from autocf.overloads.syntax import lists
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.tensors import as_tensor, leaves_of, stacked
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.iterables import unrolled
from autocf.staging.control.sources import Source, as_index
from autocf.staging.control.splitting import split
from autocf.staging.trace import refusal
from autocf.staging.values.arrays import Array, NumpyValue, has_row_major_axes
from autocf.staging.values.dynamic_list import SEQUENCES, is_dynamic
from autocf.staging.values.staged import is_staged, loaded
from autocf.staging.values.union import GuardedUnion, narrow, options_of
from autocf.staging.values.weak import Weak
from autocf.types import WEAK_DTYPES


def example(value: object) -> Any:
    """A constant that NumPy's rules for dtypes treat as they treat the value."""
    if type(value := loaded(value)) is Weak:
        return WEAK_DTYPES[value.kind].as_numpy_dtype(1) if value.is_numpy else value.kind(1)
    if type(value) is GuardedUnion:
        return np.result_type(*(np.asarray(example(x)) for _, x in options_of(value))).type(1)
    if isinstance(value, (NumpyValue, tf.Tensor)) or is_variable(value):
        tensor = tf.convert_to_tensor(value)
        return np.ones([1] * tensor.shape.rank, tensor.dtype.as_numpy_dtype)[()]
    if isinstance(value, (*SEQUENCES, Source)) and _is_staged_sequence(value):
        leaves = [0] if isinstance(value, Source) else list(leaves_of(value))
        return np.ones(1, np.result_type(*(np.asarray(example(leaf)).dtype for leaf in leaves)))
    return np.ones([1] * value.ndim, value.dtype) if isinstance(value, np.ndarray) else value


def _is_staged_sequence(value: object) -> bool:
    return isinstance(value, Source) or any(is_staged(each) or isinstance(each, tf.Tensor) for each in walk([value]))


def result_dtype(function: Callable[..., object], *operands: object, **options: object) -> tf.DType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return tf.as_dtype(np.asarray(function(*map(example, operands), **options)).dtype)


def tensor_for(value: object, dtype: object = None) -> tf.Tensor:
    """`np.asarray(value, dtype)`, as a tensor that carries no gradient."""
    value = loaded(narrow(value))
    wanted = result_dtype(np.asarray, value) if dtype is None else as_dtype(dtype)
    if type(value) is GuardedUnion:
        return split(value, lambda option: tensor_for(option, wanted))
    if type(value) is Weak:
        is_checked = value.kind is int and wanted.is_integer and not value.is_numpy
        return value.settled(wanted) if is_checked else tf.cast(value.tensor, wanted)
    if isinstance(value, NumpyValue):
        return tf.cast(value.tensor, wanted)
    if isinstance(value, (tf.Tensor, *SEQUENCES, Source)) and _is_staged_sequence(value) or is_variable(value):
        own = result_dtype(np.asarray, value)
        return tf.cast(tf.stop_gradient(_stacked(value, own)), wanted)
    return tf.constant(np.asarray(value, wanted.as_numpy_dtype))


def _stacked(value: Any, dtype: tf.DType) -> tf.Tensor:
    if is_dynamic(value):
        dynamic = lists.copied(value)
        return stacked([mapped(dynamic.count, lambda index: tf.identity(tensor_for(dynamic.item(index), dtype)))])
    if isinstance(value, SEQUENCES):
        return tf.stack([tensor_for(item, dtype) for item in value])
    return tf.cast(as_tensor(value), dtype)


def as_dtype(dtype: Any) -> tf.DType:
    return dtype if isinstance(dtype, tf.DType) else tf.as_dtype(np.dtype(dtype))


def kernel_dtype(dtype: tf.DType) -> tf.DType:
    """One that TensorFlow has kernels for, and from which a cast back wraps as NumPy does."""
    if dtype == tf.uint64 or dtype.is_complex or dtype == tf.string:
        raise refusal(NEEDS_VALUE, f"NumPy on {dtype.name} is not staged", remedy="use TensorFlow's operations.")
    return dtype if dtype.is_floating or dtype == tf.int32 else tf.int64


def sizes(shape: object) -> tf.Tensor:
    """An argument that is a size, or a sequence of them."""
    given = unrolled(shape) if isinstance(shape, (*SEQUENCES, tf.TensorShape)) else [shape]
    return (
        tf.stack([tf.cast(as_index(as_integer(size)), tf.int32) for size in given])
        if given
        else tf.zeros([0], tf.int32)
    )


def laid_out(result: object, operands: object, may_reorder: bool = False) -> object:
    """Notes on a new array that its order in memory is not known, as where an operand's is not."""
    if type(result) is Array and result.ndim > 1:
        given = list(walk([operands], lambda each: each if isinstance(each, SEQUENCES) else ()))
        if all(each is not result for each in given) and (may_reorder or not all(map(has_row_major_axes, given))):
            result.is_row_major = False
    return result
