"""The code for each kind of operation. To add one, write a function under `@rule`, and a case in test_rules.py."""

from __future__ import annotations

import tensorflow as tf

from autocf.backends.native.indices import SMALL
from autocf.backends.native.rules import calls, checks, draws, elementwise, indexing, linalg, lists, reductions, shapes  # noqa: F401
from autocf.backends.native.rules.table import RULES, Rule, is_native
from autocf.program import Operation

__all__ = ["is_constant_time", "is_native", "rule_for"]

_LOOKUPS = {"Assert", "GatherNd", "GatherV2", "StridedSlice", "TensorListGetItem", "TensorListSetItem"}


def rule_for(operation: Operation) -> Rule | None:
    """None if the operation calls its kernel."""
    notes = vars(operation)
    if "rule" not in notes:
        on_lists = any(value.dtype == tf.variant for value in operation.outputs)
        found = (
            None
            if "_opaque" in operation.attributes
            else (on_lists and lists.ON_WHOLE_LISTS.get(operation.kind)) or RULES.get(operation.kind)
        )
        fits = found and (found.any_type or all(map(is_native, (*operation.inputs, *operation.outputs))))
        notes["rule"] = found if found and fits and found.takes(operation) else None
    rule: Rule | None = notes["rule"]
    return rule


def is_constant_time(operation: Operation) -> bool:
    """Whether it compiles to a few instructions."""
    touched = operation.outputs if operation.kind in _LOOKUPS else (*operation.inputs, *operation.outputs)
    return rule_for(operation) is not None and all(x.size is not None and x.size <= SMALL for x in touched)
