"""Converts the user's functions that a library will call: arguments, and what layers, losses and optimisers hold."""

from __future__ import annotations

import functools
import types
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from autocf.loader import is_library, is_opted_out
from autocf.staging import adoption
from autocf.staging.journal import instances
from autocf.staging.trace import active

_LEAVES = {int, float, bool, str, bytes, type(None), type, types.ModuleType}
# The framework's objects that keep functions for later. Its graphs, datasets and strategies lead everywhere.
_HOLDERS = {"Module", "Operation", "KerasSaveable", "Loss", "AutoTrackable", "Regularizer", "LearningRateSchedule"}


def adopt_callbacks(*values: Any) -> None:
    trace, pending = active(), list(values)
    seen: dict[int, Any] = {}
    while pending and not trace.opted_out:
        value = pending.pop()
        kind = type(value)
        if kind in _LEAVES or id(value) in seen or isinstance(value, tf.Tensor):
            continue
        seen[id(value)] = value
        if kind is types.FunctionType:
            adoption.adopt(value)
            if is_library(value) and not is_opted_out(value) and id(value) not in trace.searched:
                trace.searched[id(value)] = value
                pending += _closed_over(value)
        elif isinstance(value, tf.types.experimental.PolymorphicFunction):
            # `strategy.run` takes the Python function out of ours.
            pending += [value.python_function] if getattr(value, "converts", False) else []
        elif kind is types.MethodType:
            pending += value.__func__, value.__self__
        elif isinstance(value, functools.partial):
            pending += value.func, *value.args, *value.keywords.values()
        elif isinstance(value, (list, tuple, dict)):
            pending += value.values() if isinstance(value, dict) else value
        elif _is_holder(kind):
            if id(value) not in trace.searched:
                trace.searched[id(value)] = value
                adoption.adopt_class(kind)
                pending += _held_by(value)
        else:
            adoption.adopt_class(kind)
            pending += instances.functions_in(value)


@instances.per_class
def _is_holder(kind: type) -> bool:
    return any(instances.is_framework(base) and base.__name__ in _HOLDERS for base in kind.__mro__)


def _held_by(holder: Any) -> Iterable[Any]:
    # A layer's nodes lead to every model that it was ever part of.
    return (value for name, value in vars(holder).items() if not name.endswith(("_nodes", "_nodes_value")))


def _closed_over(function: types.FunctionType) -> Iterable[Any]:
    for cell in function.__closure__ or ():
        try:
            held = cell.cell_contents
        except ValueError:
            continue
        if callable(held):
            yield held
