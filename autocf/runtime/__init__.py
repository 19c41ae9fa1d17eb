"""What converted code calls, as `cf`. Files that `autocf convert` wrote rely on every name here.

Each operator acts as plain Python, unless this thread is tracing: then it hands over to its namesake in staging.
"""

from autocf.runtime import yielding
from autocf.runtime.expressions import and_, both, bound, check, either, eq, if_exp, in_, is_, ne, not_, or_
from autocf.runtime.patterns import match_class, match_mapping, match_sequence, matched
from autocf.runtime.statements import for_, if_, run, try_, while_, with_
from autocf.runtime.values import (
    at,
    attr,
    call,
    class_body,
    dict_of,
    entries,
    formatted,
    into,
    into_attr,
    into_item,
    iter_,
    key,
    merge,
    percent,
    raised,
    set_of,
    shown,
    spread,
    tail,
    text,
    unpack,
    used,
)
from autocf.signals import BREAK, CONTINUE, Return

# fmt: off
__all__ = [
    "BREAK", "CONTINUE", "Return", "run", "if_", "while_", "for_", "try_", "with_", "yielding",
    "if_exp", "and_", "or_", "both", "either", "not_", "is_", "in_", "eq", "ne", "bound", "check",
    "call", "tail", "at", "attr", "into", "into_attr", "into_item", "key", "iter_", "unpack", "spread", "text", "shown",
    "raised", "merge", "used", "match_class", "match_mapping", "match_sequence", "matched",
    "class_body", "dict_of", "entries", "set_of", "formatted", "percent",
]
