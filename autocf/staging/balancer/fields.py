"""The keys of a dict, or the attributes of an object, where paths differ in which there are."""

from __future__ import annotations

import functools
import types
from typing import Any

from autocf.errors import Location
from autocf.errors.staging import HIDDEN_STATE
from autocf.objects.classes import is_own
from autocf.staging.heap.snapshot import owner_of
from autocf.staging.speculation import CONDITIONAL_KEYS, generalize
from autocf.staging.trace import refusal
from autocf.staging.values.staged import Poison


def in_one_order(orders: list[list[object]], location: Location | None) -> dict[object, None]:
    """All the keys, so that those of each path stand in their own order."""
    merged: dict[Any, None] = {}
    while orders := [rest for keys in orders if (rest := [key for key in keys if key not in merged])]:
        heads = [keys[0] for keys in orders if not any(keys[0] in others[1:] for others in orders)]
        if not heads:
            generalize(CONDITIONAL_KEYS)
            raise refusal(HIDDEN_STATE, "the order of a dict's keys depends on a tensor", location)
        merged[heads[0]] = None
    return merged


def inherited(instance: Any, names: list[Any]) -> dict[object, object]:
    """What reading these attributes gives where the object, or class, has none of its own."""
    if isinstance(instance := owner_of(instance), dict):
        return {}
    classes = instance.__mro__[1:] if isinstance(instance, type) else type(instance).__mro__
    found = {name: vars(base)[name] for base in reversed(classes) for name in names if name in vars(base)}
    defaults = {name: member for name, member in found.items() if not hasattr(member, "__get__")}
    for name, member in found.items():
        if type(member) is types.FunctionType and not isinstance(instance, type):
            defaults[name] = types.MethodType(member, instance)
        elif name not in defaults and not hasattr(member, "__set__"):
            defaults[name] = _computed_on_some_paths(name)
    if any("__getattr__" in vars(base) for base in type(instance).__mro__ if is_own(base)):
        defaults = {name: _computed_on_some_paths(name) for name in names} | defaults
    return defaults


@functools.lru_cache(maxsize=256)
def _computed_on_some_paths(name: str) -> Poison:
    """Python would not ask `__getattr__` or a `cached_property` for an attribute that it sees."""
    return Poison(
        None,
        (HIDDEN_STATE, f"`{name}` is stored on some paths, and computed on others; set it before the branch or loop"),
    )
