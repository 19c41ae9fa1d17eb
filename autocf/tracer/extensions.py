"""Importing these modules registers their overloads and hooks."""

# ruff: noqa: F401
from autocf.integrations import distribute, keras_layers, keras_optimizers
from autocf.overloads.arrays import methods as array_methods
from autocf.overloads.libraries import (
    caches,
    collections,
    context_variables,
    dataclasses,
    gradients,
    introspection,
    iterators,
    mappings,
    methods,
    numeric,
    operator_module,
    ordering,
    patterns,
    shapes,
    tensorflow,
    text,
)
from autocf.overloads.strings import methods as string_methods
from autocf.overloads.structures import boxes
from autocf.overloads.syntax import arithmetic, mixed_arithmetic, unions
