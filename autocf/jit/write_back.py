"""What a trace wrote to objects that outlive the call, as stores that follow each run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from types import CellType
from typing import Any, NamedTuple, cast

from autocf.jit.origins import base_of
from autocf.jit.templates import Fill, Filling, Template
from autocf.objects.instances import change_fields, read_named
from autocf.objects.places import Global, Property
from autocf.objects.protocol import NO_KEY, Contents, Fields, Hidden, Missing, same_contents, write
from autocf.staging.heap.reach import Places, Uses
from autocf.staging.heap.snapshot import Snapshot, owner_of
from autocf.tf_private import keras_calls


class Store(NamedTuple):
    # The object that is changed, and the attribute or key if it is only that.
    owner: object
    key: object
    run: Callable[[Filling], None]


def stores_for(changes: Places, heap: Snapshot, template: Template) -> list[Store]:
    # Keras empties a layer's list of losses at each call. No guard checks what it held, so it is stored whole.
    fields = (contents for _, contents in heap.places.values() if isinstance(contents, dict))
    losses = {id(each.get(name)) for each in fields for name in keras_calls.LOSS_LISTS}
    places = ((place, heap.places[key][1], now) for key, (place, now) in changes.items())
    return [store for change in places for store in _stores(*change, template, losses)]


def _stores(place: Any, before: Contents, now: Contents, template: Template, unguarded: set[int]) -> Iterator[Store]:
    owner = place.namespace if type(place) is Global else owner_of(place)
    if type(place) is Uses:
        return
    target = template.reference(owner)
    if type(place) is Property:
        value = template.of(cast(Hidden, now).state[1])
        yield Store(owner, place.name, lambda filling: setattr(target(filling), place.name, value(filling)))
    elif isinstance(now, dict) and isinstance(before, dict) and _keeps_order(place, before, now):
        for name in before | now:
            if before.get(name, NO_KEY) is not (new := now.get(name, NO_KEY)):
                key = place.name if type(place) is Global else name
                yield Store(
                    owner, key, partial(_store_field, target, key, template.of(new), isinstance(place, (dict, Global)))
                )
    elif type(now) is tuple and same_contents(now[: len(before)], before) and id(place) not in unguarded:
        added = template.items(now[len(before) :], template.of)
        yield Store(owner, None, lambda filling: base_of(type(place)).extend(target(filling), added(filling)))
    else:
        contents = template.contents(now, template.of)
        yield Store(owner, None, lambda filling: write(target(filling), contents(filling)))


def _keeps_order(place: object, before: Fields, now: Fields) -> bool:
    """Whether storing the changed fields one by one gives a dict's keys the order that they have."""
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
