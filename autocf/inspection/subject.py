"""The function under inspection, whatever decorator it came with."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import tensorflow as tf

from autocf.api.function import Function
from autocf.api.function import function as staged_function
from autocf.errors import Location
from autocf.loader import is_library
from autocf.tf_private import GraphFunction
from autocf.tf_private.substitution import python_of, uses_autograph


class Subject:
    """A function under inspection.

    Attributes:
        python: the function without its `tf.function` or `autocf.function`.
        eager: the same without `autocf.convert` either.
        staged: a new `autocf.function` of it, so that the user's own keeps its traces.
    """

    def __init__(self, target: object) -> None:
        if isinstance(target, type) or not callable(target):
            raise TypeError(f"expected a function, a method or a callable object, not {target!r:.60}")
        options = {}
        python: Callable[..., object] = target
        if isinstance(target, GraphFunction):
            python = python_of(target)
            options = {
                "input_signature": target.input_signature,
                "jit_compile": getattr(target, "jit_compile", getattr(target, "_jit_compile", None)),
                "autograph": target.converts if isinstance(target, Function) else uses_autograph(target),
                "passes": getattr(target, "passes", None),
            }
        self.staged: Any = staged_function(python, **options)
        self.python, self.eager = python, _unconverted(python)
        entry = _entry(self.eager)
        self.name: str = getattr(entry, "__qualname__", type(entry).__name__).rpartition("<locals>.")[2]
        self.location: Location | None = None
        if isinstance(entry, FunctionType) and not is_library(entry):
            self.location = Location(entry.__code__.co_filename, entry.__code__.co_firstlineno)


def _unconverted(function: Callable[..., object]) -> Callable[..., object]:
    if isinstance(function, MethodType):
        return MethodType(_unconverted(function.__func__), function.__self__)
    if isinstance(function, functools.partial):
        return functools.partial(_unconverted(function.func), *function.args, **function.keywords)
    # A decorator copies the attributes of the function that it wraps.
    is_converted = getattr(function, "autocf_converted", None) is function
    return getattr(function, "autocf_original", function) if is_converted else function


def _entry(function: Any) -> Callable[..., object]:
    """The function whose source the user thinks of."""
    if isinstance(function, functools.partial):
        return _entry(function.func)
    if not inspect.isroutine(function) and not hasattr(function, "__wrapped__"):
        function = getattr(function, "call", function.__call__)
    entry: Callable[..., object] = inspect.unwrap(getattr(function, "__func__", function))
    return _entry(entry) if isinstance(entry, MethodType) else entry


def describe_call(name: str, args: tuple[object, ...], kwargs: dict[str, object]) -> str:
    parts = [*map(_describe, args), *(f"{key}={_describe(value)}" for key, value in kwargs.items())]
    return f"{name}({', '.join(parts)})"


def _describe(value: object) -> str:
    if isinstance(value, (list, tuple)):
        return f"[{', '.join([*map(_describe, value[:4]), *['...'] * (len(value) > 4)])}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_describe(item)}' for key, item in value.items())}}}"
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        shape = tf.TensorShape(value.shape)
        return f"{getattr(value.dtype, 'name', value.dtype)}{'[...]' if shape.rank is None else shape.as_list()}"
    return f"{value!r:.40}" if isinstance(value, (str, bytes, int, float, type(None))) else type(value).__name__
