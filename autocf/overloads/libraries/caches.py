"""`functools.lru_cache` and `cache`. Filling a cache that outlives the call is one-time setup.

Once an argument depends on a tensor, a run-time dict stands in for the cache. It starts each run empty, and only grows.
"""

from __future__ import annotations

import functools
import gc
import re
import weakref
from collections.abc import Callable, Hashable
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import tensorflow as tf

from autocf.errors.staging import HIDDEN_STATE, NEEDS_VALUE
from autocf.loader import is_library
from autocf.objects.classes import is_own
from autocf.objects.protocol import Missing, values_in
from autocf.overloads.boundary.arguments import name_of
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.boundary.effects import receiver_of
from autocf.overloads.boundary.impure import setup_calls
from autocf.overloads.structures import dicts
from autocf.overloads.structures.tables import replace_table
from autocf.overloads.syntax.classes import class_of
from autocf.overloads.table import FINDERS
from autocf.signals import current
from autocf.staging.conversion import converted
from autocf.staging.heap.access import expose
from autocf.staging.heap.names import usage
from autocf.staging.heap.snapshot import Snapshot, open_snapshots
from autocf.staging.speculation import generalize, is_generalized
from autocf.staging.trace import TraceLocal, active, here, refusal
from autocf.staging.values.arrays import Scalar
from autocf.staging.values.staged import is_staged
from autocf.staging.values.string import String
from autocf.staging.values.table import Table
from autocf.staging.values.union import narrow
from autocf.staging.values.weak import Weak
from autocf.tf_private import tracing

_CACHED = type(functools.cache(int))
_CONSTANTS = (int, float, str, bytes, type(None), ModuleType, Missing, Weak, String, Scalar)
_EXPLICIT_MEMO = "keep the results in a dict that the call makes."
# For each cached function, by its id and the kind of its arguments.
_memos: TraceLocal[dict[Hashable, tuple[object, dict[object, object]]]] = TraceLocal(dict)
_open_calls: TraceLocal[list[object]] = TraceLocal(list)
# For each lasting cache, the constants that its function read in the first trace. Text keeps no object alive.
_first_reads: weakref.WeakKeyDictionary[object, list[str]] = weakref.WeakKeyDictionary()


def _find(function: Callable[..., object]) -> Callable[..., object] | None:
    cached: Any = getattr(function, "__func__", function)
    is_users = (
        type(cached) is _CACHED and type(cached.__wrapped__) is FunctionType and not is_library(cached.__wrapped__)
    )
    if type(owner := getattr(function, "__self__", None)) is _CACHED and _is_staged(owner):
        if function.__name__ in ("cache_info", "cache_clear"):
            cause = f"`{function.__name__}` is used on a cache whose keys depend on a tensor"
            raise refusal(NEEDS_VALUE, cause, remedy=_EXPLICIT_MEMO)
    return partial(_call, function, cached) if is_users else None


def _is_staged(cached: Any) -> bool:
    return is_generalized((_CACHED, getattr(cached.__wrapped__, "__code__", None)))


def _call(function: Callable[..., object], cached: Any, /, *args: object, **kwargs: object) -> object:
    if any(is_staged(x) and not isinstance(x, tf.Tensor) for x in (*args, *kwargs.values())):
        generalize((_CACHED, cached.__wrapped__.__code__))
    if _is_staged(cached) and not any(isinstance(x, tf.Tensor) for x in (*args, *kwargs.values())):
        return _remembered(cached, args if function is cached else (receiver_of(function), *args), kwargs)
    misses = cached.cache_info().misses
    is_lasting = id(cached) in usage().lasting and not is_staged([args, kwargs])
    with Snapshot([function, args, kwargs]) as before:
        expose([cached.__wrapped__, receiver_of(function)], unconverted=True)
        result = _eagerly(function, args, kwargs) if is_lasting else call_foreign(function, *args, **kwargs)
        has_effects = bool(before.without_setup())
    if cached.cache_info().misses > misses and cached.cache_info().maxsize != 0 and has_effects:
        if active().is_conditional:
            cached.cache_clear()
            raise refusal(
                HIDDEN_STATE, f"`{name_of(cached)}` changes state the first time only, and a tensor decides when"
            )
        setup_calls().append(here())
    return result


