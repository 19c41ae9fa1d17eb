"""Converts the user's functions that a library will call: arguments, and what layers, losses and optimisers hold."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from types import FunctionType, MethodType

from autocf.loader import is_library, is_opted_out
from autocf.objects.classes import functions_in, is_long_data, is_model, is_own
from autocf.objects.protocol import Links, held_by, no_links, per_class, walk
from autocf.staging.conversion import convert_class, convert_function
from autocf.staging.trace import TraceLocal, active
from autocf.tf_private import GraphFunction, keras_calls, structures

# The functions and the library's objects that have been searched.
_searched: TraceLocal[dict[int, object]] = TraceLocal(dict)


def convert_callbacks(root: object) -> None:
    if not active().opted_out:
        for _ in walk([root], lambda value: _search_for(type(value))(value)):
            pass


@per_class
def _search_for(kind: type) -> Links:
    """What converts a value of this class, and gives the values that it leads to."""
    if kind is FunctionType:
        return _function
    if issubclass(kind, (MethodType, functools.partial)):
        return held_by
    if issubclass(kind, (list, tuple, dict)):
        return lambda container: () if is_long_data(container) else held_by(container)
    if issubclass(kind, GraphFunction):
        # `strategy.run` takes the Python function out of ours.
        return lambda staged: [staged.python_function] if getattr(staged, "converts", False) else ()
    # The framework's graphs, datasets and strategies keep functions too, but lead everywhere.
    if is_model(kind) or issubclass(kind, (structures.AutoTrackable, *keras_calls.configured_classes())):
        return _holder
    is_callable = any("__call__" in vars(base) for base in kind.__mro__)
    return _other if is_own(kind) or (is_callable and kind is not type) else no_links


def _is_new(value: object) -> bool:
    return id(value) not in _searched() and _searched().setdefault(id(value), value) is value


def _function(function: FunctionType) -> Iterable[object]:
    if not _is_new(function):
        return ()
    convert_function(function)
    # Keras wraps some methods of each instance in a closure.
    cells = function.__closure__ or () if is_library(function) and not is_opted_out(function) else ()
    return [held for cell in cells for held in held_by(cell) if callable(held)]


def _other(value: object) -> Iterable[object]:
    convert_class(type(value))
    return functions_in(value)


def _holder(holder: object) -> Iterable[object]:
    if not _is_new(holder):
        return ()
    convert_class(type(holder))
    # A layer's nodes lead to every model that it was ever part of.
    fields = (value for name, value in vars(holder).items() if not name.endswith(("_nodes", "_nodes_value")))
    return [value for value in fields if _search_for(type(value)) is not no_links]
