"""A trace speculates that sets, arrays, objects, generators and recursion can be left to Python.

Where that proves wrong, it begins again, with a run-time representation for that line, class or function.
"""

from __future__ import annotations

import abc
import sys
from collections import deque
from types import GeneratorType

import numpy as np

from autocf.errors import Location
from autocf.objects.classes import is_plain_class, own_bases, package_of
from autocf.staging.heap.names import usage
from autocf.staging.trace import TraceLocal, active, here

# These stand for all the lists and dicts, or all the arrays, that are stored in a run-time dict.
NESTED_CONTAINERS, NESTED_ARRAYS = "nested containers", "nested arrays"
# Stands for all the dicts that get a Python key under a tensor condition.
CONDITIONAL_KEYS = "conditional keys"
# Stands for the lists and dicts that recursive functions return, where they nest ever deeper.
NESTED_RESULTS = "nested results"
# Stands for all the lists, dicts and sets that are items of a list.
NESTED_ITEMS = "nested items"
# With its code, stands for a recursive generator whose calls give all their items at once.
LISTED = "listed"
# Stands for the slices of arrays, where a loop or a recursion nests them ever deeper.
NESTED_VIEWS = "nested views"
# With a location, stands for a Python loop that has become a graph loop.
REROLLED = "rerolled"
# With a location, stands for a loop that changes the list that it walks.
WALKED_BY_INDEX = "walked by index"
# Stands for the blocks of arrays that `ravel` and `reshape` copy at most sizes, and whose arrays then change.
FLATTENED_COPIES = "flattened copies"
# Stands for all the loops over long ranges.
ALL_REROLLED = REROLLED, None
_allocation_sites: TraceLocal[dict[int, tuple[object, Location | None]]] = TraceLocal(dict, is_inherited=True)
_CUSTOM_STORAGE = ("__new__", "__getattribute__", "__setattr__", "__init_subclass__")


class Restart(BaseException):
    """Unwinds to the root of the trace, which traces the call again."""


def is_generalized(key: object) -> bool:
    return active().generalized.get(_lasting(key), False) is None


def _lasting(key: object) -> object:
    """A class that the call defines is another one in the next trace."""
    return (key.__module__, key.__qualname__) if isinstance(key, type) else key


def generalize(key: object) -> None:
    """Returns only if that has been tried, or if the graph already holds an effect that a new trace would repeat."""
    trace, key = active(), _lasting(key)
    if isinstance(sys.exc_info()[1], Restart):
        # The clean-up on its way out has met the same obstacle, and must not refuse it.
        raise Restart
    if key not in trace.generalized and trace.can_restart():
        trace.generalized[key] = None
        raise Restart


def retract(key: object, error: Exception) -> None:
    """Goes back to Python's own representation, which may yet do."""
    trace = active()
    if trace.can_restart():
        trace.generalized[_lasting(key)] = error
        raise Restart


def reroll(site: Location | None) -> bool:
    """Says whether a loop that is costly to unroll may go on in the graph. If the trace then fails, it is unrolled."""
    trace, key = active(), (REROLLED, site)
    return trace.can_restart() and trace.generalized.setdefault(key, None) is None


def retract_rerolling(error: Exception) -> None:
    generalized = active().generalized
    if rerolled := [key for key in generalized if type(key) is tuple and key[0] is REROLLED and is_generalized(key)]:
        generalized.update(dict.fromkeys(rerolled, error))
        retract(rerolled[0], error)


def note_allocation(value: object) -> bool:
    """For a set or an array that the present line has made. Says whether the graph is to hold it."""
    _allocation_sites()[id(value)] = value, (site := here())
    return is_generalized((type(value), site)) or is_generalized(type(value))


def generalize_object(value: object) -> None:
    """Called before an object is refused for a change that the graph cannot follow."""
    while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
        value = value.base
    if id(value) in usage().lasting:
        return
    if type(value) is GeneratorType:
        generalize((GeneratorType, value.gi_code))
    if id(value) in _allocation_sites():
        generalize((type(value), _allocation_sites()[id(value)][1]))
    if (kind := getattr(type(value), "autocf_generalizes", type(value))) in (set, np.ndarray) or can_be_in_arena(kind):
        generalize(kind)
        if kind is np.ndarray:
            generalize(NESTED_ARRAYS)
    elif isinstance(value, (list, dict, deque)) or kind is NESTED_CONTAINERS:
        generalize(NESTED_CONTAINERS)
        generalize(CONDITIONAL_KEYS)


def can_be_in_arena(kind: object) -> bool:
    """Whether a subclass can take over the storage of its attributes, unnoticed."""
    if not isinstance(kind, type) or type(kind) not in (type, abc.ABCMeta) or issubclass(kind, BaseException):
        return False
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    custom = {name for base in own_bases(kind) for name in _CUSTOM_STORAGE if name in vars(base)}
    is_users = bool(own_bases(kind)) and package_of(kind) != "autocf"
    return is_users and is_plain_class(kind) and custom <= ({"__setattr__"} if is_frozen else set())
