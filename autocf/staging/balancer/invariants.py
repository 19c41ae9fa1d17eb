"""Finds the abstract values that a loop's state keeps from one iteration to the next."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from autocf.errors import Location
from autocf.lowering.regions import Region
from autocf.objects.protocol import UNBOUND
from autocf.staging.balancer.abstract import (
    AbstractFields,
    AbstractNumber,
    AbstractTensor,
    AbstractUnion,
    AbstractValue,
    Leaf,
    Same,
)
from autocf.staging.balancer.abstract_lists import Trips
from autocf.staging.balancer.annotated import is_annotated
from autocf.staging.balancer.identity import unknown_identities
from autocf.staging.balancer.solver import Example, Solver, sample
from autocf.staging.heap.frozen import put_back
from autocf.staging.heap.snapshot import Snapshot, View
from autocf.types import Slot, dims_of

# After this many traces, strings and tuple lengths that keep changing stop being constants.
_WIDEN_AFTER = 4


class State:
    """The places that a loop carries, and the exit with which it may end."""

    def __init__(self, snapshot: Snapshot, trips: Trips, location: Location | None, horizon: Region | None = None):
        self.snapshot, self.trips, self.location, self.horizon = snapshot, trips, location, horizon
        # How each trace of the body left things, after how they were before the loop.
        self.views = [View(snapshot, {})]
        self.exit: AbstractValue = Same(None)
        self.places: dict[int, AbstractValue] = {}

    @property
    def slots(self) -> list[Slot]:
        return [slot for abstract in (self.exit, *self.places.values()) for slot in abstract.slots]

    def carried(self) -> list[tuple[Any, AbstractValue]]:
        return [(self.snapshot.places[key][0], abstract) for key, abstract in self.places.items()]

    def expect(self, guesses: dict[int, AbstractValue]) -> None:
        """Starts from guesses for the cells, where they cover the values before the loop."""
        writes = {}
        for key, abstract in guesses.items():
            cell, before = self.snapshot.places[key]
            guess = sample(abstract)
            examples = [Example(before, self.views[0]), Example(guess, self.views[0])]
            if Solver(self.location, self.trips, path=(id(self), key)).contents(cell, examples) == abstract:
                writes[key] = cell, guess
        if writes:
            self.update(View(self.snapshot, writes))

    def solver(self) -> Solver:
        widens = len(self.views) > _WIDEN_AFTER + 1
        return Solver(self.location, self.trips, widens, path=(id(self),), horizon=self.horizon)

    def update(self, end: View) -> bool:
        """Takes in a trace of the body, and says whether the abstract values already covered it."""
        self.views.append(end)
        solver = self.solver()
        keys = {key: None for view in self.views for key in view.writes if key in self.snapshot.places}
        before, self.places = (self.exit, self.places), {}
        self.exit = solver.at("exit").abstract([Example(view.payload, view) for view in self.views])
        for key in keys:
            container = self.snapshot.places[key][0]
            examples = [Example(view.contents(container), view) for view in self.views]
            self.places[key] = solver.at(key).contents(container, examples)
        return before == (self.exit, self.places)

    def leaves(self, view: View) -> list[Leaf]:
        places = (leaf for each, abstract in self.carried() for leaf in abstract.flatten(view.contents(each), view))
        return [*self.exit.flatten(view.payload, view), *places]

    def enter(self, leaves: Iterator[Leaf]) -> Any:
        """Writes the state that the leaves stand for, and gives the exit."""
        deferred = self.exit.build(leaves := unknown_identities(leaves))
        for container, abstract in self.carried():
            put_back(container, abstract.build(leaves))
        return deferred

    def portable(self) -> dict[str, AbstractValue]:
        """The abstract values of variables that hold no object of this run of the loop."""
        names = self.snapshot.names
        return {
            names[key]: abstract for key, abstract in self.places.items() if key in names and _is_portable(abstract)
        }


def _is_portable(abstract: AbstractValue) -> bool:
    if type(abstract) in (AbstractFields, AbstractUnion):
        return all(map(_is_portable, abstract.parts()))
    return type(abstract) in (AbstractTensor, AbstractNumber) or abstract in (Same(None), Same(UNBOUND))


def abstract_tensor_cell(contents: Any) -> AbstractValue | None:
    value = contents.get("")
    if not isinstance(value, tf.Tensor) or is_annotated(value) or value.dtype in (tf.variant, tf.resource):
        return None
    return AbstractFields({"": AbstractTensor(Slot(value.dtype, dims_of(value.shape)))}, UNBOUND)
