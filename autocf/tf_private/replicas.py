"""The threads on which the replicas of a strategy trace."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

import tensorflow as tf
from tensorflow.python.distribute import distribute_lib, mirrored_run

from autocf.tf_private.tracing import default_graph


def replica_graph() -> tf.Graph | None:
    """The graph in which this thread's replica began, and can meet the others."""
    thread = threading.current_thread()
    return vars(thread)["graph"] if isinstance(thread, mirrored_run._MirroredReplicaThread) else None


@contextlib.contextmanager
def before_a_failing_merge(fail: Callable[[], None]) -> Iterator[None]:
    """Calls `fail` if this thread's replica is to meet the others in another graph than the one it began in."""
    replica, thread = distribute_lib.get_replica_context(), threading.current_thread()
    is_replaced = isinstance(thread, mirrored_run._MirroredReplicaThread) and "_merge_call" not in vars(replica)
    merge = replica._merge_call

    def checked(*args: object) -> object:
        if default_graph() is not thread.graph:  # type: ignore[attr-defined]
            fail()
        return merge(*args)

    if is_replaced:
        replica._merge_call = checked
    try:
        yield
    finally:
        if is_replaced:
            del replica._merge_call
