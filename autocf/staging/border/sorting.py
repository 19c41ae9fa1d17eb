"""`sorted`, where tensors decide the order."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from autocf.staging.adoption import adopted
from autocf.staging.balancer.solver import sample
from autocf.staging.border import lists, prelude
from autocf.staging.border.results import as_tensor
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.sources import as_index, as_number
from autocf.staging.journal.snapshot import is_staged
from autocf.staging.values.run import Run, has_run
from autocf.staging.values.weak import ACCOUNTED, Weak, is_number


def sorted_by(items: list[Any], keys: list[Any], reverse: Any) -> list[Any]:
    if not is_staged([keys, reverse]):
        return [items[place] for place in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]
    examples = [sample(key.form) if type(key) is Run else key for key in keys]
    if is_staged(reverse) or not all(map(_is_real_scalar, examples)):
        pairs = adopted(prelude.sorted_)(adopted(prelude.paired)(keys, items), reverse)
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
