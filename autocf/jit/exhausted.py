"""The end of a `tf.data` iterator is a `StopIteration` in eager and an `OutOfRangeError` under `tf.function`."""

from __future__ import annotations

import tensorflow as tf

from autocf.tf_private import tracing


class EndOfSequence(tf.errors.OutOfRangeError, StopIteration):
    """Callers that were written for either catch it."""


def exhausted(error: tf.errors.OpError, graph: tf.Graph) -> EndOfSequence | None:
    is_drawn = type(error) is tf.errors.OutOfRangeError and any(
        "GetNext" in node.op for node in tracing.all_operations(graph)
    )
    return EndOfSequence(error.node_def, error.op, error.message) if is_drawn else None
