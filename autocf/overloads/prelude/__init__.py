"""Python's builtins and standard library, in plain Python.

This code is converted like the user's, and so works on all that the user's works on.
"""

from autocf.overloads.prelude import (
    comparisons,
    containers,
    dataclasses,
    heaps,
    integers,
    iterators,
    itertools,
    numpy,
    reductions,
    statistics,
    strings,
    tensor_array,
)

__all__ = [
    "comparisons",
    "containers",
    "dataclasses",
    "heaps",
    "integers",
    "iterators",
    "itertools",
    "numpy",
    "reductions",
    "statistics",
    "strings",
    "tensor_array",
]
