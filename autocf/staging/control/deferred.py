"""An exit as a value, so that a loop can carry it, or `finally` can run before it is taken."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

from autocf.staging.balancer.outcomes import FALL, Outcome, Path
from autocf.staging.trace import active
from autocf.staging.values.union import choose, options_of


class Deferred(tuple):  # type: ignore[type-arg]
    """Holds the payload. Each completion kind has a class of its own, so that the balancer keeps them apart."""

    _fields = ("payload",)
    completion: Hashable


@functools.lru_cache(maxsize=256)
def _class_of(completion: Hashable) -> type[Deferred]:
    return type(str(getattr(completion, "value", "leaves")), (Deferred,), {"completion": completion})


def defer(completion: Hashable, payload: object) -> Deferred | None:
    return None if completion is FALL else _class_of(completion)((payload,))


def resume(deferred: object) -> Outcome:
    """The outcome that a deferred exit, None or a union of them stands for."""
    groups: dict[Hashable, list[Any]] = {}
    for test, option in options_of(deferred):
        groups.setdefault(option.completion if option else FALL, []).append((test, option[0] if option else None))
    any_of = active().registry.any
    return {
        completion: Path(any_of(test for test, _ in group), {}, choose(group)) for completion, group in groups.items()
    }
