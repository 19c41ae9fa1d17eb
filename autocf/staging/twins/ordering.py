"""`sorted`, `min`, `max`, `heapq` and `bisect`, where tensors decide the order."""

from __future__ import annotations

import bisect
import functools
import heapq
from typing import Any

import tensorflow as tf

from autocf.staging import prelude
from autocf.staging.adoption import adopted
from autocf.staging.balancer.solver import sample
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.sources import as_index, as_number
from autocf.staging.expressions import lists
from autocf.staging.expressions.iteration import list_of
from autocf.staging.expressions.tensors import as_tensor
from autocf.staging.journal.snapshot import is_staged
from autocf.staging.prelude.iterators import NOTHING
from autocf.staging.twins.iterators import map_
from autocf.staging.twins.table import twin, twins_in_prelude
from autocf.staging.values.run import Run, has_run
from autocf.staging.values.weak import ACCOUNTED, Weak, is_number


@twin(sorted)
def sorted_(items: Any, *, key: Any = None, reverse: Any = False) -> list[Any]:
    items = list_of(items)
    keys = items if key is None else list_of(map_(key, items))
    if not is_staged([keys, reverse]):
        return [items[place] for place in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]
    examples = [sample(key.form) if type(key) is Run else key for key in keys]
    if is_staged(reverse) or not all(map(_is_real_scalar, examples)):
        pairs = adopted(prelude.containers.sorted_)(adopted(prelude.containers.paired)(keys, items), reverse)
        return list(pairs)
    is_python = all(map(is_number, examples))
    column = as_tensor(keys, tf.float64 if is_python else None)
    # `top_k` is stable, and keeps equal keys in order in both directions, as Python does.
    rising = column if reverse else -column if column.dtype.is_floating else tf.bitwise.invert(column)
    order = tf.math.top_k(rising, as_index(lists.length(items))).indices
    if has_run(items):
        run = lists.copied(items)
        return [mapped(run.count, lambda index: run.item(tf.gather(order, index, name=ACCOUNTED)))]
    return [lists.pick(items, as_number(place)) for place in tf.unstack(order, len(items))]


def _is_real_scalar(key: Any) -> bool:
    if isinstance(key, tf.Tensor):
        return key.shape.rank == 0 and (key.dtype.is_floating or key.dtype.is_integer)
    return is_number(key) and (type(key) is not Weak or key.kind is not bool)


def _extreme(original: Any, /, *args: Any, key: Any = None, default: Any = NOTHING) -> Any:
    if key is None and len(args) > 1 and all(type(x) in (int, float, bool) for x in args):
        return original(args)
    return adopted(prelude.reductions.extreme)(original.__name__, args[0] if len(args) == 1 else args, key, default)


twin(min, splits=False)(functools.partial(_extreme, min))
twin(max, splits=False)(functools.partial(_extreme, max))
twins_in_prelude(heapq, prelude.heaps, "heappush heappop heapreplace heappushpop heapify nsmallest nlargest")
twins_in_prelude(bisect, prelude.heaps, "bisect_left bisect_right insort_left insort_right")
