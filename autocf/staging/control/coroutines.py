"""A generator that a tensor controls and that is stepped item by item, as a state machine that stops at each `yield`.

It is traced when it is made. So it must change no older object, and those that it reads must not change after that.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from functools import partial
from types import GeneratorType
from typing import NoReturn, cast

import tensorflow as tf

from autocf.errors.staging import STEERED_GENERATOR
from autocf.lowering.basic_blocks import suspension_point
from autocf.lowering.regions import Region, padding, typed
from autocf.lowering.state_machine import FINISHED, StateMachine
from autocf.objects.instances import LOCATION
from autocf.staging.balancer.abstract_lists import Trips
from autocf.staging.balancer.identity import unknown_identities
from autocf.staging.balancer.invariants import State
from autocf.staging.balancer.outcomes import FALL, RAISE
from autocf.staging.control import generators, raising
from autocf.staging.control.blocks import Block, go_on
from autocf.staging.control.branches import raise_if
from autocf.staging.control.deferred import defer, resume
from autocf.staging.control.raising import Catcher
from autocf.staging.control.suspending import MOST_TRACES, Signature, held_at_suspension, lowered, template, tensors_for
from autocf.staging.heap.frozen import freeze
from autocf.staging.heap.reach import Places, Reach
from autocf.staging.heap.snapshot import Snapshot, View
from autocf.staging.speculation import is_generalized
from autocf.staging.trace import active, here, refusal
from autocf.staging.values.staged import is_reference
from autocf.staging.values.union import narrowed

_YIELD = "yields"


class Coroutine:
    """Its state is ordinary tensors, which branches and loops carry."""

    autocf_is_own = True
    autocf_stands_for = GeneratorType

    def __init__(self, make: Callable[[], object]) -> None:
        """`make` gives the generator afresh."""
        self.body = _Body(make)
        self.state = tuple(tensors_for(self.body.machine.start([]).leaves(), self.body.machine.slots))

    def __iter__(self) -> Coroutine:
        return self

    def __next__(self) -> NoReturn:
        """Python itself would never see it end. Converted code calls `step`."""
        cause = "a tensor controls this generator, which Python or a library walks by itself"
        raise refusal(STEERED_GENERATOR, cause)

    def step(self) -> object:
        machine = self.body.machine
        state = machine.state_of(list(map(typed, self.state, machine.slots)))
        raise_if(tf.equal(state.label, FINISHED), StopIteration)
        state = machine.run(state._replace(is_running=True))
        self.state = tuple(state.leaves())
        return go_on(resume(self.body.steps.abstract.build(unknown_identities(state.results))), _YIELD)

    def send(self, *value: object) -> NoReturn:
        raise refusal(STEERED_GENERATOR, "a generator that a tensor controls is sent a value, or closed")

    throw = close = send


class _Body:
    def __init__(self, make: Callable[[], object]) -> None:
        self._make, self._location = make, here()
        with Snapshot([make]) as self._snapshot, raising.postponing_errors():
            self.steps = Signature(State(self._snapshot, Trips(None, True), self._location, Region()), "steps")
            self.machine = self._settle()
        read = Reach([make])
        for place, _ in Reach([make, *active().arenas * any(map(is_reference, read.seen.values()))]).places.values():
            freeze(place)

    def _settle(self) -> StateMachine:
        for _ in range(MOST_TRACES):
            assumed, active().doubts = self.steps.abstract, []
            with template(self._snapshot, self._location, "in the generator") as self._region:
                end = self._trace()
            if end is not None:
                self.steps.add(end.held, end)
            if assumed == self.steps.abstract:
                with self._region:
                    slots = self.steps.abstract.slots
                    results = self.steps.tensors(end.held, end) if end else list(map(padding, slots))
                return lowered(self._region, results, slots, recurses=False)
        raise refusal(STEERED_GENERATOR, "the structure of what this generator yields keeps changing", self._location)

    def _trace(self) -> View | None:
        self._frame = sys._getframe()
        with Snapshot([self._make]) as entry, Catcher().enclosing():
            outcome = Block(relabel=_ending, snapshot=entry).run(
                lambda: generators.push(self._make(), self._suspend, [], throws_in=True), gives_value=True
            )
        path = outcome.get(FALL)
        return path and self._view(path.payload, path.writes, path.payload)

    def _suspend(self, item: object) -> None:
        step = defer(_YIELD, narrowed(item))
        self.steps.add(step, view := self._view(step, {}, (step, held_at_suspension(self._frame))))
        suspension_point(self._region, self.steps.tensors(step, view), [])

    def _view(self, step: object, writes: Places, held: object) -> View:
        writes = self._snapshot.write_set((step, held), writes)
        if changed := [self._snapshot.name_of(writes[key][0]) for key in writes if key in self._snapshot.places]:
            raise refusal(STEERED_GENERATOR, f"this generator is stepped item by item, and changes `{changed[0]}`")
        return View(self._snapshot, writes, held=held)


def _ending(completion: Hashable, payload: object) -> tuple[Hashable, object]:
    if completion is FALL:
        payload = StopIteration(*[payload] * (payload is not None))
        vars(payload)[LOCATION] = here()
    return FALL, defer(RAISE, payload)


def stepped_call(function: object) -> Callable[..., Coroutine] | None:
    """What to call for a generator function whose generators must be stepped in the graph."""
    code = getattr(getattr(function, "__func__", function), "__code__", None)
    if code is None or not is_generalized((GeneratorType, code)):
        return None
    return lambda *args, **kwargs: Coroutine(partial(cast(Callable[..., object], function), *args, **kwargs))
