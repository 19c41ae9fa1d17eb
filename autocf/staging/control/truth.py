"""The truth of any value, as a predicate."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from autocf.objects.classes import is_own, is_variable
from autocf.objects.protocol import read_fields
from autocf.staging.control.branches import raise_if
from autocf.staging.control.splitting import split
from autocf.staging.conversion import convert_class
from autocf.staging.registry import Predicate
from autocf.staging.trace import active, observe
from autocf.staging.values.dynamic_list import SEQUENCES, is_stretch
from autocf.staging.values.staged import forwarded, untracked
from autocf.staging.values.table import as_table, has_table
from autocf.staging.values.union import GuardedUnion, may_be_missing, options_of, where, where_present
from autocf.staging.values.weak import Weak, weak_bool
from autocf.tf_private.emitting import Index
from autocf.types.static import static_scalar

_PLAIN = (type(None), bool, int, float, str, bytes)


def truth(value: Any) -> Predicate:
    kind = type(value := untracked(forwarded(value)))
    if kind in _PLAIN:
        return bool(value)
    if kind is Weak:
        return True if value.least == 1 and value.kind is not bool else _of_tensor(value.tensor)
    if isinstance(value, tf.Tensor) or is_variable(value):
        return bool(value) if tf.executing_eagerly() else _of_tensor(tf.convert_to_tensor(value))
    if kind is GuardedUnion:
        if all(type(option) in _PLAIN for _, option in options_of(value)):
            return active().registry.decide(where(value, bool))
        return truth(split(value, lambda option: weak_bool(truth(option))))
    if has_table(value):
        return truth(as_table(read_fields(value)).size)
    if hasattr(kind, "autocf_truth"):
        return truth(value.autocf_truth())
    if is_own(kind):
        convert_class(kind)
        for name in ("__bool__", "__len__"):
            if type(method := getattr(kind, name, None)) is type(truth):
                return truth(method(value))
    if isinstance(value, SEQUENCES) and value and all(map(is_stretch, value)):
        return _of_count(sum(item.count for item in value))
    if isinstance(value, dict) and value and any(map(may_be_missing, value.values())):
        return active().registry.any(map(where_present, value.values()))
    return bool(value)


def _of_count(count: Index) -> Predicate:
    return count > 0 if isinstance(count, int) else _of_tensor(count)


def _of_tensor(tensor: tf.Tensor) -> Predicate:
    observe("tested")
    if (known := static_scalar(tensor)) is not None:
        return bool(known)
    registry = active().registry
    if tensor.dtype != tf.bool or tensor.shape.rank != 0:
        if (earlier := registry.truth_of(tensor)) is not None:
            return registry.decide(earlier)
        scalar, size = tensor, tensor.shape.num_elements()
        if tensor.shape.rank != 0:
            is_ambiguous = tf.size(tensor) > 1 if size is None else size > 1
            raise_if(
                is_ambiguous,
                lambda: ValueError("The truth value of an array with more than one element is ambiguous."),
            )
        if scalar.dtype != tf.bool:
            scalar = tf.not_equal(scalar, tf.zeros([], scalar.dtype))
        # Not a reshape, from which TensorFlow would conclude that the size is one, and drop the check.
        tensor = registry.truth_of(tensor, scalar if tensor.shape.rank == 0 else tf.reduce_any(scalar))
    return registry.decide(tensor)
