"""Python's arithmetic on weak numbers, with its errors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.staging.control.branches import branch, raise_if
from autocf.staging.trace import active
from autocf.staging.values.weak import (
    Weak,
    as_numpy,
    bits_of,
    is_number,
    is_numpy,
    kind_of,
    least_of,
    require,
    tensor_of,
    weak_bool,
)
from autocf.types import fits

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul divmod".split()
_TOO_LARGE = "an integer that depends on a tensor outgrew 64 bits"
# No loop runs long enough for steps this small to overflow.
_STEP_BITS = 16


def operator_named(name: str) -> Callable[..., Any]:
    return divmod if name == "divmod" else getattr(operator, f"__{name}__")  # type: ignore[return-value]


def binary(name: str, left: Any, right: Any) -> Any:
    other = right if type(left) is Weak else left
    if isinstance(other, (np.generic, np.ndarray)):
        return _with_numpy(name, left, right, other)
    if tf.is_tensor(other) or hasattr(other, "__tf_tensor__"):
        dtype = tf.as_dtype(other.dtype)
        return operator_named(name)(*(x.settled(dtype) if type(x) is Weak else x for x in (left, right)))
    if not is_number(other):
        if name == "mul" and isinstance(other, (list, tuple, str)):
            return _repeated(other, left if type(left) is Weak else right)
        return NotImplemented
    kinds = {kind_of(left), kind_of(right)}
    if name == "divmod":
        return left // right, left % right
    if name in COMPARISONS:
        return _compare(name, left, right, kinds)
    if name in ("and", "or", "xor") and kinds == {bool}:
        return Weak(operator_named(name)(tensor_of(left, tf.bool), tensor_of(right, tf.bool)), bool)
    if name in ("truediv", "floordiv", "mod") and least_of(right) != 1:
        raise_if(_truth(right == 0), lambda: ZeroDivisionError("division by zero"))
    if name == "pow" and float not in kinds and least_of(right) is None:
        return branch(_truth(right < 0), lambda: _float("pow", left, right), lambda: _integer("pow", left, right))
    result = _float(name, left, right) if float in kinds or name == "truediv" else _integer(name, left, right)
    return as_numpy(result, is_numpy(left) or is_numpy(right))


def _repeated(items: Any, count: Weak) -> Any:
    from autocf.staging.expressions.lists import repeated

    if type(items) not in (list, tuple) or count.kind is float:
        count._refuse()
    return repeated(items, count)


def _truth(flag: Any) -> Any:
    return flag.tensor if type(flag) is Weak else flag


def _with_numpy(name: str, left: Any, right: Any, other: Any) -> Any:
    """A NumPy scalar of Python's own width acts as a Python number; any other lends its dtype."""
    if other.ndim == 0 and other.dtype in (np.bool_, np.int64, np.float64):
        return as_numpy(binary(name, *(other.item() if x is other else x for x in (left, right))))
    dtype, weak = tf.as_dtype(other.dtype), left if right is other else right
    dtype = dtype if fits(weak.kind, dtype) and not (name == "truediv" and dtype.is_integer) else tf.float64
    return operator_named(name)(*(tf.cast(x, dtype) if x is other else x.to(dtype) for x in (left, right)))


def _compare(name: str, left: Any, right: Any, kinds: set[type]) -> Any:
    if float in kinds:
        dtype = tf.float64
    elif kinds == {bool} and name in ("eq", "ne"):
        if type(right) is bool:
            return left if right == (name == "eq") else weak_bool(active().registry.not_(left.tensor))
        dtype = tf.bool
    else:
        wide = any(x.tensor.dtype == tf.int64 if type(x) is Weak else bits_of(x) > 31 for x in (left, right))
        dtype = tf.float64 if max(map(bits_of, (left, right))) > 63 else tf.int64 if wide else tf.int32
    return Weak(operator_named(name)(tensor_of(left, dtype), tensor_of(right, dtype)), bool)


def _least(name: str, left: Any, right: Any) -> int | None:
    a, b = least_of(left), least_of(right)
    if name == "mod":
        return None if b is None else 0
    if a is None or b is None or name in ("sub", "xor"):
        return None
    return {"add": max(a, b), "mul": min(a, b), "pow": a, "lshift": a}.get(name, 0)


