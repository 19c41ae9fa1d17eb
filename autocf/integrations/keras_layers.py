"""What Keras reads after a layer's `call`, where it differs by path: masks, and the losses of `add_loss`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from itertools import dropwhile, takewhile
from types import FrameType, FunctionType
from typing import Any

import tensorflow as tf

from autocf.errors.staging import KERAS_LOSS, KERAS_MARK
from autocf.loader import is_library
from autocf.objects.classes import is_framework
from autocf.objects.protocol import write
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.boundary.effects import receiver_of
from autocf.overloads.boundary.hooks import CALL_SCOPES, RESULT_ADAPTERS, TRACE_FINISHERS
from autocf.overloads.syntax.tensors import as_tensor
from autocf.overloads.table import FINDERS, overload_of
from autocf.staging.balancer.annotated import ANNOTATIONS, annotations_of, readable, unreadable, with_annotations
from autocf.staging.balancer.join import joined_fields
from autocf.staging.control.splitting import split
from autocf.staging.heap.reach import Places
from autocf.staging.heap.snapshot import owner_of
from autocf.staging.trace import active, frames, is_users
from autocf.staging.values.dynamic_list import DynamicList, is_dynamic
from autocf.staging.values.staged import Poison
from autocf.staging.values.union import GuardedUnion
from autocf.tf_private import keras_calls

_NESTS = (tuple, list, dict)
_STEPS = ("train_step", "test_step", "predict_step")


def for_keras(result: object) -> object:
    """What converted code gives back to a library."""
    if joined_fields() and (model := _trained_model()) is not None:
        for losses in keras_calls.loss_lists(model):
            if any(type(loss) in (DynamicList, GuardedUnion) for loss in losses):
                write(losses, _totals(losses))
                joined_fields().pop(id(losses), None)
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


def _has_undecided_mask(value: object) -> bool:
    return isinstance(value, tf.Tensor) and type(annotations_of(value)[0]) is GuardedUnion


def _with_masks(outputs: list[object]) -> list[object]:
    """A layer that supports masking fills in a missing mask, but cannot see that one is missing on some paths."""
    coming = keras_calls.coming_masks(_callers())

    def filled(position: int, output: object) -> object:
        mask, logits = annotations_of(output)
        if coming is None:
            return with_annotations(output, (unreadable(mask, "_keras_mask"), logits))
        if position >= len(coming) or (fill := readable(coming[position])) is None:
            return output
        return with_annotations(output, (split(mask, lambda own: fill if own is None else own), logits))

    return [filled(position, each) if _has_undecided_mask(each) else each for position, each in enumerate(outputs)]


def _trained_model() -> tf.Module | None:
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
        and is_framework(method.__func__)
        and (method.__name__ == "compute_loss" or is_library(method.__self__.compute_loss.__func__))
    )


def _totals(losses: list[object]) -> tuple[object, ...]:
    def total(loss: object) -> object:
        return tf.reduce_sum(as_tensor([loss])) if type(loss) in (DynamicList, GuardedUnion) else loss

    return tuple(map(total, losses))


@contextlib.contextmanager
def totalled(model: tf.Module) -> Iterator[None]:
    """For the length of the block, each dynamic list among the model's losses is replaced by its sum."""
    before = [(losses, tuple(losses)) for losses in keras_calls.loss_lists(model)]
    try:
        for losses, _ in before:
            write(losses, _totals(losses))
        yield
    finally:
        for losses, contents in before:
            write(losses, contents)


def _call_scope(function: object, args: object) -> contextlib.AbstractContextManager[None] | None:
    if adds_losses(function):
        return totalled(receiver_of(function))
    layer = receiver_of(function) if getattr(function, "__name__", None) == "__call__" else function
    is_legacy = active().is_conditional and keras_calls.replaces_loss_lists(layer)
    return keras_calls.keeping_loss_lists(layer) if is_legacy else None


def seal_losses(places: Places) -> None:
    """At the end of a trace. Keras empties these lists at each call, so nothing outlives it but what Keras may read."""
    joined = joined_fields()
    for place, contents in places.values():
        is_layer = joined and type(contents) is dict and "_losses" in contents
        for losses in keras_calls.own_loss_lists(owner_of(place)) if is_layer else ():
            location = joined.pop(id(losses), {}).get(None)
            if keras_calls.only_infers_shapes():
                write(losses, tuple(loss for loss in losses if type(loss) not in (DynamicList, GuardedUnion)))
            elif any(type(loss) in (DynamicList, GuardedUnion) for loss in losses):
                cause = "code that is not converted reads a layer's losses, whose number a tensor decides here"
                write(losses, (Poison(location, (KERAS_LOSS, cause, location)),))


def _keras_overload(function: object) -> Callable[..., object] | None:
    """By name, since importing Keras is slow. Its functions that take a list of tensors do as TensorFlow's do."""
    if type(function) is not FunctionType or function.__module__ != "keras.src.ops.numpy":
        return None
    if (own := {"stack": overload_of(tf.stack), "concatenate": overload_of(tf.concat)}.get(function.__name__)) is None:
        return None

    def joined(*args: object, **kwargs: object) -> object:
        if args and is_dynamic(args[0]):
            return own(args[0], args[1] if args[1:] else kwargs.get("axis", 0))
        return call_foreign(function, *args, **kwargs)

    return joined


for _name in ("mask", "logits"):
    _cause = f"Keras reads the {_name} of a tensor that has one on only some paths from here"
    ANNOTATIONS[f"_keras_{_name}"] = KERAS_MARK, _cause
FINDERS.append(_keras_overload)
CALL_SCOPES.append(_call_scope)
RESULT_ADAPTERS.append(for_keras)
TRACE_FINISHERS.append(seal_losses)
