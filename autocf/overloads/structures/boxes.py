"""The operators and methods of a container in an arena: each works on a copy, and stores it back if it has changed."""

from __future__ import annotations

import operator
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from types import BuiltinMethodType, MethodType
from typing import Any

from autocf.objects.protocol import read, same_contents
from autocf.overloads.callees import call
from autocf.overloads.structures import dicts, tables
from autocf.overloads.structures.arenas import Box, boxed, copy_of
from autocf.overloads.syntax import in_place
from autocf.overloads.table import FINDERS
from autocf.staging.control import cursors
from autocf.staging.control.iterables import view_of
from autocf.staging.control.splitting import split, splitting
from autocf.staging.conversion import converted
from autocf.staging.trace import here
from autocf.staging.values.staged import forwarded, install, loaded
from autocf.staging.values.union import GuardedUnion

# These keep their last argument.
_STORING = ("append", "appendleft", "insert", "setdefault", "setitem")
_OPERATORS = "getitem setitem delitem contains eq ne lt le gt ge add mul sub and or xor iadd imul isub iand ior ixor"
_view_of: Callable[..., object] = splitting(view_of)


def _apply(box: Any, name: str, function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    if type(box) is GuardedUnion:
        return split(box, lambda option: _apply(option, name, function, *args, **kwargs), [args, kwargs])
    if name in _STORING and len(args) > (name == "setdefault"):
        args = *args[:-1], boxed(args[-1], here(), unless_filled=True)

    def on_copy(stored: object) -> object:
        before = read(container := copy_of(stored))
        if name == "setitem" and isinstance(container, dict) and type(args[0]) is int and args[0] not in before:
            # Else the arena would have a kind of row for each set and order of keys.
            tables.replace_table(container, tables.table_of(container))
        result = function(container, *(args if name in _STORING else map(loaded, args)), **kwargs)
        if not same_contents(read(container), before):
            box.autocf_arena.set(box, container)
        return box if result is container else result

    return split(box.autocf_arena.get(box), on_copy, [args, kwargs])


def _method(box: Box, name: str) -> object:
    if name.startswith("_") or not (hasattr(box.autocf_arena.kind, name) or name == "in_any_order"):
        raise AttributeError(name)
    if name in ("keys", "values", "items"):
        return partial(_view_of, box, name)
    return partial(
        _apply, box, name, lambda container, *args, **kwargs: call(getattr(container, name))(*args, **kwargs)
    )


def _operator(name: str, function: Callable[..., object]) -> Callable[..., object]:
    return lambda box, *args: _apply(box, name, call(function), *args)


def _reflected(function: Callable[..., object]) -> Callable[[Box, object], object]:
    def method(box: Box, left: object) -> object:
        if isinstance(left, (list, deque)) and in_place.is_running(sys._getframe(1)):
            return call(operator.iadd)(left, loaded(box))
        return call(function)(left, loaded(box))

    return method


def _iterate(box: Box) -> object:
    if issubclass(kind := box.autocf_arena.kind, dict):
        return converted(dicts.walk_box)(box, "keys")
    return converted(dicts.walk_set)(box) if kind is set else converted(cursors.items_from)(box, 0)


def _find(method: object) -> Callable[..., object] | None:
    """The methods of a container that has moved into the graph."""
    owner = getattr(method, "__self__", None) if type(method) in (BuiltinMethodType, MethodType) else None
    return getattr(box, method.__name__) if (box := forwarded(owner)) is not owner else None  # type: ignore[attr-defined]


_MEMBERS = {f"__{name}__": _operator(name, getattr(operator, f"__{name}__")) for name in _OPERATORS.split()}
_MEMBERS |= {
    f"__r{name}__": _reflected(getattr(operator, f"__{name}__")) for name in ("add", "sub", "and", "or", "xor")
}
_MEMBERS |= {"__len__": _operator("len", len), "autocf_truth": _operator("len", len), "__iter__": _iterate}
_MEMBERS |= {"__reversed__": lambda box: call(reversed)(loaded(box)), "__getattr__": _method, "__copy__": loaded}
install(Box, **_MEMBERS)
FINDERS.insert(0, _find)
