"""Rewrites Python's control flow into branch functions and calls of `autocf.runtime`. Imports no TensorFlow."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

from autocf.errors import Location
from autocf.errors.source import TOO_LARGE
from autocf.frontend.analysis.bindings import bindings
from autocf.frontend.analysis.liveness import liveness
from autocf.frontend.analysis.scopes import scopes
from autocf.frontend.analysis.survey import survey
from autocf.frontend.rewrites.comprehensions import comprehensions
from autocf.frontend.rewrites.control_flow import control_flow
from autocf.frontend.rewrites.expressions import expressions
from autocf.frontend.rewrites.match import match
from autocf.frontend.rewrites.super_calls import super_calls
from autocf.frontend.rewrites.targets import targets
from autocf.passes import Sequence

# Each pass takes a `Unit` and changes its tree in place.
DATABASE = Sequence("frontend")
_PASSES = survey, super_calls, match, comprehensions, targets, scopes, liveness, bindings, expressions, control_flow
for _pass in _PASSES:
    DATABASE.register(_pass.__name__, _pass, "analysis" if ".analysis." in _pass.__module__ else "rewrite")
# These passes set `Function.changed`. After a user's pass, every function is taken to have changed.
BUILT_IN = DATABASE.select().names()

_FRAMES = 12_000
_lock = threading.RLock()


@contextlib.contextmanager
def within_limits(location: Location) -> Iterator[None]:
    """Gives a deep stack, and refuses beyond it: trees are walked by recursion, and each `elif` nests deeper."""
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _FRAMES))
        try:
            yield
        except (RecursionError, MemoryError):  # The parser reports its own limit as a MemoryError.
            raise TOO_LARGE("the code nests too deeply", location) from None
        finally:
            sys.setrecursionlimit(limit)
