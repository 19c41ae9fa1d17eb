"""The functions that build a container or reduce one."""

from __future__ import annotations

import collections
import copy
import functools
import math
from typing import Any

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE, SHARED_OBJECT
from autocf.objects.protocol import Missing, walk
from autocf.overloads import prelude
from autocf.overloads.callees import call
from autocf.overloads.syntax import lists
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.iteration import in_any_order, is_plain, len_, list_of
from autocf.overloads.table import overload, overload_with_prelude
from autocf.staging.balancer.solver import holds_reference
from autocf.staging.control.iterables import DoubtfulView, note_copy
from autocf.staging.conversion import converted
from autocf.staging.heap.access import expose
from autocf.staging.trace import refusal
from autocf.staging.values.staged import ENTRIES, is_staged
from autocf.staging.values.weak import is_number


@overload(tuple)
def tuple_of(items: object = ()) -> tuple[object, ...]:
    return items if type(items) is tuple else tuple(list_of(items))


@overload(collections.deque)
def deque_of(iterable: object = (), maxlen: object = None) -> object:
    items, maxlen = list_of(iterable), as_integer(maxlen)
    if is_staged(maxlen):
        raise refusal(NEEDS_VALUE, "a tensor decides the `maxlen` of a deque", remedy="call `popleft` when it is full.")
    made: Any = collections.deque((), maxlen)
    lists.replace(made, items)
    return made


@overload(sum)
def sum_(items: Any, start: Any = 0) -> object:
    items = in_any_order(items)
    if type(items) is DoubtfulView and is_number(start):
        items = DoubtfulView(items.table, items.part, in_order=False)
    if is_plain(items):
        items = list_of(items)
        if all(type(x) in (int, float, bool) for x in (*items, start)):
            # Python 3.12 and later add floats with compensation.
            return sum(items, start)
    return converted(prelude.reductions.sum_)(items, start)


@overload(copy.deepcopy)
def deepcopy(x: object, memo: Any = None) -> object:
    """A tensor is its own copy, as in eager."""
    expose([x])
    if holds_reference(x):
        cause = "`deepcopy` is given objects that live in the graph"
        raise refusal(SHARED_OBJECT, cause, remedy="copy each level yourself, as in `[row[:] for row in rows]`.")
    memo = {} if memo is None else memo
    memo[id(ENTRIES)] = ENTRIES
    memo.update((id(value), value) for value in walk([x]) if isinstance(value, (tf.Tensor, Missing)))
    return note_copy(x, copy.deepcopy(x, memo))


@overload(math.fsum)
def fsum(items: object) -> object:
    items = list_of(items)
    return converted(prelude.reductions.fsum)(items) if is_staged(items) else math.fsum(items)


@overload(math.dist)
def _dist(p: object, q: object) -> float:
    p, q = list_of(p), list_of(q)
    return converted(prelude.reductions.dist)(p, q) if is_staged([p, q]) else math.dist(p, q)


@overload(copy.copy)
def _copy(x: object) -> object:
    expose([x])
    return note_copy(x, copy.copy(x))


overload(functools.cmp_to_key)(lambda mycmp: functools.partial(call(prelude.comparisons.Compared), mycmp))
overload(len, splits=False)(len_)
overload(list, splits=False)(list_of)
overload(any)(lambda items: converted(prelude.reductions.any_)(in_any_order(items)))
overload(all)(lambda items: converted(prelude.reductions.all_)(in_any_order(items)))
overload_with_prelude(functools, prelude.reductions, "reduce")
overload_with_prelude(math, prelude.reductions, "prod")
