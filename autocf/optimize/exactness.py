"""Keeps eager's answer where XLA or Grappler would differ from it by more than a rounding."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Program, Value, rewrite

# These turn a difference in the last bit into a whole step.
_STEPS = {"Ceil", "Equal", "Floor", "FloorDiv", "FloorMod", "NotEqual", "Rint", "Round"}
_SIGNS = {"Add": 1, "AddV2": 1, "Sub": -1}
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.7580993408473768


def exact_constants(program: Program) -> Program:
    """Stops x / c from becoming x * (1 / c) before a rounding, and (x + c) - c from becoming x."""
    stepped = {value for step in program.body.walk() if _is_step(step) for value in step.inputs}

    def hidden(builder: Builder, operation: Operation) -> Answer:
        if len(operation.inputs) != 2 or not operation.outputs or not operation.inputs[0].dtype.is_floating:
            return None
        kind, (x, c) = operation.kind, operation.inputs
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
    """Spells out for XLA what TensorFlow's kernels do at NaN, infinity and zero."""
    kind, inputs = operation.kind, operation.inputs
    if not inputs or not inputs[0].dtype.is_floating:
        return None
    if kind in ("Max", "Min"):
        return [builder.call(_nan_if_any, *builder.add(operation), *inputs, operation["keep_dims"])]
    if kind in ("ReciprocalGrad", "RsqrtGrad", "SqrtGrad"):
        return [builder.call(_zero_with, *builder.add(operation), inputs[1])]
    return [builder.call(_SPELLED[kind], *inputs)] if kind in _SPELLED else None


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
