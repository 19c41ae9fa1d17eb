"""`enable`, `disable` and `convert_model`: autocf for code that does not mention it.

Nothing here imports TensorFlow or Keras before the user's program does, as it may set their environment first.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

import wrapt

from autocf.api.convert import convert
from autocf.loader import KERAS_PACKAGES, is_users_function

Model = TypeVar("Model")
Hook = Callable[[contextlib.ExitStack, ModuleType], None]

# Undoes each replacement. It is None while the switch is off.
_replacements: contextlib.ExitStack | None = None


def enable() -> contextlib.AbstractContextManager[object]:
    """Puts autocf in place of `tf.function`, and converts Keras' layers and `tf.data`'s functions, from now on.

    Call it before importing the code that it should reach: what is decorated or built already stays as it is.
    As `with autocf.enable():` it lasts for the block.
    """
    global _replacements
    block = contextlib.ExitStack()
    if _replacements is None:
        _replacements = contextlib.ExitStack()
        block.callback(disable)
        hooks = [(_replace_function, "tensorflow"), (_convert_dataset_functions, "tensorflow")]
        for hook, package in [*hooks, *((_convert_new_layers, package) for package in KERAS_PACKAGES)]:
            wrapt.register_post_import_hook(functools.partial(_if_still_on, hook, _replacements), package)
    return block


def disable() -> None:
    """Undoes `enable`. The functions and layers that were made meanwhile keep autocf."""
    global _replacements
    if _replacements is not None:
        _replacements.close()
        _replacements = None


def convert_model(model: Model) -> Model:
    """Converts a Keras model or layer in place, with its sublayers, steps, losses and metrics, and returns it.

    That covers `fit`, `evaluate`, `predict`, shape inference and export. Its class and its config do not change.
    """
    from autocf.integrations import keras_models
    from autocf.tf_private import keras_calls

    if (keras := keras_models.keras_of(model)) is None:
        raise TypeError(f"expected a Keras model or layer, not {model!r:.60}; `autocf.convert` takes a class")
    for layer in keras_calls.layers_of(model):
        _convert_layer(layer, keras)
        keras_models.forget_steps(layer)
    return model


def _convert_layer(layer: object, keras: ModuleType) -> None:
    from autocf.api.function import function
    from autocf.integrations import keras_models

    keras_models.convert_layer(layer, keras, convert, function)


def _if_still_on(hook: Hook, replacements: contextlib.ExitStack, package: ModuleType) -> None:
    """The switch may have gone off again before the package was imported."""
    if replacements is _replacements:
        hook(replacements, package)


def _replace(replacements: contextlib.ExitStack, owner: object, name: str, value: object) -> None:
    replacements.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _replace_function(replacements: contextlib.ExitStack, tensorflow: ModuleType) -> None:
    original: Callable[..., object] = tensorflow.function

    @functools.wraps(original)
    def switched(*args: object, **kwargs: object) -> object:
        from autocf.api.function import function

        # Keras' own functions count on nested XLA and on AutoGraph. The user's layers in them are converted anyway.
        is_keras = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] in KERAS_PACKAGES
        decorator: Callable[..., object] = original if is_keras else function
        return decorator(*args, **kwargs)

    # AutoGraph skips a function that has this attribute.
    vars(switched).update(autograph_info__=None)
    v1, v2 = tensorflow.compat.v1, tensorflow.compat.v2
    for module in {tensorflow, v1, v2, v1.compat.v1, v1.compat.v2, v2.compat.v1, v2.compat.v2}:
        _replace(replacements, module, "function", switched)


def _convert_dataset_functions(replacements: contextlib.ExitStack, tensorflow: ModuleType) -> None:
    """`tf.data` hands the function of a `map` or `filter` to AutoGraph itself, with no `tf.function` around it."""
    from autocf.tf_private.substitution import DatasetFunction

    init = DatasetFunction.__init__

    @functools.wraps(init)
    def converting(self: object, func: Callable[..., object], *args: object, **kwargs: object) -> None:
        init(self, convert(func) if is_users_function(func) else func, *args, **kwargs)

    _replace(replacements, DatasetFunction, "__init__", converting)


def _convert_new_layers(replacements: contextlib.ExitStack, keras: ModuleType) -> None:
    original = keras.layers.Layer.__init__

    @wrapt.decorator
    def converting(
        init: Callable[..., None], layer: object, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> None:
        init(*args, **kwargs)
        _convert_layer(layer, keras)

    _replace(replacements, keras.layers.Layer, "__init__", converting(original))
