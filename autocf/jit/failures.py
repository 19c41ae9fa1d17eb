"""Makes the writes that eager code would have made before the point at which a run has failed.

A failed run has no outputs. The call is traced once more, to see the heap at each operation that the error may come
from. If all of them see the same, its tensors are computed again by themselves. Otherwise the call is refused.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from autocf.errors import AutocfError, Location
from autocf.errors.staging import LOST_WRITES
from autocf.jit.attempt import Attempt
from autocf.jit.specialization import Options, Specialization
from autocf.jit.templates import Filling, Template
from autocf.jit.write_back import Store, stores_for
from autocf.objects.protocol import same_contents, walk
from autocf.overloads.boundary.raises import raise_watchers
from autocf.staging.control.raising import open_catchers
from autocf.staging.heap.reach import Places, Uses
from autocf.staging.heap.snapshot import Snapshot
from autocf.staging.trace import active, enclosing_traces, here
from autocf.tf_private import execution, functions, tracing

_LINE = re.compile(r"(?:\n  at|Raised in the graph at) (.+?):(\d+): ")
_NEVER_FAIL = ("Const", "Placeholder", "Identity")
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_READS = ("ReadVariableOp", "ResourceGather", "VariableShape")


class Culprit(NamedTuple):
    """What an error says of its source: a line, or else the names of nodes, or nothing."""

    location: Location | None
    names: frozenset[str]
    is_raise: bool

    @staticmethod
    def of(error: BaseException, failure: tf.errors.OpError) -> Culprit:
        """`error` is the run's failure itself, or the exception that it carried."""
        found = _LINE.search("".join(getattr(error, "__notes__", ())) or failure.message)
        names = frozenset(() if found else map(_stem, execution.failed_nodes(failure)))
        return Culprit(found and Location(found[1], int(found[2])), names, hasattr(error, "__notes__"))

    def may_be(self, op: tf.Operation) -> bool:
        if self.is_raise or op.type in _NEVER_FAIL:
            return False
        if op.type in _CALLS:
            return True
        return here() == self.location if self.location else not self.names or _stem(op.name) in self.names

    def refusal(self, why: str) -> AutocfError:
        return LOST_WRITES(f"the run has failed, and its writes to Python's state are lost: {why}", self.location)


def _stem(name: str) -> str:
    """Less the scope, and the numbers that make a name unique."""
    return re.sub(r"(_\d+)+$", "", name.rpartition("/")[2])


class FailureAttempt(Attempt):
    """Its specialization makes the stores that precede the failure, and gives nothing."""

    def fails(self, culprit: Culprit, error: BaseException) -> FailureAttempt:
        self._culprit, self._failure = culprit, error
        self._states: list[Places] = []
        self._early_stores: list[Store] = []
        self._has_cleanup = self._is_looking = False
        return self

    def _complete(self, args: tuple[object, ...], kwargs: dict[str, object], heap: Snapshot) -> list[tf.Tensor]:
        self._early, self._root = Template(self._is_reference, self._references), active()
        self._root.is_probe = True

        def on_operation(op: tf.Operation) -> None:
            if not self._is_looking and self._culprit.may_be(op):
                self._look(heap)

        raise_watchers().append(lambda location: self._look(heap) if location == self._culprit.location else None)
        with tracing.watching_operations(on_operation):
            return super()._complete(args, kwargs, heap)

    def _find_overwritten(self, heap: Snapshot) -> set[tuple[int, object]]:
        """The store that would overwrite a value may lie past the failure."""
        return set()

    def _look(self, heap: Snapshot) -> None:
        self._is_looking = True
        for trace in enclosing_traces():
            catchers = filter(None, open_catchers()[trace is self._root :])
            self._has_cleanup |= any(not each.handlers or each.catches(self._failure) for each in catchers)
            if trace is self._root:
                self._states.append({key: x for key, x in heap.changes().items() if type(x[0]) is not Uses})
                if len(self._states) == 1:
                    self._early_stores = stores_for(heap, self._early, heap.name_of)
        self._is_looking = False

    def run(self) -> Specialization:
        whole, states, stores = super().run(), self._states, self._early_stores
        if self._has_cleanup and (whole.stores or any(states)):
            raise self._culprit.refusal("a handler, a `finally` or the end of a `with` would run next")
        if (whole.stores and not states) or not all(_is_same(each, states[0]) for each in states):
            raise self._culprit.refusal("it cannot be told which of them came first")
        graph, inputs = whole.concrete.graph, list[tf.Tensor]()
        operations = None if self._early.arenas else _recomputable(self._early.tensors, graph)
        if operations is None:
            names = ", ".join(dict.fromkeys(f"`{store.name}`" for store in stores))
            raise self._culprit.refusal(f"what it stored in {names} cannot be computed again")

        def finish(filling: Filling) -> None:
            for store in stores:
                store.run(filling)

        name = self.options.name
        concrete = functions.traced(name, lambda: _copied(operations, self._early.tensors, graph, inputs), inputs, {})
        made = Specialization(concrete, whole.guard, finish, Options(name, jit_compile=False, is_local=False))
        made.first_call, made.single_use = whole.first_call, whole.single_use
        return made


