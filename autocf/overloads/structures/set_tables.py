"""The operations on a table that only a set needs. They lay it out as CPython does, so that it has CPython's order."""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.lowering import hash_index
from autocf.overloads.structures import tables
from autocf.staging.checks import insist
from autocf.staging.control.sources import Mapped, Rows, as_number
from autocf.staging.control.splitting import splitting
from autocf.staging.values.table import Table, as_table, constant_digest
from autocf.staging.values.union import where
from autocf.staging.values.weak import Weak, weak_bool
from autocf.tf_private import tracing


def empty() -> Table:
    return Table((), ())


@splitting
def of_python_set(members: Set[object]) -> Table:
    """Python does not show a set's slots. They are known if no two members want the same one."""
    with tracing.eagerly():
        start = hash_index.reserved(hash_index.EMPTY_INDEX, len(members)).numpy()
    table = as_table(dict.fromkeys(members), start)
    slots = [int(constant_digest(member)[0]) & (len(table.index) - 2) for member in members]
    index = np.array(table.index)
    index[0, hash_index.IS_UNORDERED] |= slots != sorted(set(slots))
    return Table(table.keys, table.values, index)


def _reindexed(change: Callable[..., tf.Tensor]) -> Callable[..., Table]:
    return lambda table, *arguments: Table(table.keys, table.values, change(table.index, *arguments))


copied, compacted, reserved = map(_reindexed, (hash_index.copied, hash_index.compacted, hash_index.reserved))


def is_new(table: Table) -> object:
    return not table.keys or Weak(hash_index.is_new(table.index), bool)


def ordered_like(table: Table, source: Table | None = None) -> Table:
    """A set that was filled from one of unknown order has an unknown order too. So has any, with no `source`."""
    is_unordered = 1 if source is None else source.index[0, hash_index.IS_UNORDERED]
    flag = tf.maximum(tf.cast(table.index[0, hash_index.IS_UNORDERED], tf.int64), tf.cast(is_unordered, tf.int64))
    return Table(table.keys, table.values, hash_index.with_header(table.index, hash_index.IS_UNORDERED, flag))


def require_order(table: Table) -> None:
    is_known = tf.equal(table.index[0, hash_index.IS_UNORDERED], 0) | (table.index[0, hash_index.USED] < 2)
    cause = "Python's order for this set cannot be known, as for any set of strings. Instead: walk `sorted(items)`."
    insist(is_known, cause)


def positions(table: Table) -> Any:
    if not table.keys:
        return []
    return Mapped(Rows(hash_index.positions(table.index)), as_number)


def popped(table: Table) -> tuple[Table, object]:
    row, position = hash_index.next_to_pop(table.index)
    member = tables.key_at(table, as_number(position))
    return tables.with_finger(tables.removed(table, tables.Probe(member, None, row, as_number(position))), row), member


def is_python_set(items: object) -> Weak | bool:
    return weak_bool(where(items, lambda option: issubclass(type(option), (set, frozenset))))
