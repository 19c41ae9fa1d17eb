"""What a trace wrote to objects that outlive the call, as stores that follow each run."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from types import CellType
from typing import Any, NamedTuple, cast

import numpy as np

from autocf.errors.staging import SHARED_OBJECT
from autocf.jit.origins import base_of
from autocf.jit.templates import Constant, Fill, Filling, Template
from autocf.objects.instances import change_fields, read_named
from autocf.objects.places import Global, Property
from autocf.objects.protocol import NO_KEY, Contents, Fields, Hidden, Missing, read, same_contents, write
from autocf.staging.heap.reach import Uses
from autocf.staging.heap.snapshot import Snapshot, owner_of
from autocf.staging.heap.threads import CONTAINERS, Change
from autocf.staging.values.arrays import Array
from autocf.staging.values.staged import ENTRIES
from autocf.tf_private import keras_calls, structures


class Store(NamedTuple):
    """`target` finds the object that is changed. `key` is the attribute or item, if the store is only to that."""

    name: str
    target: Fill
    key: Any
    run: Callable[[Filling], None]
    # The object's id while it was traced.
    owner: int
    # Whether it gives a list or dict all its contents anew.
    replaces: bool = False

    def saved(self, references: Sequence[object]) -> Callable[[], None]:
        """Gives a function that restores what the store's place holds now."""
        owner = self.target(filling := Filling((), references, {}, {}))
        if self.key is None or type(owner) is CellType:
            return partial(write, owner, read(owner))
        fields = owner if isinstance(owner, dict) else read_named(owner, [self.key])
        value = Constant(fields.get(self.key, NO_KEY))
        return partial(_store_field, self.target, self.key, value, isinstance(owner, dict), filling)


def stores_for(heap: Snapshot, template: Template, name_of: Callable[[object], str]) -> list[Store]:
    # Keras empties a layer's list of losses at each call. No guard checks what it held, so it is stored whole.
    fields = (contents for _, contents in heap.places.values() if isinstance(contents, dict))
    unguarded = {id(each.get(name)) for each in fields for name in keras_calls.LOSS_LISTS}
    stores = []
    for key, (place, now) in (changes := heap.without_setup()).items():
        if type(place) is not Uses:
            owner = place.namespace if type(place) is Global else owner_of(place)
            target, before = template.reference(owner), heap.places[key][1]
            for part, run in _stores(place, target, before, now, template, key not in unguarded):
                is_whole = part in (None, "") or type(place) is Global
                suffix = "" if is_whole else f"[{part!r}]" if isinstance(place, dict) else f".{part}"
                stores.append(Store(name_of(place) + suffix, target, part, run, id(owner), type(run) is _Replacement))
    for proxy in heap.seen.values():
        if type(proxy) is structures.TrackedDict and id(table := proxy.__wrapped__) in changes:
            accept = partial(lambda find, filling: structures.accept_changes(find(filling)), template.reference(proxy))
            stores.append(Store(name_of(table), template.reference(table), None, accept, id(table)))
    return stores


def _stores(
    place: object, target: Fill, before: Contents, now: Contents, template: Template, is_guarded: bool
) -> Iterator[tuple[object, Callable[[Filling], None]]]:
    if type(place) is Property:
        value, attribute = template.of(cast(Hidden, now).state[1]), place.name
        yield attribute, lambda filling: setattr(target(filling), attribute, value(filling))
    elif type(place) is Array:
        hole = template.hole(place.tensor)
        yield None, lambda filling: np.copyto(target(filling), hole(filling).numpy())
    elif isinstance(now, dict) and isinstance(before, dict) and _goes_by_field(place, before, now):
        for name in before | now:
            if before.get(name, NO_KEY) is not (new := now.get(name, NO_KEY)):
                key = place.name if type(place) is Global else name
                yield key, partial(_store_field, target, key, template.of(new), isinstance(place, (dict, Global)))
    elif type(now) is tuple and is_guarded and same_contents(now[: len(before)], before):
        added, extend = template.items(now[len(before) :], template.of), base_of(type(place)).extend
        yield None, lambda filling: extend(target(filling), added(filling))
    else:
        yield None, _Replacement(target, template.contents(now, template.of))


@dataclass
class _Replacement:
    """Keeps what another thread has appended to a list, or stored in a dict, while the graph ran."""

    target: Fill
    contents: Fill

    def __call__(self, filling: Filling) -> None:
        container, wanted = self.target(filling), self.contents(filling)
        _, before = (filling.earlier or {}).get(id(container), (None, None))
        if before is None or type(container) not in CONTAINERS:
            return write(container, wanted)
        now = read(container)
        if isinstance(container, (list, deque)) and same_contents(now[: len(before)], before):
            return _replace_front(container, len(before), wanted)
        if type(now) is not dict and not same_contents(now, before):
            cause = f"another thread has changed a {type(container).__name__} that this call changes too"
            raise SHARED_OBJECT(cause, remedy="hand data from one thread to another through a `queue.Queue`.")
        return write(container, Change(container, before, now).applied_to(wanted) if type(now) is dict else wanted)


def _replace_front(items: list[object] | deque[object], count: int, new: list[object]) -> None:
    if isinstance(items, list):
        items[:count] = new
    else:
        for _ in range(count):
            items.popleft()
        items.extendleft(reversed(new))


def _goes_by_field(place: object, before: Fields, now: Fields) -> bool:
    """Whether storing the changed fields one by one gives a dict's keys the order that they have."""
    if ENTRIES in before or ENTRIES in now or type(place) is ContextVar:
        return False
    return not isinstance(place, dict) or list(now) == [key for key in before | now if key in now]


def _store_field(target: Fill, key: Any, fill: Fill, is_item: bool, filling: Filling) -> None:
    owner, value = target(filling), fill(filling)
    if type(owner) is CellType:
        write(owner, {} if type(value) is Missing else {"": value})
    elif not is_item:
        is_gone = type(value) is Missing
        change_fields(owner, read_named(owner, [key]) if is_gone else {}, {} if is_gone else {key: value})
    elif type(value) is Missing:
        base_of(type(owner)).pop(owner, key, None)
    else:
        base_of(type(owner)).__setitem__(owner, key, value)
