"""Keeps the gradients of variables right in a loaded SavedModel.

There, TensorFlow no longer knows the type of a variable inside a loop, so it cannot make zeros for it. An inner loop
then gives the variable no gradient, and a branch whose other arm does not read it fails. Reads that get a gradient of
zeros leave nothing for TensorFlow to make.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import tensorflow as tf

from autocf.lowering.regions import is_symbolic, root_of
from autocf.tf_private import backprop, execution, tracing


def is_float_variable(handle: tf.Tensor) -> bool:
    """One that a branch or loop has picked may be padding, which must not be read."""
    if is_symbolic(handle) and (handle.op.type != "Placeholder" or root_of(handle.graph) is not handle.graph):
        return False
    held = execution.held_type(handle) if handle.dtype == tf.resource else None
    return bool(held and (held[0].is_floating or held[0].is_complex))


def reads_of(handles: Iterable[tf.Tensor], users: Sequence[tf.Graph]) -> list[tf.Tensor]:
    """A whole read of a variable that is gathered from would copy it, so that one gives no rows."""
    if not (held := [(handle, kind) for handle in handles if (kind := execution.held_type(handle))]):
        return []
    inside = (inner for graph in users for op in graph.get_operations() for inner in tracing.operations_in(op))
    gathered = [execution.held_type(op.inputs[0]) for op in inside if op.type == "ResourceGather"]
    with backprop.unrecorded():
        return [
            tf.raw_ops.ResourceGather(resource=handle, indices=tf.zeros([0], tf.int32), dtype=kind[0])
            if kind in gathered
            else tf.raw_ops.ReadVariableOp(resource=handle, dtype=kind[0])
            for handle, kind in held
        ]
