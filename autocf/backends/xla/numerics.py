"""Writes out for XLA what the kernels do at NaN, infinity and zero, and keeps its algebra from changing that."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from autocf.backends.exactness import maximum
from autocf.lowering.disguises import hide_beside, hide_origin
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Value

Legalization = Callable[[Builder, Operation], Value | None]

# XLA sees through these to the operation before.
_TRANSPARENT = "BroadcastTo", "ExpandDims", "Identity", "Neg", "Reshape", "Squeeze", "StridedSlice", "Transpose"
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.7580993408473768


def like_kernels(builder: Builder, operation: Operation) -> Answer:
    legalize = _LEGALIZATIONS.get(operation.kind)
    result = legalize(builder, operation) if legalize else None
    return None if result is None else [result]


def _power(builder: Builder, power: Operation) -> Value | None:
    """XLA makes a * b ** -c of a / b ** c, on integers too, and c * log(abs(b)) of log(b ** c)."""
    return None if power.inputs[1].is_all(2) else builder.call(hide_origin, *builder.add(power))


def _rounded_operands(*merged: str) -> Legalization:
    """For an operation that XLA would merge with these producers of its operands, skipping their rounding.

    It contracts a product and a sum, so that a * a - b * b of equal values is not zero. It makes x / (a * b) of
    x / a / b, which can overflow.
    """

    def legalize(builder: Builder, operation: Operation) -> Value | None:
        inputs = [builder.call(_rounded, x) if _comes_from(builder, x, merged) else x for x in operation.inputs]
        return None if tuple(inputs) == operation.inputs else builder.add(operation.but(inputs=inputs))[0]

    return legalize


def _rounded(number: tf.Tensor) -> tf.Tensor:
    """The same number. The select changes only the sign of a NaN, but neither XLA nor LLVM can drop it."""
    return tf.where(tf.math.is_nan(number), -number, number)


def _comes_from(builder: Builder, value: Value, kinds: tuple[str, ...]) -> bool:
    while step := builder.source(value, *_TRANSPARENT):
        value = step.inputs[0]
    return builder.source(value, *kinds) is not None


def _mask(builder: Builder, cast: Operation) -> Value | None:
    """XLA takes a product with a mask for a select, where 0 * NaN is 0."""
    is_mask = cast.inputs[0].dtype == tf.bool and cast.outputs[0].dtype.is_floating
    return builder.call(hide_origin, *builder.add(cast)) if is_mask else None


def _exponential(builder: Builder, exponential: Operation) -> Value:
    """Merged with what follows, it would not overflow where the kernel does."""
    return builder.call(hide_beside, *builder.add(exponential), *exponential.inputs)


def _sign_test(builder: Builder, comparison: Operation) -> Value | None:
    """XLA holds abs(x) >= 0 to be true of a NaN too."""
    operands = comparison.inputs[:: 1 if comparison.kind == "GreaterEqual" else -1]
    return builder.call(_greater_or_equal, *operands) if any(x.is_all(0) for x in operands) else None


def _extreme(builder: Builder, reduction: Operation) -> Value:
    return builder.call(_nan_if_any, *builder.add(reduction), *reduction.inputs, reduction["keep_dims"])


def _gradient_at_pole(builder: Builder, gradient: Operation) -> Value:
    return builder.call(_zero_with, *builder.add(gradient), gradient.inputs[1])


def _greater_or_equal(greater: tf.Tensor, lesser: tf.Tensor) -> tf.Tensor:
    return (greater > lesser) | tf.equal(greater, lesser)


def _nan_if_any(extreme: tf.Tensor, numbers: tf.Tensor, axes: tf.Tensor, keeps_axes: bool) -> tf.Tensor:
    has_nan = tf.raw_ops.Any(input=tf.math.is_nan(numbers), axis=axes, keep_dims=keeps_axes)
    return tf.where(has_nan, tf.constant(np.nan, numbers.dtype), extreme)


def _zero_with(result: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.equal(gradient, 0), gradient, result)


def _formula(formula: Callable[..., tf.Tensor]) -> Legalization:
    return lambda builder, operation: builder.call(formula, *operation.inputs)


def _on_floats(legalize: Legalization) -> Legalization:
    return lambda builder, operation: legalize(builder, operation) if operation.inputs[0].dtype.is_floating else None


_ON_FLOATS: dict[str, Legalization] = {
    "Exp": _exponential,
    **dict.fromkeys(
        ("Add", "AddN", "AddV2", "BiasAdd", "Sub"), _rounded_operands("Mul", "Square", "SquaredDifference", "Pow")
    ),
    **dict.fromkeys(("Div", "RealDiv"), _rounded_operands("Div", "RealDiv", "Reciprocal")),
    **dict.fromkeys(("GreaterEqual", "LessEqual"), _sign_test),
    **dict.fromkeys(("Max", "Min"), _extreme),
    **dict.fromkeys(("ReciprocalGrad", "RsqrtGrad", "SqrtGrad"), _gradient_at_pole),
    "Maximum": _formula(maximum),
    "Minimum": _formula(lambda a, b: tf.where((a <= b) | tf.math.is_nan(a), a, b)),
    # The XLA of TensorFlow 2.20 makes 0 of NaN.
    "Relu6": _formula(lambda x: tf.where(tf.math.is_nan(x), x, tf.clip_by_value(x, 0, 6))),
    "EluGrad": _formula(lambda gradient, y: tf.where(y < 0, gradient * (y + 1), gradient)),
    "ReluGrad": _formula(lambda gradient, x: tf.where(x > 0, gradient, gradient * 0)),
    "Relu6Grad": _formula(lambda gradient, x: tf.where((x > 0) & (x < 6), gradient, gradient * 0)),
    "SeluGrad": _formula(lambda gradient, y: tf.where(y >= 0, gradient * _SELU_SCALE, gradient * (y + _SELU_ALPHA))),
}
_LEGALIZATIONS = {"Pow": _power, "Cast": _mask, **{kind: _on_floats(each) for kind, each in _ON_FLOATS.items()}}
