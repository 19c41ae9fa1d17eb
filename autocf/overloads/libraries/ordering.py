"""`sorted`, `min`, `max`, `heapq` and `bisect`, where tensors decide the order."""

from __future__ import annotations

import bisect
import functools
import heapq
from collections.abc import Callable, MutableSequence, Sequence
from typing import Any

import tensorflow as tf

from autocf.objects.protocol import write
from autocf.overloads import prelude
from autocf.overloads.libraries.iterators import map_
from autocf.overloads.prelude.iterators import NOTHING
from autocf.overloads.structures.arenas import as_item
from autocf.overloads.syntax import lists
from autocf.overloads.syntax.items import getitem, setitem
from autocf.overloads.syntax.iteration import in_any_order, list_of
from autocf.overloads.syntax.tensors import as_tensor, leaves_of
from autocf.overloads.table import overload, overload_with_prelude
from autocf.staging.balancer.solver import sample_item
from autocf.staging.checks import ACCOUNTED, insist
from autocf.staging.control.graph_loop import mapped, open_loops
from autocf.staging.control.sources import as_index, as_number
from autocf.staging.control.splitting import splitting
from autocf.staging.conversion import converted
from autocf.staging.heap.frozen import frozen_objects
from autocf.staging.values.arrays import Scalar
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import is_staged
from autocf.staging.values.union import narrow
from autocf.staging.values.weak import Integer, Weak, is_number, kind_of, tensor_of


@overload(sorted)
def sorted_(items: Any, *, key: Callable[[object], object] | None = None, reverse: Any = False) -> list[object]:
    items = list_of(in_any_order(items) if key is None else items)
    keys = items if key is None else list_of(map_(key, items))
    if not is_staged([keys, reverse]):
        return [items[place] for place in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]
    examples = [sample_item(key) for key in keys]
    if is_staged(reverse) or not all(map(_is_real_scalar, examples)):
        keys = list_of(map_(_orderable, keys)) if any(map(_is_float, leaves_of(keys))) else keys
        sort = prelude.containers.merge_sort if is_dynamic(items) else prelude.containers.insertion_sort
        return list(converted(sort)(converted(prelude.containers.paired)(keys, items), reverse))
    python_dtype = tf.float64 if any(map(_is_float, examples)) else tf.int64
    column = _orderable(as_tensor(keys, python_dtype if all(map(is_number, examples)) else None))
    # `top_k` is stable, and keeps equal keys in order in both directions, as Python does.
    rising = column if reverse else -column if column.dtype.is_floating else tf.bitwise.invert(column)
    # Under XLA it tells 0.0 from -0.0.
    rising = tf.where(tf.equal(rising, 0), tf.zeros([], rising.dtype), rising)
    order = tf.math.top_k(rising, as_index(lists.length(items))).indices
    if is_dynamic(items):
        dynamic = lists.copied(items)
        return [mapped(dynamic.count, lambda index: dynamic.item(tf.gather(order, index, name=ACCOUNTED)))]
    return [lists.pick(items, as_number(place)) for place in tf.unstack(order, len(items))]


def _is_float(key: object) -> bool:
    return bool(key.dtype.is_floating) if isinstance(key, tf.Tensor) else is_number(key) and kind_of(key) is float


@splitting
def _orderable(key: Any) -> Any:
    """Where a NaN ends up depends on the order of CPython's comparisons, which differs by version."""
    for part in key if isinstance(key, (tuple, list)) and not is_dynamic(key) else ():
        _orderable(part)
    if _is_float(key):
        number = key if isinstance(key, tf.Tensor) else tensor_of(key, tf.float64)
        insist(~tf.reduce_any(tf.math.is_nan(number)), "a key of this sort is NaN, which has no place in the order")
    return key


def _is_real_scalar(key: object) -> bool:
    key = key.tensor if type(key) is Scalar else key
    if isinstance(key, tf.Tensor):
        return bool(key.shape.rank == 0 and (key.dtype.is_floating or key.dtype.is_integer))
    return is_number(key) and (type(key) is not Weak or key.kind is not bool)


@overload(prelude.containers.item_at, splits=False)
def _item_at(items: Sequence[object], position: Integer) -> object:
    is_plain = type(items := narrow(items)) is list and type(position) is Weak
    return lists.pick(items, position) if is_plain else getitem(items, position)


@overload(prelude.containers.set_item_at, splits=False)
def _set_item_at(items: MutableSequence[object], position: Integer, item: object) -> None:
    is_plain = type(items := narrow(items)) is list and type(position) is Weak and id(items) not in frozen_objects()
    (lists.assign if is_plain else setitem)(items, position, item)


@overload(prelude.containers.as_position)
def _as_position(number: Integer) -> object:
    return Weak(number.tensor, int, 31, 0) if type(number) is Weak else number


def _on_heap(function: Callable[..., object], heap: object, *item: object) -> object:
    """A heap that a graph loop changes ends up as a dynamic list. Starting from one saves traces of the loop."""
    item = tuple(as_item(heap, each) if type(heap) is list else each for each in item)
    if type(heap) is list and any(id(heap) in loop.older for loop in open_loops()) and heap:
        write(heap, [lists.copied(heap, *item)])
    return converted(function)(heap, *item)


def _extreme(original: Callable[..., object], /, *args: Any, key: Any = None, default: object = NOTHING) -> object:
    if key is None and len(args) > 1 and all(type(x) in (int, float, bool) for x in args):
        return original(args)
    items = args if len(args) != 1 else in_any_order(args[0]) if key is None else args[0]
    return converted(prelude.reductions.extreme)(original.__name__, items, key, default)


overload(min, splits=False)(functools.partial(_extreme, min))
overload(max, splits=False)(functools.partial(_extreme, max))
for _name in ("heappush", "heappop", "heapreplace", "heappushpop", "heapify"):
    overload(getattr(heapq, _name))(functools.partial(_on_heap, getattr(prelude.heaps, _name)))
overload_with_prelude(heapq, prelude.heaps, "nsmallest nlargest")
overload_with_prelude(bisect, prelude.heaps, "bisect_left bisect_right insort_left insort_right")
