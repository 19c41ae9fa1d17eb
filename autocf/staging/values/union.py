"""A guarded union: one of several values, picked by predicates."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterable
from typing import Any, final

from autocf.errors import Location
from autocf.objects.protocol import Missing, ObjectType, register
from autocf.staging.registry import Predicate
from autocf.staging.trace import active
from autocf.staging.values.staged import ENTRIES, Staged, forwarded, refusing_operators, untracked
from autocf.tf_private import structures, tracing


@final
@refusing_operators
class GuardedUnion(Staged):
    """`options` pairs predicates with values. On each path that reads the union, exactly one predicate holds."""

    __slots__ = ("autocf_options", "autocf_origin")
    autocf_options: list[tuple[Predicate, Any]]
    autocf_origin: Location | None

    def __init__(self, options: list[tuple[Predicate, Any]], origin: Location | None = None) -> None:
        object.__setattr__(self, "autocf_options", options)
        object.__setattr__(self, "autocf_origin", origin)

    def describe(self) -> str:
        kinds = dict.fromkeys(type(value).__name__ for _, value in self.autocf_options)
        return f"a choice of {' or '.join(kinds)} that a tensor makes"

    def __deepcopy__(self, memo: Any) -> object:
        options = [(test, x if type(x) is Missing else copy.deepcopy(x, memo)) for test, x in self.autocf_options]
        return GuardedUnion(options, self.autocf_origin)


def all_options(value: object) -> list[tuple[Predicate, Any]]:
    """Those that the path has ruled out too."""
    return value.autocf_options if type(value) is GuardedUnion else [(True, value)]


def options_of(value: object) -> list[tuple[Predicate, Any]]:
    """The options that the path has not ruled out."""
    if type(value) is not GuardedUnion:
        return [(True, value)]
    decide = active().registry.decide
    options = [(known, option) for test, option in value.autocf_options if (known := decide(test)) is not False]
    certain = next(([each] for each in options if each[0] is True), options) or value.autocf_options[:1]
    return [(True, certain[0][1])] if len(certain) == 1 else certain


def narrow(value: Any) -> Any:
    """The value itself, if the path has settled the union."""
    if type(value) is structures.TrackedDict and (ENTRIES in value or any(map(may_be_missing, value.values()))):
        return untracked(value)
    if type(value) is not GuardedUnion:
        return forwarded(value)
    options = options_of(value)
    return forwarded(options[0][1]) if len(options) == 1 and type(options[0][1]) is not Missing else value


def narrowed(value: Any) -> Any:
    """As it leaves a region: without the options that the path has ruled out, also inside tuples."""
    if type(value) is tracing.Assigned:
        return getattr(value, "autocf_variable", value)
    if type(value) is GuardedUnion:
        options = options_of(value)
        if len(options) == 1 and type(options[0][1]) is not Missing:
            return narrowed(options[0][1])
        return value if len(options) == len(value.autocf_options) else GuardedUnion(options, value.autocf_origin)
    if type(value) is tuple or (issubclass(type(value), tuple) and hasattr(value, "_fields")):
        parts = tuple(map(narrowed, value))
        return value if all(map(operator.is_, parts, value)) else tuple.__new__(type(value), parts)
    return forwarded(value)


def choose(options: Iterable[tuple[Predicate, object]], origin: Location | None = None) -> object:
    flat = []
    for test, value in options:
        if test is not False:
            flat += [(active().registry.and_(test, own), option) for own, option in all_options(value)]
    return flat[0][1] if len(flat) == 1 else GuardedUnion(flat, origin)


def where(value: object, holds: Callable[[Any], bool]) -> Predicate:
    """The predicate that the chosen value passes a test made in Python."""
    options, registry = options_of(value), active().registry
    passing, failing = ([test for test, option in options if holds(option) is wanted] for wanted in (True, False))
    if not failing or len(failing) < len(passing):
        return registry.not_(registry.any(failing))
    return registry.any(passing)


def may_be_missing(value: object) -> bool:
    return type(value) is GuardedUnion and any(type(option) is Missing for _, option in options_of(value))


def where_missing(value: object) -> Predicate:
    return where(value, lambda option: type(option) is Missing)


def where_present(value: object) -> Predicate:
    return where(value, lambda option: type(option) is not Missing)


def without(value: object, kind: type) -> object:
    """For a path on which the value is known not to be of that class. It stays as it is if all its options are."""
    others = [pair for pair in options_of(value) if type(pair[1]) is not kind]
    return choose(others, getattr(value, "autocf_origin", None)) if others and type(value) is GuardedUnion else value


register(ObjectType(lambda union: [option for _, option in union.autocf_options]), GuardedUnion)
