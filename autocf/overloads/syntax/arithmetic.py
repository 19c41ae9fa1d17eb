"""Python's arithmetic on weak numbers, with its errors."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from autocf.lowering.disguises import hide_origin
from autocf.overloads import prelude
from autocf.overloads.syntax import floats, in_place
from autocf.overloads.syntax.lists import repeated
from autocf.overloads.syntax.mixed_arithmetic import MIXED_OPERATORS, computed
from autocf.staging.checks import insist
from autocf.staging.control.branches import branch, raise_if, require
from autocf.staging.conversion import converted
from autocf.staging.trace import active, frames
from autocf.staging.values.arrays import refuse_raising_mode, staged_array
from autocf.staging.values.staged import COMPARISONS
from autocf.staging.values.string import String
from autocf.staging.values.weak import (
    Integer,
    Number,
    Weak,
    as_numpy,
    bits_of,
    is_number,
    is_numpy,
    kind_of,
    least_of,
    tensor_of,
    weak_bool,
)
from autocf.tf_private import tracing
from autocf.tf_private.emitting import emit, operand

_Value = TypeVar("_Value")
_MIRRORED = dict(zip(COMPARISONS, ("eq", "ne", "gt", "ge", "lt", "le"), strict=True))
BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul divmod".split()
_OPERATIONS = dict(zip(COMPARISONS, "Equal NotEqual Less LessEqual Greater GreaterEqual".split(), strict=True))
_OPERATIONS |= {"add": "AddV2", "sub": "Sub", "mul": "Mul", "floordiv": "FloorDiv", "mod": "FloorMod", "pow": "Pow"}
_OPERATIONS |= {
    "and": "BitwiseAnd",
    "or": "BitwiseOr",
    "xor": "BitwiseXor",
    "lshift": "LeftShift",
    "rshift": "RightShift",
}
_LOGICAL = {"and": "LogicalAnd", "or": "LogicalOr", "xor": "NotEqual"}
_TOO_LARGE = "an integer that depends on a tensor outgrew 64 bits"
# No loop runs long enough for steps this small to overflow.
_STEP_BITS, _SUM_OF_STEPS = 16, 48


def operator_named(name: str) -> Callable[..., object]:
    return divmod if name == "divmod" else getattr(operator, f"__{name}__")


def binary(name: str, left: Any, right: Any) -> object:
    other = right if type(left) is Weak else left
    if isinstance(other, (np.generic, np.ndarray)):
        return _with_numpy(name, left, right, other)
    if name == "mul" and type(other) in (str, bytes):
        return String(tf.constant(other), type(other)) * (left if type(left) is Weak else right)
    if tf.is_tensor(other) or hasattr(other, "__tf_tensor__"):
        dtype = tf.as_dtype(other.dtype)
        operands = [x.settled(dtype) if type(x) is Weak else x for x in (left, right)]
        compute = functools.partial(operator_named(name), *operands)
        return computed(name, (left, right), compute) if name in MIXED_OPERATORS else compute()
    if not is_number(other):
        if name == "mul" and isinstance(other, (list, tuple)):
            return _repeated(other, left if type(left) is Weak else right)
        if isinstance(other, numbers.Number):
            # Else `==` would go by identity.
            (left if type(left) is Weak else right)._refuse()
        return NotImplemented
    if name == "divmod":
        return left // right, left % right
    result = _of_numbers(name, left, right)
    reals = [x for x in (left, right) if kind_of(x) is float]
    if name not in (*COMPARISONS, "truediv") and reals and all(id(x) in active().mixed for x in reals):
        return _as_mixed(result)
    return result


def _as_mixed(number: _Value) -> _Value:
    """It is held as a float, but is an int on some paths."""
    if type(number) is Weak:
        active().mixed[id(number)] = number
    return number


def _of_numbers(name: str, left: Number, right: Number) -> object:
    kinds, by_numpy = {kind_of(left), kind_of(right)}, is_numpy(left) or is_numpy(right)
    if name in COMPARISONS:
        return as_numpy(_compare(name, left, right, kinds), by_numpy)
    if kinds == {bool} and by_numpy:
        name = {"add": "or", "mul": "and"}.get(name, name)
    if name in _LOGICAL and kinds == {bool}:
        return as_numpy(Weak(emit(_LOGICAL[name], tensor_of(left, tf.bool), tensor_of(right, tf.bool)), bool), by_numpy)
    if by_numpy:
        return as_numpy(_as_numpy_does(name, left, right, float in kinds or name == "truediv"))
    if name in ("truediv", "floordiv", "mod") and least_of(right) != 1:
        raise_if(_truth(right == 0), lambda: ZeroDivisionError("division by zero"))
    if name == "pow" and float not in kinds and least_of(right) is None:
        return branch(_truth(right < 0), lambda: _float("pow", left, right), lambda: _integer("pow", left, right))
    return _float(name, left, right) if float in kinds or name == "truediv" else _integer(name, left, right)


def _as_numpy_does(name: str, left: Number, right: Number, is_real: bool) -> object:
    """NumPy warns where Python raises."""
    refuse_raising_mode()
    if is_real and name in ("truediv", "pow"):
        return Weak(operator_named(name)(tensor_of(left, tf.float64), tensor_of(right, tf.float64)), float)
    if name in ("floordiv", "mod") and least_of(right) != 1:
        insist(tf.convert_to_tensor(_truth(right != 0)), "a NumPy number is divided by zero")
    if name == "pow" and least_of(right) is None:
        raise_if(_truth(right < 0), lambda: ValueError("Integers to negative integer powers are not allowed."))
    return _float(name, left, right) if is_real else _integer(name, left, right)


def _repeated(items: object, count: Weak) -> object:
    if type(items) not in (list, tuple) or count.kind is float:
        count._refuse()
    if type(items) is list and in_place.is_running(next(f for f in frames() if f.f_globals is not globals())):
        items[:] = repeated(items, count)
        return items
    return repeated(items, count)


def _truth(flag: object) -> object:
    return flag.tensor if type(flag) is Weak else flag


def _with_numpy(name: str, left: Any, right: Any, other: Any) -> object:
    """A NumPy scalar of Python's own width acts as a Python number."""
    if other.ndim == 0 and other.dtype in (np.bool_, np.int64, np.float64):
        return binary(name, *(other.item() if x is other else as_numpy(x) for x in (left, right)))
    return operator_named(name)(*(staged_array(x) if x is other else x for x in (left, right)))


