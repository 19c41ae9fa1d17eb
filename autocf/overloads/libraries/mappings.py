"""The functions that make dicts, counters and sets, whose keys may turn out to depend on a tensor."""

from __future__ import annotations

import collections
import sys
from collections.abc import Callable
from functools import partial
from types import BuiltinMethodType, MethodType
from typing import Any

from autocf.errors.staging import HIDDEN_STATE
from autocf.objects.classes import is_framework
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.callees import call
from autocf.overloads.libraries.introspection import isinstance_
from autocf.overloads.structures import dicts, sets
from autocf.overloads.structures.arenas import copy_of
from autocf.overloads.structures.sets import DynamicSet
from autocf.overloads.structures.tables import is_staged_key
from autocf.overloads.syntax import in_place
from autocf.overloads.syntax.items import setitem
from autocf.overloads.syntax.iteration import is_plain, list_of
from autocf.overloads.table import FINDERS, overload
from autocf.staging.control import generators
from autocf.staging.control.cursors import Cursor
from autocf.staging.control.iterables import TABLE_VIEWS, has_doubtful_keys, note_copy, note_order, unrolled
from autocf.staging.control.splitting import split, splitting
from autocf.staging.conversion import convert_class, converted
from autocf.staging.speculation import generalize_object, note_allocation
from autocf.staging.trace import refusal
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import is_staged, loaded
from autocf.staging.values.table import has_table
from autocf.staging.values.union import GuardedUnion, narrow, options_of

_SET_OPERATORS = {"or": "union", "and": "intersection", "sub": "difference", "xor": "symmetric_difference"}
_COUNTER_METHODS = {"most_common": dicts.most_common, "total": dicts.total, "elements": dicts.elements}


def _known(items: object, key_of: Callable[[object], object] = lambda item: item) -> tuple[Any, bool]:
    """The items, walked already, and whether Python can hash their keys."""
    items = loaded(items)
    if not has_doubtful_keys(items) if isinstance(items, dict) else is_plain(items) and hasattr(items, "keys"):
        return items, True
    if is_plain(items) or generators.is_fresh(items) or type(items) is Cursor:
        items = items if isinstance(items, (set, frozenset)) else list_of(items)
        return items, not is_dynamic(items) and not any(is_staged_key(key_of(item)) for item in items)
    return items, False


def _first(pair: object) -> object:
    return pair[0] if isinstance(pair, (tuple, list)) and pair else pair


def update_dict(table: dict[object, object], /, *others: object, **fields: object) -> None:
    for other in (*others, fields):
        other, is_known = _known(narrow(other), _first)
        if is_known and not has_table(table) and not is_framework(type(table)):
            for key in (given := dict(unrolled(other))):
                note_order(table, key)
            # A Counter's own `update` adds to its counts.
            (dict if isinstance(table, collections.Counter) else type(table)).update(table, given)
        else:
            converted(dicts.update)(table, other)


def _mapping(kind: type, /, *args: object, **fields: object) -> object:
    factory, given = (args[:1], args[1:]) if kind is collections.defaultdict else ((), args)
    if len(given) == 1 and isinstance(source := loaded(narrow(given[0])), dict):
        made = note_copy(source, kind(*factory, source))
        given = ()
    else:
        # Python raises for several arguments.
        made = kind(*factory, *given) if len(given) > 1 else kind(*factory)
    update_dict(made, *given, **fields)
    return made


def dict_of(*parts: object) -> dict[object, object]:
    """A display. Each part is a key with its value, or what `**` has taken."""
    made: dict[Any, Any] = parts[0] if type(parts[0]) is dict else {}
    for part in parts[made is parts[0] :]:
        setitem(made, *part) if isinstance(part, tuple) else update_dict(made, part)
    return made


@splitting
def entries(mapping: object) -> dict[object, object]:
    """The operand of `**` in a display."""
    return note_copy(mapping := loaded(mapping), {**mapping})  # type: ignore[no-any-return]


@overload(collections.Counter)
def _counter(items: object = None, /, **fields: object) -> collections.Counter[object]:
    made: collections.Counter[object] = collections.Counter()
    _count(made, items, **fields)
    return made


