"""Arithmetic on a tensor that is a Python number on some paths: there a division by zero raises, and nothing wraps."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from autocf.lowering.regions import is_symbolic
from autocf.signals import Thunk
from autocf.staging.checks import insist
from autocf.staging.control.branches import require
from autocf.staging.registry import Predicate
from autocf.staging.trace import active, local
from autocf.staging.values.mixed import Mixed, as_mixed, where_number
from autocf.staging.values.weak import Weak, is_number, least_of, tensor_of
from autocf.tf_private import tracing

_DIVISIONS = ("truediv", "floordiv", "mod")

MIXED_OPERATORS = ("add", "sub", "mul", "pow", *_DIVISIONS)


def computed(name: str, operands: tuple[object, ...], compute: Thunk) -> tf.Tensor:
    """An operator's result, which is a Python number wherever all its operands are."""
    registry, flags = active().registry, list(map(where_number, operands))
    if any(flag is not None and registry.decide(flag) is False for flag in flags):
        return compute()
    on_numbers = None if any(flag is None for flag in flags) else registry.and_(flags[0], flags[-1])
    with tf.control_dependencies(_check_divisor(operands[1], on_numbers) if name in _DIVISIONS else []):
        result = compute()
    if result is not NotImplemented and (
        name == "pow"
        or (name in ("add", "sub", "mul") and result.dtype.is_integer and (name == "mul" or on_numbers is not None))
    ):
        _check_range(name, operands, result.dtype, on_numbers)
    return as_mixed(result, on_numbers)


def _check_range(name: str, operands: tuple[object, ...], dtype: tf.DType, on_numbers: Predicate | None) -> None:
    """Python's integers do not wrap, and its powers raise or turn complex."""
    if dtype.is_complex or (dtype.is_floating and type(operands[1]) is int and operands[1] >= 0):
        return
    a, b = (tensor_of(x, tf.float64) if is_number(x) else tf.cast(x, tf.float64) for x in operands)
    a, b = tf.stop_gradient(a), tf.stop_gradient(b)
    holds = tf.reduce_all((tf.abs(getattr(operator, name)(a, b)) <= float(dtype.max)) | ~tf.math.is_finite(a + b))
    cause = f"Python numbers give a result here that {dtype.name} cannot hold, and on other paths one is such a tensor"
    insist(holds if on_numbers is None else holds | tf.logical_not(on_numbers), cause)


def _check_divisor(divisor: object, on_numbers: Predicate | None) -> list[tf.Operation]:
    if is_symbolic(divisor):
        is_nonzero = tf.reduce_any(tf.not_equal(divisor, 0))
    elif type(divisor) is Weak and least_of(divisor) != 1:
        is_nonzero = tf.cast(divisor.tensor, tf.bool)
    elif type(divisor) is Weak or divisor:
        return []
    else:
        is_nonzero = tf.constant(False)
    if on_numbers is None:
        return [insist(is_nonzero, "this divides by zero, and the graph cannot tell if it divides Python numbers")]
    return require(is_nonzero | tf.logical_not(on_numbers), "division by zero", ZeroDivisionError)


def _operator(name: str, is_reflected: bool = False) -> Callable[..., object]:
    inherited = getattr(tracing.SymbolicTensor, f"__{'r' * is_reflected}{name}__")

    def method(self: Mixed, *other: object) -> Any:
        if is_reflected and type(other[0]) is tracing.SymbolicTensor:
            # Python asks a subclass first.
            return NotImplemented
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if local.trace is None or caller.startswith(("tensorflow.", "keras.", "tf_keras.")):
            return inherited(self, *other)
        return computed(name, (*other, self) if is_reflected else (self, *other), lambda: inherited(self, *other))

    return method


def _install() -> None:
    for name in MIXED_OPERATORS:
        setattr(Mixed, f"__{name}__", _operator(name))
        setattr(Mixed, f"__r{name}__", _operator(name, is_reflected=True))
    for name in ("neg", "abs"):
        setattr(Mixed, f"__{name}__", _operator(name))


_install()
