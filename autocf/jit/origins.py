"""An origin says where a call finds a value: a path from an argument, a global or the result of an impure call."""

from __future__ import annotations

import inspect
import itertools
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any, NamedTuple

from autocf.objects.instances import read_named
from autocf.objects.protocol import parts_of, read_fields
from autocf.objects.records import function_parts
from autocf.tf_private import structures

_CONTAINERS = OrderedDict, dict, structures.TrackedList, list, tuple, deque, set, frozenset


class Weakly:
    """Holds an object without keeping it alive, if its type allows that. Compares by identity."""

    def __init__(self, value: object) -> None:
        self.key = id(value)
        try:
            self.get: Callable[[], object] = weakref.ref(value)
        except TypeError:
            self.get = lambda: value

    def __eq__(self, other: object) -> bool:
        return type(other) is Weakly and self.key == other.key and self.get() is other.get()

    def __hash__(self) -> int:
        return self.key


class Access(NamedTuple):
    """`kind` is "item", "field" or "part". The first step of an origin is "arguments", "result" or "object"."""

    kind: str
    key: Any = None


Origin = tuple[Access, ...]
ARGS: Origin = Access("arguments"), Access("item", 0)
KWARGS: Origin = Access("arguments"), Access("item", 1)


def rooted_at(value: object) -> Origin:
    return (Access("object", Weakly(value)),)


def child(value: object, step: Access) -> object:
    """Raises `LookupError` or `TypeError` if the value has no such part. No code of the user's runs."""
    if step.kind == "field":
        return (read_fields(value) if type(value) is CellType else read_named(value, [step.key]))[step.key]
    if step.kind == "part":
        return [*(function_parts(value) if type(value) is FunctionType else parts_of(value))][step.key]
    if isinstance(value, dict):
        return dict(dict.items(value))[step.key] if hasattr(value, "__missing__") else dict.__getitem__(value, step.key)
    return base_of(type(value)).__getitem__(value, step.key)


def base_of(kind: type) -> Any:
    """The built-in container whose methods show what such an object really holds, or None."""
    return next((base for base in _CONTAINERS if issubclass(kind, base)), None)


def values_along(origin: Origin, root: object) -> list[object]:
    """The root, and the value after each further step."""
    return list(itertools.accumulate(origin[1:], child, initial=root))


def describe(origin: Origin, function: Callable[..., object]) -> tuple[str, str]:
    """The origin as the user would write it, and the last name in that."""
    (kind, key), *steps = origin
    text = last = getattr(key.get(), "__name__", type(key.get()).__name__) if kind == "object" else "the result"
    if kind == "arguments":
        text = last = "the arguments"
        if len(steps) > 1:
            _, (_, name), *steps = steps
            parameters = _parameters(function)
            text = last = (
                name if isinstance(name, str) else parameters[name] if name < len(parameters) else f"args[{name}]"
            )
    elif kind == "object" and type(owner := key.get()) is dict and steps:
        text = last = steps.pop(0).key
    elif kind == "object" and type(owner) is FunctionType and steps:
        code, defaults = owner.__code__, len(owner.__defaults__ or ())
        with_defaults = code.co_varnames[code.co_argcount - defaults : code.co_argcount]
        if steps[0].kind == "part":
            text = last = (*with_defaults, *(owner.__kwdefaults__ or ()), *code.co_freevars)[steps[0].key]
    for kind, key in steps:
        if kind == "item":
            text += f"[{key!r}]"
        elif kind == "field" and key:
            text, last = f"{text}.{key}", key
    return text, str(last)


def _parameters(function: Callable[..., object]) -> list[str]:
    """The names of the positional parameters."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [each.name for each in found if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