def _compare(name: str, left: Any, right: Number, kinds: set[type]) -> object:
    if float in kinds:
        if _may_round(left, right):
            return Weak(floats.compared(operator_named(name), left.to(tf.int64), tensor_of(right, tf.float64)), bool)
        if _may_round(right, left):
            return _compare(_MIRRORED[name], right, left, kinds)
        dtype = tf.float64
    elif kinds == {bool} and name in ("eq", "ne"):
        if type(right) is bool:
            return left if right == (name == "eq") else weak_bool(active().registry.not_(left.tensor))
        dtype = tf.bool
    else:
        wide = any(x.tensor.dtype == tf.int64 if type(x) is Weak else bits_of(x) > 31 for x in (left, right))
        dtype = tf.float64 if max(map(bits_of, (left, right))) > 63 else tf.int64 if wide else tf.int32
    return Weak(emit(_OPERATIONS[name], tensor_of(left, dtype), tensor_of(right, dtype)), bool)


def _may_round(whole: object, real: Number) -> bool:
    is_wide = type(whole) is Weak and whole.kind is int and whole.bits > 53
    return is_wide and (type(real) is Weak or 2**53 <= abs(real) < math.inf)


def _least(name: str, left: Number, right: Number) -> int | None:
    a, b = least_of(left), least_of(right)
    if name == "mod":
        return None if b is None else 0
    if name == "sub" and a == 1 and kind_of(left) is int and type(right) is int and right == 1:
        return 0
    if a is None or b is None or name in ("sub", "xor"):
        return None
    return {"add": max(a, b), "mul": min(a, b), "pow": a, "lshift": a}.get(name, 0)


def _float(name: str, left: Number, right: Number) -> object:
    if name not in BINARY[:7]:
        return NotImplemented
    a, b = tensor_of(left, tf.float64), tensor_of(right, tf.float64)
    result = floats.floor_divided(a, b) if name == "floordiv" else operator_named(name)(a, b)
    if name == "pow":
        _check_power(left, right, result)
    least = _least(name, left, right)
    # A product or quotient of positive floats can underflow to zero.
    return Weak(result, float, least=least if name == "add" else least and 0)


def _check_power(base: Number, exponent: Number, result: tf.Tensor) -> None:
    a, b = tensor_of(base, tf.float64), tensor_of(exponent, tf.float64)
    if least_of(base) != 1 and least_of(exponent) is None:
        is_pole = tf.equal(a, 0) & (b < 0) & (b > -math.inf)
        require(~is_pole, "0 cannot be raised to a negative power", ZeroDivisionError)
    if kind_of(exponent) is float and least_of(base) is None:
        insist(~tf.math.is_nan(result) | tf.math.is_nan(a + b), "the power is complex", ValueError)
    if type(exponent) is Weak or not 0 <= exponent <= 1:
        floats.require_finite(result, (a, b), OverflowError)


