"""Tells in a few steps whether any of many dicts or lists has changed, from the words that CPython keeps for them.

Up to 3.12, CPython gives a dict a new version at each change, for the sake of guards (PEP 509), but no API to read it.
Only the memory of objects that a watch keeps alive is read.
"""

from __future__ import annotations

import ctypes
import operator
import sys
from collections.abc import Sequence

import numpy as np

from autocf.objects.classes import attributes_of

HAS_VERSIONS = sys.implementation.name == "cpython" and sys.version_info < (3, 13) and sys.maxsize > 2**32
_WORD = 8
# After the header of a dict or a list comes its length, and then the dict's version or the address of the list's items.
_LENGTH = object.__basicsize__
_VERSION = _ITEMS = _LENGTH + _WORD
# For more, NumPy would let other threads run.
_MOST_AT_ONCE = 500


class DictWatch:
    def __init__(self, tables: Sequence[dict[str, object]]) -> None:
        self._tables = list(tables)
        self._positions = _positions([id(table) + _VERSION for table in tables])

    def versions(self) -> bytes:
        return bytes(_read(self._positions))


def differing(now: bytes, before: bytes) -> list[int]:
    """The positions of the dicts whose versions differ."""
    found: list[int] = np.flatnonzero(np.frombuffer(now, np.uint64) != np.frombuffer(before, np.uint64)).tolist()
    return found


class PointerWatch:
    """Whether some objects still have the same `__dict__`, and some lists the very same items."""

    def __init__(self, owners: Sequence[object], lists: Sequence[list[object]]) -> None:
        copies = list(map(list, lists))
        self._alive = list(owners), list(map(attributes_of, owners)), list(lists), copies
        find_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(("_PyObject_GetDictPtr", ctypes.pythonapi))
        buffers = _read(_positions([id(each) + _ITEMS for each in lists])).tolist()
        # For each address, the word that is expected there.
        fixed = {find_slot(owner): id(attributes_of(owner)) for owner in owners}
        items: dict[int, int] = {}
        for each, copy, buffer in zip(lists, copies, buffers, strict=True):
            fixed |= {id(each) + _LENGTH: len(copy), id(each) + _ITEMS: buffer}
            items |= {buffer + number * _WORD: id(item) for number, item in enumerate(copy)}
        groups = sorted(fixed.items()), sorted(items.items())
        steps = [group[at : at + _MOST_AT_ONCE] for group in groups for at in range(0, len(group), _MOST_AT_ONCE)]
        self._positions = [_positions([address for address, _ in step]) for step in steps]
        self._expected = [np.array([word for _, word in step], np.uint64).tobytes() for step in steps]

    def is_unchanged(self) -> bool:
        """A list's items are read only if they have not moved. No bytecode, and so no other thread, runs between."""
        return all(map(operator.eq, map(np.ndarray.tobytes, map(_read, self._positions)), self._expected))


def _positions(addresses: Sequence[int]) -> np.ndarray:
    return np.array(addresses, np.intp) // _WORD - 1


# Reads words by their positions in the address space. It begins at the second, since NumPy takes no null pointer.
_read = np.frombuffer(memoryview((ctypes.c_char * (sys.maxsize - 7)).from_address(_WORD)), np.uint64).__getitem__
