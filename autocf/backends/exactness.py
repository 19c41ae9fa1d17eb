"""Hides the constants with which XLA or Grappler would part from eager by more than a rounding."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from autocf.lowering.disguises import hide_beside
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Program, Value, rewrite

# These turn a difference in the last bit into a whole step.
_STEPS = {"Ceil", "Equal", "Floor", "FloorDiv", "FloorMod", "NotEqual", "Rint", "Round"}
_SIGNS = {"Add": 1, "AddV2": 1, "Sub": -1}


def exact_constants(program: Program) -> Program:
    """Hides constants that a compiler would misuse.

    It makes x * (1 / c) of x / c before a rounding, x of (x + c) - c, -x of 0 - x, and a leaky ReLU of max(c * x, x).
    """
    if program.backend == "native":
        return program
    stepped = {value for step in program.body.walk() if _is_step(step) for value in step.inputs}

    def hidden(builder: Builder, operation: Operation) -> Answer:
        if len(operation.inputs) != 2 or not operation.outputs or not operation.inputs[0].dtype.is_floating:
            return None
        kind, (x, c) = operation.kind, operation.inputs
        if kind == "Maximum" and (_is_amplified(builder, x, c) or _is_amplified(builder, c, x)):
            return [builder.call(maximum, x, c)]
        if kind == "Sub" and x.is_all(0) and c.constant is None:
            return builder.add(operation.but(inputs=[builder.call(hide_beside, x, c), c]))
        if x.constant is not None or c.constant is None:
            return None
        divides = kind == "FloorDiv" or (kind in ("Div", "RealDiv") and operation.outputs[0] in stepped)
        if (divides and not _has_exact_inverse(c)) or _cancels(builder, operation):
            return builder.add(operation.but(inputs=[x, builder.call(hide_beside, c, x)]))
        return None

    return program.with_body(rewrite(program.body, hidden))


def maximum(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """As the kernel, in a form that no compiler takes for an activation."""
    return tf.where((a >= b) | tf.math.is_nan(a), a, b)


def _is_step(operation: Operation) -> bool:
    return operation.kind in _STEPS or (operation.kind == "Cast" and operation.outputs[0].dtype.is_integer)


def _has_exact_inverse(divisor: Value) -> bool:
    return bool((abs(np.frexp(divisor.array.astype(np.float64))[0]) == 0.5).all())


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
    undone = -_SIGNS[outer.kind] * outer.inputs[1].array
    return any(x.constant is not None and x.shape == () and sign * x.constant == undone for x, sign in terms)
