"""`while` and `for`. A loop runs in Python until a tensor controls it, and from there on in the graph."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence, Sized
from functools import partial
from typing import Any, NamedTuple, cast

import tensorflow as tf

from autocf.errors.staging import RUN_TIME_LENGTH, UNSETTLED_LOOP, WRONG_HINT
from autocf.objects.classes import is_consumable
from autocf.objects.protocol import same_contents
from autocf.signals import BREAK, CONTINUE, Branch, Signal
from autocf.staging.balancer.abstract_lists import Trips
from autocf.staging.balancer.arms import open_tapes
from autocf.staging.balancer.identity import work_done
from autocf.staging.balancer.outcomes import FALL, RAISE
from autocf.staging.checks import insist
from autocf.staging.control import cursors, generators, hints, iterables, sources
from autocf.staging.control.blocks import Block, dead_cells, go_on, innermost_sink, open_blocks, run_through, signal_of
from autocf.staging.control.cursors import Cursor
from autocf.staging.control.graph_loop import END, GraphLoop, loop_statements
from autocf.staging.control.splitting import split
from autocf.staging.control.truth import truth
from autocf.staging.conversion import converted
from autocf.staging.heap.reach import links_of_generator
from autocf.staging.registry import Predicate
from autocf.staging.speculation import ALL_REROLLED, REROLLED, WALKED_BY_INDEX, generalize, is_generalized, reroll
from autocf.staging.trace import active, here, observe, refusal
from autocf.staging.values.dynamic_list import SEQUENCES, DynamicList, is_dynamic
from autocf.staging.values.union import GuardedUnion, narrow
from autocf.staging.values.weak import weak_bool
from autocf.tf_private import tracing
from autocf.tf_private.emitting import Index

# So few items are never worth a graph loop.
_FEW = 8
# A Python loop that a tensor may leave is unrolled this far, so that it can index and format as Python does.
_SHORT = 20
_SHORT_UNDER_XLA = 64
_MOST_CONTINUATIONS = 500
_RANGE_ITERATOR: type = type(iter(range(0)))
# An iteration that costs more than this to trace is not unrolled again, where the graph can take the items.
_MOST_WORK = 150
# Nor is one if all that are left would cost more than this. Plain TensorFlow code costs nothing, and so stays as it is.
_MOST_WORK_LEFT = 400


class _Progress(NamedTuple):
    joins: int
    staged_values: int
    variables: int

    @classmethod
    def now(cls) -> _Progress:
        return cls(work_done(), active().staged_values_made, active().variables_made)

    def is_costly(self, repeats: int) -> bool:
        """Whether what has been traced since is too costly to trace so many more times."""
        joins, staged_values, variables = map(operator.sub, self.now(), self)
        return not variables and (joins > _MOST_WORK or (joins + staged_values) * repeats > _MOST_WORK_LEFT)


class Loop:
    """One run of a loop statement. Its `break` is a completion kind of its own, named by its depth."""

    def __init__(self, body: Branch, orelse: Branch | None, dead: Collection[str], roots: Sequence[object]) -> None:
        self.body, self.orelse, self.roots = body, orelse, [body, *roots]
        self.dead = dead_cells([body, orelse, *(root for root in roots if hasattr(root, "__code__"))], dead)
        self.breaks = "breaks", len(open_blocks())
        self.block = Block([*self.roots, orelse], self.dead, self._ended)
        self.hint, self.unrolled, self.has_exit = hints.take(), 0, False
        self.variables, self.site = hints.Variables(self.hint, self.roots), here()

    def run(self, iterate: Callable[[], None]) -> Signal:
        def whole() -> object:
            loop_statements().append(self.site)
            try:
                iterate()
            finally:
                loop_statements().pop()
                if self.unrolled:
                    observe("unrolled", trips=self.unrolled, continuations=len(self.block.continuations))
            return run_through(self.orelse)

        return signal_of(self.block.run(whole))

    def _ended(self, completion: Hashable, payload: object) -> tuple[Hashable, object]:
        return FALL if completion == self.breaks else completion, payload

    def step(self, *item: object, breaks: Hashable = None) -> None:
        def relabel(completion: Hashable, payload: object) -> tuple[Hashable, object]:
            self.has_exit |= completion not in (FALL, CONTINUE, RAISE)
            return (
                FALL if completion is CONTINUE else breaks or self.breaks if completion is BREAK else completion,
                payload,
            )

        self.unrolled += breaks is None
        if breaks is None:
            observe("trip", block=self.block)
        body = self.body if self.hint is hints.NO_HINT else self.variables.around(self.body)
        go_on(Block([*self.roots, *item], self.dead, relabel).run(run_through, body, *item))

    def in_graph(
        self,
        iteration: Callable[[tf.Tensor, Branch], object],
        count: Index | None,
        going: Predicate = True,
        last: bool = True,
    ) -> Trips:
        """With `last`, nothing of the loop follows, so a `break` need not be told from its end."""
        step = partial(self.step, breaks=END if last and not self.orelse else self.breaks)
        hint = self.hint
        if hint.unroll:
            raise refusal(WRONG_HINT, "the hint asks to unroll a loop whose length only the run will know")
        self.variables.before()

        def bounded(index: tf.Tensor) -> object:
            going = iteration(index, step)
            more = truth(going) if count is None else index + 1 < count
            is_over = active().registry.and_(more, index + 1 + self.unrolled >= hint.bound)
            cause = f"the loop needs more than its bound of {hint.bound} [wrong-hint]"
            insist(active().registry.not_(is_over), cause)
            return going

        loop = GraphLoop(
            bounded if hint.bound is not None else lambda index: iteration(index, step), count, self.roots, self.dead
        )
        loop.name = hint.name or loop.name
        loop.parallel_iterations = hint.parallel_iterations or loop.parallel_iterations
        if hint.bound is not None:
            loop.cut(max(hint.bound - self.unrolled, 1))
            loop.can_end = count is not None
        loop.run(going)
        return loop.trips

    def is_data_dependent(self) -> bool:
        continuations = [] if self.hint.unroll else self.block.continuations
        return len(continuations) > _SHORT or any(
            completion is not RAISE for continuation in continuations for completion, _ in continuation.exits
        )

    def over(self, items: object) -> None:
        items = narrow(items)
        if type(items) is GuardedUnion:
            split(items, self.over, self.roots)
        elif type(items) is range and self.hint.unroll is False:
            self.over_source(sources.Numbers(items.start, items.stop, items.step))
        elif isinstance(items, list) and is_generalized((WALKED_BY_INDEX, self.site)):
            self.over(converted(cursors.items_from)(items, 0))
        elif (source := sources.source_of(items)) is not None:
            if self.hint.unroll and isinstance(source.count, int):
                return self.in_python(list(source))
            self.over_source(source, items)
        elif generators.is_fresh(items):
            self.block.watch(links_of_generator(items))
            generators.push(items, self.step, self.roots)
        elif (steps := iterables.steps_of(items)) is not items:
            self.over(steps)
        else:
            self.in_python(items)

    def over_source(self, source: sources.Source, holder: Any = None, last: bool = True) -> None:
        self.roots.append(source)

        def iteration(index: tf.Tensor, step: Branch) -> bool:
            step(source.item(index))
            return True

        is_cursor = type(holder) is Cursor
        if is_cursor:
            holder.position = sources.LOST
        trips = self.in_graph(iteration, source.count, last=last)
        source.verify()
        if self.has_exit:
            source.abandon()
        if not trips.may_leave and is_cursor:
            holder.position = source.end

    def in_python(self, items: object) -> None:
        try:
            self._unroll(items)
        finally:
            if self.block.continuations and is_consumable(type(items)):
                generators.spend(items)

    def _unroll(self, items: Any) -> None:
        before = tuple(items) if is_dynamic(items) else None
        iterator: Iterator[Any] = iter(before) if before else generators.pulled(items)
        site, may_reroll = self.site, type(items) in (range, list, tuple, _RANGE_ITERATOR)
        is_long = type(items) in (range, _RANGE_ITERATOR) and operator.length_hint(iterator) > _FEW
        is_rerolled = is_generalized((REROLLED, site)) or (is_long and is_generalized(ALL_REROLLED))
        if is_rerolled and (whole := self._rerolled(items, 0)):
            return self._finish_in_graph(items, whole)
        for position, item in enumerate(iterator, start=1):
            before_step = _Progress.now()
            if type(item) is DynamicList:
                self.over_source(sources.ListItems(item), last=False)
            else:
                self.step(item)
            if before is not None and not same_contents(tuple(items), before):
                generalize((WALKED_BY_INDEX, site))
                raise refusal(RUN_TIME_LENGTH, "this loop changes the list of run-time length that it walks")
            if before is None and isinstance(items, SEQUENCES) and items and type(items[0]) is DynamicList:
                return self.over(converted(cursors.items_from)(items, position))
            if type(items) is range and len(rest := items[position:]) > _most_unrolled() and self.is_data_dependent():
                return self.over_source(sources.Numbers(rest.start, rest.stop, rest.step))
            if may_reroll and before_step.is_costly(operator.length_hint(iterator)):
                if (others := self._rerolled(items, position)) and reroll(site):
                    return self._finish_in_graph(items, others)
                may_reroll = False
            if len(self.block.continuations) > _MOST_CONTINUATIONS and not isinstance(items, Sized):
                raise refusal(UNSETTLED_LOOP, "a tensor ends this loop over a Python iterator, which may be endless")

    def _finish_in_graph(self, items: object, rest: sources.Source) -> None:
        if is_consumable(type(items)):
            generators.spend(items)
        self.over_source(rest)

    def may_reroll(self) -> bool:
        return not (self.hint.unroll or active().compiles_whole or open_tapes())

    def _rerolled(self, items: object, start: int) -> sources.Source | None:
        """The items from `start` on for a graph loop, if there are several and it can take them."""
        if not self.may_reroll():
            return None
        if type(items) is _RANGE_ITERATOR:
            # As a generator expression walks.
            _, (items,), start = cast(Any, items.__reduce__())
        if type(items) is range and len(rest := items[start:]) > 1:
            return sources.Numbers(rest.start, rest.stop, rest.step)
        return sources.Integers.of(items, start)


def _most_unrolled() -> int:
    """Under TensorFlow's own `jit_compile`, as in Keras, a graph loop inside a continuation can have no gradient."""
    return _SHORT_UNDER_XLA if tracing.in_xla_context() else _SHORT


