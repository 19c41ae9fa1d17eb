"""Checks the options of all the layers, optimisers and variables that a trace used, at a small cost for each."""

from __future__ import annotations

import gc
import operator
import reprlib
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from autocf.jit.guard_code import Check
from autocf.jit.library_state import is_literal, is_tracked_data
from autocf.jit.origins import Access, Weakly, rooted_at
from autocf.jit.versions import HAS_VERSIONS, DictWatch, PointerWatch, differing
from autocf.objects.classes import SCALARS, attributes_of
from autocf.objects.protocol import NO_ATTRIBUTE
from autocf.tf_private import structures


class _Objects(NamedTuple):
    """What is saved of a list or tuple that holds more than literals."""

    kind: type
    items: list[object]


class _Record:
    """The options of one object, and the names that it has no attribute for."""

    def __init__(self, owner: object, options: Mapping[str, object], absent: frozenset[str]) -> None:
        self.owner, self._absent, self._origin = Weakly(owner).get, absent, rooted_at(owner)
        composite = {name: held for name, held in options.items() if type(held) not in SCALARS}
        self._saved = {**options, **{name: _saved(held) for name, held in composite.items()}}
        self._others: Collection[str] = [name for name, held in composite.items() if not is_literal(held)]
        literals = [name for name in options if name not in self._others]
        self._literals_in = operator.itemgetter(*literals) if literals else lambda table: ()
        self._literals = self._literals_in(self._saved)
        self._with_lists = [name for name, held in composite.items() if isinstance(held, (list, tuple))]

    def failure(self) -> Check | None:
        table = attributes_of(owner := self.owner())
        if owner is None or (self._absent and not table.keys().isdisjoint(self._absent)):
            return Check(self._origin, "is alive, and has no new attribute", False)
        try:
            suspects = self._others if self._literals_in(table) == self._literals else self._saved
        except (KeyError, TypeError, ValueError):
            suspects = self._saved
        for name in suspects:
            if not _is_as(table.get(name, NO_ATTRIBUTE), saved := self._saved[name]):
                claim = "is the same" if name in self._others else f"is {reprlib.repr(saved)}"
                return Check((*self._origin, Access("field", name)), claim, False)
        return None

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

    def holds(self) -> bool | Check:
        """False if it cannot tell, or else True or the check that fails."""
        for owner, table in self._roots:
            if attributes_of(owner()) is not table:
                return False
        if not self._pointers.is_unchanged():
            return False
        if (versions := self._dicts.versions()) == (passed := self._passed):
            return True
        for position in differing(versions, passed):
            if failure := (record := self._records[position]).failure():
                return failure
            if list(map(id, record.lists())) != list(map(id, self._lists[position])):
                return False
        self._passed = versions
        return True


class LibraryOptions:
    def __init__(self, checks: list[Check]) -> None:
        """`checks` are those of the guard. An option gets one there only when it has changed."""
        self._checks = checks
        self._records: list[_Record] = []
        self._inner: set[int] = set()
        self._deaths: list[object] = []

    def add(self, owner: object, options: Mapping[str, object], absent: frozenset[str]) -> list[object]:
        """Gives the objects in the options, which are checked by identity."""
        self._records.append(_Record(owner, options, absent))
        if id(owner) not in self._inner and type(owner).__weakrefoffset__:
            # A model may die after the interpreter has emptied this module.
            clear = _witnesses.clear
            self._deaths.append(weakref.ref(owner, lambda dead: clear()))
        held = [each for option in options.values() if type(option) not in SCALARS for each in _objects_in(option)]
        self._inner.update(map(id, held))
        return held

    def failed_check(self) -> int:
        """The number of a check that fails, or 0."""
        found = (witness := _witnesses.get(self)) is not None and witness.holds()
        if found is True or not (failure := found or self._check_afresh()):
            return 0
        self._checks += [failure] * (failure not in self._checks)
        return self._checks.index(failure)

    def _check_afresh(self) -> Check | None:
        if (failure := self._first_failure()) or not HAS_VERSIONS:
            return failure
        witness = _Witness(self._records, self._inner)
        # Again, since another thread may have changed an option before the witness saw it.
        if not (failure := self._first_failure()):
            _witnesses[self] = witness
        return failure

    def _first_failure(self) -> Check | None:
        return next(filter(None, map(_Record.failure, self._records)), None)

    def holds_any(self, *lists: list[object]) -> bool:
        witness = _witnesses.get(self)
        own = witness.list_ids if witness else {id(each) for record in self._records for each in record.lists()}
        return not own.isdisjoint(map(id, lists))


def _saved(value: object) -> object:
    if not isinstance(value, (list, tuple)):
        return value if is_literal(value) else Weakly(value)
    items = [x if type(x) in SCALARS else Weakly(x) if is_tracked_data(x) else _saved(x) for x in value]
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
    for item in _opened(value) if isinstance(value, (list, tuple)) else ():
        yield from _lists_in(item)


def _opened(items: Sequence[object]) -> list[object]:
    return [item for item in items if type(item) not in SCALARS and not is_tracked_data(item)]


def _storage(items: list[object]) -> list[object]:
    return structures.tracked_items(items) if isinstance(items, structures.TrackedList) else items


def _objects_in(value: object) -> list[object]:
    if isinstance(value, (list, tuple)):
        return [each for item in _opened(value) for each in _objects_in(item)]
    return [] if is_literal(value) else [value]


# A witness keeps a model's layers alive. All are dropped when a model dies, and before the collector looks for cycles.
_witnesses = weakref.WeakKeyDictionary[LibraryOptions, _Witness]()


def _before_a_collection(phase: str, details: Mapping[str, int]) -> None:
    if phase == "start" and details["generation"] == 2:
        _witnesses.clear()


gc.callbacks.append(_before_a_collection)
