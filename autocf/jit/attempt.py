"""Traces a function once for a direct call, and makes a specialization of the trace."""

from __future__ import annotations

import itertools
import sys
import zlib
from collections import deque
from collections.abc import Callable
from types import CellType
from typing import Any, NamedTuple, cast

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE, SHARED_OBJECT
from autocf.jit.arguments import converts
from autocf.jit.call_log import CallLog
from autocf.jit.guards import GuardWriter
from autocf.jit.history import History, Plan
from autocf.jit.origins import ARGS, KWARGS, Access
from autocf.jit.printing import Printer
from autocf.jit.promotion import ArrayInput
from autocf.jit.replay import Replay
from autocf.jit.result_tensors import CONVERTIBLE, can_stack, integers, may_outgrow_int32, stacked
from autocf.jit.specialization import Options, Specialization
from autocf.jit.substitution import Site, Substitution
from autocf.jit.templates import Constant, Fill, Filling, Template
from autocf.jit.write_back import Store, stores_for
from autocf.objects.classes import is_model, is_variable
from autocf.objects.instances import LOCATION
from autocf.objects.protocol import Hidden, maker_of, read, storage, storage_of, write
from autocf.overloads.boundary.arguments import name_of
from autocf.overloads.boundary.impure import replayers, setup_calls
from autocf.overloads.boundary.raises import discharge, fields_of, is_plain_error
from autocf.overloads.boundary.results import kept_resources, settled
from autocf.overloads.callees import call
from autocf.overloads.libraries.text import printers
from autocf.staging.balancer.identity import compared_tensors
from autocf.staging.balancer.join import joined_fields
from autocf.staging.balancer.outcomes import FALL, RAISE, certain
from autocf.staging.control import raising
from autocf.staging.control.blocks import Block
from autocf.staging.control.raising import Catcher, open_catchers, unwatched_raises
from autocf.staging.control.stack_chunk import call_in_large_chunk
from autocf.staging.heap.escapes import staged_in
from autocf.staging.heap.names import names_in, usage
from autocf.staging.heap.reach import Uses, use_counts
from autocf.staging.heap.snapshot import Snapshot, owner_of
from autocf.staging.heap.threads import sharing
from autocf.staging.trace import active, refusal
from autocf.staging.values.arrays import Array
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import EarlierItems, is_staged
from autocf.staging.values.table import has_table
from autocf.staging.values.text import has_mark
from autocf.staging.values.union import GuardedUnion, narrowed, options_of
from autocf.staging.values.weak import is_number
from autocf.tf_private import functions, structures, tracing
from autocf.tf_private.functions import global_seed
from autocf.tracer.root import checked, opened_trace, undo


class Invocation(NamedTuple):
    """`arguments` holds the tuple and the dict. `inputs` are those of them that are always inputs of the graph."""

    function: Callable[..., object]
    arguments: tuple[tuple[object, ...], dict[str, object]]
    inputs: Plan
    log: CallLog


class Mode(NamedTuple):
    """What an earlier attempt has shown the trace to need."""

    guesses: bool = True
    # Exceptions leave the graph as outputs, with the state that the call has changed until then.
    carries_raises: bool = False
    # The trace gets the caller's own containers, and one placeholder for a tensor that is passed twice.
    keeps_aliases: bool = False


class Retrace(BaseException):
    def __init__(self, mode: Mode) -> None:
        self.mode = mode


