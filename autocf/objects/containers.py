"""The entries for Python's and NumPy's mutable containers."""

from __future__ import annotations

import array
import collections
import copy
import ctypes
import functools
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from autocf.objects.classes import is_own
from autocf.objects.instances import held_references
from autocf.objects.protocol import (
    NO_KEY,
    Contents,
    Fields,
    Hidden,
    Items,
    ObjectType,
    Storage,
    no_links,
    register,
    write,
)

_COPIED_BYTES = 1 << 16


def collection_type(base: Any, kind: type) -> ObjectType:
    is_mapping = issubclass(base, dict)

    def read_all(container: object) -> Contents:
        return dict(base.items(container)) if is_mapping else tuple(base.__iter__(container))

    def write_all(container: object, contents: Fields | Items) -> None:
        base.clear(container)
        if isinstance(contents, dict):
            for key, value in contents.items():
                base.__setitem__(container, key, value)
        else:
            base.extend(container, contents)

    def blank(model: object) -> object:
        made = copy.copy(model)
        base.clear(made)
        return made

    references = dict.keys if kind is dict else no_links if kind is list else held_references(kind)
    return ObjectType(
        references=references, storage=Storage(read_all, write_all, None if is_own(kind) else blank, NO_KEY)
    )


def _hidden(state: Callable[[Any], object], restore: Callable[[Any, Any], object]) -> Callable[[type], ObjectType]:
    def write_state(container: object, contents: Hidden) -> None:
        restore(container, contents.state)

    found = Storage(lambda container: Hidden(state(container)), write_state)
    return lambda kind: ObjectType(references=held_references(kind), storage=found)


def _restore_set(members: set[object], state: frozenset[object]) -> None:
    members.clear()
    members.update(state)


def _restore_buffer(buffer: bytearray | array.array[int], state: bytes) -> None:
    """In one assignment, since a buffer that a `memoryview` shows cannot shrink."""
    if isinstance(buffer, bytearray):
        buffer[:] = state
    else:
        buffer[:] = array.array(buffer.typecode, state)


def _restore_memory(data: ctypes._CData, state: bytes) -> None:
    ctypes.memmove(ctypes.addressof(data), state, len(state))


def _read_array(values: np.ndarray) -> Contents:
    """A large array has only a checksum, which shows a change but cannot undo it."""
    if not values.flags.writeable and not (isinstance(values.base, np.ndarray) and values.base.flags.writeable):
        return Hidden(None)
    if values.nbytes <= _COPIED_BYTES or values.dtype.hasobject:
        return Hidden(values.tobytes())
    return Hidden(zlib.crc32(np.ascontiguousarray(values).view(np.uint8).data))


def _write_array(values: np.ndarray, contents: Hidden) -> None:
    if isinstance(contents.state, bytes) and values.flags.writeable and not values.dtype.hasobject:
        values[...] = np.frombuffer(contents.state, values.dtype).reshape(values.shape)


def holds_objects(values: object) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.hasobject


def _objects_in(values: np.ndarray) -> Iterable[object]:
    return values.ravel().tolist() if values.dtype == object else ()


def _behind_proxy(proxy: Any) -> list[object]:
    try:
        return [getattr(proxy.__init__, "__self__", None)]
    except ReferenceError:
        return []


for _base in (collections.OrderedDict, dict, list, collections.deque):
    register(functools.partial(collection_type, _base), _base)
register(_hidden(frozenset, _restore_set), set)
register(_hidden(bytes, _restore_buffer), bytearray, array.array)
register(_hidden(bytes, _restore_memory), ctypes._SimpleCData, ctypes.Array, ctypes.Structure)
register(
    _hidden(threading.Event.is_set, lambda event, is_set: event.set() if is_set else event.clear()), threading.Event
)
register(ObjectType(references=_objects_in, storage=Storage(_read_array, _write_array)), np.ndarray)
register(ObjectType(references=lambda flat: [flat.base]), np.flatiter)
register(ObjectType(references=_behind_proxy), *weakref.ProxyTypes)
register(
    ObjectType(storage=Storage(lambda local: dict(vars(local)), lambda local, fields: write(vars(local), fields))),
    threading.local,
)
