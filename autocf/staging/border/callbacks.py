"""Converts the user's functions that a library will call: arguments, and what layers, losses and optimisers hold."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from autocf.loader import is_library, is_opted_out
from autocf.staging import adoption
from autocf.staging.journal import instances
from autocf.staging.trace import active

# The framework's objects that keep functions for later. Its graphs, datasets and strategies lead everywhere.
_HOLDERS = {"Module", "Operation", "KerasSaveable", "Loss", "AutoTrackable", "Regularizer", "LearningRateSchedule"}


def adopt_callbacks(root: Any) -> None:
    trace, pending = active(), [root]
    seen: dict[int, Any] = {}
    while pending and not trace.opted_out:
        value = pending.pop()
        if (search := _search_for(type(value))) is not None and id(value) not in seen:
            seen[id(value)] = value
            pending += search(value)


@instances.per_class
def _search_for(kind: type) -> Callable[[Any], Iterable[Any]] | None:
    """What adopts a value of this class, and gives the values that it leads to."""
    if kind is types.FunctionType:
        return _function
    if kind is types.MethodType:
        return lambda method: (method.__func__, method.__self__)
    if issubclass(kind, functools.partial):
        return lambda call: (call.func, *call.args, *call.keywords.values())
    if issubclass(kind, (list, tuple, dict)):
        return (lambda items: items.values()) if issubclass(kind, dict) else iter
    if issubclass(kind, tf.types.experimental.PolymorphicFunction):
        # `strategy.run` takes the Python function out of ours.
        return lambda staged: [staged.python_function] if getattr(staged, "converts", False) else ()
    if any(instances.is_framework(base) and base.__name__ in _HOLDERS for base in kind.__mro__):
        return _holder
    is_callable = any("__call__" in vars(base) for base in kind.__mro__)
    return _other if instances.is_own(kind) or (is_callable and kind is not type) else None


def _is_new(value: Any) -> bool:
    searched = active().searched
    return id(value) not in searched and searched.setdefault(id(value), value) is value


def _function(function: types.FunctionType) -> Iterable[Any]:
    if not _is_new(function):
        return ()
    adoption.adopt(function)
    # Keras wraps some methods of each instance in a closure.
    return _closed_over(function) if is_library(function) and not is_opted_out(function) else ()


def _other(value: Any) -> Iterable[Any]:
    adoption.adopt_class(type(value))
    return instances.functions_in(value)


def _holder(holder: Any) -> Iterable[Any]:
    if not _is_new(holder):
        return ()
    adoption.adopt_class(type(holder))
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
