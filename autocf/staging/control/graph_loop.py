"""Traces a loop's body until its state has settled, and builds the `While`."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from types import FunctionType
from typing import Any, cast

import tensorflow as tf

from autocf.errors import Location
from autocf.errors.staging import UNSETTLED_LOOP
from autocf.lowering.control import LoopBody
from autocf.objects.protocol import Contents
from autocf.staging.balancer.abstract import FLAG, AbstractValue
from autocf.staging.balancer.abstract_lists import Trips
from autocf.staging.balancer.arms import Entered, inner_regions, note_regions, open_tapes
from autocf.staging.balancer.identity import unknown_identities
from autocf.staging.balancer.invariants import Seeds, State, guess_for_cell
from autocf.staging.balancer.join import note_joined
from autocf.staging.balancer.outcomes import FALL, Outcome
from autocf.staging.control import raising
from autocf.staging.control.blocks import Block, go_on
from autocf.staging.control.branches import refuse_hidden
from autocf.staging.control.deferred import defer, resume
from autocf.staging.control.functions import open_calls
from autocf.staging.control.truth import truth
from autocf.staging.heap.names import names_in
from autocf.staging.heap.snapshot import Snapshot, View
from autocf.staging.registry import Predicate, Step
from autocf.staging.speculation import can_be_in_arena, generalize
from autocf.staging.trace import TraceLocal, active, here, observe, refusal
from autocf.staging.values.dynamic_list import DynamicList
from autocf.tf_private.emitting import Index

# The completion kind of an iteration that ends the loop and carries no exit.
END = "ends the loop"
_MOST_TRACES = 12
open_loops: TraceLocal[list[GraphLoop]] = TraceLocal(list)
# Where the loop statements in progress stand, whether in Python or in the graph.
loop_statements: TraceLocal[list[Location | None]] = TraceLocal(list)
loop_locations: TraceLocal[set[Location | None]] = TraceLocal(set)


class History:
    """How one loop last settled. Starting from that keeps nested loops from costing a power of their depth."""

    def __init__(self) -> None:
        self.seeds = Seeds()
        # Of a recursive function: what it takes and gives.
        self.signatures: list[AbstractValue] = []
        self._inner: dict[Hashable, History] = defaultdict(History)
        self._visits: Counter[Hashable] = Counter()

    @contextlib.contextmanager
    def trace(self) -> Iterator[None]:
        """Round one trace of the body."""
        self._visits.clear()
        _open_histories().append(self)
        try:
            yield
        finally:
            _open_histories().pop()

    @staticmethod
    def of_loop_here() -> History:
        """Unrolled code may come to one loop many times, with other types each time, so each visit has its own."""
        if not _open_histories():
            return History()
        outer, site = _open_histories()[-1], (here(), *(call.code for call in open_calls()))
        outer._visits[site] += 1
        return outer._inner[site, outer._visits[site]]


_open_histories: TraceLocal[list[History]] = TraceLocal(list)


class Cut(BaseException):
    """Begins the loop again, now that its body has set `maximum_iterations`."""


class GraphLoop:
    """`iteration` takes the index, and gives whether to go on. It runs at most `count` times, if there is a count."""

    def __init__(
        self, iteration: Callable[[tf.Tensor], Any], count: Index | None, roots: Sequence[object], dead: Collection[int]
    ):
        self.iteration, self.roots, self.dead = iteration, roots, dead
        self.trips, self.location = Trips(count), here()
        # Whether anything but an exit ends it.
        self.can_end = count is not None
        self.name, self.parallel_iterations, self.is_cut = "while", 10, False
        self.depth, self.nesting = len(open_calls()), len(loop_statements())

    def cut(self, most: Index) -> None:
        """Ends the loop after this many iterations."""
        count = self.trips.count
        is_static = isinstance(most, int) and not isinstance(count, tf.Tensor)
        if not is_static:
            most = tf.cast(most, tf.int32) if not isinstance(most, int) else most
        self.trips.count = most if count is None else min(count, most) if is_static else tf.minimum(count, most)
        self.is_cut = self.can_end = True

    def run(self, going: Predicate = True) -> None:
        loop_locations().add(self.location)
        history = History.of_loop_here()
        with raising.postponing_errors(), Snapshot(self.roots, self.dead) as snapshot:
            self.older = snapshot.seen
            state = State(snapshot, self.trips, self.location)
            self.trips.may_leave = self.trips.count is None or going is not True
            state.expect(self._guesses(snapshot), history.seeds)
            body, goes_on, traces = self._settle(state, history)
            history.seeds = state.seeds() if _open_histories() else {}
        outcome = self._lower(state, body, going, goes_on)
        observe("loop", self.location, state=state, completions=list(outcome), traces=traces, body=body)
        go_on(outcome)

    def _guesses(self, snapshot: Snapshot) -> dict[int, Contents]:
        """Most loops need one trace if the tensors that they assign are carried from the start."""
        guesses = {}
        for function in (root for root in self.roots if type(root) is FunctionType):
            stored = names_in(function.__code__).cells_stored
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                if name in stored and id(cell) in snapshot.places and id(cell) not in self.dead:
                    if guess := guess_for_cell(snapshot.places[id(cell)][1]):
                        guesses[id(cell)] = guess
        return guesses

    def _settle(self, state: State, history: History) -> tuple[LoopBody, Predicate, int]:
        trace, snapshot = active(), state.snapshot
        for traces in range(1, _MOST_TRACES + 1):
            variables_made, trace.doubts = trace.variables_made, []
            count = None if self.trips.count is None else tf.convert_to_tensor(self.trips.count, tf.int32)
            body, mark = LoopBody(state.slots, count), trace.registry.mark()
            trace.registry.path.append(Step(self.location, "in the loop"))
            open_loops().append(self)
            try:
                with body, history.trace():
                    state.enter(iter(body.state))
                    with Snapshot(self.roots, self.dead) as entry:
                        outcome = Block(relabel=self._relabel, snapshot=entry).run(
                            self.iteration, body.index, gives_value=True
                        )
                    refuse_hidden(outcome, entry, self.location)
                    _, writes, (going, deferred), _ = outcome[FALL]
                    goes_on = trace.resolve(truth(going))
                    end = View(snapshot, snapshot.write_set(deferred, writes), deferred)
            except Cut as cut:
                trace.failure = None
                self.cut(cut.args[0])
                continue
            finally:
                open_loops().pop()
                trace.registry.rewind(mark)
                snapshot.restore()
            body.seal()
            self.trips.may_leave |= goes_on is not True
            earlier = dict(state.places)
            if state.update(end) and variables_made == trace.variables_made:
                return body, goes_on, traces
            if state.outgrows_seeds():
                state.reset()
        changing = (each for each, abstract in state.carried() if abstract != earlier.get(id(each)))
        for each in (value for view in state.views for value, _ in view.writes.values() if not view.is_old(value)):
            if can_be_in_arena(type(each)):
                generalize(type(each))
        what = ", ".join(f"`{snapshot.name_of(each)}`" for each in changing) or "the set of variables"
        raise refusal(UNSETTLED_LOOP, f"the structure of {what} changes with each iteration", self.location)

    def _lower(self, state: State, body: LoopBody, going: Predicate, goes_on: Predicate) -> Outcome:
        trace, flagged, (first, *_, last) = active(), self.trips.may_leave, state.views
        # The body reads none of the slots that follow the state.
        going_slot = len(state.slots) if flagged else None
        with body:
            for slot in [FLAG] * flagged + state.exit.slots:
                body.add_slot(slot)
            final = [*state.leaves(last), *[goes_on] * flagged, *state.exit.flatten(last.payload, last)]
            inner = [Entered(body.graph, True), *inner_regions(body.graph)] if open_tapes() else []
            final += [trace.registry.any([body.add_slot(FLAG), trace.resolve(region.predicate)]) for region in inner]
        initial = [*state.leaves(first), *[trace.resolve(going)] * flagged, *state.exit.flatten(None, first)]
        initial += [False] * len(inner)
        results = body.lower(initial, final, going_slot, self.parallel_iterations, self.name, trace.resolve)
        flags = results[len(results) - len(inner) :]
        note_regions(Entered(region.graph, flag) for region, flag in zip(inner, flags, strict=True))
        note_joined(state.snapshot, state.carried(), self.location)
        state.enter(iter(results))
        outcome = resume(state.exit.build(unknown_identities(results[len(state.slots) + flagged :])))
        if not self.can_end and going is True and len(outcome) > 1:
            del outcome[FALL]
        return outcome

    def _relabel(self, completion: Hashable, payload: object) -> tuple[Hashable, object]:
        self.can_end |= completion is END or (completion is FALL and payload is not True)
        if completion is FALL:
            return FALL, (payload, None)
        return FALL, (False, None if completion is END else defer(completion, payload))


def mapped(count: Index, function: Callable[[tf.Tensor], object]) -> DynamicList:
    """A function's results on each index."""
    results: list[Any] = []
    GraphLoop(lambda index: results.append(function(index)) or True, count, [results], ()).run()  # type: ignore
    return cast(DynamicList, results[0])
