"""An exit as a value, so that a loop can carry it, or `finally` can run before it is taken."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

from autocf.staging.balancer.outcomes import FALL, Outcome, Path
from autocf.staging.trace import active
from autocf.staging.values.choice import choose, options_of


class Deferred(tuple):  # type: ignore[type-arg]
    """Holds the payload. Each way of leaving has a class of its own, so that the balancer keeps them apart."""

    _fields = ("payload",)
    way: Hashable


@functools.lru_cache(maxsize=256)
def _class_of(way: Hashable) -> type[Deferred]:
    return type(str(getattr(way, "value", "leaves")), (Deferred,), {"way": way})


def defer(way: Hashable, payload: Any) -> Deferred | None:
    return None if way is FALL else _class_of(way)((payload,))


def resume(deferred: Any) -> Outcome:
    """The outcome that a deferred exit, None or a choice of them stands for."""
    groups: dict[Hashable, list[Any]] = {}
    for test, option in options_of(deferred):
        groups.setdefault(option.way if option else FALL, []).append((test, option[0] if option else None))
    any_of = active().registry.any
    return {way: Path(any_of(test for test, _ in group), {}, choose(group)) for way, group in groups.items()}
