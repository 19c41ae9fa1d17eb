"""Checks the options of all the layers, optimisers and variables that a trace used, at a small cost for each."""

from __future__ import annotations

import gc
import operator
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from autocf.jit.library_state import is_literal
from autocf.jit.origins import Weakly
from autocf.jit.versions import HAS_VERSIONS, DictWatch, PointerWatch, differing
from autocf.objects.classes import attributes_of
from autocf.objects.protocol import NO_ATTRIBUTE
from autocf.tf_private import tracing


class _Objects(NamedTuple):
    """What is saved of a list or tuple that holds more than literals."""

    kind: type
    items: list[object]


class _Record:
    """The options of one object. They are checks `first + 1` and on; check `first` is that no attribute is new."""

    def __init__(self, owner: object, options: Mapping[str, object], absent: frozenset[str], first: int) -> None:
        self.owner, self._absent, self._first = Weakly(owner).get, absent, first
        self._saved = {name: _saved(held) for name, held in options.items()}
        literals = [name for name, held in options.items() if is_literal(held)]
        self._literals_in = operator.itemgetter(*literals) if literals else lambda table: ()
        self._literals = self._literals_in(self._saved)
        self._others: Iterable[str] = [name for name in options if name not in literals]
        self._with_lists = [name for name, held in options.items() if any(True for _ in _lists_in(held))]

    def failed_check(self) -> int:
        table = attributes_of(owner := self.owner())
        if owner is None or (self._absent and not table.keys().isdisjoint(self._absent)):
            return self._first
        try:
            suspects = self._others if self._literals_in(table) == self._literals else self._saved
        except (KeyError, TypeError, ValueError):
            suspects = self._saved
        for name in suspects:
            if not _is_as(table.get(name, NO_ATTRIBUTE), self._saved[name]):
                return self._first + 1 + list(self._saved).index(name)
        return 0

    def lists(self) -> list[list[object]]:
        table = attributes_of(self.owner())
        return [each for name in self._with_lists for each in _lists_in(table.get(name))]


class _Witness:
    """Shows which records need no new check: those whose dict and lists have not changed since they passed."""

    def __init__(self, records: Sequence[_Record], inner: set[int]) -> None:
        """`inner` has the ids of the objects that an option holds. The others must stay free to die."""
        self._records, owners = records, [record.owner() for record in records]
        self._roots = [(x.owner, attributes_of(x.owner())) for x in records if id(x.owner()) not in inner]
        self._dicts = DictWatch(list(map(attributes_of, owners)))
        self._passed = self._dicts.versions()
        self._lists = [record.lists() for record in records]
        lists = [*chain.from_iterable(self._lists)]
        self.list_ids = frozenset(map(id, lists))
        self._pointers = PointerWatch([each for each in owners if id(each) in inner], lists)

    def failed_check(self) -> int | None:
        """None if it cannot tell."""
        for owner, table in self._roots:
            if attributes_of(owner()) is not table:
                return None
        if not self._pointers.is_unchanged():
            return None
        if (versions := self._dicts.versions()) == (passed := self._passed):
            return 0
        for position in differing(versions, passed):
            if failed := (record := self._records[position]).failed_check():
                return failed
            if list(map(id, record.lists())) != list(map(id, self._lists[position])):
                return None
        self._passed = versions
        return 0


class LibraryOptions:
    def __init__(self) -> None:
        self._records: list[_Record] = []
        self._inner: set[int] = set()
        self._deaths: list[object] = []

    def add(self, owner: object, options: Mapping[str, object], absent: frozenset[str], first: int) -> list[object]:
        """Gives the objects in the options, which are checked by identity."""
        self._records.append(_Record(owner, options, absent, first))
        if id(owner) not in self._inner and type(owner).__weakrefoffset__:
            self._deaths.append(weakref.ref(owner, lambda dead: _witnesses.clear()))
        held = [each for option in options.values() for each in _objects_in(option)]
        self._inner.update(map(id, held))
        return held

    def failed_check(self) -> int:
        """The number of a check that fails, or 0."""
        if (witness := _witnesses.get(self)) and (failed := witness.failed_check()) is not None:
            return failed
        if (failed := self._check_all()) or not HAS_VERSIONS:
            return failed
        witness = _Witness(self._records, self._inner)
        # Again, since another thread may have changed an option before the witness saw it.
        if not (failed := self._check_all()):
            _witnesses[self] = witness
        return failed

    def _check_all(self) -> int:
        return next(filter(None, map(_Record.failed_check, self._records)), 0)

    def holds_any(self, *lists: list[object]) -> bool:
        witness = _witnesses.get(self)
        own = witness.list_ids if witness else {id(each) for record in self._records for each in record.lists()}
        return not own.isdisjoint(map(id, map(_storage, lists)))


def _saved(value: object) -> object:
    if not isinstance(value, (list, tuple)):
        return value if is_literal(value) else Weakly(value)
    items = list(map(_saved, value))
    return _Objects(type(value), items) if not is_literal(value) else items if isinstance(value, list) else (*items,)


def _is_as(value: object, saved: object) -> bool:
    if type(saved) is Weakly:
        return value is saved.get() is not None
    if type(saved) is not _Objects:
        return is_literal(value) and value == saved
    items = list(value) if isinstance(value, (list, tuple)) and type(value) is saved.kind else []
    return len(items) == len(saved.items) and all(map(_is_as, items, saved.items))


def _lists_in(value: object) -> Iterator[list[object]]:
    if isinstance(value, list):
        yield _storage(value)
    for item in value if isinstance(value, (list, tuple)) else ():
        yield from _lists_in(item)


def _storage(items: list[object]) -> list[object]:
    return tracing.tracked_items(items) if isinstance(items, tracing.TrackedList) else items


def _objects_in(value: object) -> list[object]:
    if isinstance(value, (list, tuple)):
        return [each for item in value for each in _objects_in(item)]
    return [] if is_literal(value) else [value]


# A witness keeps a model's layers alive. All are dropped when a model dies, and before the collector looks for cycles.
_witnesses = weakref.WeakKeyDictionary[LibraryOptions, _Witness]()


def _before_a_collection(phase: str, details: Mapping[str, int]) -> None:
    if phase == "start" and details["generation"] == 2:
        _witnesses.clear()


gc.callbacks.append(_before_a_collection)
