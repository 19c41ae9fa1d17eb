"""Lists of run-time length, and Python sequences indexed by a tensor."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from autocf.staging import prelude
from autocf.staging.adoption import adopted
from autocf.staging.balancer import runs
from autocf.staging.balancer.forms import Same, freeze
from autocf.staging.balancer.solver import Example, Solver
from autocf.staging.control.branches import raise_if
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.raising import throw
from autocf.staging.control.sources import as_index, as_number
from autocf.staging.journal import containers
from autocf.staging.journal.reach import Reach
from autocf.staging.journal.snapshot import Snapshot, View
from autocf.staging.trace import active, here
from autocf.staging.values.choice import Choice, Stale, choose
from autocf.staging.values.run import Extent, Run, has_run
from autocf.staging.values.truth import truth
from autocf.staging.values.weak import ACCOUNTED, is_number, least_of

# A longer list that a tensor indexes is kept in a buffer, not item by item.
_FEW = 8


def _view() -> View:
    return View(Snapshot([]), {})


def length(items: Sequence[Any]) -> Any:
    if stale := next((item for item in items if type(item) is Stale), None):
        stale._refuse()
    return as_number(sum(item.count if type(item) is Run else 1 for item in items)) if has_run(items) else len(items)


def packed(items: Sequence[Any], *coming: Any) -> Run:
    """All the items as one run, whose form also fits the values that are coming."""
    if len(items) == 1 and type(items[0]) is Run and not coming:
        return items[0]
    view, extent = _view(), runs.extent_of(items)
    element = Solver(here()).elements([Example((*items, *coming), view)])
    form = runs.RunForm(element, runs.moves([items]), outside=extent)
    is_outgrown = not extent.has_room(0)
    if form.continues(items[0], extent) and not (is_outgrown and extent.origin is None and active().compiles_whole):
        form.outside = dataclasses.replace(extent, capacity=None) if is_outgrown else extent
    elif extent.origin is None and extent.most is not None:
        form.outside, form.reserve = Extent(extent.fewest, extent.most, extent.most), lambda _: extent.most
    else:
        form.outside = runs.UNKNOWN
    return form.pack(items, view)


def copied(items: Sequence[Any], *coming: Any) -> Run:
    """As `packed`, for a run that will give out copies. The objects that they are copies of must not change."""
    run, trace = packed(items, *coming), active()
    originals = Reach([*items, *coming]).places
    for key in originals.keys() - trace.frozen.keys() - Reach([run]).places.keys():
        if containers.kind_of(type(original := originals[key][0])).blank:  # type: ignore[union-attr]
            freeze(original)
            trace.lineage[key] = original, run.form.lineages()
    return run


def repeated(items: Any, count: Any) -> Any:
    """`items * count`."""
    if not items:
        return items[:]
    size = as_index(length(items))
    total = tf.maximum(as_index(count), 0) * size
    if len(items) == 1 and type(items[0]) not in (Run, Choice):
        return type(items)([Run(Same(items[0]), [], 0, total, runs.UNKNOWN)])
    run = copied(items)
    return type(items)([mapped(total, lambda index: run.item(index % size))])


def merged(value: Any) -> Any:
    """A choice among tensors or numbers as one of them, with no branch."""
    if type(value) is not Choice or not all(is_number(x) or isinstance(x, tf.Tensor) for _, x in value.autocf_options):
        return value
    view = _view()
    form = Solver(here()).form([Example(value, view)])
    return form.build(iter(form.flatten(value, view)))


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


def _plain_end(items: Sequence[Any], index: Any) -> bool:
    """Whether the index falls among the plain items at either end."""
    if not isinstance(index, int) or not -len(items) <= index < len(items):
        return False
    passed = range(index + 1) if index >= 0 else range(index, 0)
    return not any(type(items[each]) in (Run, Stale) for each in passed)


def get(items: Sequence[Any], index: Any) -> Any:
    if _plain_end(items, index):
        return items[index]
    if has_run(items) and isinstance(index, int) and index < 0 and type(items[-1]) is not Run:
        return get(tuple(items)[:-1], index + 1)
    item = pick(items, index := position(index, length(items)))
    if id(item) in active().lineage and has_run(items):
        active().homes[id(item)] = items, index, tuple(items)
    return item


def pick(items: Sequence[Any], index: Any) -> Any:
    """The index is in range."""
    if has_run(items):
        return copied(items).item(as_index(index))
    if len(kinds := set(map(type, items))) == 1 and kinds <= {bool, int, float}:
        number = Solver(here()).form([Example(item, _view()) for item in items])
        table = tf.constant(list(items), number.slots[0].dtype) if number.slots else None
        return number.build(iter([] if table is None else [tf.gather(table, as_index(index), name=ACCOUNTED)]))
    if len(items) > _FEW and all(is_number(item) or isinstance(item, tf.Tensor) for item in items):
        return packed(items).item(as_index(index))
    return merged(choose(((truth(index == number), item) for number, item in enumerate(items)), here()))


def put(items: Any, index: Any, value: Any) -> None:
    if _plain_end(items, index):
        items[index] = value
        return
    index = position(index, length(items), "list assignment index out of range")
    if len(items) <= _FEW and not has_run(items):
        for number, item in enumerate(list(items)):
            hit = truth(index == number)
            items[number] = merged(choose([(hit, value), (truth(index != number), item)], here()))
        return
    store(items, index, value)


def store(items: Any, index: Any, value: Any) -> None:
    """The index is in range."""
    run = copied(items, value)
    buffers = runs.RunForm(run.form, False).stored(run.buffers, run.start + as_index(index), value, _view(), False)
    containers.write(items, [Run(run.form, buffers, run.start, run.stop, run.extent)])


def sliced(items: Sequence[Any], part: slice) -> Any:
    """The slice has no step."""
    if not items or (part.start is None and part.stop is None):
        return items[:]
    run, size = copied(items), as_index(length(items))

    def bound(index: Any, default: Any) -> Any:
        if index is None:
            return default
        index = tf.convert_to_tensor(as_index(index))
        return tf.clip_by_value(tf.where(index < 0, index + size, index), 0, size)

    start = bound(part.start, 0)
    return type(items)([run.trimmed(start, size - tf.maximum(bound(part.stop, size), start))])  # type: ignore[call-arg]


def pop(items: Any, index: Any = -1) -> Any:
    if _plain_end(items, index):
        item = items[index]
        del items[index]
        return item
    if not isinstance(index, int) or index not in (0, -1):
        index = position(index, length(items), "pop index out of range")
        item = get(items, index)
        replace(items, adopted(prelude.containers.without)(items, index))
        return item
    run = copied(items)
    raise_if(truth(as_number(run.count) <= 0), lambda: IndexError(f"pop from empty {type(items).__name__}"))
    containers.write(items, [run.trimmed(back=1) if index else run.trimmed(front=1)])
    return run.item(run.count - 1 if index else 0)


def replace(items: Any, new: Sequence[Any]) -> None:
    """A bounded deque keeps the last of them."""
    if (most := getattr(items, "maxlen", None)) is not None and has_run(new):
        run = copied(new)
        new = [run.trimmed(front=tf.maximum(run.count - most, 0))]
    containers.write(items, new)
