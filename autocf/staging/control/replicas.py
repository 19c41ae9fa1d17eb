"""Replicas of a strategy meet, to add gradients, only in the graph that they began in: never in a branch or guard."""

from __future__ import annotations

import tensorflow as tf

from autocf.errors import AutocfError
from autocf.errors.staging import REPLICAS_MEET
from autocf.staging.trace import active, refusal
from autocf.tf_private import tracing


def may_meet_later() -> bool:
    """Whether a guard opened here would keep the replicas from meeting."""
    is_replica = tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context()
    return bool(is_replica and tracing.default_graph() is active().graph)


def failed_meeting(error: RuntimeError) -> AutocfError | None:
    if "`merge_call` called while defining a new graph" not in str(error) or tracing.default_graph() is active().graph:
        return None
    return refusal(REPLICAS_MEET, "the replicas must meet here, but a tensor decides whether each gets this far")
