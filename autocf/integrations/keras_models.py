"""Converts a Keras layer or model at the methods where Keras starts to trace it. What they reach follows by itself."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import MethodType, ModuleType

import tensorflow as tf

from autocf import loader
from autocf.errors import AutocfError
from autocf.tf_private import substitution

Method = Callable[..., object]
# `autocf.convert` or `autocf.function`, which lie in a higher layer.
Decorator = Callable[..., Method]

_TRACED = "call", "train_step", "test_step", "predict_step", "compute_loss", "compute_metrics"
_STEPS = "train", "test", "predict"


def keras_of(target: object) -> ModuleType | None:
    """The Keras package of which this is a layer or a model."""
    packages = filter(None, map(sys.modules.get, loader.KERAS_PACKAGES))
    return next((keras for keras in packages if isinstance(target, keras.layers.Layer)), None)


def convert_layer(layer: tf.Module, keras: ModuleType, convert: Decorator, function: Decorator) -> None:
    """Changes this instance alone, and neither its class nor its sublayers."""
    is_model = isinstance(layer, keras.Model)
    # These run the user's functions from Keras' own methods.
    holds_functions = is_model or isinstance(layer, keras.layers.Lambda)
    for name in _TRACED if is_model else ("call",):
        method = getattr(layer, name)
        if isinstance(method, MethodType) and (holds_functions or not loader.is_library_module(method.__module__)):
            # Keras' `__setattr__` would track it.
            vars(layer)[name] = convert(method)
    if is_model and keras is sys.modules.get("keras"):
        for name in (f"make_{step}_function" for step in _STEPS):
            vars(layer).setdefault(name, functools.partial(_make_step, getattr(layer, name), function))


def forget_steps(model: tf.Module) -> None:
    """Makes the model trace its steps again."""
    for name in (f"{step}_function" for step in _STEPS):
        if getattr(model, name, None) is not None:
            setattr(model, name, None)


def _make_step(make: Method, function: Decorator, *args: object, **kwargs: object) -> object:
    def step_function(step: Method, jit_compile: bool | None = None, **options: object) -> Method:
        by_keras: Method = substitution.tf_function(step, jit_compile=jit_compile, **options)
        return _CompiledStep(by_keras, function(step, jit_compile=True, **options)) if jit_compile else by_keras

    with substitution.replaced_by(step_function):
        return make(*args, **kwargs)


class _CompiledStep:
    """A step under `jit_compile=True`. Keras compiles it, unless it holds a check, such as that of `experts[choice]`.

    XLA drops checks, so such a step is refused while Keras traces it. `autocf.function` can carry a failure out.
    """

    def __init__(self, by_keras: Method, by_autocf: Method) -> None:
        self.current, self.by_autocf = by_keras, by_autocf

    def __call__(self, *args: object) -> object:
        if self.current is not self.by_autocf:
            try:
                return self.current(*args)
            except AutocfError:
                self.current = self.by_autocf
        return self.current(*args)
