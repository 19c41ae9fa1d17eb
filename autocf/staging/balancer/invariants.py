"""Finds the abstract values that a loop's state keeps from one iteration to the next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from autocf.errors import Location
from autocf.lowering.regions import Region
from autocf.objects.protocol import Contents, Missing, values_in
from autocf.staging.balancer.abstract import CONSTANTS, AbstractTensor, AbstractValue, Leaf, Same
from autocf.staging.balancer.abstract_lists import Trips
from autocf.staging.balancer.annotated import is_annotated
from autocf.staging.balancer.grouping import Example
from autocf.staging.balancer.identity import unknown_identities
from autocf.staging.balancer.solver import Solver, sample
from autocf.staging.heap.frozen import put_back
from autocf.staging.heap.reach import Places, Reach
from autocf.staging.heap.snapshot import Snapshot, View
from autocf.staging.trace import active
from autocf.staging.values.array_argument import ArrayArgument
from autocf.types import Slot, dims_of

# After this many traces, strings and tuple lengths that keep changing stop being constants.
_WIDEN_AFTER = 4
_PLAIN = (*CONSTANTS, float, type(None), Missing)


class Seed(NamedTuple):
    """How a place settled when the loop was last traced, from which its next tracing starts."""

    abstract: AbstractValue
    # What the body left in it, and the objects born in the body that this leads to.
    contents: Contents
    born: Places
    origin: object


# A place is known by its id if it outlives the traces of the enclosing loop, and otherwise by its variable.
Seeds = dict[Hashable, Seed]


class State:
    """The places that a loop carries, and the exit with which it may end."""

    def __init__(self, snapshot: Snapshot, trips: Trips, location: Location | None, horizon: Region | None = None):
        self.snapshot, self.trips, self.location, self.horizon = snapshot, trips, location, horizon
        # How each trace of the body left things, after how they were before the loop.
        self.views = [View(snapshot, {})]
        self.exit: AbstractValue = Same(None)
        self.places: dict[int, AbstractValue] = {}
        # For each place, what its lists count their extents from.
        self._origins: dict[Hashable, object] = defaultdict(object)
        # The types of the places that began from a seed.
        self._seeded: dict[int, str] = {}

    @property
    def slots(self) -> list[Slot]:
        return [slot for abstract in self.places.values() for slot in abstract.slots]

    def carried(self) -> list[tuple[object, AbstractValue]]:
        return [(self.snapshot.places[key][0], abstract) for key, abstract in self.places.items()]

    def expect(self, guesses: dict[int, Contents], seeds: Seeds) -> None:
        """Starts as if a trace had left these contents. A seed must be of the types that its place has now."""
        writes = {key: (self.snapshot.places[key][0], contents) for key, contents in guesses.items()}
        for label, key in self._labels().items():
            if (seed := seeds.get(label)) and self._can_take(seed):
                container = self.snapshot.places[key][0]
                view = View(self.snapshot, own := {**seed.born, key: (container, seed.contents)})
                if str(self._abstract(key, [self.views[0], view])) == str(seed.abstract):
                    writes |= own
                    self._origins[key], self._seeded[key] = seed.origin, str(seed.abstract)
        if writes:
            self.update(View(self.snapshot, writes))

    def outgrows_seeds(self) -> bool:
        """Whether a type has changed, so that a seed may hold an option that no input reaches."""
        return any(str(self.places[key]) != types for key, types in self._seeded.items())

    def reset(self) -> None:
        del self.views[1:]
        self.exit, self.places, self._seeded = Same(None), {}, {}

    def seeds(self) -> Seeds:
        end, seeds = self.views[-1], Seeds()
        for label, key in self._labels().items():
            if key in self.places:
                contents = end.contents(self.snapshot.places[key][0])
                born = Reach(values_in(contents), end.writes, self.snapshot.seen).places
                seeds[label] = Seed(self.places[key], contents, born, self._origins[key])
        return seeds

    def _labels(self) -> dict[Hashable, int]:
        places, labels = self.snapshot.places, dict[Hashable, int]()
        for key, name in self.snapshot.names.items():
            labels.setdefault(name, key)
            for held in values_in(places[key][1]) if key in places else ():
                labels.setdefault((name, "value"), id(held))
        return {label: key for label, key in (*labels.items(), *zip(places, places, strict=True)) if key in places}

    def _can_take(self, seed: Seed) -> bool:
        met = Reach(values_in(seed.contents), seed.born, self.snapshot.seen).places
        return met.keys() <= seed.born.keys() and self.holds_nothing_new(seed.abstract)

    def holds_nothing_new(self, abstract: AbstractValue) -> bool:
        return all(type(x) in _PLAIN or self.solver(None).is_outside(x, self.views[0]) for x in abstract.held())

    def solver(self, place: Hashable) -> Solver:
        widens = len(self.views) > _WIDEN_AFTER + 1
        return Solver(self.location, self.trips, widens, path=(self._origins[place],), horizon=self.horizon)

    def _abstract(self, key: int, views: list[View]) -> AbstractValue:
        container = self.snapshot.places[key][0]
        return self.solver(key).contents(container, [Example(view.contents(container), view) for view in views])

    def update(self, end: View) -> bool:
        """Takes in a trace of the body, and says whether another would be the same.

        The body never reads the exit. But only a second trace can tell whether an object in it is made anew each time.
        """
        self.views.append(end)
        keys = {key: None for view in self.views for key in view.writes if key in self.snapshot.places}
        earlier_exit, earlier_places = self.exit, self.places
        self.exit = self.solver("exit").abstract([Example(view.payload, view) for view in self.views])
        self.places = {key: self._abstract(key, self.views) for key in keys}
        return earlier_places == self.places and (earlier_exit == self.exit or self.holds_nothing_new(self.exit))

    def leaves(self, view: View) -> list[Leaf]:
        return [leaf for each, abstract in self.carried() for leaf in abstract.flatten(view.contents(each), view)]

    def enter(self, leaves: Iterator[Leaf]) -> None:
        """Writes the state that the leaves stand for."""
        leaves = unknown_identities(leaves)
        for container, abstract in self.carried():
            put_back(container, abstract.build(leaves))


def guess_for_cell(contents: Any) -> Contents | None:
    """Another tensor like the one that the cell holds."""
    value = contents.get("")
    if not isinstance(value, tf.Tensor) or is_annotated(value) or value.dtype in (tf.variant, tf.resource):
        return None
    if id(value) in active().mixed or type(value) is ArrayArgument:
        return None
    return {"": sample(AbstractTensor(Slot(value.dtype, dims_of(value.shape))))}
