"""Sorts callees: the user's are converted, builtins have overloads, and all others lie across the boundary."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import threading
import types
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from types import FunctionType
from typing import Any

import tensorflow as tf

from autocf import loader
from autocf.errors.source import NOT_CONVERTIBLE
from autocf.errors.staging import NEEDS_VALUE
from autocf.loader import is_opted_out
from autocf.objects.classes import has_only_own_bases, is_dispatcher, is_own, package_of
from autocf.objects.protocol import walk
from autocf.overloads.boundary.arguments import name_of
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.boundary.effects import Effect, effect_of, receiver_of
from autocf.overloads.syntax.classes import class_of
from autocf.overloads.table import overload_of
from autocf.signals import Signal, current
from autocf.staging import conversion
from autocf.staging.control import handlers
from autocf.staging.control.coroutines import stepped_call
from autocf.staging.control.generators import used
from autocf.staging.control.iterables import Watched
from autocf.staging.control.raising import location_of
from autocf.staging.control.splitting import split, splitting
from autocf.staging.conversion import obstacles
from autocf.staging.heap.access import expose
from autocf.staging.heap.escapes import refuse_guesses_in
from autocf.staging.trace import active, observe, refusal
from autocf.staging.values.dynamic_list import SEQUENCES, DynamicList
from autocf.staging.values.staged import Poison, Staged
from autocf.staging.values.text import as_message
from autocf.staging.values.union import GuardedUnion, narrow

# They only hold or pass on what they are given, so they may be given staged values.
_HOLDING_PACKAGES = ("autocf", "typing", "_operator", "operator")
_HOLDERS = {*map(id, (types.SimpleNamespace, slice, super, object, property, functools.partial, locals, globals))}
_HOLDERS |= {*map(id, (dataclasses.field, collections.namedtuple, divmod, abs))}
_OF_A_NAMED_TUPLE = ("_replace", "_make", "_asdict")
# Taking one for the length of a block leaves nothing behind.
_LOCKS = (type(threading.Lock()), type(threading.RLock()), threading.Condition, threading.Semaphore)


def call(function: object) -> Any:
    function = narrow(function)
    kind = type(function)
    if kind is GuardedUnion:
        return lambda *args, **kwargs: split(function, lambda each: call(each)(*args, **kwargs), [args, kwargs])
    if kind is types.MethodType and type(function.__self__) is GuardedUnion and loader.is_library(function.__func__):
        # The balancer makes one method of several with the same function, but a library cannot take a union.
        on_each = splitting(lambda owner, *args, **kwargs: call(kind(function.__func__, owner))(*args, **kwargs))
        return functools.partial(on_each, function.__self__)
    if issubclass(kind, Poison):
        function._refuse()
    if kind is types.MethodDescriptorType and function.__objclass__ in (*SEQUENCES, dict):
        return splitting(lambda owner, *args, **kwargs: call(function.__get__(owner))(*args, **kwargs))
    if kind is functools.partial:
        return functools.partial(call(function.func), *function.args, **function.keywords)
    if is_dispatcher(function):
        return splitting(
            lambda first, /, *args, **kwargs: call(function.dispatch(class_of(first)))(first, *args, **kwargs),
            [function],
        )
    if kind is types.MethodType and type(function.__self__) is Watched:
        return functools.partial(call(function.__func__), function.__self__)
    if (overload := overload_of(function)) is not None:
        return overload
    code = _python_behind(function)
    if code is not None and conversion.is_convertible(code):
        conversion.convert_function(code)
        return (
            functools.partial(call_foreign, function)
            if code.__code__ in obstacles()
            else stepped_call(function) or function
        )
    if _walks_its_arguments(function, code):
        return lambda *args, **kwargs: function(*map(used, args), **kwargs)
    if isinstance(function, type) and issubclass(function, BaseException):
        return lambda *args, **kwargs: function(*map(as_message, args), **kwargs)
    if isinstance(function, type) and (issubclass(function, tuple) or has_only_own_bases(function)):
        return function
    if _only_holds(function, code) or not callable(function):
        return function
    if effect_of(function) is Effect.TRACE_TIME:
        observe("python", what=package_of(code or function).lstrip("_"))
        return function
    if code is not None:
        conversion.convert_function(code)
        if code.__globals__ is vars(contextlib):
            return function
    return functools.partial(call_foreign, function)


def _only_holds(function: object, code: FunctionType | None) -> bool:
    if code is None:
        is_errors = isinstance(receiver_of(function), BaseException) and name_of(function) == "__init__"
        return is_errors or id(function) in _HOLDERS or package_of(function) in _HOLDING_PACKAGES
    package = code.__globals__.get("__name__", "").partition(".")[0]
    is_named_tuples = package == "collections" and code.__name__ in _OF_A_NAMED_TUPLE
    return not is_opted_out(code) and (id(function) in _HOLDERS or package in _HOLDING_PACKAGES or is_named_tuples)


def _walks_its_arguments(function: object, code: object) -> bool:
    """Of the callees that may be given staged values, those that would move an iterator on."""
    if isinstance(function, type):
        return issubclass(function, tuple) and not hasattr(function, "_fields")
    is_operator = getattr(function, "__module__", None) in ("operator", "_operator")
    return is_operator or code is Watched.__next__ or getattr(code, "__name__", "") == "_make"


def _python_behind(function: Any) -> Any:
    """The Python function that a call enters first, if there is one."""
    if type(function) is types.MethodType:
        conversion.convert_class(type(function.__self__))
        return _python_behind(function.__func__)
    if type(function) is types.FunctionType:
        return function
    is_class = isinstance(function, type)
    conversion.convert_class(kind := function if is_class else type(function))
    entry = getattr(kind, "__init__" if is_class else "__call__", None)
    return entry if type(entry) is types.FunctionType and not (is_class and has_only_own_bases(kind)) else None


def unconverted(target: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """Runs a function under `do_not_convert`."""
    trace, staged = active(), current.staged
    expose([target, args, kwargs], unconverted=True)
    refuse_guesses_in([target, args, kwargs])
    before = trace.opted_out, trace.in_library
    trace.opted_out, trace.in_library, current.staged = True, True, None
    try:
        return target(*args, **kwargs)
    except tf.errors.OperatorNotAllowedInGraphError as error:
        cause = f"`{name_of(target)}` is marked `do_not_convert`, and branches or loops on a tensor"
        raise refusal(NOT_CONVERTIBLE, cause, location_of(error)) from error
    finally:
        (trace.opted_out, trace.in_library), current.staged = before, staged


def class_body(reads: FunctionType) -> None:
    """Before a class body, which is not converted. `reads` is a closure over the variables that the body reads."""
    if any(type(each) in (GuardedUnion, DynamicList) for each in walk(reads.__closure__ or ())):
        raise refusal(NEEDS_VALUE, "the body of this class reads a list or a value that a tensor decides")


def with_(manager: Any, body: Callable[..., object], dead: Collection[str]) -> Signal:
    """`with`, whose entry and exit are foreign calls if the manager is a file, a connection or their like."""
    kind = type(manager)
    is_foreign = not is_own(kind) and hasattr(kind, "__exit__") and not issubclass(kind, (Staged, *_LOCKS))
    is_impure = is_foreign and effect_of(manager.__exit__) is Effect.UNKNOWN
    return handlers.with_(_Foreign(manager) if is_impure else manager, body, dead)


class _Foreign:
    def __init__(self, manager: AbstractContextManager[object]) -> None:
        self._manager = manager

    def __enter__(self) -> object:
        return call_foreign(self._manager.__enter__)

    def __exit__(self, *error: object) -> object:
        return call_foreign(self._manager.__exit__, *error)