def _float(name: str, left: Any, right: Any) -> Any:
    if name not in BINARY[:7]:
        return NotImplemented
    if name == "pow" and least_of(left) != 1 and least_of(right) is None:
        raise_if(_truth((left == 0) & (right < 0)), lambda: ZeroDivisionError("0 cannot be raised to a negative power"))
    a, b = tensor_of(left, tf.float64), tensor_of(right, tf.float64)
    result = operator_named(name)(a, b)
    if name == "pow" and kind_of(right) is float and least_of(left) is None:
        require((a >= 0) | tf.equal(b, tf.floor(b)) | tf.math.is_nan(a + b), "the power is complex", ValueError)
    least = _least(name, left, right)
    # A product or quotient of positive floats can underflow to zero.
    return Weak(result, float, least=least if name == "add" else least and 0)


def _integer(name: str, left: Any, right: Any) -> Any:
    if name == "matmul":
        return NotImplemented
    a, b = bits_of(left), bits_of(right)
    if name in ("lshift", "rshift") and least_of(right) is None:
        raise_if(_truth(right < 0), lambda: ValueError("negative shift count"))
    reach = 2 ** min(b, 7) if type(right) is Weak else abs(right)
    bits = {"add": max(a, b) + 1, "sub": max(a, b) + 1, "mul": a + b, "pow": a * reach, "lshift": a + reach}.get(name)
    bits = bits or {"mod": b, "floordiv": a, "rshift": a}.get(name, max(a, b))
    if name == "and":
        bits = min([bits, *(bits_of(x) for x in (left, right) if least_of(x) is not None)])
    is_step = name in ("add", "sub") and any(
        kind_of(x) is bool or (type(x) is not Weak and bits_of(x) <= _STEP_BITS) for x in (left, right)
    )
    x, y = tensor_of(left, tf.int64), tensor_of(right, tf.int64)
    if name in ("lshift", "rshift"):
        result = (tf.bitwise.left_shift if name == "lshift" else tf.bitwise.right_shift)(x, tf.minimum(y, 63))
    else:
        result = operator_named(name)(x, y)
    if is_step and max(a, b) < 63:
        bits = max(a, b, _STEP_BITS)
    elif bits > 63 and not (is_step and max(a, b) < 63):
        _check_range(name, x, y, result)
    return Weak(result, int, bits, _least(name, left, right))


def _check_range(name: str, x: tf.Tensor, y: tf.Tensor, result: tf.Tensor) -> None:
    if name == "add":
        require(((x ^ result) & (y ^ result)) >= 0, _TOO_LARGE)
    elif name == "sub":
        require(((x ^ y) & (x ^ result)) >= 0, _TOO_LARGE)
    else:
        a, b = tf.cast(x, tf.float64), tf.cast(y, tf.float64)
        require(tf.abs(a * 2.0**b if name == "lshift" else operator_named(name)(a, b)) < 2.0**63, _TOO_LARGE)


def _numeric(number: Weak) -> Weak:
    if number.kind is float:
        return number
    return as_numpy(Weak(number.to(tf.int64), int, number.bits, number.least), number.is_numpy)


def _negative(number: Weak) -> Weak:
    number = _numeric(number)
    return as_numpy(Weak(-number.tensor, number.kind, number.bits), number.is_numpy)


def _absolute(number: Weak) -> Weak:
    number = _numeric(number)
    return as_numpy(Weak(tf.abs(number.tensor), number.kind, number.bits, number.least or 0), number.is_numpy)


def _install() -> None:
    for name in (*BINARY, *COMPARISONS):
        setattr(Weak, f"__{name}__", lambda self, other, name=name: binary(name, self, other))
    for name in BINARY:
        setattr(Weak, f"__r{name}__", lambda self, other, name=name: binary(name, other, self))
    unary = {"neg": _negative, "pos": _numeric, "abs": _absolute, "invert": lambda self: -1 - self}
    for name, function in unary.items():
        setattr(Weak, f"__{name}__", function)


_install()
