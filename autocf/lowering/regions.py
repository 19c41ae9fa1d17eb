"""The graph of one branch or loop body, which can be left and entered again until its outputs are known."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager

import tensorflow as tf

from autocf.lowering.barriers import has_unknown_size, insert_gradient_barriers, insert_input_barriers, summed_output
from autocf.tf_private import backprop, control_flow, functions, tracing
from autocf.tf_private.emitting import Index, constant, emit, identity, new_list
from autocf.types import Slot

_DRAWS_IN_A_REGION = 1 << 12
_serials = itertools.count()


class _Entered(threading.local):
    def __init__(self) -> None:
        self.scopes: list[tuple[Region, AbstractContextManager[object]]] = []


_entered = _Entered()


def entered_regions() -> int:
    return len(_entered.scopes)


def leave_regions(depth: int) -> None:
    """Also those that an interrupt left open: TensorFlow insists on the order."""
    while len(_entered.scopes) > depth:
        _entered.scopes.pop()[1].__exit__(None, None, None)


class Region:
    def __init__(self, role: str = "branch") -> None:
        self.graph = control_flow.new_graph(role)
        self.graph.autocf_root = root_of(tracing.default_graph())
        self.graph.autocf_serial = next(_serials)
        _number_draws(self.graph)
        self.arguments: list[tf.Tensor] = []
        self._ordering = control_flow.ControlDependencies()
        with self:
            self._ordering.__enter__()

    def __enter__(self) -> Region:
        (scope := self.graph.as_default()).__enter__()
        _entered.scopes.append((self, scope))
        return self

    def __exit__(self, *error: object) -> None:
        depths = (depth for depth, (region, _) in enumerate(_entered.scopes) if region is self)
        leave_regions(max(depths, default=entered_regions()))

    def argument(self, slot: Slot) -> tf.Tensor:
        self.arguments.append(typed(emit("Placeholder", dtype=slot.dtype, shape=slot.dims), slot))
        return self.arguments[-1]

    def seal(self) -> None:
        """From now on the region's tensors reach the code after it only as outputs."""
        self.graph.autocf_sealed = True

    def finish(self, outputs: Sequence[tf.Tensor]) -> None:
        with self:
            insert_input_barriers(self.graph)
            own: dict[int, tf.Tensor] = {}
            for tensor in outputs:
                passes_through = getattr(tensor, "graph", None) is not self.graph or tensor.op.type == "Placeholder"
                # Its gradient must be behind a barrier before it is added to those of its other uses.
                is_summed = not passes_through and has_unknown_size(tensor) and tensor.consumers()
                tensor = summed_output(tensor) if is_summed else tensor
                # Two results of one node give it another's name in the definition, and its shapes in a SavedModel.
                is_renamed = not passes_through and tensor.value_index and not tracing.regions_of(tensor.op)
                tensor = identity(tensor) if passes_through or is_summed or is_renamed or id(tensor) in own else tensor
                own[id(tensor)] = tensor
            if tracing.has_effects(self.graph):
                self._ordering.__exit__(None, None, None)
                self.graph.control_outputs.extend(self._ordering.ops_which_must_run)
                self.graph.collective_manager_ids_used = self._ordering.collective_manager_ids_used
        for op in self.graph.get_operations():
            if op.type == "IdentityN":
                backprop.wrap_gradient(op, lambda gradient: functools.partial(backprop.with_outer_captures, gradient))
        insert_gradient_barriers(list(own.values()))
        control_flow.set_signature(self.graph, self.arguments, list(own.values()))


def _number_draws(graph: tf.Graph) -> None:
    """Gives each region a range of seeds of its own, so that its draws repeat no others."""
    if graph.seed is not None:
        root = graph.autocf_root
        root.autocf_regions = getattr(root, "autocf_regions", 0) + 1
        functions.number_draws_from(graph, functions.next_draw(root) + root.autocf_regions * _DRAWS_IN_A_REGION)


def root_of(graph: tf.Graph) -> tf.Graph:
    """The nearest enclosing graph that is not one of our regions."""
    return getattr(graph, "autocf_root", graph)


def is_symbolic(value: object) -> bool:
    return isinstance(value, tracing.SymbolicTensor)


def is_visible(tensor: tf.Tensor, before: Region | None = None) -> bool:
    """With `before`, the regions that were begun after that one count as sealed."""
    if not is_symbolic(tensor):
        return True
    is_later = before is not None and getattr(tensor.graph, "autocf_serial", -1) > before.graph.autocf_serial
    return not is_later and not getattr(tensor.graph, "autocf_sealed", False)


def encloses_here(tensor: tf.Tensor) -> bool:
    """Whether the tensor is of the present graph or one round it, and not of a region beside it."""
    graph = tracing.default_graph()
    while is_symbolic(tensor) and graph is not None and graph is not tensor.graph:
        graph = getattr(graph, "outer_graph", None)
    return graph is not None


def typed(tensor: tf.Tensor, slot: Slot) -> tf.Tensor:
    """Notes on the tensor what we know of it."""
    if slot.element:
        tensor.autocf_element = slot.element
    elif tensor.shape != slot.shape:
        tensor.set_shape(slot.shape)
    return tensor


def padding(slot: Slot, reserved: Index = 0) -> tf.Tensor:
    """A value for a slot that nothing reads on this path."""
    if slot.element:
        return new_list(slot.element.dtype, slot.element.dims, reserved)
    if slot.dtype == tf.variant:
        return tf.raw_ops.OptionalNone()
    if slot.dtype == tf.resource:
        return tf.raw_ops.FakeParam(dtype=slot.dtype, shape=[])
    if slot.dims == () and slot.dtype in (tf.bool, tf.int32, tf.int64, tf.float32, tf.float64):
        return constant(False if slot.dtype == tf.bool else 0, slot.dtype)
    return tf.zeros([size or 0 for size in slot.dims or ()], slot.dtype, name="padding")
