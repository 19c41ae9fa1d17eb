"""The end of a `tf.data` iterator is a `StopIteration` in eager and an `OutOfRangeError` under `tf.function`."""

from __future__ import annotations

import tensorflow as tf


class EndOfSequence(tf.errors.OutOfRangeError, StopIteration):
    """Callers that were written for either catch it."""


def exhausted(error: tf.errors.OpError) -> EndOfSequence | None:
    if type(error) is tf.errors.OutOfRangeError and "End of sequence" in error.message:
        return EndOfSequence(error.node_def, error.op, error.message)
    return None
