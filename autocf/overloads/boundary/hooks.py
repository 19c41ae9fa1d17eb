"""Where an integration takes part in a call across the boundary."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from autocf.staging.heap.reach import Places

# Each is given the callee and its arguments, and may give a scope for the call.
CALL_SCOPES: list[Callable[[Callable[..., object], tuple[object, ...]], AbstractContextManager[None] | None]] = []
# Each adapts what converted code gives back to a library.
RESULT_ADAPTERS: list[Callable[[object], object]] = []
# Each sees the lasting places when the outermost converted call has returned.
TRACE_FINISHERS: list[Callable[[Places], None]] = []
