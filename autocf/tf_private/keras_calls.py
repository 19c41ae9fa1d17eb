"""What a call of a Keras layer keeps to itself. tests/dropin/test_keras_layers.py tests it in both packages."""

from __future__ import annotations

from collections.abc import Iterable
from types import FrameType
from typing import Any

import tensorflow as tf

# The second is a property, over a list for each thread, in `tf_keras`.
LOSS_LISTS = ("_losses", "_eager_losses")


def coming_masks(frames: Iterable[FrameType]) -> list[Any] | None:
    """The masks that the innermost layer in these frames will give those of its flat outputs that have none.

    Empty if it gives none, and None if that cannot be told.
    """
    for frame in frames:
        if frame.f_code.co_name != "__call__" or not frame.f_globals["__name__"].endswith((".layer", ".base_layer")):
            continue
        names = frame.f_locals
        if not names["self"].supports_masking:
            return []
        if "previous_mask" in names and "call_spec" in names:
            return list(
                tf.nest.flatten(names["self"].compute_mask(names["call_spec"].first_arg, names["previous_mask"]))
            )
        if "input_masks" in names and "inputs" in names:
            return list(tf.nest.flatten(names["self"].compute_mask(names["inputs"], names["input_masks"])))
        return None
    return []


def layers_of(model: tf.Module) -> list[tf.Module]:
    """A layer or model, and all that are nested in it."""
    return list(model._flatten_layers())


def loss_lists(model: Any) -> list[list[Any]]:
    """The lists that `add_loss` appends to, in a model and all its layers."""
    return [losses for layer in model._flatten_layers() for losses in own_loss_lists(layer)]


def own_loss_lists(layer: Any) -> list[list[Any]]:
    found = (getattr(layer, name, None) for name in LOSS_LISTS)
    return [losses for losses in found if isinstance(losses, list)]


def only_infers_shapes() -> bool:
    """Whether the graph being traced is one that Keras throws away."""
    return "scratch_graph" in getattr(tf.compat.v1.get_default_graph(), "name", "")
