"""Replicas of a strategy meet, to add gradients, only in the graph that they began in: never in a region."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager
from typing import NoReturn

import tensorflow as tf

from autocf.errors.staging import REPLICAS_HANG, REPLICAS_MEET
from autocf.overloads.boundary.effects import receiver_of
from autocf.overloads.boundary.hooks import CALL_SCOPES
from autocf.overloads.boundary.raises import discharge
from autocf.overloads.boundary.results import kept_resources
from autocf.staging.balancer.outcomes import Path
from autocf.staging.control.blocks import RAISE_TAKERS
from autocf.staging.control.sources import ABANDONED_STREAMS
from autocf.staging.heap.access import expose
from autocf.staging.trace import active, refusal
from autocf.tf_private import replicas, tracing


def _is_replica() -> bool:
    return bool(tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context())


def _check_at_once(raised: Path) -> bool:
    """A continuation opened here would keep the replicas from meeting later."""
    if takes := _is_replica() and tracing.default_graph() in (active().graph, replicas.replica_graph()):
        discharge(raised, is_root=True)
    return takes


def _refuse_to_meet() -> NoReturn:
    raise refusal(REPLICAS_MEET, "the replicas must meet here, but a tensor decides whether each gets this far")


def _scope(function: object, args: tuple[object, ...]) -> AbstractContextManager[None] | None:
    if isinstance(receiver_of(function), tf.distribute.Strategy):
        # The replicas trace on threads of their own, where this trace does not see what they use.
        expose(args, unconverted=True)
    is_in_region = _is_replica() and tracing.default_graph() is not active().graph
    return replicas.before_a_failing_merge(_refuse_to_meet) if is_in_region else None


def _free_after_the_run(iterator: tf.data.Iterator) -> None:
    """The thread that frees a distributed iterator waits for each device's prefetch, which needs a thread too."""
    if not isinstance(iterator, tf.distribute.DistributedIterator):
        return
    handles = [each for each in tf.nest.flatten(iterator, expand_composites=True) if each.dtype == tf.resource]
    if active().is_direct and all(handle.graph is active().graph for handle in handles):
        kept_resources().extend(handles)
    # There is a handle for each device, and one for their source.
    elif _executor_threads() <= len(handles) - 1:
        raise refusal(REPLICAS_HANG, "TensorFlow can hang if it frees this distributed dataset before its end")


def _executor_threads() -> int:
    chosen = tf.config.threading.get_inter_op_parallelism_threads() or int(os.environ.get("TF_NUM_INTEROP_THREADS", 0))
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return int(chosen or cores)


ABANDONED_STREAMS.append(_free_after_the_run)
RAISE_TAKERS.append(_check_at_once)
CALL_SCOPES.append(_scope)
