"""`If` and `While` operations."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import tensorflow as tf

from autocf.lowering.barriers import has_unknown_size, hide_size, is_differentiable
from autocf.lowering.regions import Region, padding, root_of, typed
from autocf.lowering.saved_gradients import is_float_variable, reads_of
from autocf.tf_private import backprop, control_flow, structures, tracing
from autocf.tf_private.emitting import Index, constant, emit, plus
from autocf.types import Slot

_INDEX = Slot(tf.int32)


def lower_branch(
    test: tf.Tensor,
    regions: Sequence[Region],
    slots: Sequence[Slot],
    outputs: Sequence[Sequence[object]],
    resolve: Callable[[tf.Tensor], tf.Tensor],
    name: str,
) -> list[tf.Tensor]:
    """`outputs` holds, for each region, a tensor, a Python constant or None (padding) for each slot."""
    if not slots and not any(tracing.has_effects(region.graph) or _may_fail(region) for region in regions):
        return []
    graphs = [region.graph for region in regions]
    captured = {id(x): x for graph in graphs for x in tracing.captures(graph)} if control_flow.is_in_a_loop() else {}
    variables = list(filter(is_float_variable, captured.values()))
    for region, values in zip(regions, outputs, strict=True):
        # A continuation is traced beside the one that comes to hold it.
        region.graph.outer_graph = tracing.default_graph()
        region.graph.autocf_padded = {number for number, value in enumerate(values) if value is None}
        with region:
            tensors = [as_tensor(value, slot) for value, slot in zip(values, slots, strict=True)]
            for number in [number for number, slot in enumerate(slots) if variables and _has_gradient(slot)][:1]:
                tensors[number] = typed(backprop.tied(tensors[number], reads_of(variables, graphs)), slots[number])
            # A function needs an output for its gradient to be built.
            region.finish(tensors or [constant(False, tf.bool)])
    inputs = [_distinct(map(resolve, tracing.captures(graph))) for graph in graphs]
    gates = {id(tensor): _gate(tensor) for own in inputs for tensor in own if _is_float_list(tensor)}
    inputs = [[gates.get(id(tensor), tensor) for tensor in own] for own in inputs]
    results = control_flow.build_if(test, graphs, inputs, _unique(name))
    return [typed(result, slot) for result, slot in zip(results, slots, strict=False)]


def _unique(name: str) -> str:
    """Among all regions: Grappler names a node that it moves out of one after it, and fails on equal names.

    A suffix `_1` would be one that a function's definition also gives,
    and a SavedModel would mix up the two nodes' shapes.
    """
    root = root_of(tracing.default_graph())
    root.autocf_names = counts = getattr(root, "autocf_names", None) or collections.Counter()
    counts[name] += 1
    return name if counts[name] == 1 else f"{name}.{counts[name] - 1}"


def _has_gradient(slot: Slot) -> bool:
    return is_differentiable(slot.element or slot)


def _is_float_list(tensor: tf.Tensor) -> bool:
    return hasattr(tensor, "autocf_element") and is_differentiable(tensor.autocf_element)


def _gate(items: tf.Tensor) -> tf.Tensor:
    """TensorFlow fails, or hangs, on adding up a list's gradients if only some of them say what they hold."""
    return backprop.with_gradient(items, partial(structures.declaring_items, dtype=items.autocf_element.dtype))


def _distinct(tensors: Iterable[tf.Tensor]) -> list[tf.Tensor]:
    """TensorFlow feeds only one of two parameters that are given the same tensor."""
    found: dict[int, tf.Tensor] = {}
    for tensor in tensors:
        tensor = tf.identity(tensor) if id(tensor) in found else tensor
        found[id(tensor)] = tensor
    return list(found.values())


def _may_fail(region: Region) -> bool:
    return any(op.type not in ("Const", "Placeholder") for op in region.graph.get_operations())


def as_tensor(value: Index | None, slot: Slot) -> tf.Tensor:
    if value is None:
        return padding(slot)
    if isinstance(value, tf.Tensor):
        return value
    return (constant if isinstance(value, int) else tf.constant)(value, slot.dtype)


class LoopBody(Region):
    """The body of a `While`. `index` counts its iterations, and `state` holds a placeholder for each slot."""

    def __init__(self, slots: Sequence[Slot], count: tf.Tensor | None) -> None:
        super().__init__("body")
        self.slots, self.count = list(slots), count
        with self:
            # TensorFlow's own counter and bound come first; the gradient reads them.
            self.index, self.bound, *self.state = map(self.argument, [_INDEX, _INDEX, *slots])

    def add_slot(self, slot: Slot) -> tf.Tensor:
        """One more, after all others."""
        self.slots.append(slot)
        return self.argument(slot)

    def lower(
        self,
        initial: Sequence[object],
        final: Sequence[object],
        going: int | None,
        parallel_iterations: int,
        name: str,
        resolve: Callable[[tf.Tensor], tf.Tensor],
    ) -> list[tf.Tensor]:
        """Runs while `index < count`, if there is a count, and the slot at `going` holds, if there is one."""
        test = Region("test")
        with test:
            index, bound, *state = map(test.argument, [_INDEX, _INDEX, *self.slots])
            conditions = [] if self.count is None else [emit("Less", index, bound)]
            conditions += [] if going is None else [state[going]]
            test.finish([emit("LogicalAnd", *conditions) if len(conditions) > 1 else conditions[0]])
        with self:
            self.finish([plus(self.index, 1), self.bound, *map(as_tensor, final, self.slots)])
        start = [constant(0, tf.int32), constant(-1, tf.int32) if self.count is None else self.count]
        start += map(_entering, initial, self.slots)
        results = control_flow.build_while(start, test.graph, self.graph, parallel_iterations, _unique(name), resolve)
        passed_on = zip(tracing.captures(self.graph), results[2 + len(self.slots) :], strict=False)
        reads = reads_of(
            [x for own, x in passed_on if control_flow.is_in_a_loop() and is_float_variable(own)], [self.graph]
        )
        results = [
            typed(backprop.tied(result, reads) if _has_gradient(slot) else result, slot)
            for result, slot in zip(results[2:], self.slots, strict=False)
        ]
        return [hide_size(result) if has_unknown_size(result) else result for result in results]


def _entering(value: Index | None, slot: Slot) -> tf.Tensor:
    """The loop's gradient is a loop too, and leaves where this enters."""
    tensor = as_tensor(value, slot)
    return hide_size(tensor) if has_unknown_size(slot) and is_differentiable(tensor) else tensor
