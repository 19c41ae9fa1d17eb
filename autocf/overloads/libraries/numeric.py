"""`int`, `float`, `round` and the `math` functions on a scalar that only the run will know."""

from __future__ import annotations

import enum
import functools
import math
import statistics
from collections.abc import Callable
from typing import Any, cast

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.lowering.regions import is_symbolic
from autocf.objects.classes import is_own, is_variable
from autocf.overloads import prelude
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.strings.formatting import parsed
from autocf.overloads.syntax import floats
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.comparisons import eq
from autocf.overloads.syntax.iteration import list_of
from autocf.overloads.syntax.tensors import leaves_of
from autocf.overloads.table import FINDERS, in_prelude, overload
from autocf.staging.checks import insist
from autocf.staging.control.branches import raise_if, require
from autocf.staging.control.raising import is_watched
from autocf.staging.control.truth import truth
from autocf.staging.conversion import convert_class, converted
from autocf.staging.trace import active, here, refusal
from autocf.staging.values.arrays import NumpyValue, Scalar
from autocf.staging.values.staged import is_staged
from autocf.staging.values.string import String
from autocf.staging.values.union import choose
from autocf.staging.values.weak import Number, Weak, is_number, is_numpy, kind_of, tensor_of, weaken
from autocf.types.static import static_scalar


def as_number(value: Any) -> object:
    """The Python number that eager code reads from a tensor. Other values are given back."""
    if is_numpy(value):
        return Weak(value.tensor, value.kind, value.bits, value.least)
    if not (is_symbolic(value) or is_variable(value) or isinstance(value, NumpyValue)):
        return value
    tensor = tf.convert_to_tensor(value)
    if tensor.dtype == tf.string:
        raise refusal(
            NEEDS_VALUE, "Python parses a string tensor", remedy="use `tf.strings.to_number`, or `.numpy()` first."
        )
    if (known := static_scalar(tensor)) is not None:
        return known.item()
    if tensor.shape.rank != 0:
        raise_if(
            truth(tf.size(tensor) != 1), lambda: TypeError("only size-1 arrays can be converted to Python scalars")
        )
        tensor = tf.reshape(tensor, [-1])[0]
    return weaken(tensor)


def _register(original: Callable[..., object], staged: Callable[..., object]) -> None:
    @overload(original)
    def on_numbers(*args: Any, **kwargs: Any) -> object:
        if args and is_own(kind := type(args[0])):
            convert_class(kind)
            if method := getattr(kind, f"__{original.__name__}__", None):
                return method(*args, **kwargs)
        if original in (int, float) and args and type(args[0]) is String:
            return parsed(original, *args, **kwargs)
        if original is round and args and type(args[0]) is Scalar and args[1:]:
            args[0]._refuse()
        if original is round and args and isinstance(args[0], tf.Tensor):
            # A tensor rounds itself, to a tensor.
            return call_foreign(args[0].__round__, *args[1:], **kwargs)
        numbers = list(map(as_number, args))
        return staged(*numbers, **kwargs) if Weak in map(type, numbers) else original(*numbers, **kwargs)


def _whole(rounding: Callable[[tf.Tensor], tf.Tensor]) -> Callable[[Weak], Weak]:
    def convert(number: Weak) -> Weak:
        if number.kind is not float:
            return cast(Weak, as_integer(number))
        require(~tf.math.is_nan(number.tensor), "cannot convert float NaN to integer", ValueError)
        if is_watched():
            require(~tf.math.is_inf(number.tensor), "cannot convert float infinity to integer", OverflowError)
        insist(~(tf.abs(number.tensor) >= 2.0**63), "the float does not fit a 64-bit integer", OverflowError)
        return Weak(tf.cast(rounding(number.tensor), tf.int64), int, least=number.least and 0)

    return convert


def _round(number: Any, ndigits: Any = None) -> object:
    if ndigits is None:
        return _whole(tf.round)(number)
    if kind_of(number) is float:
        return Weak(floats.rounded(tensor_of(number, tf.float64), tensor_of(ndigits, tf.int64)), float)
    step = 10 ** abs(ndigits * (ndigits < 0))
    steps, rest = divmod(number, step)
    return (steps + (2 * rest + steps % 2 > step)) * step


def _real(function: Callable[..., tf.Tensor]) -> Callable[..., Weak]:
    """For a function that is defined on all floats."""

    def apply(*numbers: Number) -> Weak:
        result = function(*(tensor_of(number, tf.float64) for number in numbers))
        return Weak(result, bool if result.dtype.is_bool else float)

    return apply


def _partial(function: Callable[..., tf.Tensor], at_infinity: type[Exception] | None = None) -> Callable[..., Weak]:
    """For one that is not. `at_infinity` is Python's error for an infinite result: a pole, or an overflow."""
    return _real(lambda *operands: floats.defined(function(*operands), operands, at_infinity))


def _log(number: Number, base: Number | None = None) -> object:
    natural = _partial(tf.math.log, ValueError)
    return natural(number) if base is None else natural(number) / natural(base)


