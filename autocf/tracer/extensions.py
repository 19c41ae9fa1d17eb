"""Importing these modules registers their overloads and hooks."""

# ruff: noqa: F401
from autocf.integrations import distribute, keras_layers, keras_optimizers
from autocf.overloads.libraries import (
    caches,
    collections,
    dataclasses,
    gradients,
    introspection,
    iterators,
    methods,
    numeric,
    operator_module,
    ordering,
    patterns,
    shapes,
    tensorflow,
    text,
)
from autocf.overloads.syntax import arithmetic, mixed_arithmetic, unions
