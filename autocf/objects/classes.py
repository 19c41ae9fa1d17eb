"""Whose a class is, and what its members stand for."""

from __future__ import annotations

import dataclasses
import functools
import io
import queue
import random
import threading
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
import wrapt

from autocf.loader import is_library
from autocf.objects.protocol import per_class
from autocf.tf_private import GraphFunction, keras_calls

_FRAMEWORKS = ("tensorflow", "keras", "tf_keras", "tensorflow_probability")
_CLOSED_MODULES = ("logging", "threading", "_thread", "typing", "abc", "unittest", "_pytest", "pandas", "re", "autocf")
_INTERFACES = ("abc", "typing", "collections.abc")
# The last is that of an `ExitStack`.
_OF_A_CONTAINER = ("__len__", "pop_all")
# Most fields of a library's objects are of these, and the test of a class is quick.
SCALARS = frozenset({bool, int, str, type(None)})
# A container with more items is taken for data.
LONG = 256
RANDOM_SOURCES = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)


def package_of(thing: object) -> str:
    module = getattr(thing, "__module__", None)
    return module.partition(".")[0] if isinstance(module, str) else ""


def is_framework(thing: object) -> bool:
    return package_of(thing) in _FRAMEWORKS


@per_class
def is_built_on_framework(kind: type) -> bool:
    return any(map(is_framework, kind.__mro__))


def is_variable(value: object) -> bool:
    return isinstance(value, tf.Variable) or _is_keras_variable(type(value))


@per_class
def _is_keras_variable(kind: type) -> bool:
    return issubclass(kind, keras_calls.variable_classes())


@per_class
def is_model(kind: type) -> bool:
    """Whether it is a module, layer, optimiser or metric: something that owns variables."""
    return issubclass(kind, (tf.Module, *keras_calls.saveable_classes()))


@per_class
def is_own(kind: type) -> bool:
    """Whether the class is the user's, or one of ours that stands in for the user's code."""
    # Before Python 3.12, `make_dataclass` names its classes after `types`.
    is_made = kind.__module__ == "types" and dataclasses.is_dataclass(kind)
    return not is_library(kind) or is_made or "autocf_is_own" in vars(kind)


def own_bases(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if is_own(base)] if is_own(kind) else []


def is_long_data(value: object) -> bool:
    """Whether it is a long container whose first item is no function, layer or variable."""
    if not isinstance(value, (list, tuple, dict)) or len(value) <= LONG:
        return False
    first = next(iter(value.values() if isinstance(value, dict) else value))
    return not (callable(first) or is_model(type(first)) or is_variable(first))


@per_class
def is_closed(kind: type) -> bool:
    """Whether what such an object holds is a library's affair, as the results in a cache are."""
    return (
        (is_library(kind) and package_of(kind) in _CLOSED_MODULES) or is_framework(kind) or hasattr(kind, "cache_clear")
    )


@per_class
def is_plain_class(kind: type) -> bool:
    """Whether its attributes are all there is to such an object."""
    is_bare = kind is types.SimpleNamespace or issubclass(kind, BaseException)
    return (is_bare or has_only_own_bases(kind)) and not hasattr(kind, "__del__")


@per_class
def has_only_own_bases(kind: type) -> bool:
    return all(is_own(base) or base.__module__ in _INTERFACES for base in kind.__mro__[:-1])


@per_class
def is_consumable(kind: type) -> bool:
    """Whether using such an object moves it on for good: an iterator, a file, a queue, a hash or a random source."""
    if issubclass(kind, (*RANDOM_SOURCES, io.IOBase, queue.SimpleQueue, queue.Queue)):
        return True
    is_open = is_own(kind) or is_framework(kind)
    return (issubclass(kind, Iterator) or hasattr(kind, "hexdigest")) and not is_open


@per_class
def reads_own_contents(kind: type) -> bool:
    """Whether it is a library's container written in Python, whose unconverted methods look into its fields."""
    bases = (base for base in kind.__mro__ if not is_own(base) and base.__module__ != "collections.abc")
    methods = (vars(base).get(name) for base in bases if not is_framework(base) for name in _OF_A_CONTAINER)
    return not issubclass(kind, (list, dict)) and any(type(method) is types.FunctionType for method in methods)


def attributes_of(instance: object) -> dict[str, Any]:
    """Its `__dict__`, past any `__getattribute__`."""
    if issubclass(kind := type(instance), (threading.local, wrapt.ObjectProxy)):
        return getattr(instance, "__dict__", {})
    found: dict[str, Any] = object.__getattribute__(instance, "__dict__") if kind.__dictoffset__ else {}
    return found


def functions_in(member: object) -> list[object]:
    """The functions behind a descriptor or a decorator's wrapper."""
    if isinstance(member, property):
        return [part for part in (member.fget, member.fset, member.fdel) if part]
    if isinstance(member, (staticmethod, classmethod)):
        return [member.__func__]
    if isinstance(member, (functools.cached_property, functools.partialmethod)):
        return [member.func]
    if type(member) is types.FunctionType:
        return [member]
    # A `tf.function` has its own converter, or was told to have none.
    if not callable(member) or isinstance(member, (type, types.MethodType, GraphFunction)):
        return []
    if issubclass(type(member), (wrapt.FunctionWrapper, wrapt.BoundFunctionWrapper)):
        return [member.__wrapped__, member._self_wrapper]  # type: ignore[attr-defined]
    # Made with `tf.custom_gradient`, `functools.lru_cache` and the like.
    return [inner] if (inner := attributes_of(member).get("__wrapped__")) is not None else []


def is_dispatcher(function: object) -> bool:
    """Whether `functools.singledispatch` made it."""
    return (
        type(function) is types.FunctionType
        and function.__globals__ is vars(functools)
        and "registry" in vars(function)
    )
