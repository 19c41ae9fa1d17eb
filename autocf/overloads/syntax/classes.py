"""The class that a staged value has in eager."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.overloads.prelude.tensor_array import GrowingArray
from autocf.staging.control.iterables import TABLE_VIEWS, DoubtfulView
from autocf.staging.control.sources import Numbers
from autocf.staging.trace import active, refusal
from autocf.staging.values.array_argument import ArrayArgument
from autocf.staging.values.mixed import Mixed
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import TensorBacked, is_reference
from autocf.staging.values.weak import Weak

_STAND_INS: dict[type, list[type]] = {Numbers: [range], LiveShape: [tf.TensorShape], GrowingArray: [tf.TensorArray]}
_NUMPY = {bool: np.bool_, int: np.int64, float: np.float64}


def classes_of(value: Any) -> list[type] | None:
    """What it may be in eager, where that is not its own class."""
    if type(value) is ArrayArgument:
        value.refuse()
    is_mixed = id(value) in active().mixed
    if type(value) is Weak:
        return [_NUMPY[value.kind] if value.is_numpy else value.kind, *[int] * is_mixed]
    if is_mixed:
        dtype = value.dtype
        plain = [str, bytes] if dtype == tf.string else [bool] if dtype.is_bool else [int, *[float] * dtype.is_floating]
        return [type(value), *(plain if value.shape.rank == 0 or type(value) is Mixed else [np.ndarray])]
    if type(value) in (DoubtfulView, *TABLE_VIEWS):
        return [type(getattr({}, value.part)())]
    if isinstance(value, TensorBacked):
        return [value.eager_class()]
    if is_reference(value):
        return [value.autocf_arena.kind]
    if kind := vars(type(value)).get("autocf_stands_for"):
        return [kind]
    return _STAND_INS.get(type(value))


def class_of(value: object) -> type:
    kind, *others = classes_of(value) or [type(value)]
    if others:
        raise refusal(NEEDS_VALUE, "the class of this value differs by path")
    return kind
