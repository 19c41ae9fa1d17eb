"""What Keras reads after a layer's `call`, where it differs by path: masks, and the losses of `add_loss`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from types import FrameType
from typing import Any

import tensorflow as tf

from autocf.errors.staging import KERAS_LOSS
from autocf.loader import is_library
from autocf.staging.balancer import marks
from autocf.staging.expressions.tensors import as_tensor
from autocf.staging.journal import containers, instances
from autocf.staging.journal.reach import Places
from autocf.staging.trace import active, frames, is_users
from autocf.staging.values.choice import Choice, Stale, split
from autocf.staging.values.run import Run
from autocf.tf_private import keras_calls

_NESTS = (tuple, list, dict)
_STEPS = ("train_step", "test_step", "predict_step")


def for_keras(result: Any) -> Any:
    """What converted code gives back to a library."""
    if active().joined and (model := _trained_model()) is not None:
        for losses in keras_calls.loss_lists(model):
            if any(type(loss) in (Run, Choice) for loss in losses):
                containers.write(losses, _totals(losses))
                active().joined.pop(id(losses), None)
    outputs = tf.nest.flatten(result) if type(result) in _NESTS else [result]
    if not any(map(_has_undecided_mask, outputs)):
        return result
    filled = _with_masks(outputs)
    return tf.nest.pack_sequence_as(result, filled) if type(result) in _NESTS else filled[0]


def _callers() -> Iterator[FrameType]:
    """The library's frames that called the converted function."""
    return takewhile(lambda frame: not is_users(frame), dropwhile(is_users, dropwhile(_is_ours, frames())))


def _is_ours(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith("autocf."))


def _has_undecided_mask(value: Any) -> bool:
    return isinstance(value, tf.Tensor) and type(marks.of(value)[0]) is Choice


def _with_masks(outputs: list[Any]) -> list[Any]:
    """A layer that supports masking fills in a missing mask, but cannot see that one is missing on some paths."""
    coming = keras_calls.coming_masks(_callers())

    def filled(position: int, output: Any) -> Any:
        mask, logits = marks.of(output)
        if coming is None:
            return marks.marked(output, (marks.unreadable(mask, "mask"), logits))
        if position >= len(coming) or (fill := marks.shown(coming[position])) is None:
            return output
        return marks.marked(output, (split(mask, lambda own: fill if own is None else own), logits))

    return [filled(position, each) if _has_undecided_mask(each) else each for position, each in enumerate(outputs)]


def _trained_model() -> Any:
    """The model whose step is running, if the rest of the step does nothing with the losses but add them up."""
    outside = dropwhile(is_users, dropwhile(_is_ours, frames()))
    for frame in takewhile(lambda frame: not (is_users(frame) and "losses" in frame.f_code.co_names), outside):
        if frame.f_code.co_name in _STEPS:
            model = frame.f_locals.get("self")
            return model if not is_users(frame) and adds_losses(getattr(model, "compute_loss", None)) else None
    return None


def adds_losses(method: Any) -> bool:
    is_named = getattr(method, "__name__", None) in ("compute_loss", "_compute_loss") and hasattr(method, "__func__")
    return (
        is_named
        and instances.is_framework(method.__func__)
        and (method.__name__ == "compute_loss" or is_library(method.__self__.compute_loss.__func__))
    )


def _totals(losses: list[Any]) -> tuple[Any, ...]:
    def total(loss: Any) -> Any:
        return tf.reduce_sum(as_tensor([loss])) if type(loss) in (Run, Choice) else loss

    return tuple(map(total, losses))


@contextlib.contextmanager
def totalled(model: Any) -> Iterator[None]:
    """For the length of the block, each run of the model's losses is its sum."""
    before = [(losses, tuple(losses)) for losses in keras_calls.loss_lists(model)]
    try:
        for losses, _ in before:
            containers.write(losses, _totals(losses))
        yield
    finally:
        for losses, contents in before:
            containers.write(losses, contents)


def seal_losses(places: Places) -> None:
    """At the end of a trace. Keras empties these lists at each call, so nothing outlives it but what Keras may read."""
    joined = active().joined
    for layer, contents in places.values():
        is_layer = joined and type(contents) is dict and "_losses" in contents
        for losses in keras_calls.own_loss_lists(layer) if is_layer else ():
            location = joined.pop(id(losses), {}).get(None)
            if keras_calls.only_infers_shapes():
                containers.write(losses, tuple(loss for loss in losses if type(loss) not in (Run, Choice)))
            elif any(type(loss) in (Run, Choice) for loss in losses):
                cause = "code that is not converted reads a layer's losses, whose number a tensor decides here"
                containers.write(losses, (Stale(location, (KERAS_LOSS, cause, location)),))
