"""Runs converted code that unconverted code has called. No exit and no staged value can pass the caller's frames."""

from __future__ import annotations

import functools
from collections.abc import Callable

from autocf.overloads.boundary.hooks import RESULT_ADAPTERS
from autocf.overloads.boundary.raises import discharge
from autocf.overloads.boundary.results import settled
from autocf.staging.balancer.outcomes import FALL, RAISE
from autocf.staging.control.blocks import Block
from autocf.staging.control.raising import open_catchers
from autocf.staging.trace import active
from autocf.staging.values.union import GuardedUnion


def behind_library(body: Callable[[], object], is_root: bool = False) -> object:
    trace = active()
    was_in_library, trace.in_library = trace.in_library, False
    open_catchers().append(None)
    try:
        outcome = Block([body]).run(lambda: _adapted(settled(body(), keeps_shapes=not is_root)), gives_value=True)
    finally:
        trace.in_library = was_in_library
        open_catchers().pop()
    if raised := outcome.get(RAISE):
        if FALL not in outcome and type(raised.payload) is not GuardedUnion:
            raised.apply()
            raise raised.payload
        discharge(raised, is_root)
    if FALL not in outcome:
        return None
    outcome[FALL].apply()
    return settled(outcome[FALL].payload, keeps_shapes=not is_root)


def _adapted(result: object) -> object:
    return functools.reduce(lambda value, adapt: adapt(value), RESULT_ADAPTERS, result)