def _count(counter: collections.Counter[object], items: object = None, /, **fields: object) -> None:
    for source in ([] if items is None else [items]) + [fields] * bool(fields):
        source, is_known = _known(source)
        if is_known and not is_staged([counter, source if isinstance(source, dict) else ()]):
            counter.update(source)
        else:
            converted(dicts.count)(counter, source)


def _from_keys(kind: Any, keys: object, value: object = None) -> object:
    keys, is_known = _known(narrow(keys))
    if is_known:
        return kind.fromkeys(keys, value)
    converted(dicts.fill)(made := kind(), keys, value)
    return made


def _dynamic_set(items: object) -> DynamicSet:
    convert_class(DynamicSet)
    return converted(sets.new_set)(items)


@overload(set)
def set_of(items: object = ()) -> object:
    """Also for a display, which gives its members as a list, or as a set if they are constants."""
    if not is_plain(items) and not generators.is_fresh(items):
        return _dynamic_set(items)
    items, is_known = _known(items)
    return made if is_known and not note_allocation(made := set(items)) else _dynamic_set(items)


def _on_python_set(method: Any, *args: object) -> object:
    """One that meets a staged value moves into the graph."""
    owner, name = method.__self__, method.__name__
    if name in ("add", "discard", "remove"):
        is_known = not any(map(is_staged_key, args))
    else:
        walked = [_known(narrow(each)) for each in args]
        args, is_known = tuple(items for items, _ in walked), all(flag for _, flag in walked)
    if is_known:
        result = call_foreign(method, *args)
        return _dynamic_set(result) if type(result) is set and note_allocation(result) else result
    if name in ("add", "discard", "remove") or name.endswith("update"):
        if GuardedUnion in map(type, args) and not any(is_staged_key(x) for _, x in options_of(args[0])):
            return split(args[0], partial(_on_python_set, method), [owner])
        generalize_object(owner)
        cause = "this set gets a member that only the run will know, but is older than the call or made by a library"
        raise refusal(HIDDEN_STATE, cause, remedy="copy it first, with `set(items)`, or keep the members in a dict.")
    convert_class(DynamicSet)
    return call(getattr(converted(sets.as_set)(owner), name))(*args)


def _set_operator(name: str, is_reflected: bool = False) -> Callable[[DynamicSet, object], object]:
    def method(self: DynamicSet, other: object) -> object:
        if type(other) is GuardedUnion and not is_reflected:
            return split(other, partial(method, self))
        if not isinstance_(other, (set, frozenset)):
            return NotImplemented
        if not is_reflected:
            result = call(getattr(self, name))(other)
            return self if result is None else result
        if type(other) is set and in_place.is_running(sys._getframe(1)):
            _on_python_set(other.update, self)
        return call(getattr(converted(sets.as_set)(other), name))(self)

    return method


def _find(method: Any) -> Callable[..., object] | None:
    if type(method) not in (BuiltinMethodType, MethodType):
        return None
    owner, name = method.__self__, getattr(method, "__name__", "")
    if type(owner) in (set, frozenset) and not name.startswith("_"):
        return partial(_on_python_set, method)
    if name == "fromkeys" and owner in (dict, collections.OrderedDict):
        return partial(_from_keys, owner)
    if type(owner) is collections.Counter and type(method) is MethodType:
        if name == "update":
            return partial(_count, owner)
        if name == "subtract":
            return lambda items: converted(dicts.count)(owner, items, -1)
        if name == "copy":
            return lambda: note_copy(owner, copy_of(owner))
        return (
            partial(converted(_COUNTER_METHODS[name]), owner) if name in _COUNTER_METHODS and is_staged(owner) else None
        )
    return None


for _kind in (dict, collections.OrderedDict, collections.defaultdict):
    overload(_kind, splits=False)(partial(_mapping, _kind))
for _symbol, _name in _SET_OPERATORS.items():
    setattr(DynamicSet, f"__{_symbol}__", _set_operator(_name))
    setattr(DynamicSet, f"__r{_symbol}__", _set_operator(_name, is_reflected=True))
    setattr(DynamicSet, f"__i{_symbol}__", _set_operator("update" if _symbol == "or" else f"{_name}_update"))
TABLE_VIEWS.append(dicts.DictView)
FINDERS.append(_find)
