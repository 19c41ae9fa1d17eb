"""Lists of run-time length, and Python sequences indexed by a tensor."""

from __future__ import annotations

import dataclasses
from collections.abc import MutableSequence, Sequence
from typing import Any

import tensorflow as tf

from autocf.objects.protocol import Items, maker_of, storage, write
from autocf.overloads import prelude
from autocf.staging.balancer import abstract_lists
from autocf.staging.balancer.abstract import Same
from autocf.staging.balancer.grouping import MOST_CONSTANT_STRINGS, Example
from autocf.staging.balancer.solver import Solver
from autocf.staging.checks import ACCOUNTED
from autocf.staging.control.branches import raise_if
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.raising import throw
from autocf.staging.control.sources import as_index, as_number
from autocf.staging.control.truth import truth
from autocf.staging.conversion import converted
from autocf.staging.heap.frozen import alias_sets, freeze, frozen_objects
from autocf.staging.heap.names import usage
from autocf.staging.heap.reach import Reach
from autocf.staging.heap.snapshot import Snapshot, View
from autocf.staging.speculation import ALL_REROLLED, generalize
from autocf.staging.trace import TraceLocal, active, here
from autocf.staging.values.dynamic_list import DynamicList, Extent, is_dynamic, is_stretch, length_of
from autocf.staging.values.staged import Poison
from autocf.staging.values.string import String, is_string
from autocf.staging.values.union import GuardedUnion, choose
from autocf.staging.values.weak import Integer, is_number, least_of
from autocf.tf_private.emitting import Index, minus

# A longer list that a tensor indexes is kept in a buffer, not item by item.
_FEW = 8
# For a copy drawn from a list: that list, the index, and what the list held then.
homes: TraceLocal[dict[int, tuple[Any, object, Items]]] = TraceLocal(dict)


def _view() -> View:
    return View(Snapshot([]), {})


def length(items: Sequence[object]) -> Integer:
    if poison := next((item for item in items if isinstance(item, Poison)), None):
        poison._refuse()
    return as_number(length_of(items)) if is_dynamic(items) else len(items)


def packed(items: Sequence[object], *coming: object) -> DynamicList:
    """All the items as one dynamic list, whose abstract value also fits the values that are coming."""
    if len(items) == 1 and type(items[0]) is DynamicList and not coming:
        return items[0]
    view, extent = _view(), abstract_lists.extent_of(items)
    element = Solver(here()).elements([Example((*items, *coming), view)])
    abstract = abstract_lists.AbstractList(element, abstract_lists.moves([items]), outside=extent)
    is_outgrown = not extent.has_capacity(0)
    if abstract.continues(items[0], extent) and not (is_outgrown and extent.origin is None and active().compiles_whole):
        abstract.outside = dataclasses.replace(extent, capacity=None) if is_outgrown else extent
    elif extent.origin is None and extent.most is not None:
        abstract.outside, abstract.reserve = Extent(extent.fewest, extent.most, extent.most), lambda _: extent.most
    else:
        abstract.outside = abstract_lists.UNKNOWN
    return abstract.pack(items, view)


def copied(items: Sequence[object], *coming: object) -> DynamicList:
    """As `packed`, for a list that will give out copies. The objects that they are copies of must not change."""
    dynamic = packed(items, *coming)
    originals = Reach([*items, *coming]).places
    for key in originals.keys() - frozen_objects().keys() - Reach([dynamic]).places.keys():
        if storage(original := originals[key][0]).blank:
            freeze(original)
            alias_sets()[key] = original, dynamic.abstract.alias_sets()
    return dynamic


def repeated(items: Any, count: Integer) -> Any:
    """`items * count`."""
    if not items:
        return items[:]
    size = as_index(length(items))
    total = tf.maximum(as_index(count), 0) * size
    if len(items) == 1 and type(items[0]) not in (DynamicList, GuardedUnion):
        return type(items)([DynamicList(Same(items[0]), [], 0, total, abstract_lists.UNKNOWN)])
    dynamic = copied(items)
    return type(items)([mapped(total, lambda index: dynamic.item(index % size))])


def merged(value: object) -> object:
    """A union among tensors or numbers as one of them, with no branch."""
    if type(value) is not GuardedUnion or not all(
        is_number(x) or isinstance(x, tf.Tensor) for _, x in value.autocf_options
    ):
        return value
    view = _view()
    abstract = Solver(here()).abstract([Example(value, view)])
    return abstract.build(iter(abstract.flatten(value, view)))


def position(index: Any, size: Any, message: str = "list index out of range") -> Any:
    """Counts from the front, and raises where Python would."""
    if isinstance(size, int) and size == 0:
        throw(IndexError(message))
    if least_of(index) is not None:
        outside = index >= size
    elif isinstance(index, int):
        outside, index = size < -index, size + index
    else:
        outside, index = (index >= size) | (index < -size), index + size * (index < 0)
    raise_if(truth(outside), lambda: IndexError(message))
    return index


def _plain_end(items: Sequence[object], index: Integer) -> bool:
    """Whether the index falls among the plain items at either end."""
    if not isinstance(index, int) or not -len(items) <= index < len(items):
        return False
    passed = range(index + 1) if index >= 0 else range(index, 0)
    return not any(is_stretch(items[each]) for each in passed)


