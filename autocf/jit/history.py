"""What the calls of one function have shown about its values, and so which of them to promote next."""

from __future__ import annotations

import zlib
from collections import deque
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.jit.origins import KWARGS, Access, Origin, values_along
from autocf.jit.promotion import (
    ARRAYS,
    NUMBER_KINDS,
    AppendedList,
    ArrayInput,
    ConvertedInput,
    DictInput,
    ListInput,
    NumberInput,
    Promotion,
    TensorInput,
    TextInput,
    Unread,
    is_tensor_like,
    item_like,
    spec_of,
)
from autocf.objects.classes import LONG, is_plain_class
from autocf.objects.protocol import held_by, storage
from autocf.staging.heap.threads import sharing
from autocf.staging.trace import Generalized
from autocf.tf_private.execution import EagerTensor
from autocf.tf_private.functions import serial_number

# A value is promoted when it differs for this many traces. A flag or a short last batch is not.
_CHANGES = 3
_MOST_SHAPES = 8
Plan = dict[Origin, Promotion]


class History:
    def __init__(self, relaxes_after: int | None = _CHANGES) -> None:
        """`relaxes_after` is the number of shapes after which a size that differs becomes unknown."""
        self._relaxes_after = relaxes_after
        self._values: dict[Origin, set[Hashable]] = {}
        self._specs: dict[Origin, list[tf.TypeSpec]] = {}
        # A promotion is a guess. It fails where Python itself needs the value, as for a number of layers.
        self._failed: set[tuple[Origin, Promotion]] = set()
        self._proven: set[tuple[Origin, Promotion]] = set()
        self._tries_one_at_a_time = False
        self.generalized: Generalized = {}
        # Whether a trace without guesses returned a list whose length a tensor decides.
        self.returns_dynamic_list = False

    def note(self, origin: Origin, value: object) -> None:
        if len(seen := self._values.setdefault(origin, set())) < _CHANGES:
            seen.add(_summary(value))
        if is_tensor_like(value) or (isinstance(value, ARRAYS) and value.dtype.kind in "biufcOSU"):
            specs = self._specs.setdefault(origin, [])
            if (spec := spec_of(value)) not in specs:
                specs[:] = [*specs[-_MOST_SHAPES:], spec]

    def guesses(self, root: Access, value: object, given: Plan) -> Plan:
        """For the values under a root. `given` holds those that are inputs anyway."""
        plan: Plan = {}
        for origin in sorted((each for each in {*self._values, *given} if each[0] == root), key=len):
            if any(origin[:end] in plan for end in range(1, len(origin))):
                continue
            try:
                found = values_along(origin, value)[-1]
            except (LookupError, TypeError, AttributeError):
                continue
            self.note(origin, found)
            options = self._wider(origin, found, given[origin]) if origin in given else self._options(origin, found)
            if sharing().has_others and isinstance(found, (dict, set, np.ndarray)):
                # A stand-in takes its place for all threads, and they could not use it.
                continue
            if isinstance(found, dict) and any(each[: len(origin)] == origin for each in given):
                # Its tensors are inputs already, each under its own key.
                continue
            if guess := next((each for each in options if (origin, each) not in self._failed), None):
                plan[origin] = guess
        return plan

    def roots(self) -> list[Access]:
        """The objects that are still alive, and under which values are watched."""
        for origin in [each for each in self._values if each[0].kind == "object" and each[0].key.get() is None]:
            del self._values[origin]
            self._specs.pop(origin, None)
        return list(dict.fromkeys(origin[0] for origin in self._values if origin[0].kind == "object"))

    def limited(self, plan: Plan) -> Plan:
        """After several guesses have failed together, only one new guess is made in each trace."""
        new = [pair for pair in plan.items() if pair not in self._proven]
        return dict(pair for pair in plan.items() if pair not in new[1:]) if self._tries_one_at_a_time else plan

    def succeeded(self, plan: Plan) -> None:
        self._proven.update(plan.items())

    def failed(self, plan: Plan) -> None:
        suspects = [pair for pair in plan.items() if pair not in self._proven]
        if not suspects:
            self._proven.difference_update(suspects := list(plan.items()))
        if len(suspects) == 1:
            self._failed.update(suspects)
        else:
            self._tries_one_at_a_time = True

    def _wider(self, origin: Origin, value: object, given: Promotion) -> Iterator[Promotion]:
        if isinstance(given, (TensorInput, ConvertedInput)):
            if (spec := self._relaxed(origin, value)) != given.spec and given.spec.is_subtype_of(spec):
                yield tensor_input(value, spec)

    def _options(self, origin: Origin, value: Any) -> Iterator[Promotion]:
        changes = len(self._values[origin])
        if is_tensor_like(value) and changes > 1:
            yield from (
                tensor_input(value, spec) for spec in dict.fromkeys([self._relaxed(origin, value), spec_of(value)])
            )
        elif changes < _CHANGES:
            return
        elif type(value) in NUMBER_KINDS and NumberInput(type(value)).accepts(value):
            yield NumberInput(type(value))
        elif isinstance(value, (list, deque)) and storage(value).blank:
            yield AppendedList(type(value), maxlen := getattr(value, "maxlen", None))
            if value and (item := item_like(value[0])):
                yield from filter(lambda each: each.accepts(value), [ListInput(type(value), maxlen, item)])
        elif issubclass(type(value), dict) and storage(value).blank and value and origin != KWARGS:
            key, item = map(item_like, next(iter(value.items())))
            if isinstance(key, (NumberInput, TextInput)) and key != NumberInput(float) and item:
                table = DictInput(type(value), getattr(value, "default_factory", None), key, item)
                yield from filter(lambda each: each.accepts(value), [table])
        elif type(value) is np.ndarray and value.ndim and value.dtype.kind in "biuf":
            specs = dict.fromkeys([self._relaxed(origin, value), spec_of(value)])
            yield from filter(lambda each: each.accepts(value), map(ArrayInput, specs))
        if changes >= _CHANGES:
            yield Unread()

    def _relaxed(self, origin: Origin, value: object) -> tf.TypeSpec:
        spec = spec_of(value)
        rank = getattr(getattr(spec, "shape", None), "rank", None)
        alike = [
            x
            for x in self._specs.get(origin, ())
            if getattr(getattr(x, "shape", None), "rank", None) == rank and spec.most_specific_common_supertype([x])
        ]
        is_varied = self._relaxes_after is not None and len(alike) >= self._relaxes_after
        return (is_varied and spec.most_specific_common_supertype(alike)) or spec


def tensor_input(value: object, spec: tf.TypeSpec) -> Promotion:
    return TensorInput.like(value, spec) if type(value) is EagerTensor else ConvertedInput(spec, type(value))


def _summary(value: object) -> Hashable:
    """Tells a value from the others that one place has held, and keeps none of them alive."""
    if type(value) is EagerTensor:
        return "tensor", serial_number(value)
    if isinstance(value, (list, tuple, deque, dict, set)):
        # The items of a short one are watched one by one.
        items = held_by(value) if len(value) > LONG else ()
        simple = (each for each in (*(value if isinstance(value, dict) else ()), *items) if item_like(each))
        return len(value), hash(tuple(map(_summary, simple)))
    if isinstance(value, (int, float, str, bytes, np.generic)):
        return type(value).__name__, repr(value)[:100]
    if isinstance(value, np.ndarray):
        return "array", zlib.crc32(value.tobytes())
    # A guard takes one plain object for another of its class.
    return id(type(value) if is_plain_class(type(value)) else value)
