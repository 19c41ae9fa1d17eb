"""NumPy arrays and scalars that depend on a tensor."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from autocf.errors.staging import HIDDEN_STATE, NEEDS_VALUE
from autocf.objects.protocol import Fields, Maker, ObjectType, Storage, register
from autocf.staging.heap.frozen import freeze
from autocf.staging.speculation import generalize_object
from autocf.staging.trace import refusal
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import TensorBacked, refusing_operators
from autocf.staging.values.string import String
from autocf.staging.values.union import GuardedUnion
from autocf.staging.values.weak import Integer, as_numpy, weaken

_PYTHON_WIDTH = (tf.bool, tf.int64, tf.float64)


@refusing_operators
class NumpyValue(TensorBacked):
    __slots__ = ()

    def describe(self) -> str:
        return "a NumPy value that depends on a tensor"

    def eager_class(self) -> type:
        return self.dtype.type if type(self) is Scalar else np.ndarray

    def reader(self) -> Callable[[tf.Tensor], object]:
        return (lambda tensor: tensor.numpy()) if type(self) is Scalar else lambda tensor: np.array(tensor.numpy())

    @property
    def dtype(self) -> np.dtype[Any]:
        kind: type[np.generic] = self.tensor.dtype.as_numpy_dtype
        return np.dtype(kind)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(LiveShape(self.tensor).sizes())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Integer:
        return math.prod(self.shape)


class Scalar(NumpyValue):
    """One of a narrower dtype than Python's numbers, such as `np.float32`. The others are weak numbers."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: tf.Tensor) -> None:
        self.tensor = tensor


class Array(NumpyValue):
    """A mutable object: a change in place gives it a new tensor, which all its holders see."""

    __slots__ = ("tensor", "is_row_major")
    autocf_generalizes = np.ndarray

    def __init__(self, tensor: tf.Tensor, is_row_major: object = True) -> None:
        """`is_row_major` is True only where NumPy is known to lay it out so. That decides what `ravel` copies."""
        self.tensor, self.is_row_major = tensor, is_row_major

    def __copy__(self) -> Array:
        return Array(self.tensor, has_row_major_axes(self))

    def __deepcopy__(self, memo: object) -> Array:
        return Array(self.tensor, has_row_major_axes(self))


class ArrayView(NumpyValue):
    """Shows `operation(base.tensor, argument)`, and so each later change to its base."""

    __slots__ = ("base", "operation", "argument", "_example")

    def __init__(
        self, base: Array | ArrayView, operation: Callable[[tf.Tensor, Any], tf.Tensor], argument: Any
    ) -> None:
        self.base, self.operation, self.argument = base, operation, argument
        self._example: tf.Tensor | None = None

    def note_type(self) -> None:
        """For a view whose graph will be closed, and that is then asked only for its dtype and shape."""
        self._example = self.tensor if isinstance(self.base, NumpyValue) else None

    @property
    def tensor(self) -> tf.Tensor:
        if self._example is not None:
            return self._example
        return self.operation(tf.convert_to_tensor(self.base), self.argument)

    __copy__, __deepcopy__ = Array.__copy__, Array.__deepcopy__


def has_row_major_axes(array: object) -> bool:
    """Whether its last axis varies fastest in memory. What NumPy computes from an array has its order of axes."""
    if isinstance(array, np.ndarray):
        strides = list(map(abs, array.strides))
        return strides == sorted(strides, reverse=True)
    if type(array) is ArrayView:
        return array.ndim < 2 or (array.operation is not tf.transpose and has_row_major_axes(array.base))
    if type(array) is GuardedUnion:
        return all(has_row_major_axes(option) for _, option in array.autocf_options)
    return type(array) is not Array or array.is_row_major is True


def refuse_raising_mode() -> None:
    """Before NumPy's arithmetic on a value of the run's."""
    if "raise" in np.geterr().values():
        cause = "NumPy is set to raise floating-point errors, which a graph does not notice"
        raise refusal(NEEDS_VALUE, cause, remedy="leave `np.errstate` out, and test the result with `np.isfinite`.")


def numpy_value(tensor: tf.Tensor) -> object:
    """What `tensor.numpy()` gives in eager."""
    if tensor.shape.rank is None:
        raise refusal(NEEDS_VALUE, "NumPy needs the rank of this tensor", remedy="give it one, with `tf.ensure_shape`.")
    if tensor.shape.rank > 0:
        return Array(tensor)
    if tensor.dtype == tf.string:
        return String(tensor, bytes)
    return as_numpy(weaken(tensor)) if tensor.dtype in _PYTHON_WIDTH else Scalar(tensor)


def _convert(
    value: NumpyValue, dtype: tf.DType | None = None, name: str | None = None, as_ref: bool = False
) -> tf.Tensor:
    """In eager, a NumPy value takes the dtype that is asked for, unless that would drop a fraction."""
    tensor = value.tensor
    can_cast = (
        dtype is not None
        and dtype.is_numeric
        and (tensor.dtype.is_integer or tensor.dtype.is_floating > dtype.is_integer)
    )
    return tf.cast(tensor, dtype) if can_cast else tensor


def _read(array: Array) -> Fields:
    return {"tensor": array.tensor, "is_row_major": array.is_row_major}


def _write(array: Array, fields: Fields) -> None:
    array.tensor, array.is_row_major = fields["tensor"], fields["is_row_major"]


def _layout(argument: object) -> Hashable:
    """Views are joined only where they differ in nothing but numbers, so that no subscript holds a union."""
    if isinstance(argument, slice):
        return slice, *map(_layout, (argument.start, argument.stop, argument.step))
    return tuple(map(_layout, argument)) if isinstance(argument, (tuple, list)) else argument is None


def _view_maker(model: ArrayView) -> Maker:
    parts = operator.attrgetter("base", "argument")
    return Maker(
        "view",
        (model.operation, _layout(model.argument)),
        parts,
        lambda given: ArrayView(given[0], model.operation, given[1]),
    )


_SCALAR = Maker("scalar", Scalar, lambda scalar: [scalar.tensor], lambda parts: Scalar(*parts))
register(ObjectType(maker=lambda _: _SCALAR), Scalar)
register(ObjectType(storage=Storage(_read, _write, copy.copy)), Array)
register(ObjectType(lambda view: (view.base, view.argument), maker=_view_maker), ArrayView)
tf.register_tensor_conversion_function(NumpyValue, _convert)


def staged_array(value: np.ndarray | np.generic) -> NumpyValue:
    """A copy, for one use."""
    if value.dtype.kind not in "biufSU":
        raise refusal(NEEDS_VALUE, f"an array of {value.dtype.name} meets a value that only the run will know")
    if not value.ndim:
        return Scalar(tf.constant(value))
    freeze(made := Array(tf.constant(value), value.flags.c_contiguous))
    return made


def refuse_change(array: np.ndarray) -> NoReturn:
    generalize_object(array)
    cause = "a NumPy array that is older than the call, or that a library has made, gets a value of the run's"
    raise refusal(HIDDEN_STATE, cause, remedy="work on `array.copy()` and return that, or use a `tf.Variable`.")
