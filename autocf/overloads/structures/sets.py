"""A set whose members only the run knows. This code is converted as the user's is, and takes CPython's steps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from autocf.overloads.structures import set_tables, tables
from autocf.staging.speculation import NESTED_CONTAINERS
from autocf.staging.values.table import Table

CONVERTED_AS_USER_CODE = True


class DynamicSet:
    autocf_is_own = True
    autocf_stands_for = set
    autocf_generalizes = NESTED_CONTAINERS
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, table: Table) -> None:
        self.table = table

    def __len__(self) -> Any:
        return tables.size(self.table)

    def __contains__(self, member: object) -> Any:
        return tables.probe(self.table, member).is_found

    def __iter__(self) -> Iterator[object]:
        set_tables.require_order(self.table)
        return self.in_any_order()

    def in_any_order(self) -> Iterator[object]:
        before = self.table
        for position in set_tables.positions(before):
            yield tables.key_at(self.table, position)
            tables.require_same_keys(before, self.table, "Set")

    def add(self, member: object) -> None:
        found = tables.probe(self.table, member)
        if not found.is_found:
            self.table = tables.added(self.table, found, None)

    def discard(self, member: object) -> None:
        found = tables.probe(self.table, member)
        if found.is_found:
            self.table = tables.removed(self.table, found)

    def remove(self, member: object) -> None:
        found = tables.probe(self.table, member)
        if not found.is_found:
            raise KeyError(member)
        self.table = tables.removed(self.table, found)

    def pop(self) -> object:
        if len(self) == 0:
            raise KeyError("pop from an empty set")
        set_tables.require_order(self.table)
        self.table, member = set_tables.popped(self.table)
        return member

    def clear(self) -> None:
        self.table = set_tables.empty()

    def copy(self) -> DynamicSet:
        return DynamicSet(set_tables.copied(self.table))

    def update(self, *others: Any) -> None:
        for other in others:
            if not is_set(other):
                if isinstance(other, dict):
                    self.table = set_tables.reserved(self.table, len(other))
                for member in other:
                    self.add(member)
            elif set_tables.is_new(self.table):
                self.table = set_tables.copied(as_set(other).table)
            else:
                source = as_set(other)
                self.table = set_tables.ordered_like(set_tables.reserved(self.table, len(source)), source.table)
                for member in source.in_any_order():
                    self.add(member)

    def union(self, *others: object) -> DynamicSet:
        made = self.copy()
        made.update(*others)
        return made

    def intersection(self, *others: object) -> DynamicSet:
        made = self if others else self.copy()
        for other in others:
            if not is_set(other):
                made = _chosen(other, made, True)
            else:
                other = as_set(other)
                made = _chosen(made, other, True) if len(other) > len(made) else _chosen(other, made, True)
        return made

    def difference(self, first: Any, *others: object) -> DynamicSet:
        first = as_set(first) if is_set(first) else first
        if (is_set(first) or isinstance(first, dict)) and len(self) >> 2 <= len(first):
            made = _chosen(self, first, False)
        else:
            made = self.copy()
            made.difference_update(first)
        made.difference_update(*others)
        return made

    def difference_update(self, *others: object) -> None:
        for other in others:
            if other is self:
                self.clear()
                continue
            # From a much larger set, Python takes only the common members, in another order. That changes no slot.
            for member in in_any_order(as_set(other) if is_set(other) else other):
                self.discard(member)
            self.table = set_tables.compacted(self.table)

    def intersection_update(self, *others: object) -> None:
        self.table = self.intersection(*others).table

    def symmetric_difference(self, other: object) -> DynamicSet:
        other = as_set(other)
        made = _chosen(self, other, False)
        made.update(_chosen(other, self, False))
        return unordered(made)

    def symmetric_difference_update(self, other: object) -> None:
        self.table = self.symmetric_difference(other).table

    def issubset(self, other: object) -> bool:
        members = as_set(other)
        return all(member in members for member in self.in_any_order())

    def issuperset(self, other: object) -> bool:
        return all(member in self for member in in_any_order(other))

    def isdisjoint(self, other: object) -> bool:
        return not any(member in self for member in in_any_order(other))

    def __eq__(self, other: Any) -> Any:
        return len(self) == len(other) and self.issubset(other) if is_set(other) else NotImplemented

    def __le__(self, other: object) -> Any:
        return self.issubset(other) if is_set(other) else NotImplemented

    def __lt__(self, other: Any) -> Any:
        return len(self) < len(other) and self.issubset(other) if is_set(other) else NotImplemented

    def __ge__(self, other: object) -> Any:
        return self.issuperset(other) if is_set(other) else NotImplemented

    def __gt__(self, other: Any) -> Any:
        return len(self) > len(other) and self.issuperset(other) if is_set(other) else NotImplemented


def as_set(items: Any) -> DynamicSet:
    if set_tables.is_python_set(items):
        return DynamicSet(set_tables.of_python_set(items))
    return tables.contents_of(items) if is_set(items) else new_set(items)


def new_set(items: object = ()) -> DynamicSet:
    made = DynamicSet(set_tables.empty())
    made.update(items)
    return made


def unordered(made: DynamicSet) -> DynamicSet:
    """For a set that CPython fills in another order."""
    made.table = set_tables.ordered_like(made.table)
    return made


def is_set(items: object) -> bool:
    return isinstance(items, (set, frozenset))


def in_any_order(items: Any) -> Any:
    """For a consumer whose result is the same in every order."""
    return items.in_any_order() if is_set(items) and not set_tables.is_python_set(items) else items


def _chosen(items: Any, other: Any, is_wanted: bool) -> DynamicSet:
    """The items that are, or are not, in the other."""
    made = DynamicSet(set_tables.ordered_like(set_tables.empty(), items.table) if is_set(items) else set_tables.empty())
    for member in in_any_order(items):
        if (member in other) == is_wanted:
            made.add(member)
    return made
