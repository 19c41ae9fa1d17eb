"""The operators by which traced code changes a container. Where other threads run, they mark the change as its own."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType

from autocf.loader import is_library
from autocf.objects.classes import is_framework
from autocf.objects.protocol import walk
from autocf.overloads import callees
from autocf.overloads.boundary.effects import receiver_of
from autocf.overloads.syntax import items
from autocf.staging.heap.threads import sharing
from autocf.staging.trace import local
from autocf.staging.values.union import GuardedUnion, options_of

_READERS = {*"len list tuple dict set sorted sum min max zip enumerate get keys values items index count copy".split()}


def call(function: object) -> Callable[..., object]:
    found: Callable[..., object] = callees.call(function)
    if not sharing().has_others or not _may_write(function):
        return found

    def marked(*args: object, **kwargs: object) -> object:
        with sharing().writing(*_options(*map(receiver_of, _options(function)), *args, *kwargs.values())):
            return found(*args, **kwargs)

    return marked


def setitem(container: object, index: object, value: object) -> object:
    if local.trace is None:
        return items.setitem(container, index, value)
    with sharing().writing(*_options(container)):
        return items.setitem(container, index, value)


def delitem(container: object, index: object) -> None:
    if local.trace is None:
        return items.delitem(container, index)
    with sharing().writing(*_options(container)):
        return items.delitem(container, index)


def _may_write(function: object) -> bool:
    """Whether it is a method or a library function that may change what it is given, with no operator to show it."""
    inner = getattr(function, "__func__", function)
    if type(inner) is FunctionType:
        return is_library(inner) and not is_framework(inner)
    # These look at the frame of their caller.
    needs_frame = any(function is each for each in (super, locals, globals, vars, dir))
    return not needs_frame and not isinstance(function, type) and getattr(function, "__name__", "") not in _READERS


def _options(*values: object) -> list[object]:
    return list(walk(values, lambda x: [each for _, each in options_of(x)] if type(x) is GuardedUnion else ()))
