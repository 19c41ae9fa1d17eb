"""A cheap key for a call's arguments. Calls with equal keys have the same trace."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.tf_private.execution import EagerTensor, ResourceVariable, is_keyed_by_reference, tensor_key, variable_key

_LITERALS = {bool, int, str, bytes, type(None)}
_BY_REFERENCE: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()


class NoKey(Exception):
    """Only TensorFlow can tell which trace these arguments have."""


def gather(values: Iterable[Any], key: list[Any], tensors: list[Any]) -> None:
    """Appends what tells these values' traces apart to `key`, and their tensors to `tensors`."""
    for value in values:
        kind = type(value)
        if kind is EagerTensor:
            key.append(tensor_key(value))
            tensors.append(value)
        elif kind in _LITERALS:
            key += kind, value
        elif kind is float:
            key += kind, value.hex()
        elif isinstance(value, ResourceVariable):
            key.append(variable_key(value))
            tensors.append(value.handle)
        elif (
            kind is tuple
            or kind is list
            or (isinstance(value, tuple) and hasattr(kind, "_fields") and not hasattr(kind, "__tf_tracing_type__"))
        ):
            key += kind, len(value)
            gather(value, key, tensors)
        elif kind is dict:
            key += kind, len(value)
            gather(value, key, tensors)
            gather(value.values(), key, tensors)
        elif _is_by_reference(value):
            key.append(weakref.ref(value))
        else:
            raise NoKey


def _is_by_reference(value: Any) -> bool:
    kind = type(value)
    if kind not in _BY_REFERENCE:
        _BY_REFERENCE[kind] = (
            kind.__hash__ is object.__hash__ and kind.__eq__ is object.__eq__ and is_keyed_by_reference(value)
        )
    return _BY_REFERENCE[kind]


def with_tensors(args: tuple[Any, ...], signature: Any) -> tuple[Any, ...]:
    """With arrays of numbers as the tensors that TensorFlow would make of them, so that they too have a key."""
    specs = signature or ()

    def converted(position: int, value: Any) -> Any:
        if type(value) is not np.ndarray or value.dtype.kind not in "biuf":
            return value
        fits = position >= len(specs) or (
            isinstance(specs[position], tf.TensorSpec) and specs[position].dtype == value.dtype
        )
        return tf.constant(value) if fits else value

    return tuple(converted(*pair) for pair in enumerate(args))
