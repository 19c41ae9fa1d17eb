"""Puts into words what the balancer did to each place that a branch or loop carries."""

from __future__ import annotations

import types
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from autocf.inspection.sites import Carried
from autocf.objects.places import Global
from autocf.objects.protocol import UNBOUND, Missing
from autocf.staging.balancer.abstract import (
    AbstractFields,
    AbstractNumber,
    AbstractObject,
    AbstractRecord,
    AbstractTensor,
    AbstractUnion,
    AbstractValue,
    Same,
)
from autocf.staging.balancer.abstract_lists import AbstractList
from autocf.staging.balancer.invariants import State
from autocf.staging.balancer.join import Item, changed_fields
from autocf.staging.balancer.outcomes import FALL, RAISE, RETURN
from autocf.staging.heap.snapshot import Snapshot
from autocf.staging.values.staged import Poison
from autocf.staging.values.union import GuardedUnion
from autocf.staging.values.weak import Weak, is_number, kind_of
from autocf.types import Slot, dims_of

_ARMS, _LOOP = ("when true", "when false"), ("before the loop", "after an iteration")


class Place(NamedTuple):
    """`values` holds what each side left there, by the side's description."""

    name: str
    abstract: AbstractValue
    values: dict[str, Any]
    before: object = UNBOUND
    is_list: bool = False

    def carried(self, is_loop: bool) -> Carried:
        by_side = {side: ", ".join(self._actions(value, is_loop)) for side, value in self.values.items()}
        actions = (f"{side}: {words}" for side, words in by_side.items() if words)
        return Carried(self.name, _type(self.abstract, self.is_list), tuple(actions))

    def _actions(self, value: object, is_loop: bool) -> Iterator[str]:
        if type(value) is Missing:
            yield "unbound"
            return
        if value is self.before and not is_loop:
            yield "filled from before"
        options = self.abstract.options if type(self.abstract) is AbstractUnion else [self.abstract]
        tensors = [abstract.slot for abstract in options if type(abstract) is AbstractTensor]
        if isinstance(value, tf.Tensor):
            own = Slot(value.dtype, dims_of(value.shape))
            if own not in tensors and any(slot.dtype == own.dtype for slot in tensors):
                yield f"widened from {own}"
        elif len(options) == 1 and tensors and (is_number(value) or isinstance(value, (np.ndarray, np.generic))):
            yield f"cast from {_python(value)}"
        elif type(self.abstract) is AbstractNumber and is_number(value) and kind_of(value) is not self.abstract.kind:
            yield f"cast from {_python(value)}"


def _python(value: object) -> str:
    if type(value) is Weak:
        return f"a Python {value.kind.__name__}"
    return f"Python's {value!r}" if is_number(value) else "a NumPy value"


def _type(abstract: AbstractValue, is_list: bool = False) -> str:
    """The contents of a list have the form of a tuple."""
    if type(abstract) is AbstractList:
        return f"list of {_type(abstract.element)}"
    if type(abstract) is AbstractObject and abstract.kind is list:
        return _type(abstract.contents, is_list=True)
    if type(abstract) is AbstractRecord:
        parts = ", ".join(map(_type, abstract.fields))
        return f"[{parts}]" if is_list else f"{abstract.maker.name}({parts})"
    if type(abstract) is Same and type(abstract.value) is Poison:
        return "unusable"
    if type(abstract) is Same and isinstance(abstract.value, tf.Tensor):
        return str(Slot(abstract.value.dtype, dims_of(abstract.value.shape)))
    return (
        " or ".join(_type(each, is_list) for each in abstract.options)
        if type(abstract) is AbstractUnion
        else str(abstract)
    )


def of_branch(snapshot: Snapshot, plans: dict[Hashable, list[Item]]) -> list[Place]:
    places = []
    for completion, (payload, *items) in plans.items():
        if completion is not RAISE and payload.abstract.slots:
            name = "return value" if completion is RETURN else "value" if completion is FALL else "result"
            places.append(Place(name, payload.abstract, _by_arm(payload)))
        for item in items:
            if not isinstance(item.container, BaseException):
                places += _fields(snapshot, item.container, item.abstract, _by_arm(item))
    return places


def raised(plan: list[Item]) -> list[str]:
    """The names of the exceptions with which a branch may leave."""
    errors = _by_arm(plan[0]).values()
    options = (x for each in errors for _, x in (each.autocf_options if type(each) is GuardedUnion else [(True, each)]))
    return sorted({type(error).__name__ for error in options})


def _by_arm(item: Item) -> dict[str, object]:
    return {arm: example.value for arm, example in zip(_ARMS, item.examples, strict=True) if example}


def of_loop(state: State) -> list[Place]:
    places: list[Place] = []
    views = state.views[0], state.views[-1]
    for container, abstract in state.carried():
        contents = {side: view.contents(container) for side, view in zip(_LOOP, views, strict=True)}
        places += _fields(state.snapshot, container, abstract, contents)
    return places


def entering(state: State, placeholders: Sequence[object], places: Sequence[Place]) -> dict[int, Place]:
    """The place of each tensor with which an iteration begins, by the tensor's id."""
    fields = (
        x
        for _, abstract in state.carried()
        for x in (abstract.parts() if type(abstract) is AbstractFields else [abstract])
    )
    owners = [field for field in fields for _ in field.slots]
    by_form = {id(place.abstract): place for place in places}
    pairs = zip(placeholders, owners, strict=True)
    return {id(tensor): by_form[id(abstract)] for tensor, abstract in pairs if id(abstract) in by_form}


def _fields(
    snapshot: Snapshot, container: object, abstract: AbstractValue, contents: Mapping[str, object]
) -> Iterator[Place]:
    before = snapshot.places.get(id(container), (None, {}))[1]
    for key, field in changed_fields(snapshot, container, abstract):
        if type(field) is not Same and field.slots:
            values = {side: _field(held, key) for side, held in contents.items()}
            yield Place(
                _name(snapshot, container, key), field, values, _field(before, key), isinstance(container, list)
            )


def _field(contents: object, key: object) -> object:
    return contents.get(key, UNBOUND) if type(contents) is dict else contents


def _name(snapshot: Snapshot, container: object, key: object, seen: Sequence[int] = ()) -> str:
    if type(container) in (types.CellType, Global):
        return snapshot.name_of(container)
    holders = (
        (holder, name)
        for holder, held in snapshot.places.values()
        if type(held) is dict and id(holder) not in seen
        for name, value in held.items()
        if value is container
    )
    nearest = min(holders, key=lambda pair: id(pair[0]) not in snapshot.names, default=None)
    owner = _name(snapshot, *nearest, (*seen, id(container))) if nearest else type(container).__name__
    return owner if key is None else f"{owner}[{key!r}]" if isinstance(container, dict) else f"{owner}.{key}"