def for_(items: object, body: Branch, orelse: Branch | None, dead: Collection[str]) -> Signal:
    loop = Loop(body, orelse, dead, [] if is_consumable(type(items)) else [items])
    return loop.run(partial(loop.over, items))


def while_(
    test: Branch, body: Branch, orelse: Branch | None, dead: Collection[str], cells: Sequence[object] = ()
) -> Signal:
    loop = Loop(body, orelse, dead, [test, *cells])

    def iteration(index: tf.Tensor, step: Branch) -> Any:
        step()
        return weak_bool(truth(run_through(test)))

    def iterate() -> None:
        before_step = _Progress.now()
        while (going := truth(value := run_through(test))) is not False:
            is_traced = going is not True or (tf.is_tensor(value) and not tf.executing_eagerly())
            # A loop is taken to run as long again as it has so far.
            is_costly = is_generalized((REROLLED, loop.site)) or before_step.is_costly(loop.unrolled)
            is_rerolled = is_costly and not is_traced and loop.may_reroll() and reroll(loop.site)
            if is_traced or loop.is_data_dependent() or loop.hint.unroll is False or is_rerolled:
                loop.in_graph(iteration, None, going)
                return
            before_step = _Progress.now()
            loop.step()

    return loop.run(iterate)


def delegate(items: object) -> object:
    """`yield from`."""
    sink = innermost_sink()
    if generators.is_fresh(items):
        return generators.push(items, sink.take, [])
    return for_(items, sink.take, None, ())