def get(items: Sequence[object], index: Any) -> Any:
    if _plain_end(items, index):
        return items[index]
    if is_dynamic(items) and isinstance(index, int) and index < 0 and type(items[-1]) is not DynamicList:
        return get(tuple(items)[:-1], index + 1)
    if not isinstance(index, int) and _is_long_table(items):
        # A graph loop would make it as one list of run-time length.
        generalize(ALL_REROLLED)
    item = pick(items, index := position(index, length(items)))
    if id(item) in alias_sets() and is_dynamic(items):
        homes()[id(item)] = items, index, tuple(items)
    return item


def _is_long_table(items: Sequence[object]) -> bool:
    """Whether it is a list of rows that this call has made, too many to give each a branch."""
    if type(items) is not list or len(items) <= _FEW or any(type(row) is not list for row in items):
        return False
    identities = {id(items), *map(id, items)}
    return len(identities) > len(items) and identities.isdisjoint(usage().lasting) and not active().compiles_whole


def pick(items: Sequence[Any], index: Integer) -> object:
    """The index is in range."""
    if is_dynamic(items):
        return copied(items).item(as_index(index))
    if isinstance(index, int):
        return items[index]
    if len(kinds := set(map(type, items))) == 1 and kinds <= {bool, int, float}:
        number = Solver(here()).abstract([Example(item, _view()) for item in items])
        table = tf.constant(list(items), number.slots[0].dtype) if number.slots else None
        return number.build(iter([] if table is None else [tf.gather(table, as_index(index), name=ACCOUNTED)]))
    if len(items) > MOST_CONSTANT_STRINGS and kinds in ({str}, {bytes}) and all(map(is_string, items)):
        return String(tf.gather(tf.constant(list(items)), as_index(index), name=ACCOUNTED), *kinds)
    if len(items) > _FEW and len(kinds) == 1 and isinstance(items[0], tuple) and maker_of(items[0]):
        if len(set(map(len, items))) == 1 and not any(map(is_dynamic, items)):
            return tuple.__new__(type(items[0]), [pick(column, index) for column in zip(*items, strict=True)])
    if len(items) > _FEW and all(is_number(item) or isinstance(item, tf.Tensor) for item in items):
        return packed(items).item(as_index(index))
    return merged(choose(((truth(index == number), item) for number, item in enumerate(items)), here()))


def put(items: MutableSequence[object], index: Integer, value: object) -> None:
    if not _plain_end(items, index):
        index = position(index, length(items), "list assignment index out of range")
    assign(items, index, value)


def assign(items: MutableSequence[object], index: Any, value: object) -> None:
    """The index is in range."""
    if _plain_end(items, index):
        items[index] = value
    elif len(items) <= _FEW and not is_dynamic(items):
        for number, item in enumerate(list(items)):
            hit = truth(index == number)
            items[number] = merged(choose([(hit, value), (active().registry.not_(hit), item)], here()))
    else:
        store(items, index, value)


def store(items: MutableSequence[object], index: Integer, value: Any) -> None:
    """The index is in range."""
    dynamic = copied(items, value)
    buffers = abstract_lists.AbstractList(dynamic.abstract, False).stored(
        dynamic.buffers, dynamic.place(as_index(index)), value, _view(), False
    )
    write(items, [DynamicList(dynamic.abstract, buffers, dynamic.start, dynamic.stop, dynamic.extent)])


def sliced(items: Sequence[object], part: slice) -> Any:
    """The slice has no step."""
    if not items or (part.start is None and part.stop is None):
        return items[:]
    dynamic, size = copied(items), as_index(length(items))

    def bound(index: Integer | None, default: Index) -> Index:
        if index is None:
            return default
        index = tf.convert_to_tensor(as_index(index))
        return tf.clip_by_value(tf.where(index < 0, index + size, index), 0, size)

    start = bound(part.start, 0)
    return type(items)([dynamic.trimmed(start, size - tf.maximum(bound(part.stop, size), start))])  # type: ignore[call-arg]


def pop(items: MutableSequence[object], index: Any = -1) -> object:
    if _plain_end(items, index):
        item = items[index]
        del items[index]
        return item
    if not isinstance(index, int) or index not in (0, -1):
        index = position(index, length(items), "pop index out of range")
        item = get(items, index)
        replace(items, converted(prelude.containers.without)(items, index))
        return item
    dynamic = copied(items)
    raise_if(truth(as_number(dynamic.count) <= 0), lambda: IndexError(f"pop from empty {type(items).__name__}"))
    write(items, [dynamic.trimmed(back=1) if index else dynamic.trimmed(front=1)])
    return dynamic.item(minus(dynamic.count, 1) if index else 0)


def replace(items: MutableSequence[object], new: Sequence[object]) -> None:
    """A bounded deque keeps the last of them."""
    if (most := getattr(items, "maxlen", None)) is not None and is_dynamic(new):
        dynamic = copied(new)
        new = [dynamic.trimmed(front=tf.maximum(dynamic.count - most, 0))]
    write(items, new)
