"""A stretch of list whose length depends on a tensor. It stands inside the user's own list, as one item."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, final

import tensorflow as tf

from autocf.errors.staging import RUN_TIME_LENGTH
from autocf.objects.containers import collection_type
from autocf.objects.protocol import Contents, ObjectType, register, storage
from autocf.staging.trace import refusal
from autocf.staging.values.staged import EarlierItems, Poison, Staged, refusing_operators
from autocf.tf_private.emitting import Index, list_item, minus, plus

SEQUENCES = (list, tuple, deque)


@dataclasses.dataclass(frozen=True)
class Extent:
    """What is known of where a dynamic list stops, and how far its buffers reach.

    Inside a loop the numbers count from where the list stopped when the iteration began, and `origin` names it.
    """

    fewest: int | None
    most: int | None
    capacity: int | None = None
    origin: object = None

    def moved(self, count: int) -> Extent:
        fewest, most = (None if bound is None else bound + count for bound in (self.fewest, self.most))
        return dataclasses.replace(self, fewest=fewest, most=most)

    def has_capacity(self, count: int) -> bool:
        return self.most is not None and self.capacity is not None and self.most + count <= self.capacity


@final
@refusing_operators
class DynamicList(Staged):
    """The items from `start` to `stop` of one buffer for each slot of `abstract`."""

    __slots__ = ("abstract", "buffers", "start", "stop", "extent", "maxlen")

    def __init__(self, abstract: Any, buffers: list[tf.Tensor], start: Index, stop: Index, extent: Extent) -> None:
        self.abstract, self.buffers, self.start, self.stop, self.extent = abstract, buffers, start, stop, extent
        # That of the deque which it was cut to fit.
        self.maxlen: int | None = None

    def describe(self) -> str:
        return "a list whose length depends on a tensor"

    def __getattr__(self, name: str) -> object:
        if name.startswith(("_", "is_tensor_like", "autocf_")):
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise refusal(RUN_TIME_LENGTH, "a list whose length depends on a tensor is used where its items must be known")

    def __deepcopy__(self, memo: object) -> object:
        # What it holds by value is a copy already.
        held = (each for each in self.abstract.held() if not isinstance(each, tf.Tensor))
        return self if all(copy.deepcopy(each) is each for each in held) else self._refuse()

    @property
    def starts_at_zero(self) -> bool:
        return isinstance(self.start, int) and self.start == 0

    @property
    def count(self) -> Index:
        """A Python int where the length is known after all, else an int32 scalar."""
        if not self.starts_at_zero:
            return minus(self.stop, self.start)
        extent = self.extent
        return extent.most if extent.origin is None and extent.most == extent.fewest is not None else self.stop

    def place(self, position: Index) -> Index:
        return position if self.starts_at_zero else plus(self.start, position)

    def item(self, position: Index) -> Any:
        """`position` counts from the list's start, and is in range."""
        index = self.place(position)
        leaves = (
            list_item(buffer, index, slot.dtype, slot.dims)
            for buffer, slot in zip(self.buffers, self.abstract.slots, strict=True)
        )
        return self.abstract.build_copy(leaves)

    def trimmed(self, front: Index = 0, back: Index = 0) -> DynamicList:
        extent = self.extent.moved(-back) if isinstance(back, int) else dataclasses.replace(self.extent, fewest=None)
        return DynamicList(self.abstract, self.buffers, plus(self.start, front), minus(self.stop, back), extent)


def is_dynamic(items: object) -> bool:
    if not isinstance(items, SEQUENCES) or DynamicList not in map(type, items):
        return False
    if isinstance(items, deque) and items.maxlen is not None and (len(items) > 1 or items[0].maxlen != items.maxlen):
        # Python's own operators count a dynamic list as one item.
        raise refusal(RUN_TIME_LENGTH, "`+` or `*` made a bounded deque of run-time length, which only its methods can")
    return True


def length_of(items: Iterable[object]) -> Index:
    """A dynamic list among them counts for all its items."""
    return functools.reduce(plus, (item.count if type(item) is DynamicList else 1 for item in items), 0)


def is_stretch(item: object) -> bool:
    """Whether this item of a list stands for any number of items."""
    return type(item) in (DynamicList, Poison, EarlierItems)


_PLAIN_DEQUE = storage(deque())


def _read_deque(items: deque[object]) -> Contents:
    # Refuses one that has outgrown its bound.
    is_dynamic(items)
    return _PLAIN_DEQUE.read(items)


def _write_deque(items: deque[object], contents: Sequence[Any]) -> None:
    _PLAIN_DEQUE.write(items, contents)
    if items.maxlen is not None and is_dynamic(contents):
        contents[0].maxlen = items.maxlen


def _deque(kind: type) -> ObjectType:
    entry = collection_type(deque, kind)
    return entry._replace(storage=entry.storage and entry.storage._replace(read=_read_deque, write=_write_deque))


register(_deque, deque)
register(ObjectType(lambda items: items.abstract.held()), DynamicList)
tf.register_tensor_conversion_function(DynamicList, DynamicList._refuse)
