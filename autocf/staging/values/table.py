"""The entries of a dict or set whose keys only the run knows. A dict holds its table as its one value."""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
from collections.abc import Hashable, Sequence
from types import FunctionType
from typing import NoReturn, final

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.lowering import hash_index
from autocf.objects.protocol import Fields, Items, Maker, ObjectType, register
from autocf.staging.heap.names import usage
from autocf.staging.speculation import generalize_object
from autocf.staging.trace import TraceLocal, refusal
from autocf.staging.values.staged import ENTRIES, Staged, is_reference, refusing_operators, untracked
from autocf.staging.values.union import where_present
from autocf.staging.values.weak import Integer, Weak
from autocf.tf_private import tracing

# Numbers the keys that are neither numbers, strings nor tuples.
_serials: TraceLocal[dict[Hashable, int]] = TraceLocal(dict, is_inherited=True)
_digests: TraceLocal[dict[Hashable, np.ndarray]] = TraceLocal(dict, is_inherited=True)
_OTHER_KEY = 3


@final
@refusing_operators
class Table(Staged):
    """`keys` and `values` are the contents of two lists, in the order of insertion. A deleted entry has no value."""

    __slots__ = ("keys", "values", "index")

    def __init__(self, keys: Items, values: Items, index: tf.Tensor | np.ndarray = hash_index.EMPTY_INDEX) -> None:
        self.keys, self.values, self.index = keys, values, index

    def describe(self) -> str:
        return "a dict or set whose keys depend on a tensor"

    def __deepcopy__(self, memo: dict[int, object]) -> Table:
        return Table(self.keys, copy.deepcopy(self.values, memo), self.index)

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        cause = "Python needs all of a dict or set whose keys only the run will know"
        raise refusal(NEEDS_VALUE, cause, remedy="walk it with `for`, or look up its keys one by one.")

    @property
    def size(self) -> Integer:
        if isinstance(self.index, np.ndarray):
            return int(self.index[0, hash_index.USED])
        return Weak(tf.cast(self.index[0, hash_index.USED], tf.int32), int, 31, 0)


def has_table(value: object) -> bool:
    return isinstance(value, dict) and dict.__contains__(untracked(value), ENTRIES)


def as_table(fields: Fields, start: np.ndarray = hash_index.EMPTY_INDEX) -> Table:
    """For the contents of any dict."""
    if ENTRIES in fields:
        table: Table = fields[ENTRIES]
        if type(table) is not Table or len(fields) > 1:
            table._refuse()
        return table
    digests = np.array([constant_digest(key) for key in fields], np.int64).reshape(-1, 4)
    are_present = [where_present(value) for value in fields.values()]
    if not all(each is True for each in are_present):
        return Table(tuple(fields), tuple(fields.values()), hash_index.filled(start, digests, tf.stack(are_present)))
    with tracing.eagerly():
        index = hash_index.filled(start, digests, are_present).numpy() if fields else start
    return Table(tuple(fields), tuple(fields.values()), index)


def record_key(key: object) -> tuple[object, ...] | None:
    """The fields of a frozen dataclass that compares and hashes by them."""
    options = getattr(type(key), "__dataclass_params__", None)
    if options is None or not (options.frozen and options.eq) or is_reference(key):
        return None
    if not type(key).__hash__.__code__.co_filename.startswith("<"):
        return None
    return tuple(getattr(key, each.name) for each in dataclasses.fields(key) if each.compare)  # type: ignore[arg-type]


def serial_digest(key: Hashable, code: int | None = None) -> np.ndarray:
    serial = _serials().setdefault(key, len(_serials()))
    return np.array([serial if code is None else code, serial, _OTHER_KEY, code is None], np.int64)


def tuple_digest(items: Sequence[object], kind: type = tuple) -> tf.Tensor:
    """`items` are digests. A class other than `tuple` changes all but the hash."""
    start = hash_index.TUPLE_START + (0 if kind is tuple else serial_digest(kind) * [0, 1, 1, 0])
    return hash_index.of_tuple(functools.reduce(hash_index.with_item, items, start), len(items))


def constant_digest(key: object) -> np.ndarray:
    """Keys that are equal in Python have one digest."""
    key = key.item() if isinstance(key, np.generic) else key
    if isinstance(key, int) and abs(key) < 2**61 - 1:
        return np.array([hash(int(key)), key, 1, 0], np.int64)
    if key not in _digests():
        with tracing.eagerly():
            _digests()[key] = np.asarray(_computed_digest(key))
    return _digests()[key]


def _computed_digest(key: object) -> object:
    if isinstance(key, float) and key == key:
        return hash_index.of_float(key)
    if isinstance(key, int) and -(2**63) <= key < 2**63:
        return hash_index.of_integer(key)
    if isinstance(key, (str, bytes)):
        return hash_index.of_string(key.encode() if isinstance(key, str) else key, int(isinstance(key, bytes)))
    if isinstance(key, tuple) or (parts := record_key(key)) is not None:
        items, kind = (key, tuple) if isinstance(key, tuple) else (parts, type(key))
        return tuple_digest(list(map(constant_digest, items)), kind)  # type: ignore[arg-type]
    is_lasting = id(key) in usage().lasting and type(key).__eq__ is object.__eq__
    if key is None or isinstance(key, (enum.Enum, type, FunctionType)) or is_lasting:
        return serial_digest(key, hash(key))
    if type(key).__eq__ is object.__eq__:
        generalize_object(key)
    cause = f"a {type(key).__name__} is a key of a dict or set whose keys only the run knows"
    raise refusal(NEEDS_VALUE, cause, remedy="use numbers, strings or tuples of them as keys.")


TABLE = Maker("table", Table, lambda table: (table.keys, table.values, table.index), lambda parts: Table(*parts))
register(ObjectType(lambda table: (*table.keys, *table.values), maker=lambda _: TABLE), Table)
