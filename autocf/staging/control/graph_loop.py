"""Traces a loop's body until its state has settled, and builds the `While`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import tensorflow as tf

from autocf.errors import Location
from autocf.errors.staging import UNSETTLED_LOOP
from autocf.lowering.control import LoopBody
from autocf.staging.balancer.abstract import FLAG, AbstractValue
from autocf.staging.balancer.abstract_lists import Trips
from autocf.staging.balancer.arms import Entered, inner_regions, note_regions, open_tapes
from autocf.staging.balancer.invariants import State, abstract_tensor_cell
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

# The way in which an iteration ends the loop with nothing more to say.
END = "ends the loop"
_MOST_TRACES = 12
open_loops: TraceLocal[list[GraphLoop]] = TraceLocal(list)
# The loop statements in progress, in Python or in the graph.
loop_statements: TraceLocal[list[object]] = TraceLocal(list)
loop_locations: TraceLocal[set[Location | None]] = TraceLocal(set)
# The abstract values on which each inner loop last settled, so that nested loops do not cost a power of their depth.
_settled: TraceLocal[dict[Hashable, dict[str, AbstractValue]]] = TraceLocal(dict)


class Cut(BaseException):
    """Begins the loop again, now that its body has set `maximum_iterations`."""


class GraphLoop:
    """`iteration` takes the index, and gives whether to go on. It runs at most `count` times, if there is a count."""

    def __init__(self, iteration: Callable[[tf.Tensor], Any], count: Any, roots: Sequence[Any], dead: Collection[int]):
        self.iteration, self.roots, self.dead = iteration, roots, dead
        self.trips, self.location = Trips(count), here()
        # Whether anything but an exit ends it.
        self.can_end = count is not None
        self.name, self.parallel_iterations, self.is_cut = "while", 10, False
        self.depth, self.nesting = len(open_calls()), len(loop_statements())

    def cut(self, most: Any) -> None:
        """Ends the loop after this many iterations."""
        count = self.trips.count
        is_static = isinstance(most, int) and not isinstance(count, tf.Tensor)
        if not is_static:
            most = tf.cast(most, tf.int32) if not isinstance(most, int) else most
        self.trips.count = most if count is None else min(count, most) if is_static else tf.minimum(count, most)
        self.is_cut = self.can_end = True

    def run(self, going: Predicate = True) -> None:
        loop_locations().add(self.location)
        if not open_loops():
            _settled().clear()
        with raising.postponing_errors(), Snapshot(self.roots, self.dead) as snapshot:
            self.older = snapshot.seen
            state = State(snapshot, self.trips, self.location)
            self.trips.may_leave = self.trips.count is None or going is not True
            key = self.location, len(open_calls())
            state.expect(self._guesses(snapshot, _settled().get(key, {})))
            body, goes_on, traces = self._settle(state)
            _settled()[key] = state.portable()
        outcome = self._lower(state, body, going, goes_on)
        observe("loop", self.location, state=state, completions=list(outcome), traces=traces, body=body)
        go_on(outcome)

    def _guesses(self, snapshot: Snapshot, remembered: dict[str, AbstractValue]) -> dict[int, AbstractValue]:
        """Most loops need one trace if the tensors that they assign are carried from the start."""
        guesses = {}
        for function in (root for root in self.roots if hasattr(root, "__code__")):
            stored = names_in(function.__code__).cells_stored
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
                if name in stored and id(cell) in snapshot.places and id(cell) not in self.dead:
                    if abstract := remembered.get(name) or abstract_tensor_cell(snapshot.places[id(cell)][1]):
                        guesses[id(cell)] = abstract
        return guesses

    def _settle(self, state: State) -> tuple[LoopBody, Predicate, int]:
        trace, snapshot = active(), state.snapshot
        for traces in range(1, _MOST_TRACES + 1):
            may_leave, variables_made, trace.doubts = self.trips.may_leave, trace.variables_made, []
            count = None if self.trips.count is None else tf.convert_to_tensor(self.trips.count, tf.int32)
            body, mark = LoopBody([FLAG] * may_leave + state.slots, count), trace.registry.mark()
            trace.registry.path.append(Step(self.location, "in the loop"))
            open_loops().append(self)
            try:
                with body:
                    state.enter(iter(body.state[may_leave:]))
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
            if state.update(end) and (may_leave, variables_made) == (self.trips.may_leave, trace.variables_made):
                return body, goes_on, traces
        changing = (each for each, abstract in state.carried() if abstract != earlier.get(id(each)))
        for each in (value for view in state.views for value, _ in view.writes.values() if not view.is_old(value)):
            if can_be_in_arena(type(each)):
                generalize(type(each))
        what = ", ".join(f"`{snapshot.name_of(each)}`" for each in changing) or "the set of variables"
        raise refusal(UNSETTLED_LOOP, f"the structure of {what} changes with each iteration", self.location)

    def _lower(self, state: State, body: LoopBody, going: Predicate, goes_on: Predicate) -> Outcome:
        trace, flagged = active(), self.trips.may_leave
        with body:
            final = [goes_on] * flagged + state.leaves(state.views[-1])
            inner = [Entered(body.graph, True), *inner_regions(body.graph)] if open_tapes() else []
            final += [trace.registry.any([body.add_flag(), trace.resolve(region.predicate)]) for region in inner]
        initial = [trace.resolve(going)] * flagged + state.leaves(state.views[0]) + [False] * len(inner)
        results = body.lower(initial, final, 0 if flagged else None, self.parallel_iterations, self.name, trace.resolve)
        note_regions(
            Entered(region.graph, flag)
            for region, flag in zip(inner, results[len(results) - len(inner) :], strict=True)
        )
        note_joined(state.snapshot, state.carried(), self.location)
        outcome = resume(state.enter(iter(results[flagged:])))
        if not self.can_end and going is True and len(outcome) > 1:
            del outcome[FALL]
        return outcome

    def _relabel(self, completion: Hashable, payload: Any) -> tuple[Hashable, Any]:
        self.can_end |= completion is END or (completion is FALL and payload is not True)
        return FALL, (payload, None) if completion is FALL else (
            False,
            None if completion is END else defer(completion, payload),
        )


def mapped(count: Any, function: Callable[[tf.Tensor], Any]) -> DynamicList:
    """The run of a function's results on each index."""
    results: list[Any] = []
    GraphLoop(lambda index: results.append(function(index)) or True, count, [results], ()).run()  # type: ignore
    return results[0]
