"""Assertions, and operations that give back their input."""

from __future__ import annotations

import tensorflow as tf

from autocf.backends.native.indices import positions
from autocf.backends.native.rules.table import Context, is_native, rule
from autocf.backends.native.runtime import bridge
from autocf.backends.native.values import Held, Registers, Stored
from autocf.program import Operation


@rule("Assert", any_type=True, takes=lambda x: x.inputs[0].shape == ())
def _assertion(context: Context, operation: Operation) -> list[Held]:
    """The kernel runs only to fail, and so to write the message.

    TensorFlow leaks memory for each kernel that fails. So the one string of a staged `raise` goes straight to Python.
    """
    condition, text = context.held(operation.inputs[0]), operation.inputs[1:]
    assert isinstance(condition, Registers)
    with context.code.when(~condition.items[0], usually=False):
        if [(value.dtype, value.shape) for value in text] == [(tf.string, ())]:
            context.call[bridge.FAILED_TEXT] = context.boxed(context.held(text[0]))
            context.check(False)
        else:
            context.call_kernel(operation)
        context.code.leave("unreachable")
    return []


@rule("Identity", "IdentityN", "PreventGradient", "Snapshot", "StopGradient", any_type=True, updates=True)
def _identity(context: Context, operation: Operation) -> list[Held]:
    return [context.take(value) for value in operation.inputs]


def _says_its_shape(operation: Operation) -> bool:
    wanted, (result,) = operation["shape"], operation.outputs
    return is_native(result) and tf.TensorShape(result.shape).is_subtype_of(tf.TensorShape(wanted))


@rule("EnsureShape", takes=_says_its_shape)
def _ensure_shape(context: Context, operation: Operation, source: Stored) -> Held:
    """Every result is checked against its type."""
    return source


@rule("CheckNumerics", "CheckNumericsV2")
def _check_numerics(context: Context, operation: Operation, source: Stored) -> Held:
    are_finite = context.code.variable(context.code.constant(0).is_zero())
    for position in positions(context.code, source.dims):
        are_finite.set(are_finite.get() & (source.at(position).intrinsic("fabs") < float("inf")))
    context.decline_unless(are_finite.get())
    return source
