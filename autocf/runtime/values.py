"""Wrappers that give staging a look at a callee, container or operand. Outside a trace they return it as it is."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, partialmethod
from operator import ge, gt, ior, le, lt, or_
from sys import modules
from typing import Any

from autocf.runtime.expressions import bound
from autocf.runtime.statements import staging
from autocf.signals import current, traces


def call(function: object) -> Any:
    return staged.call(function) if traces and (staged := current.staged) else function


def tail(function: object) -> object:
    """The callee of `return f(...)` inside `f`."""
    return staged.tail(function) if traces and (staged := current.staged) else function


def attr(owner: object, name: str) -> object:
    """An attribute that a graph may know only at run time, such as `shape`."""
    return staged.attr(owner, name) if traces and (staged := current.staged) else getattr(owner, name)


def iter_(items: Any) -> Any:
    """The first iterable of a generator expression, which Python starts at once."""
    return staged.call(iter)(items) if traces and (staged := current.staged) else iter(items)


def unpack(items: object, pattern: object) -> Any:
    """`pattern` is the number of targets, or a tuple of None (a plain target), "*" and nested patterns."""
    return staged.unpack(items, pattern) if traces and (staged := current.staged) else items


def spread(items: object, callee: object = None) -> Any:
    """The operand of `*` or `**`. `callee` is given where no count is needed: `zip`, `min`, `max`, or `()`."""
    return staged.spread(items, callee) if traces and (staged := current.staged) else items


def used(value: object) -> Any:
    """The right side of `+=` or `|=`, which may be an iterator."""
    return staged.used(value) if traces and (staged := current.staged) else value


def text(value: object) -> Any:
    """A value about to be formatted."""
    return staged.text(value) if traces and (staged := current.staged) else value


def shown(value: object) -> object:
    """A value about to be formatted for `print` or an exception."""
    return staged.shown(value) if traces and (staged := current.staged) else value


def percent(template: str, values: Any) -> str:
    """`template % values`, for `print`, an exception or `formatted`."""
    return staged.percent(template, values) if traces and (staged := current.staged) else template % values


def formatted(text: str) -> object:
    """An f-string, whose values have passed through `shown`."""
    return staged.formatted(text) if traces and (staged := current.staged) else text


def dict_of(*parts: Any) -> object:
    """A dict display whose keys are not all constants. Each part is a key with its value, or comes from `entries`."""
    if traces and (staged := current.staged):
        return staged.dict_of(*parts)
    made: dict[object, object] = {}
    for part in parts:
        made.update((part,) if type(part) is tuple else part)
    return made


def entries(mapping: Any) -> object:
    """The operand of `**` in a dict display."""
    return staged.entries(mapping) if traces and (staged := current.staged) else {**mapping}


def set_of(members: list[object] | set[object]) -> object:
    """A set display. Its members come as a list, unless they are constants."""
    if traces and (staged := current.staged):
        return staged.set_of(members)
    return members if type(members) is set else set(members)


def raised(error: object, *cause: object) -> Any:
    """The operand of `raise`, with the name after its `from`."""
    return staged.raised(error, *cause) if traces and (staged := current.staged) else error


def class_body(reads: Callable[[], object]) -> None:
    """Before a class statement. `reads` is a closure over the variables that its body reads, and is never called."""
    if traces and (staged := current.staged):
        staged.class_body(reads)


class _Items:
    """Uses a container through staging. A tensor cannot change, so a store gives `rebind` a new one."""

    def __init__(self, container: Any, rebind: Callable[[Any], None] | None = None) -> None:
        self.container, self.rebind = container, rebind

    def __getitem__(self, index: object) -> Any:
        staged = current.staged
        return self.container[index] if staged is None else staged.getitem(self.container, index)

    def __setitem__(self, index: object, value: object) -> None:
        updated = staging().setitem(self.container, index, value)
        if updated is not self.container:
            if self.rebind is None:
                raise TypeError("a tensor's items can be assigned only through a name, attribute or item that holds it")
            self.rebind(updated)

    def __delitem__(self, index: object) -> None:
        staging().delitem(self.container, index)

    def __delattr__(self, name: str) -> None:
        staging().delattr_(self.container, name)

    def _ordered(self, relation: Callable[[object, object], object], other: object) -> object:
        return staging().ordered(self.container, other, relation)

    __lt__, __le__, __gt__, __ge__ = map(partial(partialmethod, _ordered), (lt, le, gt, ge))

    def __or__(self, other: object) -> object:
        return staging().united(self.container, other, or_)


def at(container: object) -> object:
    return _Items(container) if traces and current.staged else container


def merge(target: object, other: object) -> object:
    """What `target |= other` assigns."""
    return staged.united(target, other, ior) if traces and (staged := current.staged) else ior(target, other)


def _stores_natively(container: object) -> bool:
    return current.staged is None and hasattr(container, "__setitem__")


def into(read: Callable[[], object], maybe_unbound: bool = False) -> object:
    """The `x` of `x[i] = v`, given as `lambda: x`."""
    container = bound(read) if maybe_unbound else read()
    if "tensorflow" not in modules or _stores_natively(container):
        return container
    return _Items(container, partial(_rebind_name, read))


def into_attr(owner: object, name: str) -> object:
    """The `x.a` of `x.a[i] = v`."""
    container = getattr(owner, name)
    if traces and (staged := current.staged) and not hasattr(container, "__setitem__"):
        staged.use_attribute(name, is_stored=True)
    if "tensorflow" not in modules or _stores_natively(container):
        return container
    return _Items(container, partial(setattr, owner, name))


def into_item(outer: Any, index: Any) -> object:
    """The `x[j]` of `x[j][i] = v`."""
    container = outer[index]
    if "tensorflow" not in modules or _stores_natively(container):
        return container
    return _Items(container, partial(_rebind_item, outer, index))


def _rebind_name(read: Any, value: object) -> None:
    if read.__closure__:
        read.__closure__[0].cell_contents = value
    else:
        read.__globals__[read.__code__.co_names[0]] = value


def _rebind_item(outer: Any, index: object, value: object) -> None:
    outer[index] = value


class _Key:
    def __getitem__(self, index: object) -> Any:
        return index


# `key[1:2]` spells a slice outside a subscript.
key = _Key()
