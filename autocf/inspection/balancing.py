"""Puts into words what the balancer did to each place that a branch or loop carries."""

from __future__ import annotations

import types
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from autocf.inspection.sites import Carried
from autocf.staging.balancer.forms import (
    ChoiceForm,
    FieldsForm,
    Form,
    NumberForm,
    ObjectForm,
    RecordForm,
    Same,
    TensorForm,
)
from autocf.staging.balancer.invariants import State
from autocf.staging.balancer.join import Item, changed_fields
from autocf.staging.balancer.outcomes import FALL, RAISE, RETURN
from autocf.staging.balancer.runs import RunForm
from autocf.staging.journal.containers import Global
from autocf.staging.journal.snapshot import Snapshot
from autocf.staging.values.choice import UNBOUND, Choice, Missing, Stale
from autocf.staging.values.weak import Weak, is_number, kind_of
from autocf.types import Slot, dims_of

_ARMS, _LOOP = ("when true", "when false"), ("before the loop", "after an iteration")


class Place(NamedTuple):
    """`values` holds what each side left there, by the side's description."""

    name: str
    form: Form
    values: dict[str, Any]
    before: Any = UNBOUND
    is_list: bool = False

    def carried(self, is_loop: bool) -> Carried:
        by_side = {side: ", ".join(self._actions(value, is_loop)) for side, value in self.values.items()}
        actions = (f"{side}: {words}" for side, words in by_side.items() if words)
        return Carried(self.name, _type(self.form, self.is_list), tuple(actions))

    def _actions(self, value: Any, is_loop: bool) -> Iterator[str]:
        if type(value) is Missing:
            yield "unbound"
            return
        if value is self.before and not is_loop:
            yield "filled from before"
        options = self.form.options if type(self.form) is ChoiceForm else [self.form]
        tensors = [form.slot for form in options if type(form) is TensorForm]
        if isinstance(value, tf.Tensor):
            own = Slot(value.dtype, dims_of(value.shape))
            if own not in tensors and any(slot.dtype == own.dtype for slot in tensors):
                yield f"widened from {own}"
        elif len(options) == 1 and tensors and (is_number(value) or isinstance(value, (np.ndarray, np.generic))):
            yield f"cast from {_python(value)}"
        elif type(self.form) is NumberForm and is_number(value) and kind_of(value) is not self.form.kind:
            yield f"cast from {_python(value)}"


def _python(value: Any) -> str:
    if type(value) is Weak:
        return f"a Python {value.kind.__name__}"
    return f"Python's {value!r}" if is_number(value) else "a NumPy value"


def _type(form: Form, is_list: bool = False) -> str:
    """The contents of a list have the form of a tuple."""
    if type(form) is RunForm:
        return f"list of {_type(form.element)}"
    if type(form) is ObjectForm and form.kind is list:
        return _type(form.contents, is_list=True)
    if type(form) is RecordForm:
        parts = ", ".join(map(_type, form.fields))
        return f"[{parts}]" if is_list else f"{form.maker.name}({parts})"
    if type(form) is Same and type(form.value) is Stale:
        return "unusable"
    if type(form) is Same and isinstance(form.value, tf.Tensor):
        return str(Slot(form.value.dtype, dims_of(form.value.shape)))
    return " or ".join(_type(each, is_list) for each in form.options) if type(form) is ChoiceForm else str(form)


def of_branch(snapshot: Snapshot, plans: dict[Hashable, list[Item]]) -> list[Place]:
    places = []
    for way, (payload, *items) in plans.items():
        if way is not RAISE and payload.form.slots:
            name = "return value" if way is RETURN else "value" if way is FALL else "result"
            places.append(Place(name, payload.form, _by_arm(payload)))
        for item in items:
            if not isinstance(item.container, BaseException):
                places += _fields(snapshot, item.container, item.form, _by_arm(item))
    return places


def raised(plan: list[Item]) -> list[str]:
    """The names of the exceptions with which a branch may leave."""
    errors = _by_arm(plan[0]).values()
    options = (x for each in errors for _, x in (each.autocf_options if type(each) is Choice else [(True, each)]))
    return sorted({type(error).__name__ for error in options})


def _by_arm(item: Item) -> dict[str, Any]:
    return {arm: example.value for arm, example in zip(_ARMS, item.examples, strict=True) if example}


def of_loop(state: State) -> list[Place]:
    places: list[Place] = []
    views = state.views[0], state.views[-1]
    for container, form in state.carried():
        contents = {side: view.contents(container) for side, view in zip(_LOOP, views, strict=True)}
        places += _fields(state.snapshot, container, form, contents)
    return places


def entering(state: State, placeholders: Sequence[Any], places: Sequence[Place]) -> dict[int, Place]:
    """The place of each tensor with which an iteration begins, by the tensor's id. The places' slots come last."""
    fields = (x for _, form in state.carried() for x in (form.parts() if type(form) is FieldsForm else [form]))
    owners = [field for field in fields for _ in field.slots]
    by_form = {id(place.form): place for place in places}
    pairs = zip(reversed(placeholders), reversed(owners), strict=False)
    return {id(tensor): by_form[id(form)] for tensor, form in pairs if id(form) in by_form}


def _fields(snapshot: Snapshot, container: Any, form: Form, contents: dict[str, Any]) -> Iterator[Place]:
    before = snapshot.places.get(id(container), (None, {}))[1]
    for key, field in changed_fields(snapshot, container, form):
        if type(field) is not Same and field.slots:
            values = {side: _field(held, key) for side, held in contents.items()}
            yield Place(
                _name(snapshot, container, key), field, values, _field(before, key), isinstance(container, list)
            )


def _field(contents: Any, key: Any) -> Any:
    return contents.get(key, UNBOUND) if type(contents) is dict else contents


def _name(snapshot: Snapshot, container: Any, key: Any, seen: Sequence[int] = ()) -> str:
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
