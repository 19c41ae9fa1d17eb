"""Python state that a call changes in a graph that someone else owns, which cannot carry it to the next call.

Where the call may also read that state, it is traced once more, aside, with poison there. A call that depends on what
an earlier one left is thus refused at the line that reads.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable

import tensorflow as tf

from autocf.errors import Location
from autocf.errors.staging import HIDDEN_STATE, OUTLIVES_CALL
from autocf.lowering.regions import Region
from autocf.objects.places import Attributes
from autocf.objects.protocol import Contents, Fields, Hidden, read_fields, write
from autocf.overloads.boundary.impure import impure_calls
from autocf.staging.balancer.join import hidden_change, joined_fields
from autocf.staging.heap.names import usage
from autocf.staging.heap.reach import Places
from autocf.staging.heap.snapshot import Snapshot
from autocf.staging.trace import active, here, local, refusal
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import Poison, is_staged
from autocf.staging.values.table import has_table
from autocf.staging.values.weak import Weak, is_number
from autocf.tf_private import control_flow
from autocf.tracer.root import undo

# For each place, by its id: the fields (None for a whole list) that differ from call to call, and where they are set.
Varying = dict[int, dict[Hashable, Location | None]]


class Count(Poison):
    """A Python number that each call replaces. It may be counted on and shown, but must not reach the graph."""

    def _count(self, other: object = 0) -> Count:
        return self if is_number(other) or type(other) is Count else self._refuse()

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _count


def seal_lasting_state(trace_again: Callable[[], object], heap: Snapshot) -> None:
    after = {key: place for key, place in heap.without_setup().items() if key not in heap.dead}
    if any(has_table(container) for container, _ in after.values()):
        raise refusal(OUTLIVES_CALL, "a dict that outlives the call gets a key that only the run will know")
    if control_flow.is_control_flow(active().graph):
        _poison_changes(heap, after)
        return
    varying = {
        key: found for key, (place, now) in after.items() if (found := _varying(place, heap.places[key][1], now))
    }
    if varying and not impure_calls():
        probed = _probe(trace_again, heap, varying)
        for key, (container, now) in after.items():
            if key in varying and type(now) is dict:
                now = {name: _left_behind(now[name], probed[key].get(name), varying[key], name) for name in now}
            elif key in varying:
                now = (*_without_poison(heap.places[key][1]), Poison(varying[key][None]))
            write(container, now)
    for container, _ in after.values():
        # Plain Python would count a dynamic list as one item.
        lists = [name for name, x in read_fields(container).items() if is_dynamic(x) and id(x) not in heap.seen]
        if lists:
            write(container, read_fields(container) | dict.fromkeys(lists, Poison(here())))


def _poison_changes(heap: Snapshot, after: Places) -> None:
    """A callback of `tf.cond`, `tf.scan` and their like runs once while tracing, however often it would in eager."""
    cause = "this reads state that a callback of TensorFlow's control flow changes, which it did once while tracing"
    poison = Poison(here(), (HIDDEN_STATE, f"{cause}; write that callback as an `if` or a loop"))
    for key, (container, now) in after.items():
        before = heap.places[key][1]
        if type(now) is Hidden:
            raise hidden_change(container, here())
        if isinstance(now, dict) and isinstance(before, dict):
            write(
                container,
                now | {name: poison for name in before | now if before.get(name, poison) is not now.get(name)},
            )
        else:
            write(container, (*_without_poison(before), poison))


def _varying(place: object, before: Contents, now: Contents) -> dict[Hashable, Location | None]:
    joined = joined_fields().get(id(place), {})
    if not isinstance(now, dict) or not isinstance(before, dict):
        return joined if type(now) is tuple else {}

    def is_replaced(name: Hashable) -> bool:
        """`self.total += x` needs no condition to go wrong."""
        old, new = before.get(name), now[name]
        if type(place) is Attributes and name not in usage().loaded:
            return False
        return _is_count(old, new) or (is_staged(new) and (is_number(old) or tf.is_tensor(old)))

    changed = [name for name, value in now.items() if name not in before or before[name] is not value]
    return {name: joined.get(name, here()) for name in changed if name in joined or is_replaced(name)}


def _is_count(old: object, new: object) -> bool:
    return type(old) in (int, float) and type(new) in (int, float) and old != new


def _probe(trace_again: Callable[[], object], heap: Snapshot, varying: Varying) -> dict[int, Fields]:
    """Gives what the second trace left in the varying places, and restores the heap."""
    first = {key: read_fields(heap.places[key][0]) for key in varying}
    undo(heap)
    for key, names in varying.items():
        container, before = heap.places[key]
        if isinstance(before, dict):
            kinds = {name: Count if _is_count(before.get(name), first[key][name]) else Poison for name in names}
            write(container, before | {name: kinds[name](location) for name, location in names.items()})
        else:
            write(container, (*_without_poison(before), Poison(names[None])))
    observer, local.observer, active().is_probe = local.observer, None, True
    try:
        with Region():
            trace_again()
    finally:
        local.observer, active().is_probe = observer, False
    probed = {key: read_fields(heap.places[key][0]) for key in varying}
    heap.restore()
    return probed


def _without_poison(items: Contents) -> list[object]:
    return [item for item in items if type(item) is not Poison]


def _left_behind(value: object, probed: object, names: dict[Hashable, Location | None], name: Hashable) -> object:
    """A plain tensor stays, for the rest of the enclosing trace to read; TensorFlow refuses it after that."""
    if name not in names or type(probed) is Count or not (is_staged(value) or is_staged(probed)):
        return value
    if isinstance(probed, tf.Tensor):
        return value
    return value.settled() if type(probed) is Weak and type(value) is Weak else Poison(names[name])
