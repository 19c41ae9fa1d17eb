"""Sorts the values that one place may hold into groups. Those of a group share their tensors; several make a union."""

from __future__ import annotations

import math
import types
from collections.abc import Collection, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from autocf.objects.instances import chained_errors
from autocf.objects.protocol import Missing, maker_of, storage_of
from autocf.staging.balancer.abstract import CONSTANTS
from autocf.staging.heap.frozen import frozen_objects
from autocf.staging.heap.snapshot import View
from autocf.staging.values.arrays import Array, Scalar
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import ENTRIES, Poison, is_reference
from autocf.staging.values.string import String, is_string, string_kind
from autocf.staging.values.table import Table
from autocf.staging.values.weak import Weak, is_number, kind_of
from autocf.types import fits

_DIGITS = {tf.float32: 24, tf.float64: 53}
# A value with no more alternatives than this is not what keeps a loop from settling.
_FEW = 4
# A union of more strings than this becomes one staged string.
MOST_CONSTANT_STRINGS = 16


class Example(NamedTuple):
    value: Any
    view: View


class Group(NamedTuple):
    """`family` says how the balancer carries the values, and `detail` which of that family go together."""

    family: str
    detail: Any = None


class Grouping:
    """The group of a value depends on the other options: a Python number beside a tensor may take its dtype."""

    def __init__(self, options: list[Example], in_loop: bool, packs: bool, widens: bool) -> None:
        self._in_loop, self._packs, self._widens = in_loop, packs, widens
        values = [value for value, _ in options]
        self._tabled = {type(x) for x, view in options if isinstance(x, dict) and ENTRIES in view.contents(x)}
        # For the dtype of each tensor, whether all that have it are scalars.
        self._dtypes: dict[tf.DType, bool] = {}
        self._families: dict[Hashable, dict[int, bool]] = {}
        for value, view in options:
            if isinstance(value, tf.Tensor):
                self._dtypes[value.dtype] = self._dtypes.get(value.dtype, True) and value.shape.rank == 0
            elif (family := _object_family(value, view, self._tabled)) is not None:
                self._families.setdefault(family, {})[id(value)] = view.is_old(value)
        self._scalars = [dtype for dtype, is_scalar in self._dtypes.items() if is_scalar]
        self._has_float = any(is_number(value) and kind_of(value) is float for value in values)
        self._by_identity = {id(each.value) for each in options if self._keeps_identity(*each)}
        self._staged_kinds = {
            x.kind if type(x) is String else x.tensor.dtype for x in values if type(x) in (String, Scalar)
        }
        strings = {x for x in values if type(x) in (str, bytes)}
        self._many_strings = self._has_many(strings) or len(strings) > MOST_CONSTANT_STRINGS
        self._many_arrays = self._has_many(id(x) for x in values if isinstance(x, (np.ndarray, np.generic)))
        self._many_lengths = self._has_many(len(x) for x in values if type(x) is tuple)
        opaque = [each for each in options if in_loop and self._classify(*each) == ("same", id(each.value))]
        self._remade = _remade(opaque)

    def group_of(self, value: object, view: View) -> Group:
        group, kind = self._classify(value, view), type(value)
        is_lost = kind in self._remade and group.family == "same" and not view.is_old(value)
        return Group("lost", kind) if is_lost else group

    def _classify(self, value: Any, view: View) -> Group:
        kind = type(value)
        if isinstance(value, tf.Tensor):
            return Group("tensor", value.dtype)
        if kind in (Weak, bool, int, float) and not (self._has_float and kind is int and float(value) != value):
            takers = [dtype for dtype in self._scalars if fits(kind_of(value), dtype) and _holds(dtype, value)]
            return Group("tensor", takers[0]) if len(takers) == 1 else Group("number", kind_of(value) is bool)
        if is_string(value):
            if kind is not String and tf.string in self._scalars:
                return Group("tensor", tf.string)
            if self._many_strings or string_kind(value) in self._staged_kinds:
                return Group("backed", (string_kind(value), tf.string))
        if kind is Scalar or (isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc"):
            dtype, is_scalar = tf.as_dtype(value.dtype), not isinstance(value, np.ndarray)
            if kind is not Scalar and dtype in self._dtypes:
                return Group("tensor", dtype)
            repeats = (self._in_loop or self._packs) and (self._many_arrays or not view.is_old(value))
            if repeats or (is_scalar and dtype in self._staged_kinds):
                return Group("backed", (np.generic if is_scalar else np.ndarray, dtype, value.ndim))
        if kind is Table:
            return Group("table")
        if kind is tuple and (self._many_lengths or is_dynamic(value)):
            return Group("tuple")
        if (maker := maker_of(value)) and (isinstance(value, tuple) or not view.is_old(value) or _is_data(value)):
            return Group("record", maker)
        if id(value) not in self._by_identity and (family := _object_family(value, view, self._tabled)):
            return Group("object", family)
        return Group("same", (kind, repr(value)) if kind in CONSTANTS or kind is float else id(value))

    def _has_many(self, alternatives: Iterable[Hashable]) -> bool:
        return self._widens and len(set(alternatives)) > _FEW

    def _keeps_identity(self, value: object, view: View) -> bool:
        if not (family := _object_family(value, view, self._tabled)):
            return False
        # For each object of its family, whether it is older than the region.
        peers, is_function = self._families[family], type(value) is types.FunctionType
        if not view.is_old(value):
            is_copied = self._in_loop or self._packs or id(value) in frozen_objects()
            return not is_copied and ((len(peers) == 1 and not is_function) or view.is_shared(value))
        is_worth_copying = not all(peers.values()) or (self._packs and len(peers) > 1)
        return not is_worth_copying or is_function or view.is_shared(value)


def _remade(examples: list[Example]) -> set[type]:
    """The classes of objects that each iteration makes anew, and that no abstract value can carry."""
    first_views: dict[type, dict[int, View]] = {}
    for value, view in examples:
        if not view.is_old(value) and type(value) not in (Poison, Missing):
            first_views.setdefault(type(value), {}).setdefault(id(value), view)
    remade = {kind for kind, views in first_views.items() if len(set(views.values())) > 1}
    return remade | ({tf.GradientTape} & first_views.keys())


def _holds(dtype: tf.DType, number: Weak | float) -> bool:
    """Whether a tensor of this dtype can stand for the number, with nothing lost."""
    if isinstance(number, Weak):
        if number.kind is float:
            return dtype in (tf.float64, tf.complex128)
        width = 8 * dtype.size - 1 if dtype.is_integer else _DIGITS.get(dtype, 1)
        return (not dtype.is_unsigned or number.least is not None) and number.bits <= width
    if dtype.is_floating and 0 < abs(number) < math.inf:
        return abs(number) <= float(dtype.max) and float(dtype.as_numpy_dtype(float(number))) == number
    return type(number) is not int or not dtype.is_integer or dtype.min <= number <= dtype.max


def _is_data(value: object) -> bool:
    data = tf.RaggedTensor, tf.SparseTensor, tf.IndexedSlices, tf.experimental.ExtensionType, tf.TensorShape
    return isinstance(value, data) or is_reference(value)


def _object_family(value: Any, view: View, tabled: Collection[type]) -> Hashable | None:
    """Mutable objects of one family can be joined field by field. Dicts of the `tabled` classes can all be."""
    kind: Any = type(value)
    if type(value) is types.FunctionType:
        return value.__code__
    if (container := storage_of(kind)) is None or container.blank is None:
        return None
    contents = view.contents(value)
    if kind is Array:
        return kind, value.tensor.dtype, value.tensor.shape.rank
    if kind is tf.TensorArray:
        return (kind, value.dtype) if contents else None
    if type(contents) is not dict or kind is types.CellType:
        return kind, getattr(value, "maxlen", None)
    if isinstance(value, dict):
        return kind, kind in tabled or tuple(contents), getattr(value, "default_factory", None)
    if isinstance(value, BaseException):
        return kind, frozenset(contents), vars(value).get("autocf_location"), chained_errors(value)
    return kind, frozenset(contents)
