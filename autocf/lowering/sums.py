"""Steers sums round a fault in TensorFlow's graph optimiser.

Grappler turns `x + x` into `2 * x`. If `x` comes straight from the `Switch` that begins a branch or loop, it ties the 2
to the other side of the condition, and the result is silently an empty tensor. So a region's inputs, and the gradients
of its outputs, reach a sum only through an operation that Grappler must keep.
"""

from __future__ import annotations

import functools
from typing import Any

import tensorflow as tf

from autocf.tf_private import tracing

_SUMS = ("AddV2", "Add", "AddN")
# Grappler may find that these leave an operand as it is, as in `x - 0`.
_MAY_VANISH = {*_SUMS, *"Identity Sub Mul RealDiv Pow Neg Cast Reshape BroadcastTo Sum StridedSlice Squeeze".split()}

# An operation, and the position of one of its inputs.
Edge = tuple[tf.Operation, int]


def shield_inputs(graph: tracing.Graph) -> None:
    reaching: dict[tf.Operation, Edge] = {}
    exposed: dict[Edge, None] = {}
    for op in (op for op in graph.get_operations() if op.type in _MAY_VANISH):
        found = (
            (op, place) if tensor.op.type == "Placeholder" else reaching.get(tensor.op)
            for place, tensor in enumerate(op.inputs)
        )
        operands = [edge for edge in found if edge]
        if len(operands) == 1 or (operands and op.type in _SUMS):
            # One operand of a sum may go unshielded, for then it equals no other.
            *others, reaching[op] = operands
            exposed.update(dict.fromkeys(others))
    shields: dict[str, tf.Tensor] = {}
    for op, place in exposed:
        tensor = op.inputs[place]
        if tensor.name not in shields:
            shields[tensor.name] = tracing.kept_identity(tensor)
        tracing.set_input(op, place, shields[tensor.name])


def shield_gradients(outputs: list[tf.Tensor]) -> None:
    for op in {tensor.op for tensor in outputs if tensor.dtype.is_floating or tensor.dtype.is_complex}:
        tracing.wrap_gradient(op, lambda gradient: functools.partial(_shielded, gradient))


def _shielded(gradient: Any, op: tf.Operation, *incoming: Any) -> Any:
    return gradient(op, *(tracing.kept_identity(x) if isinstance(x, tf.Tensor) else x for x in incoming))
