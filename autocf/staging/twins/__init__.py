"""Staged twins: what converted code calls in place of a builtin or a library's function.

On plain values each does as the original does. Importing a module of this package adds its twins to the table.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from autocf.staging.twins import (  # noqa: F401
    collections,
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
from autocf.staging.twins.table import TWINS


def twin_of(function: Any) -> Callable[..., Any] | None:
    if type(function) is operator.itemgetter:
        return operator_module.item_getter(function)
    if (found := TWINS.get(id(function))) is not None:
        return found
    return methods.twin_of(function) or shapes.twin_of(function) or tensorflow.twin_of(function)
