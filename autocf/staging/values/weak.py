"""A Python number that depends on a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias, TypeGuard, TypeVar, cast, final

import numpy as np
import tensorflow as tf

from autocf.errors.staging import MISMATCH, NEEDS_VALUE
from autocf.staging.checks import insist
from autocf.staging.registry import Predicate
from autocf.staging.trace import active, local, refusal
from autocf.staging.values.staged import Staged
from autocf.tf_private.emitting import constant, emit
from autocf.types import DEFAULT_DTYPES, WEAK_DTYPES, fits

_Value = TypeVar("_Value")
NUMBERS = (bool, int, float)


@final
class Weak(Staged):
    """Keeps Python's arithmetic, and takes the dtype of a tensor that it meets.

    For an integer, `bits` estimates the magnitude, so that most arithmetic needs no overflow check, and `least` is 1
    or 0 if it is known to be positive or not negative. `tensor` is int32 while no arithmetic has needed more.
    """

    __slots__ = ("tensor", "kind", "bits", "least", "is_numpy", "is_counted")
    shape = tf.TensorShape([])

    def __init__(self, tensor: tf.Tensor, kind: type, bits: int = 63, least: int | None = None) -> None:
        self.tensor, self.kind, self.least = tensor, kind, least
        # Stands for a NumPy scalar of Python's width, which stays that wide where it meets no tensor.
        self.is_numpy = False
        # Whether steps of one may have taken it past `bits`, though never past 64 bits.
        self.is_counted = False
        self.bits = 1 if kind is bool else min(bits, 31 if tensor.dtype == tf.int32 else 63)

    if TYPE_CHECKING:
        # The overloads install the operators, for they need control flow.
        def _operator(self, other: object) -> Weak: ...

        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __and__ = __or__ = _operator
        __radd__ = __rsub__ = __rmul__ = __rfloordiv__ = __rmod__ = __rand__ = __ror__ = _operator
        __lt__ = __le__ = __gt__ = __ge__ = _operator

        def __eq__(self, other: object) -> Weak: ...  # type: ignore[override]

        def __neg__(self) -> Weak: ...

    def describe(self) -> str:
        return f"{'an' if self.kind is int else 'a'} {self.kind.__name__} that depends on a tensor"

    @property
    def dtype(self) -> tf.DType:
        return (WEAK_DTYPES if self.is_numpy else DEFAULT_DTYPES)[self.kind]

    @property
    def real(self) -> Weak:
        return self

    def is_integer(self) -> Weak | bool:
        return self.kind is not float or Weak(tf.equal(tf.floor(self.tensor) - self.tensor, 0), bool)

    def on(self, tensor: tf.Tensor) -> Weak:
        """The same number, in another tensor."""
        made = Weak(tensor, self.kind, self.bits, self.least)
        made.is_numpy, made.is_counted = self.is_numpy, self.is_counted
        return made

    def to(self, dtype: tf.DType) -> tf.Tensor:
        return self.tensor if self.tensor.dtype == dtype else _cast(self.tensor, dtype)

    def settled(self, dtype: tf.DType | None = None) -> tf.Tensor:
        """The tensor that `tf.convert_to_tensor` makes of a Python number."""
        dtype = dtype or self.dtype
        if not fits(self.kind, dtype) and not (self.kind is bool and dtype.is_numeric):
            raise refusal(MISMATCH, f"{self.describe()} meets a tensor of {dtype.name}, and would lose its value")
        if (
            self.kind is int
            and dtype.is_integer
            and dtype.size < 8
            and (self.bits >= 8 * dtype.size or self.is_counted)
        ):
            wide = self.to(tf.int64)
            fit = (wide >= dtype.min) & (wide <= dtype.max)
            insist(
                tf.reduce_all(fit) if fit.shape.rank else fit, f"the integer does not fit {dtype.name}", OverflowError
            )
        return self.to(dtype)


# A Python number, whether a tensor decides it or not.
Integer: TypeAlias = Weak | int
Number: TypeAlias = Weak | int | float


def _cast(tensor: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return emit("Cast", tensor, DstT=dtype) if dtype in (tf.int32, tf.int64, tf.float64) else tf.cast(tensor, dtype)


def is_number(value: object) -> TypeGuard[Number]:
    return isinstance(value, (Weak, *NUMBERS)) and not isinstance(value, np.generic)


def kind_of(number: Number) -> type:
    return number.kind if type(number) is Weak else next(kind for kind in NUMBERS if isinstance(number, kind))


def bits_of(number: Number) -> int:
    return number.bits if type(number) is Weak else int(number).bit_length()


def least_of(number: Number) -> int | None:
    return number.least if type(number) is Weak else 1 if number > 0 else 0 if number == 0 else None


def tensor_of(number: Number, dtype: tf.DType) -> tf.Tensor:
    if type(number) is Weak:
        return number.to(dtype)
    if dtype == tf.int64 and bits_of(number) > 63 and number != -(2**63):
        raise refusal(NEEDS_VALUE, f"{number} meets an integer that depends on a tensor, and does not fit 64 bits")
    if dtype.is_floating:
        return tf.constant(float(number), dtype)
    return constant(bool(number) if dtype.is_bool else int(number), dtype)


def as_numpy(number: _Value, holds: bool = True) -> _Value:
    if not holds or not isinstance(number, Weak):
        return number
    made = number.on(number.tensor)
    made.is_numpy = True
    return cast(_Value, made)


def is_numpy(number: object) -> bool:
    return type(number) is Weak and number.is_numpy


def weak_bool(predicate: Predicate) -> Weak | bool:
    if not isinstance(predicate, bool) and local.trace:
        predicate = active().registry.decide(predicate)
    return predicate if isinstance(predicate, bool) else Weak(predicate, bool)


def weaken(scalar: tf.Tensor) -> Weak:
    """The Python number that eager code would read from a scalar."""
    dtype = scalar.dtype
    if dtype.is_bool:
        return Weak(scalar, bool)
    if dtype.is_integer:
        narrow = dtype.size < 4 or dtype == tf.int32
        return Weak(tf.cast(scalar, tf.int32 if narrow else tf.int64), int, 8 * dtype.size - (not dtype.is_unsigned))
    return Weak(tf.cast(tf.stop_gradient(scalar), WEAK_DTYPES[float]), float)


def _convert(value: Weak, dtype: tf.DType | None = None, name: str | None = None, as_ref: bool = False) -> tf.Tensor:
    return value.settled(dtype)


tf.register_tensor_conversion_function(Weak, _convert)
