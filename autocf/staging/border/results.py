"""Turns staged values into what the function's caller, or a library that called it, can take."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors import Location
from autocf.errors.staging import MISMATCH, NEEDS_VALUE
from autocf.lowering.regions import is_symbolic
from autocf.staging.balancer.records import SHOWN
from autocf.staging.control.sources import Source
from autocf.staging.expressions.tensors import as_tensor
from autocf.staging.journal import containers, instances
from autocf.staging.trace import active, refusal
from autocf.staging.values.choice import Choice, Missing, Stale, choose, narrow, options_of, split, where
from autocf.staging.values.run import SEQUENCES, has_run
from autocf.staging.values.shape import is_live
from autocf.staging.values.truth import may_be_missing
from autocf.staging.values.weak import Weak, insist, is_number, kind_of

_TENSOR_LIKE = (str, bytes, np.ndarray, np.generic, tf.Tensor)


def settled(value: Any) -> Any:
    """What is returned. A structure that holds nothing staged is given back itself."""
    settler = _Settler()
    result = settler.settle(value, "the result", frozenset())
    if settler.mismatches:
        raise refusal(MISMATCH, ";\n".join(cause for cause, _ in settler.mismatches), settler.mismatches[0][1])
    return result


class _Settler:
    """Goes on after a mismatch, so that one message has them all."""

    def __init__(self) -> None:
        self.mismatches: list[tuple[str, Location | None]] = []

    def settle(self, value: Any, place: str, seen: frozenset[int]) -> Any:
        kind = type(value := narrow(value))
        if kind is Weak:
            return value.settled()
        if kind is Choice:
            return self._choice(value, place)
        if kind is Stale:
            value._refuse()
        if is_live(value) or has_run(value):
            return as_tensor(value)
        if isinstance(value, Source) or (kind is str and SHOWN.search(value)):
            raise refusal(NEEDS_VALUE, "this result needs values that only the run will know")
        if id(value) in seen or id(value) in active().snapshots[0].seen:
            return value
        if isinstance(value, tuple):
            parts = self._contents(tuple(value), place, seen)
            return value if containers.same_contents(parts, value) else tuple.__new__(kind, parts)
        is_record = instances.is_own(kind) and instances.is_plain(kind) and containers.kind_of(kind)
        if isinstance(value, (*SEQUENCES, dict)) or is_record:
            containers.write(value, self._contents(containers.read(value), place, seen | {id(value)}))
        return value

    def _contents(self, contents: Any, place: str, seen: frozenset[int]) -> Any:
        if type(contents) is tuple:
            return tuple(self.settle(part, f"{place}[{number}]", seen) for number, part in enumerate(contents))
        if type(contents) is not dict:
            return contents
        absent = {name: part for name, part in contents.items() if may_be_missing(part)}
        self.mismatches += [(f"{place} has {name!r} on some paths only", x.autocf_origin) for name, x in absent.items()]
        return {name: self.settle(x, f"{place}[{name!r}]", seen) for name, x in contents.items() if name not in absent}

    def _choice(self, choice: Choice, place: str) -> Any:
        """A result has one structure and dtype. What is unbound on some paths raises there."""
        origin, is_none = choice.autocf_origin, where(choice, lambda option: option is None)
        if origin in active().loop_locations and is_none is not False:
            # A None that a loop was to replace is seldom still there, so only those inputs are refused.
            cause = "a graph cannot return None on some inputs only, and this loop left None"
            insist(~is_none, f"{cause}. Instead: start from a tensor.", location=origin)
            others = [pair for pair in options_of(choice) if pair[1] is not None]
            return self.settle(choose(others, origin), place, frozenset())
        present = [option for _, option in options_of(choice) if type(option) is not Missing]
        is_tensor_like = all(is_number(x) or isinstance(x, _TENSOR_LIKE) or instances.is_variable(x) for x in present)
        dtypes = {x.dtype for x in present if isinstance(x, tf.Tensor)}
        dtype = dtypes.pop() if len(dtypes) == 1 else None
        result = split(choice, lambda x: as_tensor(x, dtype) if is_tensor_like else self.settle(x, place, frozenset()))
        if type(result := narrow(result)) is Choice:
            kinds = " and ".join(dict.fromkeys(_described(option, origin) for option in present))
            self.mismatches.append((f"{place} differs by path, between {kinds}", origin))
        return result


def _described(value: Any, origin: Location | None) -> str:
    if isinstance(value, tf.Tensor):
        name = f"a tensor of {value.dtype.name}"
    elif isinstance(value, tuple):
        name = f"a tuple of {len(value)}"
    else:
        name = "None" if value is None else f"a Python {(kind_of(value) if is_number(value) else type(value)).__name__}"
    tensors = (getattr(leaf, "autocf_model", leaf) for leaf in tf.nest.flatten(value) if is_symbolic(leaf))
    steps = [step for tensor in tensors if is_symbolic(tensor) for step in tensor.op.traceback or ()]
    lines = [Location(step.filename, step.lineno) for step in steps if origin and step.filename == origin.file]
    return f"{name} (from {lines[-1]})" if lines else name
