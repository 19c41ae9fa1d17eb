"""Subscripts, where the container or the index depends on a tensor."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping, MutableSequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.lowering.regions import encloses_here
from autocf.objects.classes import is_framework, is_own, is_variable
from autocf.objects.protocol import Missing, write
from autocf.overloads import prelude
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.boundary.effects import Effect, is_external, local_objects, receiver_of
from autocf.overloads.boundary.impure import call_impure
from autocf.overloads.structures import dicts, tables
from autocf.overloads.structures.arenas import as_item
from autocf.overloads.structures.tables import is_staged_key, uses_table
from autocf.overloads.syntax import lists, nested, tensor_items
from autocf.overloads.syntax.coercion import as_integer, present
from autocf.overloads.syntax.comparisons import eq
from autocf.overloads.syntax.iteration import list_of, reversed_of
from autocf.overloads.syntax.text import text
from autocf.staging.control.branches import raise_if
from autocf.staging.control.generators import used
from autocf.staging.control.iterables import note_order
from autocf.staging.control.sources import Numbers
from autocf.staging.control.splitting import split, splitting
from autocf.staging.control.truth import truth
from autocf.staging.conversion import convert_class, converted
from autocf.staging.heap.access import use_key, use_module
from autocf.staging.heap.frozen import freeze
from autocf.staging.heap.reach import is_opaque
from autocf.staging.registry import Predicate
from autocf.staging.trace import TraceLocal, active, here, local, refusal
from autocf.staging.values.array_argument import ArrayArgument
from autocf.staging.values.arrays import ArrayView, refuse_change, staged_array
from autocf.staging.values.dynamic_list import SEQUENCES, is_stretch
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import Poison, TensorBacked, is_staged, untracked
from autocf.staging.values.string import String
from autocf.staging.values.table import has_table
from autocf.staging.values.union import GuardedUnion, choose, may_be_missing, narrow, options_of
from autocf.tf_private import structures

# The staged keys that a dict is known to hold, because they were read from it. The tensor is of the region that read.
_keys_found: TraceLocal[dict[tuple[int, int], tuple[object, object, tf.Tensor]]] = TraceLocal(dict)


def _depends(index: object) -> bool:
    return is_staged((index.start, index.stop, index.step) if type(index) is slice else index) or (
        type(index) is tuple and any(map(_depends, index))
    )


def _over_choices(index: Any, use: Callable[[object], object], roots: list[object]) -> object:
    """Calls `use` on each index that this one may be. It is a union, or a slice with one for a bound."""
    if type(index) is GuardedUnion:
        return split(index, use, roots)
    return splitting(lambda *bounds: use(slice(*bounds)), roots)(index.start, index.stop, index.step)


def _has_choice(index: object) -> bool:
    return GuardedUnion in map(type, (index.start, index.stop, index.step) if type(index) is slice else [index])


def _is_staged_list(items: object) -> bool:
    return isinstance(items, SEQUENCES) and any(map(is_stretch, items))


def getitem(container: Any, index: object) -> Any:
    container, index = untracked(narrow(container)), narrow(index)
    kind = type(container)
    if kind is GuardedUnion:
        return split(container, lambda option: getitem(option, index), [index])
    if issubclass(kind, Poison):
        container._refuse()
    if _has_own(kind, "__getitem__"):
        return container[index]
    if has_table(container):
        return lookup(container, index)
    if is_external(kind) and hasattr(kind, "__getitem__"):
        return call_foreign(container.__getitem__, index)
    if _has_choice(index):
        return _over_choices(index, lambda option: getitem(container, option), [container])
    if isinstance(container, TensorBacked):
        return container[index]  # type: ignore[index]
    if isinstance(container, (tf.Tensor, tf.RaggedTensor)) or is_variable(container):
        return tensor_items.read(container, index)
    if isinstance(container, Mapping):
        return lookup(container, index)
    if kind is LiveShape:
        index = as_integer(index)
        if not _depends(index):
            return container.part(index) if type(index) is slice else container.size(index)
        container = tuple(container.sizes())
    if not _depends(index) and not _is_staged_list(container) and kind is not Numbers:
        return narrow(container[index])
    if isinstance(container, np.ndarray):
        if type(item := staged_array(container)[index]) is ArrayView:  # type: ignore[index]
            # It shows a copy, which would miss a later change.
            freeze(container)
        return item
    if type(container) in (str, bytes) and (type(index) is slice or type(container) is bytes):
        return String(tf.constant(container), type(container))[index]  # type: ignore[index]
    if not issubclass(type(container), (*SEQUENCES, str, range, Numbers, tf.TensorShape)):
        raise refusal(NEEDS_VALUE, f"a {kind.__name__} is indexed by a value that only the run will know")
    if not _depends(index := as_integer(index)) and not _is_staged_list(container) and kind is not Numbers:
        return narrow(container[index])
    if type(index) is slice:
        return _slice(container, index)
    if kind in (range, Numbers):
        numbers = Numbers(container.start, container.stop, container.step)
        return numbers.at(lists.position(index, numbers.length(), "range object index out of range"))
    return lists.get(container, index)


def _slice(container: object, part: slice) -> object:
    if not isinstance(container, (list, tuple)):
        raise refusal(NEEDS_VALUE, f"a {type(container).__name__} is sliced where only the run will know")
    if part.start is None and part.stop is None and isinstance(part.step, int) and part.step == -1:
        return type(container)(list_of(reversed_of(container)))
    if _has_step(part):
        return type(container)(converted(prelude.containers.stepped)(container, part))
    return lists.sliced(container, part)


def _has_step(part: slice) -> bool:
    return part.step is not None and not (isinstance(part.step, int) and part.step == 1)


def _replace_slice(items: MutableSequence[object], part: slice, new: list[object]) -> None:
    if _has_step(part):
        return write(items, converted(prelude.containers.without_stepped)(items, part))
    before = [] if part.start is None else lists.sliced(items, slice(part.start))
    rest, taken = lists.sliced(items, slice(part.start, None)), lists.length(lists.sliced(items, part))
    after = [] if part.stop is None else lists.sliced(rest, slice(taken, None))
    write(items, [*before, *new, *after])


def _has_own(kind: type, name: str) -> bool:
    convert_class(kind)
    return is_own(kind) and is_own(next((base for base in kind.__mro__ if name in vars(base)), kind))


def _matches(table: Mapping[object, object], key: object) -> list[tuple[Predicate, object]]:
    return [(hit, each) for each in table if (hit := truth(eq(key, each))) is not False]


def lookup(table: Mapping[object, object], key: object) -> object:
    has_default = hasattr(table, "__missing__")
    if isinstance(table, dict) and (uses_table(table, key) or (has_default and tables.needs_table(table, key))):
        return _lookup_in_table(table, key)
    if not is_staged_key(key):
        use_key(table, key)
        if has_default and may_be_missing(table.get(key)):
            if not isinstance(table, dict):
                raise refusal(NEEDS_VALUE, f"a {type(table).__name__} holds a dict whose keys a tensor decides")
            note_order(table, key)
            fresh, known = table.__missing__, table[key]  # type: ignore[attr-defined]
            # From Python 3.14, `__missing__` keeps a value that is there.
            make = table.default_factory if getattr(table, "default_factory", None) else partial(fresh, key)  # type: ignore[attr-defined]
            filled = choose((t, make() if type(x) is Missing else x) for t, x in options_of(known))
            table[key] = lists.merged(filled)
        use_module(found := table[key])
        return present(found, lambda: KeyError(key))
    if has_default:
        raise refusal(NEEDS_VALUE, f"a {type(table).__name__} is given a key that only the run will know")
    matches, registry = _matches(table, key), active().registry
    absent = registry.not_(registry.any(hit for hit, _ in matches))
    raise_if(absent, lambda: KeyError(key))
    value = present(lists.merged(choose([(hit, table[each]) for hit, each in matches], here())), lambda: KeyError(key))
    _keys_found()[id(table), id(key)] = table, key, tf.constant(True)
    return value


def _lookup_in_table(table: dict[object, object], key: object) -> object:
    if isinstance(table, collections.Counter):
        return converted(dicts.count_of)(table, key)
    if type(table) is collections.defaultdict and table.default_factory is not None:
        return converted(dicts.lookup_or_make)(table, key, table.default_factory)
    if hasattr(table, "__missing__") and type(table) is not collections.defaultdict:
        raise refusal(NEEDS_VALUE, f"a {type(table).__name__} is given a key that only the run will know")
    return tables.lookup(table, key)


def setitem(container: object, index: object, value: object) -> object:
    """Gives the container, or for a tensor a new one. Eager code comes here too, for tensors."""
    if local.trace is None:
        return _set(container, index, value)
    held = narrow(container)
    updated = nested.changing(held, _set, held, narrow(index), value)
    return container if updated is held else updated


def _set(container: Any, index: object, value: object) -> object:
    if type(container) is ArrayArgument:
        container.refuse()
    if isinstance(container, tf.Tensor):
        return tensor_items.updated(container, index, value)
    if is_variable(container):
        container.assign(tensor_items.updated(tf.convert_to_tensor(container), index, value))
    elif type(container) is GuardedUnion:
        return split(container, lambda option: setitem(option, index, value), [index, value])
    elif _has_choice(index) and not has_table(container):
        _over_choices(index, lambda option: setitem(container, option, value), [container, value])
    elif local.trace is None or _has_own(type(container), "__setitem__") or isinstance(container, TensorBacked):
        container[index] = value
    elif type(container) is structures.TrackedDict:
        if tables.needs_table(untracked(container), index):
            _set_in_dict(untracked(container), index, value)
        else:
            container[index] = value
        structures.accept_changes(container)
    elif _is_outside(type(container)) and hasattr(container, "__setitem__"):
        _store_outside(container.__setitem__, index, value)
    elif isinstance(container, (list, collections.deque)) and (_depends(index) or _is_staged_list(container)):
        _set_in_list(container, as_integer(index), value)
    elif isinstance(container, dict) and tables.needs_table(container, index):
        _set_in_dict(container, index, value)
    elif isinstance(container, np.ndarray) and (_depends(index) or is_staged(value)):
        refuse_change(container)
    else:
        if isinstance(container, dict):
            note_order(container, index)
        container[index] = used(value) if type(index) is slice else value
    return container


def _is_outside(kind: type) -> bool:
    return not issubclass(kind, (list, dict)) and (is_external(kind) or is_opaque(kind))


def _store_outside(method: Callable[..., object], *args: object) -> None:
    """Changes a container whose items no snapshot can restore."""
    if id(receiver_of(method)) in local_objects() or is_framework(type(receiver_of(method))):
        call_foreign(method, *args)
    else:
        call_impure(Effect.UNKNOWN, method, tuple(map(text, args)), {}, lambda: method(*args))


def _set_in_list(items: MutableSequence[object], index: Any, value: object) -> None:
    if type(index) is not slice:
        lists.put(items, index, as_item(items, value))
    elif _has_step(index):
        converted(prelude.containers.set_stepped)(items, index, list_of(value))
    else:
        _replace_slice(items, index, list_of(value))


def _set_in_dict(table: dict[object, object], key: object, value: object) -> None:
    """A dict keeps its Python keys for as long as the graph can tell that it gets no new one."""
    found = _keys_found().get((id(table), id(key)))
    if has_table(table) or found is None or not encloses_here(found[2]):
        converted(dicts.store)(table, key, value)
        return
    for hit, each in _matches(table, key):
        table[each] = lists.merged(choose([(hit, value), (active().registry.not_(hit), table[each])], here()))


def delitem(container: Any, index: object) -> None:
    if local.trace is None:
        del container[index]
        return
    if type(container) is structures.TrackedDict:
        structures.accept_changes(container)
    container, index = untracked(narrow(container)), narrow(index)
    if type(container) is GuardedUnion:
        split(container, lambda option: delitem(option, index))
    elif _has_choice(index):
        _over_choices(index, lambda option: delitem(container, option), [container])
    elif isinstance(container, (list, collections.deque)) and (_depends(index) or _is_staged_list(container)):
        place = as_integer(index)
        _replace_slice(container, place, []) if type(place) is slice else lists.pop(container, place)
    elif is_external(type(container)):
        _store_outside(container.__delitem__, index)
    elif isinstance(container, dict) and (is_staged_key(index) or has_table(container)):
        delete = converted(dicts.discard) if isinstance(container, collections.Counter) else tables.delete
        delete(container, index)
    else:
        if isinstance(container, dict) and index in container:
            present(container[index], lambda: KeyError(index))
        del container[index]
