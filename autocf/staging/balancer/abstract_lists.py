"""The abstract value of lists that differ in length: one buffer for each slot of an item, and a count."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import tensorflow as tf

from autocf.lowering.control import LoopBody, as_tensor
from autocf.lowering.regions import is_symbolic, padding, typed
from autocf.objects.protocol import Items
from autocf.staging.balancer.abstract import AbstractNumber, AbstractValue, Leaf
from autocf.staging.heap.snapshot import View
from autocf.staging.trace import active
from autocf.staging.values.dynamic_list import DynamicList, Extent, length_of
from autocf.staging.values.staged import EarlierItems
from autocf.tf_private import structures
from autocf.tf_private.emitting import Index, plus, with_item
from autocf.types import Slot

UNKNOWN = Extent(None, None)
_POSITION = Slot(tf.int32)
_FEW = 16
# A longer loop's list grows as it goes, for an early exit may leave most of it unused.
_MOST_RESERVED = 1 << 20


@dataclass
class Trips:
    """What is known of a loop: its count (an int, a tensor or None), and whether it may leave before that."""

    count: Index | None
    may_leave: bool = False


@dataclass
class AbstractList(AbstractValue):
    element: AbstractValue
    # Whether items have left at the front.
    moves: bool
    # In a loop: the extent with which an iteration begins.
    inside: Extent | None = None
    outside: Extent = field(default=UNKNOWN, compare=False)
    # Gives the size of new buffers, where one is called for.
    reserve: Callable[[Index], Index] | None = field(default=None, compare=False)

    @functools.cached_property
    def buffer_slots(self) -> list[Slot]:
        return [Slot(tf.variant, (), slot) for slot in self.element.slots]

    @functools.cached_property
    def slots(self) -> list[Slot]:
        return [_POSITION] * (1 + self.moves) + self.buffer_slots

    def parts(self) -> Iterable[AbstractValue]:
        return [self.element]

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Items:
        stop, start = next(leaves), next(leaves) if self.moves else 0
        is_entry = self.inside is not None and cast(tf.Tensor, stop).op.type == "Placeholder"
        buffers = [typed(next(leaves), slot) for slot in self.buffer_slots]
        return (DynamicList(self.element, buffers, start, stop, self.inside if is_entry else self.outside),)  # type: ignore

    def flatten(self, value: Items, view: View) -> list[Leaf]:
        dynamic = self.pack(value, view)
        positions = [dynamic.stop, dynamic.start] if self.moves else [dynamic.stop]
        return [*(as_tensor(position, _POSITION) for position in positions), *dynamic.buffers]

    def pack(self, items: Sequence[Any], view: View) -> DynamicList:
        """All the items as one dynamic list. Those after a leading one go into its buffers, in constant time."""
        items = [_resolved(item) if type(item) is DynamicList else item for item in items]
        if items and self.continues(items[0], extent_of(items)):
            dynamic, items = items[0], items[1:]
            resize = not dynamic.extent.has_capacity(len(items)) or any(type(item) is DynamicList for item in items)
        elif self._is_constant_column(items):
            (slot,), size = self.element.slots, self.reserve(len(items)) if self.reserve else len(items)
            buffer = structures.lists.tensor_list_from_tensor(tf.constant(items, slot.dtype), slot.shape)
            buffer = buffer if isinstance(size, int) and size == len(items) else structures.resized(buffer, size)
            return DynamicList(self.element, [typed(buffer, self.buffer_slots[0])], 0, len(items), self.outside)
        else:
            size = self.reserve(length_of(items)) if self.reserve else length_of(items)
            empty = [padding(slot, size) for slot in self.buffer_slots]
            dynamic, resize = DynamicList(self.element, empty, 0, 0, UNKNOWN), False
        buffers, stop = dynamic.buffers, dynamic.stop
        for item in items:
            if type(item) is DynamicList:
                buffers, stop = self._copied(item, buffers, stop, resize, view), plus(stop, item.count)
            else:
                buffers, stop = self.stored(buffers, stop, item, view, resize), plus(stop, 1)
        return DynamicList(self.element, buffers, dynamic.start, stop, self.outside)

    def _is_constant_column(self, items: Sequence[object]) -> bool:
        is_plain = type(self.element) is AbstractNumber and all(type(item) is self.element.kind for item in items)
        return is_plain and len(items) > _FEW and not active().compiles_whole

    def continues(self, first: Any, extent: Extent) -> bool:
        if type(first) is not DynamicList or not _same_layout(first.abstract, self.element):
            return False
        if self.inside is not None and extent.origin == self.inside.origin:
            return True
        return self.reserve is None and (self.moves or first.starts_at_zero)

    def stored(self, buffers: list[tf.Tensor], index: Index, item: object, view: View, resize: bool) -> list[tf.Tensor]:
        leaves = map(as_tensor, self.element.flatten(item, view), self.element.slots)
        pairs = zip(buffers, leaves, strict=True)
        return [
            buffer if _holds(buffer, index, leaf) else with_item(buffer, index, leaf, resize) for buffer, leaf in pairs
        ]

    def _copied(
        self, dynamic: DynamicList, buffers: list[tf.Tensor], at: Index, resize: bool, view: View
    ) -> list[tf.Tensor]:
        if not buffers:
            return buffers
        body = LoopBody(self.buffer_slots, tf.convert_to_tensor(dynamic.count))
        with body:
            final = self.stored(body.state, at + body.index, dynamic.item(body.index), view, resize)
        body.seal()
        return body.lower(buffers, final, None, 10, "copy_list", active().resolve)

    def __str__(self) -> str:
        return f"any number of {self.element}"


@dataclass
class AbstractAppended(AbstractValue):
    """A list that keeps the items from before the call, unread, and has more after them."""

    earlier: EarlierItems = field(compare=False)
    appended: AbstractValue

    def parts(self) -> Iterable[AbstractValue]:
        return [self.appended]

    def flatten(self, value: Items, view: View) -> list[Leaf]:
        return self.appended.flatten(value[1:], view)

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Items:
        return self.earlier, *self.appended.build(leaves, frozen)

    def __str__(self) -> str:
        return f"its earlier items and {self.appended}"


def _resolved(dynamic: DynamicList) -> DynamicList:
    resolve = active().resolve
    return DynamicList(
        dynamic.abstract,
        list(map(resolve, dynamic.buffers)),
        resolve(dynamic.start),
        resolve(dynamic.stop),
        dynamic.extent,
    )


def _same_layout(a: AbstractValue, b: AbstractValue) -> bool:
    return (
        a.slots == b.slots
        and str(a) == str(b)
        and all(x is y or x == y for x, y in zip(a.held(), b.held(), strict=True))
    )


def extent_of(items: Sequence[object]) -> Extent:
    dynamics = [item for item in items if type(item) is DynamicList]
    if not dynamics:
        return Extent(len(items), len(items))
    if len(dynamics) == 1 and dynamics[0] is items[0]:
        return dynamics[0].extent.moved(len(items) - 1)
    if any(dynamic.extent.origin is not None or dynamic.extent.most is None for dynamic in dynamics):
        return UNKNOWN
    fewest = sum((dynamic.extent.fewest or 0) * dynamic.starts_at_zero for dynamic in dynamics)
    return Extent(fewest, sum(dynamic.extent.most or 0 for dynamic in dynamics)).moved(len(items) - len(dynamics))


def moves(lists: Iterable[Sequence[object]]) -> bool:
    return any(items and type(items[0]) is DynamicList and not items[0].starts_at_zero for items in lists)


def across_branches(element: AbstractValue, lists: list[Sequence[object]]) -> AbstractList:
    extents = list(map(extent_of, lists))
    origin, capacity = extents[0].origin, extents[0].capacity
    if any(extent.origin != origin or extent.most is None for extent in extents):
        return AbstractList(element, moves(lists))
    most = max(extent.most or 0 for extent in extents)
    fewest = None if any(extent.fewest is None for extent in extents) else min(extent.fewest or 0 for extent in extents)
    keeps_buffers = all(
        items and type(items[0]) is DynamicList and _same_layout(items[0].abstract, element) for items in lists
    )
    if keeps_buffers and all(extent.capacity == capacity and extent.has_capacity(0) for extent in extents):
        return AbstractList(element, moves(lists), outside=Extent(fewest, most, capacity, origin))
    if origin is not None:
        return AbstractList(
            element, moves(lists), outside=Extent(fewest, most, None, origin) if keeps_buffers else UNKNOWN
        )
    # Doubling keeps a row of conditional appends linear.
    size = max(8, 1 << (most - 1).bit_length())
    return AbstractList(
        element, False, outside=Extent(0 if moves(lists) else fewest, most, size), reserve=lambda _: size
    )


def across_loop(element: AbstractValue, lists: list[Sequence[object]], trips: Trips, origin: object) -> AbstractList:
    """`lists` begins with the list before the loop, and ends with what the last trace of the body made of it."""
    before, after = extent_of(lists[0]), extent_of(lists[-1])
    abstract = AbstractList(element, moves(lists), Extent(0, 0, None, origin))
    if after.origin == origin:
        fewest, most = after.fewest, after.most
    elif after.origin == before.origin and after.most is not None and before.most is not None:
        # Only a guess, which the next trace puts to the test.
        fewest, most = None, after.most - before.most
    else:
        return abstract
    count = trips.count
    if most is None or count is None:
        return abstract
    most, is_static = max(most, 0), isinstance(count, int)
    unsure = trips.may_leave and not (is_static and count * most <= _MOST_RESERVED)
    if unsure and not active().compiles_whole:
        return abstract
    abstract.inside = Extent(0, 0, most, origin)
    keeps_buffers = bool(lists[0]) and type(lists[0][0]) is DynamicList and _same_layout(lists[0][0].abstract, element)
    if is_static and before.most is not None and (before.origin is None or keeps_buffers):
        is_exact = fewest is not None and before.fewest is not None and not trips.may_leave and not abstract.moves
        end = before.most + most * count
        least = (before.fewest or 0) + (fewest or 0) * count if is_exact else None
        if keeps_buffers and (before.origin is not None or before.has_capacity(most * count)):
            abstract.outside = Extent(least, end, before.capacity, before.origin)
            abstract.inside = abstract.inside if before.has_capacity(most * count) else Extent(0, 0, None, origin)
            return abstract
        abstract.outside, abstract.reserve = Extent(least, end, end), lambda _: end
    elif keeps_buffers and not active().compiles_whole:
        # Copying it on each entry would cost more than growing it.
        abstract.inside = Extent(0, 0, None, origin)
    else:
        abstract.reserve = lambda held: held + most * count
    return abstract


def _holds(buffer: tf.Tensor, index: object, leaf: tf.Tensor) -> bool:
    """Whether the leaf was read from this very place, as the unchanged fields of a record are."""
    if not is_symbolic(leaf) or leaf.op.type != "TensorListGetItem":
        return False
    return leaf.op.inputs[0] is buffer and leaf.op.inputs[1] is index
