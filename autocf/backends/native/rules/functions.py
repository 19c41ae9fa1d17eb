"""Functions of one or two numbers, as TensorFlow's kernels define them, in a form that LLVM can vectorise."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from autocf.backends.native.assembler import I32, I64, Operand, Scalar, Type

_LN2_HIGH = 355 / 512
# What is left of log(2), to more digits than subtracting two floats would keep.
_LN2_LOW = -2.1219444005469058277e-4


def maximum(a: Scalar, b: Operand) -> Scalar:
    b = a.like(b)
    return ((a < b) | _is_nan(b)).select(b, a)


def minimum(a: Scalar, b: Operand) -> Scalar:
    b = a.like(b)
    return ((b < a) | _is_nan(b)).select(b, a)


def _is_nan(number: Scalar) -> Scalar | bool:
    return number.type.kind == "f" and (number.is_nan() if number.known is None else math.isnan(number.known))


def absolute(x: Scalar) -> Scalar:
    return x.intrinsic("fabs") if x.type.kind == "f" else (x < 0).select(-x, x)


def sign(x: Scalar) -> Scalar:
    return (x > 0).select(1, (x < 0).select(-1, absolute(x) if x.type.kind == "f" else x))


def _exponential_parts(x: Scalar) -> tuple[Scalar, Scalar]:
    """The integer n and exp(r) - 1, where x = n log(2) + r."""
    is_single = x.type.size == 4
    # Adding this rounds to an integer, which is then in the low bits.
    shift = x.like(1.5 * 2.0 ** (23 if is_single else 52))
    shifted, integer = x * math.log2(math.e) + shift, I32 if is_single else I64
    n = shifted - shift
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = _polynomial(r, [1 / math.factorial(power) for power in range(2, 8 if is_single else 14)])
    return shifted.bits_as(integer) - shift.bits_as(integer), r + r * r * series


def _power_of_two(n: Scalar, type: Type) -> Scalar:
    bias, mantissa = (127, 23) if type.size == 4 else (1023, 52)
    return ((n + bias) << mantissa).bits_as(type)


def exp(x: Scalar) -> Scalar:
    limit = 110 if x.type.size == 4 else 800
    n, excess = _exponential_parts(minimum(maximum(x, -limit), limit))
    # Two factors reach zero and infinity, where one exponent would not fit its bits.
    half = n >> 1
    return (excess + 1) * _power_of_two(half, x.type) * _power_of_two(n - half, x.type)


def tanh(x: Scalar) -> Scalar:
    n, excess = _exponential_parts(minimum(absolute(x), 20) * 2)
    scale = _power_of_two(n, x.type)
    expm1 = excess * scale + (scale - 1)
    return (expm1 / (expm1 + 2)).intrinsic("copysign", x)


def _polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    """The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def log(x: Scalar) -> Scalar:
    """x = 2^n m with m near 1, and log(m) = 2 atanh(s) for s = (m - 1) / (m + 1)."""
    integer, mantissa = (I32, 23) if x.type.size == 4 else (I64, 52)
    bits = x.bits_as(integer)
    n = (bits - x.like(math.sqrt(0.5)).bits_as(integer)) >> mantissa
    excess = (bits - (n << mantissa)).bits_as(x.type) - 1
    s, whole = excess / (excess + 2), n.to(I32).to(x.type)
    series = s * s * _polynomial(s * s, [2 / (2 * k + 3) for k in range(4 if x.type.size == 4 else 10)])
    # 2 s is excess - s * excess, in which the larger term is exact.
    result = whole * _LN2_HIGH + (excess - (s * (excess - series) - whole * _LN2_LOW))
    special = x.is_zero().select(x.like(-math.inf), (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(result, special)


def small_sine(x: Scalar) -> Scalar:
    """For an angle of at most a quarter turn."""
    terms = [(-1) ** k / math.factorial(2 * k + 1) for k in range(7 if x.type.size == 4 else 11)]
    return x * _polynomial(x * x, terms)


def library(name: str) -> Callable[..., Scalar]:
    """A function of the C library. It may set errno, which nothing reads."""

    def call(x: Scalar, *others: Scalar) -> Scalar:
        return x.code.call(name + "f" * (x.type.size == 4), x.type, x, *others, marks="{} memory(none) willreturn")

    return call


def softplus(x: Scalar) -> Scalar:
    return maximum(x, 0) + library("log1p")(exp(-absolute(x)))


def truncated_quotient(a: Scalar, b: Scalar) -> Scalar:
    if a.type.kind != "i":
        return a / b
    # The least integer divided by -1 would trap.
    is_negation = b.compare("eq", -1)
    return is_negation.select(-a, a / is_negation.select(1, b))


def truncated_remainder(a: Scalar, b: Scalar) -> Scalar:
    return a % (b.compare("eq", -1).select(1, b) if a.type.kind == "i" else b)


def _is_power_of_two(b: Scalar) -> bool:
    return b.type.kind == "i" and b.known is not None and b.known > 0 and int(b.known).bit_count() == 1


def _rounds_up(remainder: Scalar, b: Scalar) -> Scalar:
    return remainder.is_set() & ((remainder < 0) ^ (b < 0))


def floor_quotient(a: Scalar, b: Scalar) -> Scalar:
    if a.type.kind == "f":
        return (a / b).intrinsic("floor")
    if _is_power_of_two(b):
        return a >> int(b.known or 0).bit_length() - 1
    return truncated_quotient(a, b) - _rounds_up(truncated_remainder(a, b), b).to(a.type)


def floor_remainder(a: Scalar, b: Scalar) -> Scalar:
    if _is_power_of_two(b):
        return a & (b - 1)
    remainder = truncated_remainder(a, b)
    return _rounds_up(remainder, b).select(remainder + b, remainder)


def power(base: Scalar, exponent: Scalar) -> Scalar:
    if base.type.kind == "f":
        return base.intrinsic("pow", exponent)
    code = base.code
    result, square, left = code.variable(base.like(1)), code.variable(base), code.variable(exponent)
    with code.loop() as end:
        code.jump_unless(left.get() > 0, end)
        result.set((left.get() & 1).is_set().select(result.get() * square.get(), result.get()))
        square.set(square.get() * square.get())
        left.set(left.get() >> 1)
    return result.get()


def shift_count(count: Scalar) -> Scalar:
    return minimum(maximum(count, 0), 8 * count.type.size - 1)


def convert(x: Scalar, target: Type) -> Scalar:
    """A float that does not fit becomes the least integer, as with the processor's own instruction."""
    if x.type.kind != "f" or target.kind != "i":
        return x.to(target)
    limit = 2 ** (8 * target.size - 1)
    return (absolute(x) < float(limit)).select(x.to(target), -limit)
