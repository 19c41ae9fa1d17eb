"""CPython's arithmetic on float64 tensors, where TensorFlow's differs from it by more than the last bit."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from autocf.lowering.disguises import hide_beside
from autocf.staging.checks import ACCOUNTED, insist
from autocf.staging.control.branches import require

# The powers of ten that a float64 holds exactly.
_POWERS = [10.0**digits for digits in range(23)]
_LOW_HALF = 2**27 - 1


def defined(result: tf.Tensor, operands: Sequence[tf.Tensor], at_infinity: type[Exception] | None) -> tf.Tensor:
    """The rule of `math`: a NaN or an infinity is an error, unless an operand was one."""
    has_nan = functools.reduce(tf.logical_or, map(tf.math.is_nan, operands))
    require(has_nan | ~tf.math.is_nan(result), "math domain error", ValueError)
    if at_infinity:
        require_finite(result, operands, at_infinity)
    return result


def require_finite(result: tf.Tensor, operands: Sequence[tf.Tensor], error: type[Exception]) -> None:
    has_infinity = functools.reduce(tf.logical_or, map(tf.math.is_inf, operands))
    message = "math domain error" if error is ValueError else "math range error"
    require(has_infinity | ~tf.math.is_inf(result), message, error)


def remainder(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Exact, with the sign of `a`."""
    return copysign(tf.abs(a) % tf.abs(b), a)


def copysign(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.bitcast(b, tf.int64) < 0, -tf.abs(a), tf.abs(a))


def floor_divided(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """`1.0 // 0.1` is 9, though `1.0 / 0.1` rounds to 10."""
    rest = remainder(a, b)
    towards_zero = tf.round((a - rest) / b)
    return tf.where(tf.not_equal(rest, 0) & tf.not_equal(rest < 0, b < 0), towards_zero - 1, towards_zero)


def rounded(x: tf.Tensor, digits: tf.Tensor) -> tf.Tensor:
    """`round(0.15, 1)` is 0.1: the product with 10 is a tie only after its own rounding."""
    insist(tf.abs(digits) < len(_POWERS), "`round` is given more digits than a graph can round to")
    scale = tf.gather(tf.constant(_POWERS, tf.float64), tf.minimum(tf.abs(digits), len(_POWERS) - 1), name=ACCOUNTED)
    # A compiler would multiply by the inverse of a constant.
    scale = hide_beside(scale, x)
    scaled = tf.where(digits < 0, x / scale, x * scale)
    excess = tf.where(digits < 0, remainder(x, scale) - copysign(scale / 2, x), _lost_in_product(x, scale))
    is_false_tie = tf.equal(scaled - tf.floor(scaled), 0.5) & tf.not_equal(excess, 0)
    whole = tf.where(is_false_tie, scaled + tf.sign(excess) / 2, tf.round(scaled))
    return tf.where(tf.abs(scaled) < 2.0**52, tf.where(digits < 0, whole * scale, whole / scale), x)


def _lost_in_product(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Dekker's method: the products of halves are exact."""
    a_high, b_high = (tf.bitcast(tf.bitcast(x, tf.int64) & ~_LOW_HALF, tf.float64) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    return a_low * b_low - (a * b - a_high * b_high - a_low * b_high - a_high * b_low)


def hypot(*sides: tf.Tensor) -> tf.Tensor:
    """Scaled by a power of two, which is exact, so that no square overflows or vanishes."""
    lengths = tf.abs(tf.stack(sides))
    one = tf.ones([], tf.float64)
    scale = tf.where(tf.reduce_any(lengths > 2.0**500), one * 2.0**-600, one)
    scale = tf.where(tf.reduce_all(lengths < 2.0**-500), one * 2.0**600, scale)
    length = tf.sqrt(tf.reduce_sum(tf.square(lengths * scale))) / scale
    return tf.where(tf.reduce_any(tf.math.is_inf(lengths)), one * math.inf, length)


def logarithm(x: tf.Tensor, base: float) -> tf.Tensor:
    """Exact on the powers of the base, as Python's is: `floor` often follows."""
    result = tf.math.log(x) / math.log(base)
    return tf.where(tf.equal(tf.pow(tf.constant(base, x.dtype), tf.round(result)), x), tf.round(result), result)


def compared(relation: Callable[..., tf.Tensor], whole: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    """An integer over 2**53 may round to the float that it is compared with."""
    nearest = tf.cast(whole, tf.float64)
    # What the rounding took away. Near 2**63 only its sign is right, which is all that counts.
    lost = tf.where(nearest < 2.0**63, whole - tf.cast(nearest, tf.int64), -tf.ones_like(whole))
    return tf.where(tf.equal(nearest, real), relation(lost, 0), relation(nearest, real))
