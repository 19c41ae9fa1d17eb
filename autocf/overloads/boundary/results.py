"""Turns staged values into what the function's caller, or a library that called it, can take."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors import Location
from autocf.errors.staging import MISMATCH, NEEDS_VALUE
from autocf.lowering.regions import is_symbolic
from autocf.objects.classes import is_own, is_plain_class, is_variable
from autocf.objects.protocol import Missing, blank_like, read, same_contents, storage, storage_of, write
from autocf.overloads.structures.sets import DynamicSet
from autocf.overloads.syntax.classes import class_of
from autocf.overloads.syntax.tensors import as_tensor, has_one_dtype, leaves_of, may_not_stack
from autocf.staging.checks import insist
from autocf.staging.control.graph_loop import loop_locations
from autocf.staging.control.sources import Source
from autocf.staging.control.splitting import split
from autocf.staging.heap.snapshot import root_snapshot
from autocf.staging.trace import TraceLocal, here, refusal
from autocf.staging.values.arrays import Scalar
from autocf.staging.values.dynamic_list import SEQUENCES, is_dynamic
from autocf.staging.values.shape import is_live
from autocf.staging.values.staged import Poison, Staged, TensorBacked, is_reference, loaded
from autocf.staging.values.string import is_string
from autocf.staging.values.table import has_table
from autocf.staging.values.text import has_mark
from autocf.staging.values.union import GuardedUnion, choose, may_be_missing, narrow, options_of, where
from autocf.staging.values.weak import Weak, is_number, is_numpy, kind_of

_TENSOR_LIKE = (TensorBacked, str, bytes, np.ndarray, np.generic, tf.Tensor)
# The lines that have asked a tape for gradients, some of which may be None on some paths.
gradient_locations: TraceLocal[set[Location | None]] = TraceLocal(set)
# Where a graph's result holds less than a direct call's would, on some inputs.
lossy_results: TraceLocal[list[Location | None]] = TraceLocal(list)
# Resources that must not be freed during the run. A direct call makes them outputs.
kept_resources: TraceLocal[list[tf.Tensor]] = TraceLocal(list)


def settled(value: object, keeps_unions: bool = False, keeps_shapes: bool = False) -> Any:
    """What is returned. A structure that holds nothing staged is given back itself.

    With `keeps_unions`, the caller builds the result after each run, so its structure may differ by path. With
    `keeps_shapes`, the result stays in this graph, where a library can take a shape of run-time sizes.
    """
    settler = _Settler(keeps_unions, keeps_shapes)
    result = settler.settle(value, "the result", frozenset())
    if settler.mismatches and not keeps_unions:
        raise refusal(MISMATCH, ";\n".join(cause for cause, _ in settler.mismatches), settler.mismatches[0][1])
    return result


def is_optional_gradient(value: object) -> bool:
    return type(value) is GuardedUnion and value.autocf_origin in gradient_locations()


class _Settler:
    """Goes on after a mismatch, so that one message has them all."""

    def __init__(self, keeps_unions: bool, keeps_shapes: bool) -> None:
        self.keeps_unions, self.keeps_shapes = keeps_unions, keeps_shapes
        self.mismatches: list[tuple[str, Location | None]] = []

    def settle(self, value: object, place: str, seen: frozenset[int]) -> object:
        kind = type(value := narrow(value))
        if kind is Weak:
            self._note_loss(value.kind is int and value.bits > 31)
            return value if self.keeps_unions and value.kind is int else value.settled()
        if kind is GuardedUnion:
            return self._choice(value, place)
        if isinstance(value, TensorBacked):
            return value.tensor
        if is_reference(value) and isinstance(value, Staged):
            return self.settle(loaded(value), place, seen) if not self.keeps_unions else value
        if is_reference(value) or has_table(value) or type(value) is DynamicSet:
            if not self.keeps_unions:
                cause = (
                    f"{place} is a {class_of(value).__name__} that lives in the graph, and only a direct call can give"
                )
                self.mismatches.append((f"{cause} that back. Return tensors or lists of its parts", here()))
            return value
        if issubclass(kind, Poison):
            value._refuse()
        if self.keeps_unions and (is_dynamic(value) or has_mark(value)):
            return value
        if (is_live(value) and not self.keeps_shapes) or is_dynamic(value):
            if is_dynamic(value) and any(map(is_string, leaves_of(value))) and not has_one_dtype(value):
                cause = f"{place} is a list of run-time length that mixes strings and numbers, so it is no tensor"
                raise refusal(MISMATCH, cause, remedy="return one list for the strings, and one for the numbers.")
            self._note_loss(is_dynamic(value) and may_not_stack(value))
            return as_tensor(value)
        if isinstance(value, Source) or has_mark(value):
            raise refusal(NEEDS_VALUE, "this result needs values that only the run will know")
        if id(value) in seen or id(value) in root_snapshot().seen:
            return value
        if isinstance(value, tuple):
            parts = self._contents(tuple(value), place, seen)
            return value if same_contents(parts, value) else tuple.__new__(type(value), parts)
        is_record = is_own(kind) and is_plain_class(kind) and storage_of(kind) and not self.keeps_unions
        if not isinstance(value, (*SEQUENCES, dict)) and not is_record:
            return value
        contents = self._contents(read(value), place, seen | {id(value)})
        if not same_contents(contents, read(value)):
            # An object that outlives the call may hold it too, and there a Python number stays one.
            value = blank_like(value) if self.keeps_unions and storage(value).blank else value
            write(value, contents)
        return value

    def _note_loss(self, is_lossy: bool) -> None:
        if is_lossy and not self.keeps_unions:
            lossy_results().append(here())

    def _contents(self, contents: object, place: str, seen: frozenset[int]) -> Any:
        if type(contents) is tuple:
            return tuple(self.settle(part, f"{place}[{number}]", seen) for number, part in enumerate(contents))
        if type(contents) is not dict:
            return contents
        absent = {name: part for name, part in contents.items() if may_be_missing(part)}
        self.mismatches += [(f"{place} has {name!r} on some paths only", x.autocf_origin) for name, x in absent.items()]
        return {
            name: x if name in absent else self.settle(x, f"{place}[{name!r}]", seen) for name, x in contents.items()
        }

    def _choice(self, union: GuardedUnion, place: str) -> object:
        """A result has one structure and dtype. What is unbound on some paths raises there."""
        origin, is_none = union.autocf_origin, where(union, lambda option: option is None)
        others = [pair for pair in options_of(union) if pair[1] is not None]
        if is_optional_gradient(union) and others and is_none is not False and not self.keeps_unions:
            # A graph must return a tensor, and has zeros on those paths.
            self._note_loss(True)
            return self.settle(choose(others, origin), place, frozenset())
        if origin in loop_locations() and is_none is not False and not self.keeps_unions:
            # A None that a loop was to replace is seldom still there, so only those inputs are refused.
            self._note_loss(True)
            cause = "a graph cannot return None on some inputs only, and this loop left None"
            insist(~is_none, f"{cause}. Instead: start from a tensor.", location=origin)
            return self.settle(choose(others, origin), place, frozenset())
        present = [option for _, option in options_of(union) if type(option) is not Missing]
        if not self.keeps_unions and all(type(x) is list for x in present):
            # Only their identities keep the lists apart, and no graph returns those.
            if type(joined := narrow(split(union, list))) is list:
                return self.settle(joined, place, frozenset())
        is_tensor_like = all(is_number(x) or isinstance(x, _TENSOR_LIKE) or is_variable(x) for x in present)
        dtypes = {tf.as_dtype(x.dtype) for x in present if isinstance(x, (tf.Tensor, Scalar)) or is_numpy(x)}
        dtype = dtypes.pop() if len(dtypes) == 1 else None
        result = split(union, lambda x: as_tensor(x, dtype) if is_tensor_like else self.settle(x, place, frozenset()))
        if type(result := narrow(result)) is GuardedUnion:
            kinds = " and ".join(dict.fromkeys(_described(option, origin) for option in present))
            self.mismatches.append((f"{place} differs by path, between {kinds}", origin))
        return result


def _described(value: object, origin: Location | None) -> str:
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
