"""What a TensorFlow or Keras function would make of a Python number or list, which we must make for it."""

from __future__ import annotations

import inspect
import types
from types import FunctionType

import numpy as np
import tensorflow as tf

from autocf.loader import is_opted_out
from autocf.objects.classes import is_framework, is_variable
from autocf.objects.protocol import walk
from autocf.overloads.syntax.tensors import as_tensor, leaves_of
from autocf.staging.control.sources import Source
from autocf.staging.conversion import obstacles
from autocf.staging.values.dynamic_list import SEQUENCES, is_dynamic
from autocf.staging.values.staged import Staged, TensorBacked
from autocf.staging.values.weak import Weak, is_number
from autocf.types import fits

_OPERATIONS = ("tensorflow.python.ops.", "keras.src.ops.")
# The names that operations give to a parameter that is one tensor, and never a list of them.
_ONE_TENSOR = {
    *("x", "y", "a", "b", "x1", "x2", "input", "input_tensor", "tensor", "arr", "condition"),
    *("logits", "labels", "features", "indices", "updates"),
}
_ONE_TENSOR_IN = {
    "sort": "values",
    "argsort": "values",
    "reduce_join_v2": "inputs",
    "gather_v2": "params",
    "gather_nd_v2": "params",
}
# In these functions the parameter holds a list of tensors, not one tensor.
_SEVERAL_TENSORS = {"shape_n", "identity_n", "stack", "meshgrid"}
# TensorFlow gives a Python integer the dtype of the other operands in these. Elsewhere it is a size or an index.
_OPERANDS_AGREE = {
    *"add subtract multiply divide truediv floordiv floor_mod floormod mod pow maximum minimum atan2 xlogy".split(),
    *"equal not_equal less less_equal greater greater_equal squared_difference divide_no_nan scalar_mul".split(),
    *"where where_v2 clip_by_value clip_by_norm range assign assign_add assign_sub logical_and logical_or".split(),
    *"bitwise_and bitwise_or bitwise_xor left_shift right_shift assert_equal_v2 assert_less_v2".split(),
}

# For the id of each staged value in a call, what to pass in its place.
Replacements = dict[int, object]


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def takes_tensors(function: object) -> bool:
    owner, inner = getattr(function, "__self__", function), getattr(function, "__func__", function)
    kinds = (function, *(owner if isinstance(owner, type) else type(owner)).__mro__)
    return (
        any(map(is_framework, kinds))
        or is_opted_out(inner)
        or (type(inner) is FunctionType and inner.__code__ in obstacles())
    )


def is_operand(function: object) -> bool:
    """Whether a bool is a value to compute with here. Elsewhere it is an option, which Python reads."""
    return name_of(function) in _OPERANDS_AGREE


def tensors_for_lists(function: object, args: tuple[object, ...], kwargs: dict[str, object]) -> Replacements:
    """For the staged lists and ranges that the operation would make one tensor of."""
    name = name_of(function)
    if type(function) is not types.FunctionType or not function.__module__.startswith(_OPERATIONS):
        return {}
    lists = {id(value) for value in (*args, *kwargs.values()) if _is_staged_list(value)}
    if not lists or name in _SEVERAL_TENSORS:
        return {}
    given = inspect.signature(function).bind(*args, **kwargs).arguments
    operands = {key: x for key, x in given.items() if key in _ONE_TENSOR or key == _ONE_TENSOR_IN.get(name)}
    agreeing = [key for key in operands if key != "condition" and name in _OPERANDS_AGREE]
    dtype = next((tf.as_dtype(operands[key].dtype) for key in agreeing if _has_dtype(operands[key])), None)
    return {id(x): as_tensor(x, dtype if key in agreeing else None) for key, x in operands.items() if id(x) in lists}


def tensors_for_numbers(
    numbers: list[Weak | TensorBacked], function: object, args: tuple[object, ...], kwargs: dict[str, object]
) -> Replacements:
    name, agree = name_of(function), name_of(function) in _OPERANDS_AGREE
    operands = filter(_has_dtype, tf.nest.flatten([getattr(function, "__self__", None), args, kwargs]))
    dtypes = [kwargs["dtype"]] if kwargs.get("dtype") and name == "range" else [x.dtype for x in operands]
    if agree and any(type(x) is float or getattr(x, "kind", None) is float for x in args):
        dtypes.append(tf.float32)

    def dtype_for(number: Weak) -> tf.DType | None:
        if number.kind is int and not agree:
            return None
        return next((dtype for dtype in map(tf.as_dtype, dtypes) if fits(number.kind, dtype)), None)

    def tensor_for(value: Weak | TensorBacked) -> tf.Tensor:
        if isinstance(value, Weak):
            return value.settled(dtype_for(value))
        takes_dtype = dtypes and (agree or (value.tensor.dtype.is_floating and tf.as_dtype(dtypes[0]).is_floating))
        return tf.convert_to_tensor(value, dtype_hint=dtypes[0] if takes_dtype else None)

    return {id(number): tensor_for(number) for number in numbers}


def _is_staged_list(value: object) -> bool:
    if isinstance(value, Source) or is_dynamic(value):
        return True
    is_staged_sequence = isinstance(value, SEQUENCES) and any(isinstance(x, Staged) for x in walk([value]))
    return is_staged_sequence and all(
        is_number(leaf) or isinstance(leaf, (tf.Tensor, TensorBacked)) for leaf in leaves_of(value)
    )


def _has_dtype(value: object) -> bool:
    return isinstance(value, (tf.Tensor, tf.TensorArray, tf.RaggedTensor, np.ndarray)) or is_variable(value)
