"""Whether a value of this call is the one that a trace saw."""

from __future__ import annotations

import itertools
import marshal
import weakref
from collections.abc import Callable, Collection, Container, Iterable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.jit.origins import base_of
from autocf.objects.classes import is_plain_class, own_bases
from autocf.objects.instances import read_named
from autocf.objects.protocol import (
    Contents,
    Hidden,
    held_by,
    parts_of,
    read,
    references_of,
    same_contents,
    storage_of,
    values_in,
    walk,
)
from autocf.staging.heap.reach import is_opaque

_SCALARS = frozenset({int, float, str, bool, type(None)})


def is_equal(value: Any, saved: Any) -> bool:
    """Stricter than `==`: it tells 1 from 1.0 and 0.0 from -0.0, and takes a NaN for itself."""
    if type(value) is not type(saved):
        return False
    if type(value) in (tuple, frozenset):
        return len(value) == len(saved) and all(a is b or is_equal(a, b) for a, b in zip(value, saved, strict=True))
    if isinstance(value, np.ndarray):
        return (value.dtype, value.shape) == (saved.dtype, saved.shape) and value.tobytes() == saved.tobytes()
    if isinstance(value, (float, np.generic, tf.TensorShape)):
        return repr(value) == repr(saved)
    return bool(value == saved)


def scalars_comparer(container: Any) -> Callable[[object], bool] | None:
    """For a container with too many items to generate a check for each, if they are plain numbers and strings."""
    if not _SCALARS.issuperset(map(type, _flat(container))):
        return None
    # Version 2 writes each item in full, with its type.
    saved = marshal.dumps(_flat(container), 2)
    return lambda value: marshal.dumps(_flat(value), 2) == saved


def _flat(container: Any) -> list[object]:
    base = base_of(type(container))
    return [*base.__iter__(container), *(base.values(container) if isinstance(container, dict) else ())]


class Watch:
    """The contents of an object and of those inside it, as they are now. It does not keep the object itself alive.

    Attributes:
        inner: the mutable objects that it watches.
        boundary: the functions, classes, weakly held objects and others at which it stops, to be checked by name.
    """

    def __init__(self, value: object, fields: Collection[str] | None, reached: Container[int]) -> None:
        """With `fields`, only these attributes count. Of an instance's, only those in `reached`, by id, are entered."""
        self.boundary: list[object] = []
        self._fields, self._reached, self._root = fields, reached, id(value)
        self.inner = [each for each in walk([value], self._links) if each is not value and self._is_watched(each)]
        self._saved = [read(each) for each in self.inner]
        self._own = self._read(value) if self._is_watched(value) else None
        self.has_state, self._reached = bool(self.inner or self._own is not None), ()

    def _is_watched(self, value: object) -> bool:
        return storage_of(type(value)) is not None and not isinstance(value, type)

    def _read(self, value: object) -> Contents:
        return read(value) if self._fields is None else read_named(value, self._fields)

    def _links(self, value: object) -> Iterable[object]:
        kind = type(value)
        if id(value) == self._root and self._fields is not None:
            return values_in(self._read(value))
        if isinstance(value, (FunctionType, type, ModuleType)) or (is_opaque(kind) and not storage_of(kind)):
            self.boundary.append(value)
            return ()
        self.boundary += own_bases(kind)[:1]
        if kind in weakref.ProxyTypes or issubclass(kind, weakref.ref):
            self.boundary += [each for each in (*parts_of(value), *references_of(value)) if each is not None]
            return ()
        held = *held_by(value), *references_of(value)
        return [each for each in held if id(each) in self._reached] if is_plain_class(kind) else held

    def holds(self, value: object) -> bool:
        is_same = self._own is None or _is_as_saved(self._read(value), self._own)
        return is_same and all(map(_is_as_saved, map(read, self.inner), self._saved))


def _is_as_saved(now: Contents, saved: Contents) -> bool:
    if same_contents(now, saved):
        return True
    if type(now) is Hidden or len(now) != len(saved) or (type(now) is dict and list(now) != list(saved)):
        return False
    pairs = zip(values_in(now), values_in(saved), strict=True)
    return all(a is b or (type(a) in _SCALARS and is_equal(a, b)) for a, b in pairs)


def overlap(*arrays: np.ndarray) -> bool:
    return any(np.may_share_memory(a, b) for a, b in itertools.combinations(arrays, 2))
