"""What Python itself walks while tracing, and the checks that it sees there what it would in eager."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType, MappingProxyType
from typing import Any, NoReturn

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE, RUN_TIME_LENGTH
from autocf.objects.classes import is_own
from autocf.staging.control import cursors
from autocf.staging.control.cursors import Cursor, PartialView
from autocf.staging.control.sources import ListItems, source_of
from autocf.staging.conversion import convert_class, converted
from autocf.staging.heap.access import use_key
from autocf.staging.heap.frozen import reordered_dicts
from autocf.staging.speculation import CONDITIONAL_KEYS, generalize
from autocf.staging.trace import refusal
from autocf.staging.values.array_argument import viewing
from autocf.staging.values.dynamic_list import SEQUENCES, DynamicList, is_dynamic
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import ENTRIES, Poison, is_reference, untracked
from autocf.staging.values.table import has_table
from autocf.staging.values.union import may_be_missing

_VIEWS = {type({}.keys()), type({}.values()), type({}.items())}
# The class of the views of a run-time dict, which the overloads register.
TABLE_VIEWS: list[type] = []
_KEYS_NEEDED = "Python needs the keys of this dict, which a tensor decides"


class Watched:
    """An iterator over a list that a tensor may yet make longer or shorter. Python's own would not notice."""

    def __init__(self, items: Any, start: Callable[[Any], Iterator[Any]] = iter) -> None:
        self._items, self._iterator = items, start(items)

    def __iter__(self) -> Watched:
        return self

    def __next__(self) -> object:
        if is_dynamic(self._items):
            raise refusal(RUN_TIME_LENGTH, "a tensor changes the length of this list while an iterator walks it")
        return next(self._iterator)


def watched(items: object) -> object:
    """As `unrolled`, for an iterator that is used later."""
    items = unrolled(items)
    return Watched(items) if type(items) is list else items


def require_known_keys(value: Any) -> None:
    """A view shows the dict as Python holds it, with the keys that are there on some paths only."""
    table = value.mapping if type(value) in _VIEWS else value
    if type(table) is MappingProxyType and (ENTRIES in table or any(map(may_be_missing, table.values()))):
        raise refusal(NEEDS_VALUE, "this is a view of a dict whose keys a tensor decides")


def has_doubtful_keys(table: object) -> bool:
    """Whether a tensor decides which keys it has."""
    return isinstance(table, dict) and (has_table(table) or any(map(may_be_missing, dict.values(untracked(table)))))


def view_of(table: dict[object, object], part: str) -> Any:
    """For a dict that has doubtful keys, or a reference to one."""
    kind = TABLE_VIEWS[0] if is_reference(table) or has_table(table) else DoubtfulView
    convert_class(kind)
    return kind(table, part)


class DoubtfulView(PartialView):
    """As a set, or in reverse, it is refused."""

    autocf_is_own = True

    def __init__(self, table: dict[object, object], part: str, in_order: bool = True) -> None:
        super().__init__(table, part, partial(_all_keys, in_order))
        convert_class(DoubtfulView)

    def _refuse(self, *others: object) -> NoReturn:
        raise refusal(NEEDS_VALUE, _KEYS_NEEDED)

    __eq__ = __le__ = __lt__ = __ge__ = __gt__ = __reversed__ = __repr__ = isdisjoint = _refuse
    __and__ = __or__ = __sub__ = __xor__ = __rand__ = __ror__ = __rsub__ = __rxor__ = _refuse


def _all_keys(in_order: bool, table: dict[object, object]) -> Iterator[object]:
    if in_order:
        _require_order(table)
    return iter(table)


def _require_order(items: object) -> None:
    if is_reordered(items):
        generalize(CONDITIONAL_KEYS)
        raise refusal(NEEDS_VALUE, "Python needs the order of this dict's keys, which a tensor decides")


def note_order(table: dict[object, object], key: object) -> None:
    """Before a store. A key that was missing on some paths comes last on just those."""
    use_key(table, key)
    if may_be_missing(dict.get(untracked(table), key)) and key != next(reversed(table)):
        reordered_dicts()[id(table)] = table


def is_reordered(table: object) -> bool:
    return id(table) in reordered_dicts()


def note_copy(table: object, made: object) -> Any:
    if is_reordered(table):
        reordered_dicts()[id(made)] = made
    return made


def is_own_iterable(items: object) -> bool:
    """Whether its `__iter__` is Python of the user's, which a tensor may control."""
    kind = type(items)
    return kind is not Cursor and is_own(kind) and isinstance(getattr(kind, "__iter__", None), FunctionType)


def steps_of(items: Any) -> object:
    """The user's own iterables, as something that a staged loop can walk. Others are given back."""
    kind = type(items)
    if kind is LiveShape:
        return items.sizes()
    if kind is Cursor:
        return converted(cursors.stepping)(items)
    if not is_own_iterable(items):
        return steps_of(view_of(items, "keys")) if has_doubtful_keys(items) else items
    convert_class(kind)
    iterator = iter(items)
    return converted(cursors.stepping)(iterator) if is_own(type(iterator)) else iterator


def unrolled(items: Any) -> Any:
    """The items for Python to walk, where their number is known."""
    if type(items) is LiveShape:
        return items.sizes()
    if isinstance(items, tf.Tensor) and items.shape.rank and items.shape[0] is not None:
        return [viewing(row, items) for row in tf.unstack(items)]
    if isinstance(items, SEQUENCES) and any(isinstance(item, Poison) for item in items):
        next(item for item in items if isinstance(item, Poison))._refuse()
    if is_dynamic(items):
        if not all(isinstance(item.count, int) for item in items if type(item) is DynamicList):
            raise refusal(RUN_TIME_LENGTH, "Python needs the length of this list, which only the run will know")
        return [each for item in items for each in (ListItems(item) if type(item) is DynamicList else [item])]
    if has_doubtful_keys(items):
        raise refusal(NEEDS_VALUE, _KEYS_NEEDED)
    _require_order(items)
    require_known_keys(items)
    source = None if type(items) is Cursor else source_of(items)
    return items if source is None else list(source)
