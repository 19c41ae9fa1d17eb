"""Puts barriers into the traced graph: operations that Grappler must keep and cannot see through.

`exposure.py` says why. The reader of programs drops them, and the writer puts back those still needed.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import tensorflow as tf

from autocf.lowering.exposure import exposed_operands
from autocf.tf_private import backprop, tracing
from autocf.tf_private.emitting import constant
from autocf.types import Slot


def insert_input_barriers(graph: tf.Graph) -> None:
    if tracing.in_xla_context():
        return
    nodes = [(op.type, op) for op in graph.get_operations()]
    arguments = [op.outputs[0] for kind, op in nodes if kind == "Placeholder"]
    barriers: dict[str, tf.Tensor] = {}
    exposed = dict.fromkeys(exposed_operands(nodes, arguments, has_unknown_size))
    if exposed and any(tracing.regions_of(op) for _, op in nodes):
        # Grappler moves operands into the branch that uses them, and crashes on one that is the next node after it.
        constant(False, tf.bool)
    for op, place in exposed:
        tensor = op.inputs[place]
        if tensor.name not in barriers:
            barriers[tensor.name] = _barrier(tensor)
        tracing.set_input(op, place, barriers[tensor.name])


def summed_output(tensor: tf.Tensor) -> tf.Tensor:
    """For a result of unknown size that its region also uses. In a saved graph, only this parts the two gradients."""
    return _barrier(tensor) if is_differentiable(tensor) and not tracing.in_xla_context() else tensor


def insert_gradient_barriers(outputs: list[tf.Tensor]) -> None:
    """The gradient of a region is a region too, and these are its inputs."""
    for op in {tensor.op for tensor in outputs if is_differentiable(tensor)}:
        backprop.wrap_gradient(op, lambda gradient: functools.partial(_behind_barriers, gradient))


def hide_size(tensor: tf.Tensor) -> tf.Tensor:
    """Parts the tensor's size from what comes after it, and its gradient's size from what comes before."""
    if tracing.in_xla_context():
        return tensor
    # Neither Grappler nor the gradient's Python folds a placeholder.
    sizes = tf.raw_ops.Shape(input=tensor)
    sizes = tracing.kept(tf.raw_ops.PlaceholderWithDefault(input=sizes, shape=sizes.shape))
    hidden = tf.raw_ops.BroadcastTo(input=tensor, shape=sizes)
    hidden.set_shape(tensor.shape)
    return tracing.kept(hidden)


def has_unknown_size(tensor: tf.Tensor | Slot) -> bool:
    return not tensor.shape.is_fully_defined() and tensor.dtype not in (tf.variant, tf.resource)


def is_differentiable(tensor: tf.Tensor) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def _barrier(tensor: tf.Tensor) -> tf.Tensor:
    if not has_unknown_size(tensor):
        return tracing.kept(tf.raw_ops.Identity(input=tensor))
    hidden = hide_size(tensor)
    backprop.wrap_gradient(hidden.op, lambda _: lambda op, gradient: [gradient, None])
    return hidden


def _behind_barriers(gradient: Callable[..., object], op: tf.Operation, *incoming: tf.Tensor | None) -> object:
    if not tracing.in_xla_context():
        incoming = tuple(_barrier(x) if isinstance(x, tf.Tensor) and x.dtype != tf.variant else x for x in incoming)
    return gradient(op, *incoming)