class Attempt:
    def __init__(self, call: Invocation, history: History, options: Options, mode: Mode, serial: int) -> None:
        self.call, self.history, self.options, self.mode, self.serial = call, history, options, mode, serial
        self.guesses: Plan = {}
        # An exception that the call raises on all inputs.
        self.error: Exception | None = None
        self._single_use: str | None = None
        self._makes_variables = self._writes_arrays = False
        self._stores: list[Store] = []
        self._references: list[object] = []
        self._printer = Printer()

    def run(self) -> Specialization:
        inputs: list[tf.Tensor] = []
        concrete = functions.traced(
            self.options.name, lambda: call_in_large_chunk(self._trace, inputs), inputs, dict(self.options.attributes)
        )
        if self._draws(concrete.graph):
            self._writer.require_first(
                f"{self._writer.constant(global_seed)}() == {self._writer.constant(global_seed())}",
                "the global seed is the same",
            )
        made = Specialization(concrete, self._writer.finish(self._references), self._finish, self.options)
        made.error = self.error
        made.single_use, made.printer = self._single_use, self._printer if self._printer.lines else None
        substitution = self._substitution
        fed = [tensor for each in substitution.promoted.values() for tensor in each.promotion.feed(each.value)]
        made.first_call = [fed, list(map(substitution.original, self._references))]
        made.makes_variables = self._makes_variables
        made.stores, made.may_write = self._stores, self._may_write
        return made

    def _draws(self, graph: tf.Graph) -> bool:
        return any(
            op.type.startswith(_DRAWS) for outer in graph.get_operations() for op in tracing.operations_in(outer)
        )

    def _trace(self, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
        graph = tracing.default_graph()
        graph.autocf_compiles_whole = bool(self.options.jit_compile)
        # Each trace draws other numbers than the function's earlier ones, and than other functions do.
        functions.number_draws_from(graph, zlib.crc32(f"{self.options.name} {self.serial}".encode()))
        self._substitution = substitution = Substitution(self.call.function, self.mode.keeps_aliases, inputs)
        replay = Replay(self.call.log, self._promote_result)
        with opened_trace(sys._getframe(), self.history.generalized, is_direct=True):
            replayers().append(replay)
            printers().append(self._printer)
            try:
                args, kwargs = self._promote_roots()
                heap = Snapshot([self.call.function, args, kwargs], is_root=True).__enter__()
                try:
                    outputs = checked(lambda: self._complete(args, kwargs, heap))
                    self._require_mode(heap)
                    self._note_single_use(heap, replay)
                    self._may_write = bool(self._stores) or self.mode.carries_raises or _may_write(heap, kwargs)
                finally:
                    undo(heap)
            finally:
                substitution.undo(sharing().changes)
            if substitution.has_lost_a_stand_in:
                self._single_use = self._single_use or "its one-time setup replaces a value that keeps changing"
            self._write_guard(replay)
        return outputs

    def _promote_roots(self) -> Any:
        roots = {ARGS[0]: self.call.arguments, **{root: root.key.get() for root in self.history.roots()}}
        if self.mode.guesses:
            found = (self.history.guesses(root, value, self.call.inputs) for root, value in roots.items())
            self.guesses = self.history.limited({origin: each for plan in found for origin, each in plan.items()})
        active().has_guesses = bool(self.guesses)
        covered = (x for x in self.call.inputs if not any(x[:end] in self.guesses for end in range(1, len(x))))
        plan = {origin: self.call.inputs[origin] for origin in covered} | self.guesses
        holders = {root: [value] for root, value in roots.items()}
        for root, holder in holders.items():
            self._substitution.apply(plan, root, holder)
        return holders[ARGS[0]][0]

    def _promote_result(self, root: Access, result: object) -> object:
        plan, holder = self.history.guesses(root, result, {}) if self.mode.guesses else {}, [result]
        self.guesses |= plan
        active().has_guesses |= bool(plan)
        self._substitution.apply(plan, root, holder)
        return holder[0]

    def _complete(self, args: tuple[object, ...], kwargs: dict[str, object], heap: Snapshot) -> list[tf.Tensor]:
        """Traces the call, and then what follows each way in which it can end."""
        trace, function = active(), self.call.function
        open_catchers().append(Catcher() if self.mode.carries_raises else None)
        try:
            block = Block([function, args, kwargs])
            outcome = block.run(lambda: settled(call(function)(*args, **kwargs), keeps_unions=True), gives_value=True)
        except Exception as error:
            if trace.failure or raising.is_fatal(error):
                raise
            self.error, outcome = error, certain(RAISE, error)
        raised = outcome.get(RAISE)
        if raised and FALL in outcome and not self.mode.carries_raises:
            if all(is_plain_error(fields_of(error, raised)) for _, error in options_of(raised.payload)):
                discharge(outcome.pop(RAISE), is_root=True)
        self._template = template = Template(self._is_reference, self._references)
        for resource in kept_resources():
            template.hole(resource)
        has_raised = template.flag(outcome[RAISE].taken if RAISE in outcome else False)
        endings = {}
        for completion, path in outcome.items():
            with path.applied():
                endings[completion] = self._ending(completion is RAISE, path.payload, heap)
        self._finish = (
            endings.popitem()[1]
            if len(endings) == 1
            else lambda filling: endings[RAISE if has_raised(filling) else FALL](filling)
        )
        self._overwritten = self._find_overwritten(heap) if len(outcome) == 1 else set()
        return template.tensors

    def _ending(self, raises: bool, payload: object, heap: Snapshot) -> Fill:
        self._template.next_path()
        stores = stores_for(heap, self._template, heap.name_of)
        self._stores += stores
        self._writes_arrays |= any(isinstance(heap.seen.get(each.owner), (Array, np.ndarray)) for each in stores)
        runs, error = [store.run for store in stores], self.error
        if error is not None:
            fields = self._template.contents(read(error), self._template.of) if storage_of(type(error)) else None
        value = (
            Constant(error) if error is not None else self._template.of(payload) if raises else self._result(payload)
        )

        link = self._template.links() if self._template.arenas else None

        def finish(filling: Filling) -> object:
            for run in runs:
                run(filling)
            result: Any = value(filling)
            if link:
                link(filling)
            if not raises:
                return result
            if error is not None and fields:
                write(error, fields(filling))
            elif location := vars(result).get(LOCATION):
                result.__notes__ = [f"Raised in the graph at {location}: {location.text}"]
            raise result

        return finish if runs or raises or link else value

    def _result(self, value: object) -> Fill:
        """As under `tf.function`, the numbers, texts, arrays and variables in a result become tensors."""
        template, value = self._template, narrowed(value)
        if type(value) is GuardedUnion:
            return template.union(value, self._result)
        if has_table(value):
            return template.of(value)
        if is_dynamic(value):
            self.history.returns_dynamic_list |= not self.guesses
            # A guess must not turn a list into a tensor.
            if self.history.returns_dynamic_list and can_stack(value):
                return stacked(template, value)
        if issubclass(type(value), tuple) and maker_of(value):
            return template.record(value, self._result)
        if isinstance(value, (list, dict)) and storage_of(type(value)) and storage(value).blank:
            if value and not isinstance(value, dict) and type(value[0]) is EarlierItems:
                value[0]._refuse()
            return template.mutable(value, self._result)
        if may_outgrow_int32(value):
            return integers(template, value.to(tf.int64))
        if is_number(value) or is_variable(value) or (isinstance(value, CONVERTIBLE) and _is_convertible(value)):
            return template.annotated(tf.convert_to_tensor(value))
        if isinstance(value, tf.Operation):
            return Constant(None)
        fill = template.of(value)
        # A model that the call has built may keep tensors that nothing reads.
        if type(fill) is Constant and not is_staged(fill.value) and not is_model(type(value)) and _holds_tensors(value):
            cause = f"the result holds a {type(value).__name__} with tensors in it, which a graph cannot make again"
            raise refusal(NEEDS_VALUE, cause, remedy="return its parts, in a list, a dict or a plain object.")
        return fill

    def _is_reference(self, value: object) -> bool:
        if type(value) is EarlierItems:
            value._refuse()
        is_stand_in = id(value) in self._substitution.originals and not isinstance(value, tuple)
        return is_stand_in or (
            id(value) in usage().lasting and (type(value) in structures.TRACKING_PROXIES or not maker_of(value))
        )

    def _find_overwritten(self, heap: Snapshot) -> set[tuple[int, object]]:
        """The attributes that the call sets on all paths and never reads, so that no guard need check them."""
        is_joined = {
            (id(owner_of(heap.places[key][0])), name) for key, names in joined_fields().items() for name in names
        }
        stored = {
            (x.owner, x.key)
            for x in self._stores
            if x.key and not isinstance(heap.seen.get(x.owner, {}), (dict, CellType))
        }
        return {pair for pair in stored - is_joined if pair[1] not in usage().loaded and pair[0] not in usage().exposed}

    def _require_mode(self, heap: Snapshot) -> None:
        substitution, mode = self._substitution, self.mode
        if True in unwatched_raises() or (unwatched_raises() and (self._stores or heap.changes())):
            mode = mode._replace(carries_raises=True)
        if substitution.has_split_an_object():
            raise refusal(SHARED_OBJECT, "an object is reached in two ways, and promoted in both")
        is_aliased = any(id(each) in heap.seen for each in substitution.copies())
        if (
            is_aliased
            or substitution.has_repeated_container
            or (substitution.has_repeated_tensor and compared_tensors())
        ):
            if mode.keeps_aliases and is_aliased:
                raise refusal(SHARED_OBJECT, "a list is reached in two ways, and promoted in one")
            mode = mode._replace(keeps_aliases=True)
        if mode != self.mode:
            raise Retrace(mode)

    def _note_single_use(self, heap: Snapshot, replay: Replay) -> None:
        used = (place.owner for place, _ in heap.changes().values() if type(place) is Uses)
        hidden = (
            place
            for place, now in heap.changes().values()
            if isinstance(place, np.ndarray) and not isinstance(cast(Hidden, now).state, bytes)
        )
        if self.error is not None:
            self._single_use = f"it raises {type(self.error).__name__}"
        elif active().variables_made:
            self._makes_variables = True
            self._single_use = "it makes variables"
        elif replay.obstacle:
            where = f"`{name_of(replay.obstacle.function)}` at {replay.obstacle.location}"
            self._single_use = f"{where} is given objects that the call makes or changes"
        elif (owner := next(itertools.chain(used, hidden), None)) is not None:
            line = use_counts().get(id(owner), (None, 0, "one of its lines"))[2]
            self._single_use = f"it uses up or changes a {type(owner).__name__} at {line}"
        elif sharing().changes:
            self._single_use = f"another thread changes a {type(sharing().changes[0].container).__name__} that it reads"
        elif setup_calls():
            self._single_use = f"it does one-time setup at {setup_calls()[0]}"
        elif self._template.is_single_use:
            self._single_use = "it keeps an object that it has made, and that cannot be made again"

    def _write_guard(self, replay: Replay) -> None:
        substitution = self._substitution
        self._writer = writer = GuardWriter(substitution.promoted, self._overwritten)
        args, kwargs = self.call.arguments
        writer.visit(args, "args", ARGS, Site(0, ARGS))
        writer.visit(kwargs, "kwargs", KWARGS, Site(0, KWARGS))
        writer.root(self.call.function)
        writer.globals()
        if compared_tensors():
            writer.same_tensors()
        writer.distinct()
        replay.write(writer)
        if (
            self._writes_arrays
            and ArrayInput in map(type, (self.call.inputs | self.guesses).values())
            and not writer.separate_arrays()
        ):
            raise refusal(SHARED_OBJECT, "an array is changed, and an input may share its memory")
        for missed in writer.missed_inputs():
            if any(tensor.consumers() for tensor in missed.placeholders) or id(missed.stand_in) in map(
                id, self._references
            ):
                raise refusal(NEEDS_VALUE, "a library has read a promoted value")
        # The guard knows a stand-in, and the caller's object for which a copy stood.
        stand_ins = {id(each.stand_in) for each in substitution.promoted.values()}
        self._references[:] = [x if id(x) in stand_ins else substitution.original(x) for x in self._references]
        self.lines = usage().lines
        for origin, value in writer.watched.items():
            self.history.note(origin, value)


def _holds_tensors(value: object) -> bool:
    return any(True for _ in staged_in(value))


def _is_convertible(value: object) -> bool:
    return converts(value) if isinstance(value, np.ndarray) else not has_mark(value)


def _may_write(heap: Snapshot, kwargs: object) -> bool:
    """Whether a call that leaves the heap as it found it may yet have changed it for a while, as with a busy flag."""
    codes = list(map(names_in, usage().entered.values()))
    rebound = {name for each in codes for name in each.globals_stored | each.cells_stored}
    containers = (place for place, _ in heap.places.values() if isinstance(place, (list, dict, set, deque)))
    has_container = any(each is not kwargs for each in containers)
    return bool(usage().stored) or has_container or not rebound.isdisjoint(heap.names.values())


_DRAWS = ("Random", "Multinomial", "TruncatedNormal", "ParameterizedTruncatedNormal")
