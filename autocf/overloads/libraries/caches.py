"""`functools.lru_cache` and `cache`. Filling a cache that outlives the call is one-time setup."""

from __future__ import annotations

import functools
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import tensorflow as tf

from autocf.errors.staging import HIDDEN_STATE
from autocf.loader import is_library
from autocf.overloads.boundary.arguments import name_of
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.boundary.effects import receiver_of
from autocf.overloads.boundary.impure import setup_calls
from autocf.overloads.table import FINDERS
from autocf.signals import current
from autocf.staging.heap.access import expose
from autocf.staging.heap.names import usage
from autocf.staging.heap.snapshot import Snapshot
from autocf.staging.trace import active, here, refusal
from autocf.staging.values.staged import is_staged

_CACHED = type(functools.cache(int))


def _find(function: Callable[..., object]) -> Callable[..., object] | None:
    cached: Any = getattr(function, "__func__", function)
    is_users = (
        type(cached) is _CACHED and type(cached.__wrapped__) is FunctionType and not is_library(cached.__wrapped__)
    )
    return partial(_call, function, cached) if is_users else None


def _call(function: Callable[..., object], cached: Any, /, *args: object, **kwargs: object) -> object:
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


def _eagerly(function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """What the cache keeps must not belong to this graph."""
    staged, current.staged = current.staged, None
    try:
        with tf.init_scope():
            return function(*args, **kwargs)
    finally:
        current.staged = staged


FINDERS.append(_find)
