"""Finds staged values that would outlive the trace, or be read by code that cannot tell what they stand for.

A promoted value is only a guess, which a refusal takes back. So under guesses the rules can be stricter.
"""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.loader import is_library
from autocf.lowering.regions import is_symbolic
from autocf.objects.classes import functions_in, is_own, own_bases
from autocf.objects.instances import read_named
from autocf.objects.protocol import held_by, walk
from autocf.objects.records import function_parts
from autocf.staging.heap.names import names_in, usage
from autocf.staging.trace import enclosing_traces, refusal
from autocf.staging.values.staged import Staged, is_staged


def has_guesses() -> bool:
    return any([trace.has_guesses for trace in enclosing_traces()])


def staged_in(value: object) -> Iterator[object]:
    """The staged values and symbolic tensors to which an object that the call has made leads."""

    def links(each: object) -> list[object]:
        if id(each) in usage().lasting:
            # A list or dict of the caller's may itself be a stand-in.
            return held_by(each) if isinstance(each, (list, dict, deque)) and has_guesses() else []
        if isinstance(each, (ModuleType, tf.Graph, tf.Variable)) or _is_of_the_run(each):
            return []
        is_leaf = isinstance(each, type) and not is_own(each)
        return function_parts(each) if type(each) is FunctionType else [] if is_leaf else gc.get_referents(each)

    return filter(_is_of_the_run, walk([value], links))


def _is_of_the_run(value: object) -> bool:
    return not isinstance(value, (list, tuple, dict)) and is_staged(value)


def escapes(value: object) -> bool:
    """For an object that is kept as it is. A symbolic tensor in it may be there for its shape, or for nothing."""
    is_strict = has_guesses()
    return any(is_strict or not is_symbolic(each) for each in staged_in(value))


def refuse_guesses_in(roots: Iterable[object]) -> None:
    """Before functions run as they are written. They would find a stand-in, and `isinstance` would tell."""
    names, roots = set[str](), list(roots)

    def links(value: object) -> Iterable[object]:
        if type(value) is FunctionType:
            if is_library(value):
                return [vars(value).get("__wrapped__")]
            names.update(names_in(value.__code__).loaded)
            return [*function_parts(value), *usage().globals_of(value.__code__, value.__globals__)]
        if isinstance(value, type):
            members = (x for name, x in vars(value).items() if is_own(value) and (name in names or name[:2] == "__"))
            return [each for member in members for each in (member, *functions_in(member))]
        is_by_name = is_own(type(value)) and not isinstance(value, (list, tuple, dict))
        return [*read_named(value, names).values(), *own_bases(type(value))] if is_by_name else held_by(value)

    count = -1
    while has_guesses() and count < (count := len(names)):
        if any(isinstance(each, Staged) for each in walk(roots, links)):
            raise refusal(NEEDS_VALUE, "code that is not converted reads a promoted value")
