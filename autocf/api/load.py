"""`load`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from autocf.jit.owned_graphs import compile_calls


def load(
    export_dir: str | os.PathLike[str],
    tags: Iterable[str] | None = None,
    options: tf.saved_model.LoadOptions | None = None,
) -> Any:
    """`tf.saved_model.load`, after which functions that loop run as native code. Anyone may have saved the model."""
    loaded = tf.saved_model.load(export_dir, tags, options)
    holders = tf.train.TrackableView(loaded).descendants()
    members = [
        member for holder in holders for member in tf.nest.flatten(list(getattr(holder, "__dict__", {}).values()))
    ]
    functions = [*members, *loaded.signatures.values()]
    for concrete in (each for function in functions for each in getattr(function, "concrete_functions", [function])):
        if isinstance(concrete, tf.types.experimental.ConcreteFunction):
            compile_calls(concrete)
    return loaded