def _integer(name: str, left: Any, right: Any) -> object:
    if name == "matmul":
        return NotImplemented
    a, b = bits_of(left), bits_of(right)
    if name in ("lshift", "rshift") and least_of(right) is None:
        raise_if(_truth(right < 0), lambda: ValueError("negative shift count"))
    reach = 2 ** min(b, 7) if type(right) is Weak else abs(right)
    bits = {"add": max(a, b) + 1, "sub": max(a, b) + 1, "mul": a + b, "pow": a * reach, "lshift": a + reach}.get(name)
    bits = bits or {"mod": b, "floordiv": a, "rshift": a}.get(name, max(a, b))
    if name == "floordiv" and (least_of(right) is None if type(right) is Weak else right == -1):
        bits += _may_be_lowest(left)
    if name == "and":
        bits = min([bits, *(bits_of(x) for x in (left, right) if least_of(x) is not None)])
    is_step = name in ("add", "sub") and any(
        kind_of(x) is bool or (type(x) is not Weak and bits_of(x) <= _STEP_BITS) for x in (left, right)
    )
    x, y = tensor_of(left, tf.int64), tensor_of(right, tf.int64)
    result = emit(_OPERATIONS[name], x, tf.minimum(y, 63) if name in ("lshift", "rshift") else y)
    if name == "pow" and tracing.in_xla_context():
        # XLA makes n * 10 ** -i of n // 10 ** i.
        result = hide_origin(result)
    is_counted = any(type(each) is Weak and each.is_counted for each in (left, right)) and name not in ("mod", "and")
    if is_step and max(a, b) < 63 and bits > _STEP_BITS:
        is_unit = min(a, b) <= 1
        bits, is_counted = max(a, b, _STEP_BITS if is_unit else _SUM_OF_STEPS), True
    elif bits > 63 and name == "lshift" and type(left) is int and left > 0:
        insist(y <= 63 - a, _TOO_LARGE, OverflowError)
    elif bits > 63:
        _check_range(name, x, y, result)
    made = Weak(result, int, bits, _least(name, left, right))
    made.is_counted = is_counted
    return made


def _check_range(name: str, x: tf.Tensor, y: tf.Tensor, result: tf.Tensor) -> None:
    if name in ("add", "sub"):
        signs = emit("BitwiseXor", x, result), emit("BitwiseXor", y, result if name == "add" else x)
        fits_64 = emit("GreaterEqual", emit("BitwiseAnd", *signs), operand(0, tf.int64))
    elif name == "lshift":
        fits_64 = tf.equal(tf.bitwise.right_shift(result, tf.minimum(y, 63)), x) & ((y < 64) | tf.equal(x, 0))
    else:
        fits_64 = tf.abs(operator_named(name)(tf.cast(x, tf.float64), tf.cast(y, tf.float64))) < 2.0**63
    insist(fits_64, _TOO_LARGE, OverflowError)


def _may_be_lowest(number: Integer) -> bool:
    """The lowest integer of a dtype has no negative in it."""
    return kind_of(number) is int and least_of(number) is None and bits_of(number) in (7, 15, 31, 63)


def _numeric(number: Weak) -> Weak:
    if number.kind is float:
        return number
    return as_numpy(Weak(number.to(tf.int64), int, number.bits, number.least), number.is_numpy)


def _signed(function: Callable[[tf.Tensor], tf.Tensor], number: Weak, least: int | None) -> Weak:
    """`-number` or `abs(number)`."""
    number = _numeric(number)
    bits = number.bits + _may_be_lowest(number)
    if bits > 63:
        insist(tf.not_equal(number.tensor, tf.int64.min), _TOO_LARGE, OverflowError)
    result = as_numpy(Weak(function(number.tensor), number.kind, bits, least), number.is_numpy)
    return _as_mixed(result) if id(number) in active().mixed else result


def _install() -> None:
    for name in (*BINARY, *COMPARISONS):
        setattr(Weak, f"__{name}__", lambda self, other, name=name: binary(name, self, other))
    for name in BINARY:
        setattr(Weak, f"__r{name}__", lambda self, other, name=name: binary(name, other, self))
    unary = {
        "neg": lambda self: _signed(tf.negative, self, None),
        "abs": lambda self: _signed(tf.abs, self, self.least or 0),
        "pos": _numeric,
        "invert": lambda self: self ^ True if self.is_numpy and self.kind is bool else -1 - self,
    }
    for name, function in unary.items():
        setattr(Weak, f"__{name}__", function)
    for name in ("bit_length", "bit_count"):
        setattr(Weak, name, lambda self, name=name: converted(getattr(prelude.integers, name))(self))


_install()
