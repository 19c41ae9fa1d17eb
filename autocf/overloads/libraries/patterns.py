"""The steps of `match`, on subjects whose length, keys or class Python would misread."""

from __future__ import annotations

from autocf.objects.classes import is_own
from autocf.overloads import prelude
from autocf.overloads.libraries.introspection import isinstance_
from autocf.overloads.syntax.classes import classes_of
from autocf.overloads.table import overload
from autocf.runtime import patterns as plain
from autocf.staging.control.branches import branch
from autocf.staging.control.iterables import unrolled
from autocf.staging.control.sources import Numbers
from autocf.staging.conversion import converted
from autocf.staging.heap.access import use_attribute
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import loaded
from autocf.staging.values.table import has_table
from autocf.staging.values.union import may_be_missing, narrow, where_missing


@overload(plain.match_sequence)
def match_sequence(subject: object, count: int, star: int | None = None, with_rest: bool = True) -> object:
    if (
        is_dynamic(subject := loaded(subject))
        or type(subject) is Numbers
        or (is_own(type(subject)) and plain.match_sequence(subject, 1, 0, False))
    ):
        return converted(prelude.containers.sequence_parts)(subject, count, star, with_rest)
    return plain.match_sequence(subject, count, star, with_rest)


@overload(plain.match_mapping)
def match_mapping(subject: object, keys: tuple[object, ...], with_rest: bool = False) -> object:
    if has_table(subject := loaded(subject)):
        unrolled(subject)
    return _if_all_present(plain.match_mapping(subject, keys, with_rest))


@overload(plain.match_class)
def match_class(subject: object, kind: object, positional: int = 0, names: tuple[str, ...] = ()) -> object:
    for name in getattr(kind, "__match_args__", ()) if positional else ():
        use_attribute(name)
    if classes_of(subject) is None or not isinstance(kind, type):
        return _if_all_present(plain.match_class(subject, kind, positional, names))
    if not isinstance_(subject, kind):
        return None
    return *[subject] * positional, *(getattr(subject, name) for name in names)


def _if_all_present(parts: tuple[object, ...] | None) -> object:
    doubtful = next(filter(may_be_missing, parts or ()), None)
    if parts is None or doubtful is None:
        return parts and tuple(map(narrow, parts))
    return branch(where_missing(doubtful), lambda: None, lambda: _if_all_present(parts))
