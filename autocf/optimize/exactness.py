"""Keeps eager's answer where XLA or Grappler would differ from it by more than a rounding."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from autocf.lowering.shields import behind_select
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Program, Value, rewrite

# These turn a difference in the last bit into a whole step.
_STEPS = {"Ceil", "Equal", "Floor", "FloorDiv", "FloorMod", "NotEqual", "Rint", "Round"}
_SIGNS = {"Add": 1, "AddV2": 1, "Sub": -1}
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.7580993408473768


def exact_constants(program: Program) -> Program:
    """Hides constants that a compiler would misuse.

    It makes x * (1 / c) of x / c before a rounding, x of (x + c) - c, -x of 0 - x, and a leaky ReLU of max(c * x, x).
    """
    stepped = {value for step in program.body.walk() if _is_step(step) for value in step.inputs}

    def hidden(builder: Builder, operation: Operation) -> Answer:
        if len(operation.inputs) != 2 or not operation.outputs or not operation.inputs[0].dtype.is_floating:
            return None
        kind, (x, c) = operation.kind, operation.inputs
        if kind == "Maximum" and (_is_amplified(builder, x, c) or _is_amplified(builder, c, x)):
            return [builder.call(_SPELLED[kind], x, c)]
        if kind == "Sub" and _is_zero(x) and c.constant is None:
            return builder.add(operation.but(inputs=[builder.call(_opaque, x, c), c]))
        if x.constant is not None or c.constant is None:
            return None
        divides = kind == "FloorDiv" or (kind in ("Div", "RealDiv") and operation.outputs[0] in stepped)
        if (divides and not _has_exact_inverse(c)) or _cancels(builder, operation):
            return builder.add(operation.but(inputs=[x, builder.call(_opaque, c, x)]))
        return None

    return program.with_body(rewrite(program.body, hidden))


def _is_step(operation: Operation) -> bool:
    return operation.kind in _STEPS or (operation.kind == "Cast" and operation.outputs[0].dtype.is_integer)


def _has_exact_inverse(divisor: Value) -> bool:
    return bool((abs(np.frexp(divisor.constant.astype(np.float64))[0]) == 0.5).all())


def _is_zero(value: Value) -> bool:
    return value.constant is not None and not value.constant.any()


def _is_amplified(builder: Builder, product: Value, x: Value) -> bool:
    """Whether it is x times a constant that is no slope of a leaky ReLU."""
    step = builder.source(product, "Mul", "RealDiv", "Div")
    if not step or x not in step.inputs or (factor := step.inputs[step.inputs[0] is x].constant) is None:
        return False
    return step.kind != "Mul" or not ((0 < factor) & (factor <= 1)).all()


def _cancels(builder: Builder, outer: Operation) -> bool:
    inner = builder.source(outer.inputs[0], *_SIGNS)
    if not inner or outer.kind not in _SIGNS or outer.inputs[1].shape != ():
        return False
    terms = zip(inner.inputs, (1, _SIGNS[inner.kind]), strict=True)
    undone = -_SIGNS[outer.kind] * outer.inputs[1].constant
    return any(x.constant is not None and x.shape == () and sign * x.constant == undone for x, sign in terms)


def _opaque(number: tf.Tensor, operand: tf.Tensor) -> tf.Tensor:
    """No compiler sees a constant in this. Where it is another number, the result is NaN either way."""
    return tf.where(tf.math.is_nan(operand), operand, number)


def like_kernels(builder: Builder, operation: Operation) -> Answer:
    """Spells out for XLA what the kernels do at NaN, infinity and zero, and keeps its algebra from changing that."""
    kind, inputs = operation.kind, operation.inputs
    if kind == "Pow" and not _is_square(inputs[1]):
        # XLA makes a * b ** -c of a / b ** c, on integers too, and c * log(abs(b)) of log(b ** c).
        return [builder.call(behind_select, *builder.add(operation))]
    if kind == "Cast" and inputs[0].dtype == tf.bool and operation.outputs[0].dtype.is_floating:
        # It takes a product with such a mask for a select, where 0 * NaN is 0.
        return [builder.call(behind_select, *builder.add(operation))]
    if not inputs or not inputs[0].dtype.is_floating:
        return None
    if kind == "Exp":
        # Merged with what follows, it would not overflow where the kernel does.
        return [builder.call(_opaque, *builder.add(operation), inputs[0])]
    if kind in ("GreaterEqual", "LessEqual") and any(map(_is_zero, inputs)):
        # It holds abs(x) >= 0 to be true of a NaN too.
        return [builder.call(_strictly_or_equal, *inputs[:: 1 if kind == "GreaterEqual" else -1])]
    if kind in ("Max", "Min"):
        return [builder.call(_nan_if_any, *builder.add(operation), *inputs, operation["keep_dims"])]
    if kind in ("ReciprocalGrad", "RsqrtGrad", "SqrtGrad"):
        return [builder.call(_zero_with, *builder.add(operation), inputs[1])]
    return [builder.call(_SPELLED[kind], *inputs)] if kind in _SPELLED else None


def _is_square(exponent: Value) -> bool:
    return exponent.constant is not None and bool((exponent.constant == 2).all())


def _strictly_or_equal(greater: tf.Tensor, lesser: tf.Tensor) -> tf.Tensor:
    return (greater > lesser) | tf.equal(greater, lesser)


def _nan_if_any(extreme: tf.Tensor, numbers: tf.Tensor, axes: tf.Tensor, keeps_axes: bool) -> tf.Tensor:
    has_nan = tf.raw_ops.Any(input=tf.math.is_nan(numbers), axis=axes, keep_dims=keeps_axes)
    return tf.where(has_nan, tf.constant(np.nan, numbers.dtype), extreme)


def _zero_with(result: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.equal(gradient, 0), gradient, result)


_SPELLED = {
    "Maximum": lambda a, b: tf.where((a >= b) | tf.math.is_nan(a), a, b),
    "Minimum": lambda a, b: tf.where((a <= b) | tf.math.is_nan(a), a, b),
    "EluGrad": lambda gradient, y: tf.where(y < 0, gradient * (y + 1), gradient),
    "ReluGrad": lambda gradient, x: tf.where(x > 0, gradient, gradient * 0),
    "Relu6Grad": lambda gradient, x: tf.where((x > 0) & (x < 6), gradient, gradient * 0),
    "SeluGrad": lambda gradient, y: tf.where(y >= 0, gradient * _SELU_SCALE, gradient * (y + _SELU_ALPHA)),
}
