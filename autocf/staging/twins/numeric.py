"""`int`, `float`, `round` and the `math` functions on a scalar that only the run will know."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.lowering.regions import is_symbolic
from autocf.staging import prelude
from autocf.staging.adoption import adopt_class, adopted
from autocf.staging.border.crossing import call_library
from autocf.staging.control.branches import raise_if
from autocf.staging.expressions.coercion import as_integer
from autocf.staging.journal.instances import is_own, is_variable
from autocf.staging.trace import active
from autocf.staging.twins.table import twin
from autocf.staging.values.truth import truth
from autocf.staging.values.weak import Weak, as_numpy, require, tensor_of, weaken
from autocf.types.static import static_scalar


def as_number(value: Any) -> Any:
    """The Python number that eager code reads from a tensor. Other values are given back."""
    if not (is_symbolic(value) or is_variable(value)):
        return value
    tensor = tf.convert_to_tensor(value)
    if (known := static_scalar(tensor)) is not None:
        return known.item()
    if tensor.shape.rank != 0:
        raise_if(
            truth(tf.size(tensor) != 1), lambda: TypeError("only size-1 arrays can be converted to Python scalars")
        )
        tensor = tf.reshape(tensor, [-1])[0]
    return weaken(tensor)


def _register(original: Callable[..., Any], staged: Callable[..., Any]) -> None:
    @twin(original)
    def on_numbers(*args: Any, **kwargs: Any) -> Any:
        if args and is_own(kind := type(args[0])):
            adopt_class(kind)
            if method := getattr(kind, f"__{original.__name__}__", None):
                return method(*args, **kwargs)
        numbers = list(map(as_number, args))
        return staged(*numbers, **kwargs) if Weak in map(type, numbers) else original(*numbers, **kwargs)


def _whole(rounding: Callable[[tf.Tensor], tf.Tensor]) -> Callable[[Weak], Any]:
    def convert(number: Weak) -> Any:
        if number.kind is not float:
            return as_integer(number)
        require(~tf.math.is_nan(number.tensor), "cannot convert float NaN to integer", ValueError)
        require(~(tf.abs(number.tensor) >= 2.0**63), "the float does not fit a 64-bit integer")
        return Weak(tf.cast(rounding(number.tensor), tf.int64), int, least=number.least and 0)

    return convert


def _round(number: Weak, ndigits: Any = None) -> Any:
    if ndigits is None or (number.kind is not float and isinstance(ndigits, int) and ndigits >= 0):
        return _whole(tf.round)(number)
    scale = tensor_of(10.0**ndigits, tf.float64)
    rounded = tf.round(tensor_of(number, tf.float64) * scale) / scale
    return Weak(rounded, float) if number.kind is float else Weak(tf.cast(tf.round(rounded), tf.int64), int)


def _real(function: Callable[..., tf.Tensor], outside: Any = None, overflows: bool = False) -> Callable[..., Any]:
    """`outside` tells the arguments on which Python raises ValueError."""

    def apply(*numbers: Any) -> Weak:
        if outside:
            raise_if(truth(outside(*numbers)), lambda: ValueError("math domain error"))
        operands = [tensor_of(number, tf.float64) for number in numbers]
        result = function(*operands)
        if overflows:
            raise_if(tf.math.is_inf(result) & tf.math.is_finite(operands[0]), lambda: OverflowError("math range error"))
        return Weak(result, bool if result.dtype.is_bool else float)

    return apply


def _log(number: Any, base: Any = None) -> Any:
    natural = _real(tf.math.log, lambda x: x <= 0)
    return natural(number) if base is None else natural(number) / natural(base)


def _isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    a, b = tensor_of(a, tf.float64), tensor_of(b, tf.float64)
    near = tf.abs(a - b) <= tf.maximum(rel_tol * tf.maximum(tf.abs(a), tf.abs(b)), abs_tol)
    return Weak(tf.equal(a, b) | (near & tf.math.is_finite(a - b)), bool)


def _isqrt(number: Weak) -> Any:
    root = _whole(tf.floor)(_real(tf.sqrt, lambda x: x < 0)(as_integer(number)))
    return root - (root > number // (root + (root == 0))) * (root > 0)


def _negative(x: tf.Tensor) -> tf.Tensor:
    return (x < 0) | (1 / x < 0)


_STAGED: dict[Any, Callable[..., Any]] = {
    int: _whole(lambda x: x),
    float: lambda x: (
        x if x.kind is float and id(x) not in active().mixed else Weak(x.to(tf.float64), float, least=x.least)
    ),
    round: _round,
    math.floor: _whole(tf.floor),
    math.ceil: _whole(tf.math.ceil),
    math.trunc: _whole(lambda x: x),
    math.sqrt: _real(tf.sqrt, lambda x: x < 0),
    math.isqrt: _isqrt,
    math.exp: _real(tf.exp, overflows=True),
    math.expm1: _real(tf.math.expm1, overflows=True),
    math.log: _log,
    math.log2: _real(lambda x: _exact_log(x, 2.0), lambda x: x <= 0),
    math.log10: _real(lambda x: _exact_log(x, 10.0), lambda x: x <= 0),
    math.log1p: _real(tf.math.log1p, lambda x: x <= -1),
    math.pow: lambda x, y: (x + 0.0) ** (y + 0.0),
    math.hypot: _real(lambda *sides: tf.sqrt(tf.add_n([side * side for side in sides]))),
    math.copysign: _real(lambda x, y: tf.where(_negative(y), -tf.abs(x), tf.abs(x))),
    math.fmod: _real(lambda x, y: tf.sign(x) * (tf.abs(x) % tf.abs(y)), lambda x, y: y == 0),
    math.degrees: lambda x: x * (180 / math.pi),
    math.radians: lambda x: x * (math.pi / 180),
    math.asin: _real(tf.asin, lambda x: abs(x) > 1),
    math.acos: _real(tf.acos, lambda x: abs(x) > 1),
    math.acosh: _real(tf.acosh, lambda x: x < 1),
    math.atanh: _real(tf.atanh, lambda x: abs(x) >= 1),
    math.sinh: _real(tf.sinh, overflows=True),
    math.cosh: _real(tf.cosh, overflows=True),
    math.lgamma: _real(tf.math.lgamma, lambda x: (x <= 0) & (x % 1 == 0)),
    math.fabs: _real(tf.abs),
    math.isnan: _real(tf.math.is_nan),
    math.isinf: _real(tf.math.is_inf),
    math.isfinite: _real(tf.math.is_finite),
    math.isclose: _isclose,
    math.gcd: lambda a, b: adopted(prelude.integers.gcd)(a, b),
    math.lcm: lambda a, b: adopted(prelude.integers.lcm)(a, b),
    math.comb: lambda n, k: adopted(prelude.integers.comb)(n, k),
    math.factorial: lambda n: adopted(prelude.integers.factorial)(n),
    **{
        getattr(math, name): _real(getattr(tf.math, name))
        for name in "sin cos tan atan atan2 tanh asinh erf erfc".split()
    },
}


def _exact_log(x: tf.Tensor, base: float) -> tf.Tensor:
    """Exact on the powers of the base, as Python's is: `floor` often follows."""
    result = tf.math.log(x) / math.log(base)
    return tf.where(tf.equal(tf.pow(tf.constant(base, x.dtype), tf.round(result)), x), tf.round(result), result)


@twin(pow, splits=False)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    return (
        adopted(prelude.integers.power_modulo)(base, exp, mod)
        if Weak in map(type, (base, exp, mod))
        else pow(base, exp, mod)
    )


def _register_ufunc(original: Any, function: Callable[[tf.Tensor], tf.Tensor]) -> None:
    """On a Python number it gives a float64 scalar, which acts as a Python float does."""

    @twin(original)
    def on_number(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and type(args[0]) is Weak and args[0].kind is not bool and not kwargs:
            return as_numpy(Weak(function(args[0].to(tf.float64)), float))
        return call_library(original, *args, **kwargs)


for _name in "sqrt exp expm1 log log1p sin cos tan tanh sinh cosh".split():
    _register_ufunc(getattr(np, _name), getattr(tf.math, _name))
for _original, _staged in _STAGED.items():
    _register(_original, _staged)
