"""The operations on a table, which is immutable: each change gives a new one. Dicts and sets are written in these."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple, NoReturn

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.lowering import hash_index
from autocf.objects.protocol import NO_KEY, Fields, Missing, read_fields, same_contents, walk, write
from autocf.overloads.structures.arenas import Box, boxed, owner_among
from autocf.overloads.syntax import lists
from autocf.overloads.syntax.classes import class_of
from autocf.staging.checks import insist
from autocf.staging.control.blocks import is_in_scope
from autocf.staging.control.branches import raise_if
from autocf.staging.control.graph_loop import GraphLoop
from autocf.staging.control.iterables import is_reordered
from autocf.staging.control.raising import throw
from autocf.staging.control.sources import as_index, as_number
from autocf.staging.control.splitting import splitting
from autocf.staging.control.truth import truth
from autocf.staging.conversion import COUNTER_OPERATORS, converted
from autocf.staging.heap.names import usage
from autocf.staging.heap.snapshot import open_snapshots
from autocf.staging.speculation import CONDITIONAL_KEYS, generalize, is_generalized
from autocf.staging.trace import TraceLocal, active, refusal
from autocf.staging.values.arrays import Array, ArrayView, Scalar
from autocf.staging.values.dynamic_list import DynamicList, is_dynamic
from autocf.staging.values.staged import ENTRIES, Reference, is_reference, is_staged, loaded
from autocf.staging.values.string import String
from autocf.staging.values.table import (
    Table,
    as_table,
    constant_digest,
    has_table,
    record_key,
    serial_digest,
    tuple_digest,
)
from autocf.staging.values.union import choose, may_be_missing, narrow, options_of, where_present
from autocf.staging.values.weak import Integer, Weak, weak_bool, weaken

_FEW_KEYS = 12
# The tables that stand for large constant dicts and sets, by their ids, with the contents that they were made of.
_constant_tables: TraceLocal[dict[int, tuple[Fields, Table]]] = TraceLocal(dict)
# What has been computed for a key, with the objects whose ids name it.
_digests: TraceLocal[dict[int, tuple[object, tf.Tensor]]] = TraceLocal(dict)
_probes: TraceLocal[dict[tuple[int, int], tuple[Table, Probe]]] = TraceLocal(dict)


class Probe(NamedTuple):
    """Where a key is, or would go. `position` is that of its entry, or -1."""

    key: object
    digest: object
    row: tf.Tensor
    position: Integer
    is_found: object = True


def is_staged_key(key: object) -> bool:
    return is_staged(key) or is_staged(record_key(key))


@splitting
def digest(key: Any) -> tf.Tensor:
    if not is_staged_key(key):
        return tf.constant(constant_digest(key))
    if is_dynamic(key) and isinstance(key, tuple):
        return _digest_of_items(lists.copied(key))
    if isinstance(key, tuple) or record_key(key) is not None:
        items, kind = (key, tuple) if isinstance(key, tuple) else (record_key(key) or (), type(key))
        return tuple_digest([digest(item) for item in items], kind)
    if type(key) is String or (isinstance(key, tf.Tensor) and key.dtype == tf.string and key.shape.rank == 0):
        return hash_index.of_string(tf.convert_to_tensor(key), int(getattr(key, "kind", str) is bytes))
    if isinstance(key, (list, dict, Box, Array, ArrayView)) or type(key).__hash__ is None:
        throw(TypeError(f"unhashable type: {class_of(key).__name__!r}"))
    if is_reference(key) and key.autocf_arena.kind.__eq__ is object.__eq__:
        return tuple_digest([digest(key.autocf_row), serial_digest(key.autocf_arena)], Reference)
    number = weaken(tf.convert_to_tensor(key)) if type(key) is Scalar or isinstance(key, tf.Tensor) else key
    if type(number) is not Weak or number.tensor.shape.rank != 0:
        cause = "this key of a dict or set is an object that compares by its own `__eq__`, or a whole tensor"
        raise refusal(NEEDS_VALUE, cause, remedy="use numbers, strings or tuples of them as keys.")
    if number.kind is not float:
        return hash_index.of_integer(number.to(tf.int64))
    insist(~tf.math.is_nan(number.tensor), "a key of this dict or set is NaN, which Python finds by identity only")
    return hash_index.of_float(number.tensor)


def _digest_of_items(items: DynamicList) -> tf.Tensor:
    so_far = [tf.constant(hash_index.TUPLE_START)]

    def step(index: tf.Tensor) -> bool:
        item = digest(items.item(index))
        so_far[0] = hash_index.with_item(so_far[0], item)
        return True

    GraphLoop(step, items.count, [so_far], ()).run()
    return hash_index.of_tuple(so_far[0], tf.cast(items.count, tf.int64))


def table_of(holder: Fields) -> Table:
    fields = read_fields(holder)
    if ENTRIES not in fields and is_reordered(holder):
        generalize(CONDITIONAL_KEYS)
        raise refusal(NEEDS_VALUE, "a dict gets a key that only the run knows, after a tensor has decided its order")
    if ENTRIES in fields or any(map(may_be_missing, fields.values())):
        return as_table(fields)
    if id(holder) not in _constant_tables() or not same_contents(_constant_tables()[id(holder)][0], fields):
        _constant_tables()[id(holder)] = fields, as_table(fields)
    return _constant_tables()[id(holder)][1]


def replace_table(holder: Fields, table: Table) -> None:
    for method in COUNTER_OPERATORS if isinstance(holder, Counter) else ():
        converted(method)
    write(holder, {ENTRIES: table})


def size(table: Table) -> Integer:
    return table.size


def entry_count(table: Table) -> Integer:
    """Deleted entries count too."""
    return lists.length(table.keys)


def probe(table: Table, key: object) -> Probe:
    """Asking again gives the same tensors, so that `table[key]` under `if key in table` needs no check."""
    known = _probes().get((id(table), id(key)))
    if known is None or not is_in_scope(known[1].row):
        if id(key) not in _digests() or not is_in_scope(_digests()[id(key)][1]):
            _digests()[id(key)] = key, digest(key)
        row, place = hash_index.find(table.index, found := _digests()[id(key)][1])
        position: Integer = Weak(place, int, 31) if table.keys else -1
        known = _probes()[id(table), id(key)] = table, Probe(key, found, row, position, position >= 0)
    return known[1]


def contains(holder: Fields, key: object) -> object:
    return probe(table_of(holder), key).is_found


def _entry(table: Table, key: object) -> Probe:
    found = probe(table, key)
    raise_if(active().registry.not_(truth(found.is_found)), lambda: KeyError(key))
    return found


def lookup(holder: Fields, key: object) -> object:
    return value_at(table := table_of(holder), _entry(table, key).position)


def delete(holder: Fields, key: object) -> None:
    replace_table(holder, removed(table := table_of(holder), _entry(table, key)))


def key_at(table: Table, position: Integer) -> object:
    return lists.pick(table.keys, position)


def is_present(table: Table, position: Integer) -> Weak | bool:
    return weak_bool(where_present(lists.pick(table.values, position)))


def value_at(table: Table, position: Integer) -> object:
    """The entry is present."""
    options = options_of(lists.pick(table.values, position))
    return narrow(lists.merged(choose([pair for pair in options if type(pair[1]) is not Missing] or [(True, None)])))


def stored(table: Table, value: object) -> object:
    """A container that is still empty is there to be filled, so it moves into the graph, beside the table's others."""
    return boxed(value, owner_among(table.values), unless_filled=True)