def _power(base: tf.Tensor, exponent: tf.Tensor) -> tf.Tensor:
    require(~(tf.equal(base, 0) & (exponent < 0) & tf.math.is_finite(exponent)), "math domain error", ValueError)
    return tf.pow(base, exponent)


def _isclose(a: Number, b: Number, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> object:
    a, b = tensor_of(a, tf.float64), tensor_of(b, tf.float64)
    near = tf.abs(a - b) <= tf.maximum(rel_tol * tf.maximum(tf.abs(a), tf.abs(b)), abs_tol)
    return Weak(tf.equal(a, b) | (near & tf.math.is_finite(a - b)), bool)


def _isqrt(number: Weak) -> Weak:
    root = _whole(tf.floor)(_partial(tf.sqrt)(as_integer(number)))
    return root - (root > number // (root + (root == 0))) * (root > 0)


def _of_math(
    names: str, staged: Callable[..., Callable[..., object]], *options: object
) -> dict[Callable[..., object], Callable[..., object]]:
    return {getattr(math, name): staged(getattr(tf.math, name), *options) for name in names.split()}


_STAGED: dict[Callable[..., object], Callable[..., object]] = {
    int: _whole(lambda x: x),
    float: lambda x: (
        x if x.kind is float and id(x) not in active().mixed else Weak(x.to(tf.float64), float, least=x.least)
    ),
    round: _round,
    math.floor: _whole(tf.floor),
    math.ceil: _whole(tf.math.ceil),
    math.trunc: _whole(lambda x: x),
    math.sqrt: _partial(tf.sqrt),
    math.isqrt: _isqrt,
    math.log: _log,
    math.log2: _partial(lambda x: floats.logarithm(x, 2.0), ValueError),
    math.log10: _partial(lambda x: floats.logarithm(x, 10.0), ValueError),
    math.pow: _partial(_power, OverflowError),
    math.hypot: _real(floats.hypot),
    math.copysign: _real(floats.copysign),
    math.fmod: _partial(floats.remainder),
    math.degrees: lambda x: x * (180 / math.pi),
    math.radians: lambda x: x * (math.pi / 180),
    math.fabs: _real(tf.abs),
    math.isnan: _real(tf.math.is_nan),
    math.isinf: _real(tf.math.is_inf),
    math.isfinite: _real(tf.math.is_finite),
    math.isclose: _isclose,
    math.gcd: lambda *numbers: functools.reduce(converted(prelude.integers.gcd), numbers[1:], abs(numbers[0])),
    math.lcm: lambda *numbers: functools.reduce(converted(prelude.integers.lcm), numbers[1:], abs(numbers[0])),
    math.comb: in_prelude(prelude.integers.comb),
    math.perm: lambda n, k=None: converted(prelude.integers.perm)(n, n if k is None else k),
    math.factorial: in_prelude(prelude.integers.factorial),
    **_of_math("atan atan2 tanh asinh erfc", _real),
    # The kernel gives NaN on huge numbers.
    math.erf: _real(lambda x: tf.math.erf(tf.where(tf.abs(x) > 10, 10 * tf.sign(x), x))),
    **_of_math("sin cos tan asin acos acosh", _partial),
    **_of_math("log1p atanh lgamma", _partial, ValueError),
    **_of_math("exp expm1 sinh cosh", _partial, OverflowError),
}


@overload(pow, splits=False)
def _pow(base: Any, exp: Any, mod: Any = None) -> object:
    if mod is None:
        return base**exp
    return (
        converted(prelude.integers.power_modulo)(base, exp, mod)
        if Weak in map(type, (base, exp, mod))
        else pow(base, exp, mod)
    )


def _find_member(kind: Any) -> Callable[..., object] | None:
    """`Colour(number)`, for an enumeration."""

    def member(value: object, *others: object, **options: object) -> object:
        if not is_staged(value) or issubclass(kind, enum.Flag) or "_missing_" in vars(kind):
            return call_foreign(kind, value, *others, **options)
        registry, choices = active().registry, [(truth(eq(value, each.value)), each) for each in kind]
        raise_if(
            registry.not_(registry.any(hit for hit, _ in choices)), lambda: ValueError(f"not a valid {kind.__name__}")
        )
        return choose(choices, here())

    return member if isinstance(kind, enum.EnumMeta) and len(kind) else None


def _statistic(original: Callable[..., object], data: object, *others: object, **options: object) -> object:
    if others or options:
        return call_foreign(original, data, *others, **options)
    items = list_of(data)
    if is_staged(items) and all(map(is_number, leaves_of(items))):
        return converted(getattr(prelude.statistics, original.__name__))(items)
    return call_foreign(original, items)


for _name in "fmean mean median median_low median_high mode pstdev stdev pvariance variance".split():
    overload(getattr(statistics, _name))(functools.partial(_statistic, getattr(statistics, _name)))
FINDERS.append(_find_member)
for _original, _staged in _STAGED.items():
    _register(_original, _staged)
