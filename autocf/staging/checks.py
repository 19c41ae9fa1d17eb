"""Run-time checks for the inputs on which a graph cannot give eager's answer."""

from __future__ import annotations

import tensorflow as tf

from autocf.errors import AutocfError, Location
from autocf.errors.raised import envelope
from autocf.staging.trace import here

# Names the operations of ours that never fail where a handler of the user's would have gone on.
ACCOUNTED = "accounted"


def insist(
    condition: tf.Tensor, message: str, kind: type[Exception] = AutocfError, location: Location | None = None
) -> tf.Operation:
    """Ends a run that a graph cannot answer. No handler sees the error, for eager code would not meet it."""
    location = location or here()
    before, after = envelope(kind, location) if location else (f"{kind.__name__}: ", "")
    return tf.raw_ops.Assert(condition=condition, data=[tf.constant(before + message + after)], name=ACCOUNTED)