def _is_same(a: Places, b: Places) -> bool:
    return a.keys() == b.keys() and all(same_contents(a[key][1], b[key][1]) for key in a)


def _source(tensor: tf.Tensor) -> tf.Tensor:
    """What a region has captured. The run has been in that region, so its operations need no condition."""
    while tf.is_symbolic_tensor(tensor) and tensor.op.type == "Placeholder":
        outer = next((outer for inner, outer in tracing.captured_pairs(tensor.graph) if inner is tensor), None)
        if outer is None:
            break
        tensor = outer
    return tensor


def _recomputable(tensors: Sequence[tf.Tensor], graph: tf.Graph) -> list[tf.Operation] | None:
    """The operations that give the tensors, in order. None if they could give other values than in the failed run."""

    def producers(values: Sequence[tf.Tensor]) -> list[tf.Operation]:
        return [each.op for each in map(_source, values) if tf.is_symbolic_tensor(each)]

    found = list(walk(producers(tensors), lambda op: producers(op.inputs)))
    if any(op.type == "Placeholder" and op.graph is not graph for op in found):
        return None
    effects = _effects(found) - {"Assert"}
    may_assign = _effects(graph.get_operations(), tf.resource) - {*_READS, "IteratorGetNext"}
    if effects.difference(_READS) or (effects and may_assign):
        return None
    return sorted(found, key=lambda op: (_depth(op.graph), tracing.position_of(op.outputs[0])))


def _effects(operations: Sequence[tf.Operation], operand: tf.DType | None = None) -> set[str]:
    """The types of the stateful ones among these and inside them, or of those that take such an operand."""
    leaves = (inner for op in operations for inner in tracing.operations_in(op) if not tracing.regions_of(inner))
    stateful = filter(tracing.is_stateful, leaves)
    return {op.type for op in stateful if operand is None or any(each.dtype == operand for each in op.inputs)}


def _depth(graph: tf.Graph) -> int:
    return 1 + _depth(graph.outer_graph) if graph.building_function else 0


def _copied(
    operations: Sequence[tf.Operation], tensors: Sequence[tf.Tensor], graph: tf.Graph, inputs: list[tf.Tensor]
) -> list[tf.Tensor]:
    """Makes the operations again in the present graph, which takes the inputs that `graph` takes."""
    arguments = graph.inputs[: len(graph.structured_input_signature[0])]
    inputs += [tf.raw_ops.Placeholder(dtype=each.dtype, shape=each.shape) for each in arguments]
    copies = {id(old): new for old, new in zip(arguments, inputs, strict=True)}

    def copy_of(tensor: tf.Tensor) -> tf.Tensor:
        return copies.get(id(source := _source(tensor)), source)

    for op in operations:
        if op.type != "Placeholder":
            made = tracing.copy_operation(op, list(map(copy_of, op.inputs)))
            copies.update(zip(map(id, op.outputs), made.outputs, strict=True))
    return [tf.identity(copy_of(each)) for each in tensors]
