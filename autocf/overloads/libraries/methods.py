"""The methods of lists, deques, dicts and strings, where their contents or arguments depend on a tensor."""

from __future__ import annotations

import itertools
import operator
from collections import Counter, deque
from collections.abc import Callable, Iterable, MutableSequence
from functools import partial
from types import BuiltinMethodType, MethodType, MethodWrapperType
from typing import Any, Protocol, TypeVar, cast

from autocf.errors.staging import NEEDS_VALUE, RUN_TIME_LENGTH
from autocf.loader import is_library
from autocf.objects.classes import is_framework, is_own, own_bases
from autocf.objects.protocol import Fields
from autocf.overloads import prelude
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.callees import call
from autocf.overloads.libraries import ordering
from autocf.overloads.libraries.mappings import update_dict
from autocf.overloads.structures import dicts
from autocf.overloads.structures.arenas import as_item
from autocf.overloads.structures.tables import is_staged_key, needs_table
from autocf.overloads.syntax import iteration, lists, nested
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.comparisons import needs_staging
from autocf.overloads.syntax.items import getitem, setitem
from autocf.overloads.syntax.iteration import is_plain
from autocf.overloads.table import FINDERS
from autocf.signals import Relation
from autocf.staging.control import iterables
from autocf.staging.control.branches import raise_if
from autocf.staging.control.generators import used
from autocf.staging.control.splitting import split, splitting
from autocf.staging.control.truth import truth
from autocf.staging.conversion import converted
from autocf.staging.heap.access import use_key, use_module
from autocf.staging.trace import refusal
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import is_staged
from autocf.staging.values.table import has_table
from autocf.staging.values.union import GuardedUnion, may_be_missing, narrow

_Owner = TypeVar("_Owner", covariant=True)


class _Method(Protocol[_Owner]):
    """A bound method of a container."""

    __name__: str

    @property
    def __self__(self) -> _Owner: ...
    def __call__(self, *args: object, **kwargs: object) -> Any: ...


_ListMethod = _Method[MutableSequence[object]]
_DequeMethod = _Method[deque[object]]
_DictMethod = _Method[Fields]


def _find(method: object) -> Callable[..., Any] | None:
    if type(method) is MethodWrapperType and method.__name__ == "__setitem__" and type(method.__self__) is dict:
        # As a dict comprehension calls it.
        return partial(_store, method.__self__)
    if type(method) is BuiltinMethodType and method.__name__ == "__getitem__" and type(method.__self__) in (list, dict):
        # As the key of a sort.
        return partial(getitem, method.__self__)
    # The lists and dicts of a module or a layer override some methods, only to find the variables in them.
    if type(method) is not BuiltinMethodType and not (
        type(method) is MethodType and is_framework(type(method.__self__))
    ):
        return None
    owner, name = method.__self__, getattr(method, "__name__", "")
    if owner is itertools.chain and name == "from_iterable":
        return converted(prelude.itertools.from_iterable)
    for kind, table in _TABLES:
        if isinstance(owner, kind):
            if name in table:
                return partial(nested.changing, owner, table[name], method)
            return method if name in ("copy", "clear") else None
    return None


def _append(method: _ListMethod, item: object) -> None:
    items, item = method.__self__, narrow(as_item(method.__self__, item))
    if getattr(items, "maxlen", None) is None or not is_dynamic(items):
        method(item)
    elif method.__name__ == "append":
        lists.replace(items, [*items, item])
    else:
        raise refusal(RUN_TIME_LENGTH, "`appendleft` is used on a bounded deque whose length depends on a tensor")


def _extend(method: _ListMethod, items: object) -> None:
    target = method.__self__
    if getattr(target, "maxlen", None) is None and (iteration.is_plain(items) or is_dynamic(items)):
        method(iteration.list_of(items))
    else:
        converted(prelude.containers.extend)(target, cast(Iterable[object], items))


def _pop(method: _ListMethod, index: object = -1) -> Any:
    items, index = method.__self__, 0 if method.__name__ == "popleft" else as_integer(index)
    if not is_staged(index) and not is_dynamic(items):
        lists.length(items)
        return narrow(method() if isinstance(items, deque) else method(index))
    return lists.pop(items, index)


def _insert(method: _ListMethod, index: object, item: object) -> None:
    items, place, item = method.__self__, as_integer(index), as_item(method.__self__, item)
    most = getattr(items, "maxlen", None)
    if not is_staged(place) and (not is_dynamic(items) or (place == 0 and most is None)):
        method(place, item)
        return
    if most is not None:
        raise_if(truth(lists.length(items) == most), lambda: IndexError("deque already at its maximum size"))
    lists.replace(items, converted(prelude.containers.inserted)(list(items), place, item))


def _searching(function: Callable[..., object]) -> Callable[..., object]:
    def search(method: _ListMethod, *args: object) -> Any:
        items = method.__self__
        if (len(args) == 1 or function is prelude.containers.index) and needs_staging([*items, *args]):
            return converted(function)(items, *args)
        return call_foreign(method, *args)

    return search


def _remove(method: _Method[Any], item: object) -> None:
    items = method.__self__
    if needs_staging([*items, item]):
        pop = list.pop.__get__(items) if isinstance(items, list) and is_own(type(items)) else items.pop
        _pop(pop, converted(prelude.containers.index)(items, item))
    else:
        method(item)


