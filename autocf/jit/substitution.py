"""Puts stand-ins in place of promoted values for the length of a trace."""

from __future__ import annotations

import contextlib
import copy
import functools
import re
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from types import CellType
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from autocf.jit.history import Plan
from autocf.jit.origins import Access, Origin, base_of, child, describe, values_along
from autocf.jit.promotion import Promotion
from autocf.objects.instances import change_fields
from autocf.objects.protocol import maker_of, read, storage, write
from autocf.staging.heap.threads import Change
from autocf.staging.values.arrays import Array
from autocf.tf_private import tracing
from autocf.tf_private.execution import EagerTensor

_MUTABLE = (list, dict, deque, np.ndarray)


class Site(NamedTuple):
    """Where a value is, whichever way one came: the nearest mutable holder, and the steps from there."""

    holder: int
    steps: tuple[Access, ...]


class Promoted(NamedTuple):
    origin: Origin
    promotion: Promotion
    value: object
    stand_in: object
    placeholders: list[tf.Tensor]


class Substitution:
    """A list or dict of the caller's is changed in a copy, as other threads may use it, unless `in_place` is set."""

    def __init__(self, function: Callable[..., object], in_place: bool, inputs: list[tf.Tensor]) -> None:
        self.inputs, self._function = inputs, function
        self.promoted: dict[Site, Promoted] = {}
        # For a stand-in, a copy or a rebuilt tuple, by its id: itself and the caller's value.
        self.originals: dict[int, tuple[object, object]] = {}
        self.has_repeated_tensor = self.has_repeated_container = False
        # Whether one-time setup has put something in the place of a stand-in.
        self.has_lost_a_stand_in = False
        self._graph, self._in_place = tracing.default_graph(), in_place
        self._stand_ins: dict[int, object] = {}
        self._undo: list[Callable[[], None]] = []

    def original(self, value: object) -> object:
        return self.originals.get(id(value), (None, value))[1]

    def apply(self, plan: Plan, root: Access, holder: list[object]) -> None:
        """`holder` has the root's value as its one item, and gets the value that the trace is to use."""
        before = {origin: values_along(origin, holder[0]) for origin in plan if origin[0] == root}
        for origin, values in before.items():
            if (site := site_of(origin, values)) in self.promoted:
                self.has_repeated_container = True
                continue
            value, first = values[-1], len(self.inputs)
            is_repeated = type(value) is EagerTensor and id(value) in self._stand_ins
            self.has_repeated_tensor |= is_repeated
            stand_in = plan[origin].stand_in(value, partial(self._new_input, describe(origin, self._function)[1]))
            self.promoted[site] = Promoted(origin, plan[origin], value, stand_in, self.inputs[first:])
            shared = self._stand_ins.setdefault(id(value), stand_in) if type(value) is EagerTensor else stand_in
            self.originals[id(stand_in)] = stand_in, value
            self._store(origin, holder, shared if self._in_place else stand_in)

    def _new_input(self, name: str, spec: tf.TensorSpec) -> tf.Tensor:
        name = name if re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) else "input"
        with self._graph.as_default(), tf.control_dependencies(None):
            self.inputs.append(tf.raw_ops.Placeholder(dtype=spec.dtype, shape=spec.shape, name=name))
        return self.inputs[-1]

    def _store(self, origin: Origin, holder: list[object], new: object) -> None:
        parents, is_callers = values_along(origin, holder[0])[:-1], origin[0].kind != "object"
        for depth in reversed(range(len(parents))):
            parent, step = parents[depth], origin[depth + 1]
            is_nest = is_callers and all(isinstance(each, (list, tuple, dict)) for each in parents[: depth + 1])
            if (maker := maker_of(parent)) is not None:
                made = maker.make([new if i == step.key else part for i, part in enumerate(maker.parts(parent))])
            elif is_nest and not self._in_place and id(parent) not in self.originals and storage(parent).blank:
                _put(made := copy.copy(parent), step, new)
            else:
                if id(parent) not in self.originals:
                    self._undo.append(partial(self._put_back, parent, step, child(parent, step), new))
                _put(parent, step, new)
                return
            self.originals[id(made)] = made, self.original(parent)
            new = made
        holder[0] = new

    def _put_back(self, parent: object, step: Access, old: object, stand_in: object) -> None:
        with contextlib.suppress(LookupError):
            if child(parent, step) is stand_in:
                return _put(parent, step, old)
        self.has_lost_a_stand_in = True
        return None

    def copies(self) -> list[object]:
        """The caller's mutable objects for which the trace was given others."""
        pairs = self.originals.values()
        return [value for made, value in pairs if isinstance(value, _MUTABLE) and not isinstance(made, tf.Tensor)]

    def has_split_an_object(self) -> bool:
        """Whether two stand-ins that can change are for one object."""
        values = [id(x.value) for x in self.promoted.values() if isinstance(x.stand_in, (*_MUTABLE, Array))]
        return len(set(values)) < len(values)

    def undo(self, of_others: Sequence[Change]) -> None:
        """What other threads have done to a stand-in was meant for the caller's list."""
        while self._undo:
            self._undo.pop()()
        for change in of_others:
            if (meant := self.original(change.container)) is not change.container:
                write(meant, change.applied_to(read(meant)))


def site_of(origin: Origin, values: Sequence[object]) -> Site:
    """`values` are those along the origin."""
    depths = (depth for depth in reversed(range(len(values) - 1)) if maker_of(values[depth]) is None)
    depth = next(depths, None)
    return Site(0, origin) if depth is None else Site(id(values[depth]), origin[depth + 1 :])


def can_store(parent: object, step: Access) -> bool:
    if step.kind == "part":
        return isinstance(parent, functools.partial)
    return not isinstance(parent, tuple) or maker_of(parent) is not None


def _put(parent: object, step: Access, value: object) -> None:
    if step.kind == "item":
        base_of(type(parent)).__setitem__(parent, step.key, value)
    elif type(parent) is CellType:
        parent.cell_contents = value
    else:
        change_fields(parent, {}, {step.key: value})
