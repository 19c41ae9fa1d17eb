"""What a call of a Keras layer keeps to itself. tests/dropin/test_keras_layers.py tests it in both packages."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

import tensorflow as tf

# The second is a property, over a list for each thread, in `tf_keras`.
LOSS_LISTS = ("_losses", "_eager_losses")

# Where a variable keeps what `trainable` gives.
TRAINABLE = "_trainable"
# Where a layer or module lists the layers inside it.
LAYER_LISTS = ("_layers", "_self_tracked_trackables")
_NO_SLOTS = ("_variables", "_trainable_variables", "_model_variables_moving_average", "_self_tracked_trackables")


def _imported(*paths: str) -> tuple[type, ...]:
    """Those of the classes whose module is imported. Importing Keras is slow, and until then it has no objects."""
    found = (
        getattr(sys.modules.get(module), name, None) for module, _, name in (path.rpartition(".") for path in paths)
    )
    return tuple(filter(None, found))


def variable_classes() -> tuple[type, ...]:
    return _imported("keras.src.backend.common.variables.Variable")


def saveable_classes() -> tuple[type, ...]:
    return _imported("keras.src.saving.keras_saveable.KerasSaveable")


def optimizer_classes() -> tuple[type, ...]:
    return _imported(
        "keras.src.optimizers.base_optimizer.BaseOptimizer", "tf_keras.src.optimizers.optimizer._BaseOptimizer"
    )


def configured_classes() -> tuple[type, ...]:
    """Keras' objects, besides the saveable ones, that keep options and functions for later."""
    paths = "losses.Loss", "regularizers.Regularizer", "optimizers.schedules.LearningRateSchedule"
    return _imported(
        "keras.src.ops.operation.Operation", *(f"{root}.{path}" for root in ("keras", "tf_keras") for path in paths)
    )


def coming_masks(frames: Iterable[FrameType]) -> list[object] | None:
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


def loss_lists(model: Any) -> list[list[object]]:
    """The lists that `add_loss` appends to, in a model and all its layers."""
    return [losses for layer in model._flatten_layers() for losses in own_loss_lists(layer)]


def own_loss_lists(layer: object) -> list[list[object]]:
    found = (getattr(layer, name, None) for name in LOSS_LISTS)
    return [losses for losses in found if isinstance(losses, list)]


def replaces_loss_lists(value: object) -> bool:
    """Whether it is a layer of `tf_keras`, whose call makes its lists of losses anew."""
    return isinstance(getattr(type(value), "_eager_losses", None), property)


@contextlib.contextmanager
def keeping_loss_lists(model: tf.Module) -> Iterator[None]:
    """The old lists take the new contents, as in Keras 3, so that a branch does not end with a choice of lists."""
    before = [(layer, layer._eager_losses) for layer in layers_of(model)]
    try:
        yield
    finally:
        for layer, losses in before:
            losses[:] = layer._eager_losses
            layer._thread_local._eager_losses = losses


def only_infers_shapes() -> bool:
    """Whether the graph being traced is one that Keras throws away."""
    return "scratch_graph" in getattr(tf.compat.v1.get_default_graph(), "name", "")


def slots_for(optimizer: Any, variable: tf.Variable) -> list[tf.Variable]:
    """The variables, such as moments, that a built optimiser updates together with this one."""
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    indexes = getattr(optimizer, "_trainable_variables_indices", None) or optimizer._index_dict
    lists = (value for name, value in vars(optimizer).items() if isinstance(value, list) and name not in _NO_SLOTS)
    slots = (each[indexes[optimizer._var_key(variable)]] for each in lists if len(each) == len(indexes))
    return [slot for slot in slots if hasattr(slot, "assign")]


def is_built(optimizer: object) -> bool:
    return bool(getattr(optimizer, "built", False) or getattr(optimizer, "_built", False))


def tf_variable(value: object) -> tf.Variable:
    """The one inside a Keras variable. Any other value is given back."""
    return vars(value)["_value"] if isinstance(value, variable_classes()) else value