def _sort(method: _ListMethod, *, key: Callable[[object], object] | None = None, reverse: bool = False) -> None:
    lists.replace(method.__self__, ordering.sorted_(method.__self__, key=key, reverse=reverse))


def _reverse(method: _ListMethod) -> None:
    lists.replace(method.__self__, iteration.list_of(iteration.reversed_of(method.__self__)))


def _rotate(method: _DequeMethod, n: object = 1) -> None:
    items, steps = method.__self__, as_integer(n)
    if is_dynamic(items) or is_staged(steps):
        lists.replace(items, converted(prelude.containers.rotated)(list(items), steps))
    else:
        method(steps)


def _extendleft(method: _DequeMethod, items: object) -> None:
    items, target = iteration.list_of(iteration.reversed_of(iteration.list_of(items))), method.__self__
    if target.maxlen is not None and is_dynamic([*items, *target]):
        raise refusal(RUN_TIME_LENGTH, "`extendleft` is used on a bounded deque whose length depends on a tensor")
    method(reversed(items))


def _keyed(function: Callable[..., object]) -> Callable[..., object]:
    def use(method: _DictMethod, key: object, *default: object) -> Any:
        table, key = method.__self__, narrow(key)
        if type(key) is GuardedUnion and not has_table(table):
            return split(key, lambda option: use(method, option, *default), [table, default])
        by_digest = needs_table(table, key) if function is dicts.setdefault else has_table(table) or is_staged_key(key)
        if not (by_digest or may_be_missing(dict.get(table, key))):
            use_key(table, key)
            use_module(found := method(key, *default))
            return narrow(found)
        if any(name in vars(base) for base in own_bases(type(table)) for name in _ITEM_METHODS):
            cause = f"`{method.__name__}` skips the item methods of a {type(table).__name__} with run-time keys"
            raise refusal(NEEDS_VALUE, cause, remedy="test with `in`, and subscript it.")
        return converted(function)(table, key, *default)

    return use


def _store(table: dict[object, object], key: object, value: object) -> None:
    setitem(table, key, value)


def _update(method: _DictMethod, *others: object, **fields: object) -> None:
    update_dict(method.__self__, *others, **fields)


@splitting
def united(left: Any, right: Any, operation: Relation) -> Any:
    """`left | right` or `left |= right`, which on dicts are `update` by another name."""
    tables = left, right
    if type(left) is set and operation is operator.ior and not is_plain(right):
        return call(left.update)(right)
    in_doubt = any(iterables.has_doubtful_keys(x) or iterables.is_reordered(x) for x in tables)
    if not in_doubt or not all(isinstance(x, dict) and is_library(type(x)) for x in tables):
        return operation(used(left), used(right))
    if all(type(x) is Counter for x in tables):
        return converted(Counter.__ior__ if operation is operator.ior else Counter.__or__)(left, right)
    if any(isinstance(x, Counter) for x in tables):
        raise refusal(NEEDS_VALUE, "`|` is used on a Counter whose keys a tensor decides")
    made = iterables.note_copy(left, operation(left, type(right)()))
    _update(made.update, right)
    return made


def _view(method: _DictMethod) -> Any:
    table = method.__self__
    is_known = not iterables.has_doubtful_keys(table) and not iterables.is_reordered(table)
    return method() if is_known else iterables.view_of(table, method.__name__)


def _copy(method: _DictMethod) -> Any:
    return iterables.note_copy(method.__self__, method())


def _by_order(method: _DictMethod, *args: object, **kwargs: object) -> Any:
    if iterables.has_doubtful_keys(method.__self__) or any(map(is_staged_key, args[: method.__name__ != "popitem"])):
        return converted(getattr(dicts, method.__name__))(method.__self__, *args, **kwargs)
    iterables.unrolled(method.__self__)
    return method(*args, **kwargs)


_ITEM_METHODS = "__contains__", "__getitem__", "__setitem__", "__delitem__"
_SEARCHES = {"index": _searching(prelude.containers.index), "count": _searching(prelude.containers.count)}
_SEQUENCE: dict[str, Callable[..., object]] = {
    "append": _append,
    "appendleft": _append,
    "extend": _extend,
    "pop": _pop,
    "popleft": _pop,
}
_SEQUENCE |= {"rotate": _rotate, "extendleft": _extendleft}
_SEQUENCE |= {"insert": _insert, "remove": _remove, "sort": _sort, "reverse": _reverse, **_SEARCHES}
_DICT = {name: _keyed(getattr(dicts, name)) for name in ("get", "setdefault", "pop")}
_DICT |= {"copy": _copy, "update": _update, "popitem": _by_order, "move_to_end": _by_order}
_DICT |= dict.fromkeys(("keys", "values", "items"), _view)
_TABLES: list[tuple[type | tuple[type, ...], dict[str, Callable[..., object]]]] = [
    ((list, deque), _SEQUENCE),
    (dict, _DICT),
    (tuple, _SEARCHES),
]


def addend(value: object) -> object:
    """The right side of `+=`, or of `|=` on an item, which Python itself may walk."""
    if iterables.has_doubtful_keys(value):
        cause = "Python needs the keys of this dict, which a tensor decides"
        raise refusal(NEEDS_VALUE, cause, remedy="use the method: `items.extend(table)` or `other.update(table)`.")
    return used(value)


FINDERS.append(_find)
