"""Hides autocf's own frames from the traceback of a user's error."""

from __future__ import annotations

from types import FrameType, TracebackType

import tensorflow as tf

from autocf.errors import AutocfError
from autocf.staging.control.raising import is_deliberate, traceback_steps


def hide_frames(error: BaseException) -> None:
    """`tf.debugging.disable_traceback_filtering()` shows them, as it does TensorFlow's and Keras' own."""
    if not tf.debugging.is_traceback_filtering_enabled():
        return
    steps = list(traceback_steps(error))
    kept: TracebackType | None = None
    for step in reversed(steps):
        # A fault of ours keeps the line that raised it.
        is_origin = step is steps[-1] and not isinstance(error, AutocfError) and not is_deliberate(error)
        if is_origin or not _is_ours(step.tb_frame):
            kept = TracebackType(kept, step.tb_frame, step.tb_lasti, step.tb_lineno)
    error.__traceback__ = kept


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("autocf.")
