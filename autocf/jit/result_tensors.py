"""The integers and run-time lists in a direct call's result. Only the run knows which tensor, if any, each makes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeGuard

import numpy as np
import tensorflow as tf

from autocf.jit.templates import Fill, Template
from autocf.overloads.boundary.returning import behind_library
from autocf.overloads.syntax import lists
from autocf.overloads.syntax.tensors import (
    as_tensor,
    common_dtype,
    has_one_dtype,
    holds_tuples,
    is_rectangular,
    leaves_of,
)
from autocf.staging.values.staged import TensorBacked
from autocf.staging.values.weak import Weak, is_number, weaken

CONVERTIBLE = (TensorBacked, str, bytes, np.ndarray, np.generic, tf.Tensor, tf.TensorShape)


def may_outgrow_int32(value: object) -> TypeGuard[Weak]:
    return type(value) is Weak and value.kind is int and (value.bits > 31 or value.is_counted) and not value.is_numpy


def integers(template: Template, wide: tf.Tensor) -> Fill:
    """As `tf.convert_to_tensor` does, it gives int64 only where int32 will not do."""
    narrow = tf.cast(wide, tf.int32)
    holds = tf.equal(tf.cast(narrow, tf.int64), wide)
    flag, small, large = map(template.hole, (tf.reduce_all(holds) if wide.shape.rank != 0 else holds, narrow, wide))
    return lambda filling: small(filling) if memoryview(flag(filling))[()] else large(filling)


def can_stack(items: Sequence[object]) -> bool:
    """As far as their types tell."""
    is_convertible = all(is_number(leaf) or isinstance(leaf, CONVERTIBLE) for leaf in leaves_of(items))
    return is_convertible and has_one_dtype(items) and not holds_tuples(items)


def stacked(template: Template, items: Sequence[object]) -> Fill:
    """One tensor, or the items themselves after a run in which they differ in shape."""
    stacks = behind_library(lambda: is_rectangular(items), is_root=True)
    if stacks is False:
        return template.of(items)
    if stacks is True:
        leaves = list(leaves_of(items))
        if any(map(may_outgrow_int32, leaves)) and common_dtype(items) == tf.int32 and all(map(is_number, leaves)):
            return integers(template, behind_library(lambda: as_tensor(items, tf.int64), is_root=True))
        return template.hole(behind_library(lambda: as_tensor(items), is_root=True))
    kept = slice(weaken(stacks) * lists.length(items))
    tensor = template.hole(behind_library(lambda: as_tensor(lists.sliced(items, kept)), is_root=True))
    flag, ragged = template.flag(stacks), template.of(items)
    return lambda filling: tensor(filling) if flag(filling) else ragged(filling)
