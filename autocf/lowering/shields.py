"""Shields branches and loops from two faults of Grappler, TensorFlow's graph optimiser. Both give wrong answers.

- It turns `x + x` into `2 * x`. If `x` comes straight from the `Switch` that begins a region, it ties the 2 to the
  other side of the condition, and the result is an empty tensor.
- What an operation demands of an unknown size, as `tf.unstack(x, 2)` does, it takes for true outside the region too.

So a region's inputs, and its outputs' gradients, pass an operation that Grappler must keep and cannot see through.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from autocf.tf_private import tracing

SUMS = ("AddV2", "Add", "AddN")
# Grappler may find that these leave an operand as it is, as in `x - 0`.
MAY_VANISH = {*SUMS, *"Identity Sub Mul RealDiv Pow Neg Cast Reshape BroadcastTo Sum StridedSlice Squeeze".split()}
MAY_VANISH |= {"SelectV2", "Slice", "Snapshot", "StopGradient", "Tile", "Transpose"}

# An operation, and the position of one of its inputs.
Edge = tuple[tf.Operation, int]


def shield_inputs(graph: tracing.Graph) -> None:
    if tracing.in_xla_context():
        return
    shields: dict[str, tf.Tensor] = {}
    for op, place in dict.fromkeys([*_exposed_sizes(graph), *_exposed_operands(graph)]):
        tensor = op.inputs[place]
        if tensor.name not in shields:
            shields[tensor.name] = tracing.opaque_identity(tensor)
        tracing.set_input(op, place, shields[tensor.name])


def _exposed_sizes(graph: tracing.Graph) -> Iterator[Edge]:
    for tensor in (op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"):
        if not tensor.shape.is_fully_defined() and tensor.dtype not in (tf.variant, tf.resource):
            for op in filter(_may_demand_size, tensor.consumers()):
                yield from ((op, place) for place, each in enumerate(op.inputs) if each is tensor)


def _may_demand_size(op: tf.Operation) -> bool:
    """An inner region shields itself."""
    if op.type in ("GatherV2", "StridedSlice"):
        return not op.outputs[0].shape.is_fully_defined()
    return not op.type.endswith(("If", "While")) and op.type not in ("Shape", "Size", "Rank")


def _exposed_operands(graph: tracing.Graph) -> Iterator[Edge]:
    reaching: dict[tf.Operation, Edge] = {}
    for op in (op for op in graph.get_operations() if op.type in MAY_VANISH):
        found = (
            (op, place) if tensor.op.type == "Placeholder" else reaching.get(tensor.op)
            for place, tensor in enumerate(op.inputs)
        )
        operands = [edge for edge in found if edge]
        if len(operands) == 1 or (operands and op.type in SUMS):
            # One operand of a sum may go unshielded, for then it equals no other.
            *others, reaching[op] = operands
            yield from others


def shield_gradients(outputs: list[tf.Tensor]) -> None:
    for op in {tensor.op for tensor in outputs if tensor.dtype.is_floating or tensor.dtype.is_complex}:
        tracing.wrap_gradient(op, lambda gradient: functools.partial(_shielded, gradient))


def _shielded(gradient: Any, op: tf.Operation, *incoming: Any) -> Any:
    return gradient(op, *map(_hidden, incoming))


def _hidden(gradient: Any) -> Any:
    is_exposed = isinstance(gradient, tf.Tensor) and gradient.dtype != tf.variant and not tracing.in_xla_context()
    return tracing.opaque_identity(gradient) if is_exposed else gradient