def added(table: Table, found: Probe, value: object) -> Table:
    if any(isinstance(each, tf.Tensor) and id(each) not in active().mixed for each in walk([found.key])):
        throw(TypeError("Tensor is unhashable. Instead, use tensor.ref() as the key."))
    index = hash_index.inserted(table.index, found.row, found.digest, as_index(entry_count(table)))
    return Table((*table.keys, narrow(found.key)), (*table.values, value), index)


def with_value(table: Table, position: Integer, value: object) -> Table:
    values = list(table.values)
    if isinstance(position, int) and not is_dynamic(values):
        values[position] = value
    else:
        lists.store(values, position, value)
    return Table(table.keys, tuple(values), table.index)


def removed(table: Table, found: Probe) -> Table:
    table = with_value(table, found.position, NO_KEY)
    return Table(table.keys, table.values, hash_index.deleted(table.index, found.row))


def truncated(table: Table, count: Integer) -> Table:
    """The entries from `count` on have been deleted."""
    keys, values = (lists.sliced(column, slice(count)) for column in (table.keys, table.values))
    return with_finger(Table(keys, values, table.index), 0)


def finger(table: Table) -> Integer:
    """For a dict, a position before which no entry is present."""
    return as_number(tf.cast(table.index[0, hash_index.FINGER], tf.int32))


def with_finger(table: Table, position: Integer) -> Table:
    return Table(table.keys, table.values, hash_index.with_header(table.index, hash_index.FINGER, as_index(position)))


def require_same_keys(before: Table, now: Table, what: str) -> None:
    if now.index is not before.index:
        raise_if(truth(now.size != before.size), lambda: RuntimeError(f"{what} changed size during iteration"))
        is_same = tf.convert_to_tensor(truth(entry_count(now) == entry_count(before)))
        insist(is_same, f"the keys of this {what.lower()} are replaced while it is walked")


def is_direct(holder: object) -> bool:
    """Whether it is the dict itself, and no reference to one."""
    return not is_reference(holder)


def refuse_view(*operands: object) -> NoReturn:
    cause = "this needs all the keys of a dict, which only the run will know"
    raise refusal(NEEDS_VALUE, cause, remedy="make a set or a list of the view first, as in `set(table)`.")


def contents_of(box: object) -> Any:
    return loaded(box)


def needs_table(holder: Fields, key: object) -> bool:
    """Whether to store the key by its digest. For a Python key, only once a trace has failed for want of that."""
    if has_table(holder) or is_staged_key(key):
        return True
    is_older = is_generalized(CONDITIONAL_KEYS) and active().is_conditional and id(holder) not in usage().lasting
    if not is_older or dict.__contains__(holder, key):
        return False
    return any(id(holder) in snapshot.seen for snapshot in open_snapshots()[1:])


def uses_table(holder: object, key: object) -> bool:
    """Whether to look for the key by its digest. A few Python keys are compared with it one by one."""
    if has_table(holder) or not isinstance(holder, dict) or len(holder) <= _FEW_KEYS or not is_staged_key(key):
        return has_table(holder)
    return all(type(each) in (int, float, bool, str, bytes, tuple) for each in holder)
