"""Keras variables as arguments of a `tf.function`, which would take each for an array and ask for its value."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import cast

import tensorflow as tf

Arguments = tuple[tuple[object, ...], dict[str, object]]


class _Wrapped(tf.types.experimental.TraceType):
    """Goes into a trace as it is, and selects a trace by the identity of what it holds."""

    def __init__(self, variable: object) -> None:
        self.variable = variable

    def __tf_tracing_type__(self, context: object) -> _Wrapped:
        return self

    def is_subtype_of(self, other: object) -> bool:
        return self == other

    def most_specific_common_supertype(self, others: Sequence[object]) -> _Wrapped | None:
        return self if all(self == other for other in others) else None

    def placeholder_value(self, context: object) -> _Wrapped:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Wrapped) and other.variable is self.variable

    def __hash__(self) -> int:
        return id(self.variable)


def wrap_variables(arguments: Arguments) -> Arguments:
    return _replaced(arguments, getattr(sys.modules.get("keras"), "Variable", _Wrapped), _Wrapped)


def unwrap_variables(arguments: Arguments) -> Arguments:
    return _replaced(arguments, _Wrapped, lambda wrapped: cast(_Wrapped, wrapped).variable)


def _replaced(arguments: Arguments, kind: type, change: Callable[[object], object]) -> Arguments:
    if not any(isinstance(leaf, kind) for leaf in tf.nest.flatten(arguments)):
        return arguments
    return cast(Arguments, tf.nest.map_structure(lambda x: change(x) if isinstance(x, kind) else x, arguments))
