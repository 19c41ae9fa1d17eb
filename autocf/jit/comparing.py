"""Whether a value of this call is the one that a trace saw."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.objects.protocol import held_by, read, same_contents, storage_of, walk

# A container with more items than this is checked whole.
LONG = 256


def is_equal(value: Any, saved: Any) -> bool:
    """Stricter than `==`: it tells 1 from 1.0 and 0.0 from -0.0, and takes a NaN for itself."""
    if type(value) is not type(saved):
        return False
    if type(value) is tuple:
        return len(value) == len(saved) and all(a is b or is_equal(a, b) for a, b in zip(value, saved, strict=True))
    if isinstance(value, np.ndarray):
        return (value.dtype, value.shape) == (saved.dtype, saved.shape) and value.tobytes() == saved.tobytes()
    if isinstance(value, (float, np.generic, tf.TensorShape)):
        return repr(value) == repr(saved)
    return bool(value == saved)


def comparer(container: object) -> Callable[[object], bool]:
    """For a container with too many items to generate a check for each."""
    items = held_by(container)
    if all(type(item) in (int, float, str, bytes, bool) for item in items):
        keys, kinds = tuple(container) if isinstance(container, dict) else None, list(map(type, items))

        def holds_equal_items(value: Any) -> bool:
            found = held_by(value)
            return list(map(type, found)) == kinds and found == items and (keys is None or tuple(value) == keys)

        return holds_equal_items
    places = [(each, read(each)) for each in walk([container]) if storage_of(type(each))]
    return lambda value: value is container and all(same_contents(read(each), saved) for each, saved in places)


def overlap(*arrays: np.ndarray) -> bool:
    return any(np.may_share_memory(a, b) for a, b in itertools.combinations(arrays, 2))