def _remembered(cached: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    options, values = cached.cache_parameters(), (*args, *kwargs.values())
    # CPython tells a lone 1 from a lone 1.0 in any case.
    kinds = tuple(map(class_of, map(narrow, values))) if options["typed"] or len(values) == 1 else len(values)
    memo, key = _memo(cached, (kinds, *kwargs)), values[0] if len(values) == 1 else values
    run = partial(converted(dicts.remembered), memo, key, cached.__wrapped__, args, kwargs)
    is_exact = options["maxsize"] is None and id(cached) not in usage().lasting
    if is_exact or any(each is cached for each in _open_calls()):
        return run()
    # Eager would call it at other times, which only a pure function hides.
    graph = tracing.default_graph()
    first = len(graph.get_operations())
    _open_calls().append(cached)
    try:
        with Snapshot([cached.__wrapped__, args, kwargs]) as before:
            result = run()
            ours = {id(each) for root in active().arenas for each in (root, *root)}
            has_effects = bool(before.without_setup().keys() - ours)
            read = [x for key, (_, held) in before.places.items() if key not in ours for x in values_in(held)]
    finally:
        _open_calls().pop()
    has_effects |= tracing.changes_state(graph.get_operations()[first:])
    may_be_stale = id(cached) in usage().lasting and not all(map(_is_constant, (*read, *values)))
    if has_effects or may_be_stale:
        cause = f"`{name_of(cached)}` reads or changes state, and its cache is bounded or outlives the call"
        raise refusal(HIDDEN_STATE, cause, remedy=_EXPLICIT_MEMO)
    if id(cached) in usage().lasting and _would_be_stale(cached, read):
        cause = f"`{name_of(cached)}` reads a value that has changed, and its cache outlives the call"
        raise refusal(HIDDEN_STATE, cause, remedy="pass that value as an argument, so that it is part of the key.")
    return result


def _would_be_stale(cached: Any, read: list[object]) -> bool:
    """Whether eager's cache may hold a result that the function no longer gives. The graph keeps none between runs."""
    constants = sorted(map(repr, read))
    if is_staged(read) or _first_reads.setdefault(cached, constants) != constants:
        return True
    return any(
        _text(_eagerly(cached, args, kwargs)) != _text(_eagerly(cached.__wrapped__, args, kwargs))
        for args, kwargs in _cached_calls(cached)
    )


def _text(result: object) -> str:
    return re.sub(r" at 0x\w+", "", repr(result))


def _cached_calls(cached: Any) -> list[tuple[tuple[object, ...], dict[str, object]]]:
    """CPython's key is the arguments, then a bare object and each keyword and value, then the types if it is typed."""
    entries = [each for each in gc.get_referents(cached) if type(each) is dict and each is not vars(cached)][-1]
    is_typed, calls = cached.cache_parameters()["typed"], []
    for key in entries:
        items = key if type(key) is tuple else (key,)
        mark = next((i for i, item in enumerate(items) if type(item) is object), None)
        if mark is None:
            calls.append((items[: len(items) // 2] if is_typed else items, dict[str, object]()))
        else:
            count = (len(items) - 2 * mark - 1) // 3 if is_typed else len(items)
            keywords = items[mark + 1 :][: 2 * count]
            calls.append((items[:mark], dict(zip(keywords[::2], keywords[1::2], strict=True))))
    return calls


def _memo(cached: object, kind: Hashable) -> dict[object, object]:
    """It belongs to the heap of each region that the cache is older than."""
    if (id(cached), kind) not in _memos():
        _, memo = _memos()[id(cached), kind] = cached, {}
        replace_table(memo, Table((), ()))
        active().arenas.append(root := list[object]([memo]))
        for snapshot in open_snapshots()[1:]:
            snapshot.extend([root] if id(cached) in snapshot.seen else [])
    return _memos()[id(cached), kind][1]


def _is_constant(value: object) -> bool:
    if isinstance(value, (tuple, frozenset)):
        return all(map(_is_constant, value))
    return isinstance(value, _CONSTANTS) or (callable(value) and not is_own(type(value)))


def _eagerly(function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """What the cache keeps must not belong to this graph."""
    staged, current.staged = current.staged, None
    try:
        with tf.init_scope():
            return function(*args, **kwargs)
    finally:
        current.staged = staged


FINDERS.append(_find)
