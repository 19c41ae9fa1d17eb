"""Promotion: a value that differs from call to call becomes an input of the graph, so one trace serves them all."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import tensorflow as tf

from autocf.lowering.regions import typed
from autocf.objects.classes import is_variable
from autocf.objects.protocol import blank_like, write
from autocf.staging.balancer.abstract import AbstractNumber, AbstractTensor
from autocf.staging.balancer.annotated import ANNOTATIONS
from autocf.staging.values.dynamic_list import DynamicList, Extent
from autocf.staging.values.staged import EarlierItems, Poison
from autocf.staging.values.weak import Weak, as_numpy
from autocf.tf_private import CompositeTensor, tracing
from autocf.tf_private.execution import EagerTensor
from autocf.tf_private.functions import scalar, tensor_type
from autocf.types import WEAK_DTYPES, Slot, dims_of

# Makes a placeholder of the graph.
NewInput = Callable[[tf.TensorSpec], tf.Tensor]
_INT64 = range(-(2**63), 2**63)


@dataclass(frozen=True)
class Promotion:
    """What stands for a value while tracing, and which values of later calls it stands for too."""

    def accepts(self, value: Any) -> bool:
        raise NotImplementedError

    def stand_in(self, value: Any, new_input: NewInput) -> object:
        raise NotImplementedError

    def feed(self, value: Any) -> Sequence[tf.Tensor]:
        """A tensor for each placeholder."""
        return ()


@dataclass(frozen=True)
class TensorInput(Promotion):
    spec: tf.TensorSpec
    # The tensors that a library has hung on it, such as a mask.
    annotations: tuple[tuple[str, tf.TensorSpec], ...] = ()

    @staticmethod
    def like(value: tf.Tensor, spec: tf.TensorSpec) -> TensorInput:
        found = ((name, getattr(value, name)) for name in ANNOTATIONS if hasattr(value, name))
        sized = (lambda x: x.shape) if spec.shape.is_fully_defined() else lambda x: [None] * x.shape.rank
        return TensorInput(
            spec, tuple((name, tf.TensorSpec(sized(x), x.dtype)) for name, x in found if tf.is_tensor(x))
        )

    @functools.cached_property
    def _sizes(self) -> tuple[int, int | None, list[tuple[int, int]]]:
        shape = self.spec.shape
        known = [] if shape.rank is None else [(axis, size) for axis, size in enumerate(shape) if size is not None]
        return self.spec.dtype.as_datatype_enum, shape.rank, known

    def accepts(self, value: object) -> bool:
        if type(value) is not EagerTensor:
            return False
        (dtype, shape), (wanted, rank, known) = tensor_type(value), self._sizes
        if dtype != wanted or rank not in (None, len(shape)) or any(shape[axis] != size for axis, size in known):
            return False
        specs, found = dict(self.annotations), ((name, getattr(value, name, None)) for name in ANNOTATIONS)
        return all(x is None if name not in specs else TensorInput(specs[name]).fits(x) for name, x in found)

    def fits(self, value: object) -> bool:
        return type(value) is EagerTensor and bool(self.spec.is_compatible_with(value))

    def stand_in(self, value: tf.Tensor, new_input: NewInput) -> tf.Tensor:
        tensor = new_input(self.spec)
        for name, spec in self.annotations:
            setattr(tensor, name, new_input(spec))
        return tensor

    def feed(self, value: tf.Tensor) -> Sequence[tf.Tensor]:
        return [value, *(getattr(value, name) for name, _ in self.annotations)]

    def __str__(self) -> str:
        return str(Slot(self.spec.dtype, dims_of(self.spec.shape)))


@dataclass(frozen=True)
class ConvertedInput(Promotion):
    """A composite tensor, or a NumPy argument, which becomes a tensor as it does under `tf.function`."""

    spec: tf.TypeSpec
    kind: type

    def accepts(self, value: object) -> bool:
        return type(value) is self.kind and bool(spec_of(value).is_subtype_of(self.spec))

    def stand_in(self, value: object, new_input: NewInput) -> object:
        return tf.nest.map_structure(new_input, self.spec, expand_composites=True)

    def feed(self, value: object) -> Sequence[tf.Tensor]:
        return (
            [tf.constant(value)] if isinstance(value, ARRAYS) else list(tf.nest.flatten(value, expand_composites=True))
        )

    def __str__(self) -> str:
        return self.kind.__name__


@dataclass(frozen=True)
class ConstantTensor(Promotion):
    """A small integer tensor that gives a shape, which XLA must know when it compiles."""

    spec: tf.TensorSpec
    content: bytes

    def accepts(self, value: object) -> bool:
        return TensorInput(self.spec).fits(value) and cast(tf.Tensor, value).numpy().tobytes() == self.content

    def stand_in(self, value: tf.Tensor, new_input: NewInput) -> tf.Tensor:
        return tf.constant(value.numpy())

    def __str__(self) -> str:
        return "the same integers"


@dataclass(frozen=True)
class NumberInput(Promotion):
    kind: type

    def accepts(self, value: object) -> bool:
        return type(value) is self.kind and (self.kind is not int or value in _INT64)

    def stand_in(self, value: object, new_input: NewInput) -> object:
        kind = NUMBER_KINDS[self.kind]
        return as_numpy(Weak(new_input(tf.TensorSpec([], WEAK_DTYPES[kind])), kind), kind is not self.kind)

    def feed(self, value: float) -> Sequence[tf.Tensor]:
        return (scalar(value, WEAK_DTYPES[NUMBER_KINDS[self.kind]]),)

    def __str__(self) -> str:
        return f"any {self.kind.__name__}"


@dataclass(frozen=True)
class Unread(Promotion):
    """For a value that the call names, but only replaces or passes on."""

    def accepts(self, value: object) -> bool:
        return True

    def stand_in(self, value: object, new_input: NewInput) -> object:
        return Poison(None)

    def __str__(self) -> str:
        return "not read"


@dataclass(frozen=True)
class AppendedList(Promotion):
    """For a list that the call only appends to. One poison stands for all the items that it has."""

    kind: type
    maxlen: int | None

    def accepts(self, value: object) -> bool:
        return type(value) is self.kind and getattr(value, "maxlen", None) == self.maxlen

    def stand_in(self, value: object, new_input: NewInput) -> object:
        made = blank_like(value)
        write(made, [EarlierItems(None)])
        return made

    def __str__(self) -> str:
        return "only appended to"


@dataclass(frozen=True)
class ListInput(AppendedList):
    """A list of any length, whose items are all numbers of one kind, or all tensors of one type."""

    item: NumberInput | TensorInput

    def accepts(self, value: Any) -> bool:
        return super().accepts(value) and all(map(self.item.accepts, value))

    def stand_in(self, value: Any, new_input: NewInput) -> object:
        item = self.item
        element = (
            AbstractNumber(item.kind)
            if isinstance(item, NumberInput)
            else AbstractTensor(Slot(item.spec.dtype, dims_of(item.spec.shape)))
        )
        (slot,) = element.slots
        rows = new_input(tf.TensorSpec([None, *slot.shape], slot.dtype))
        buffer = typed(tracing.lists.tensor_list_from_tensor(rows, slot.shape), Slot(tf.variant, (), slot))
        made = blank_like(value)
        write(made, [DynamicList(element, [buffer], 0, tf.shape(rows)[0], Extent(None, None))])
        return made

    def feed(self, value: Sequence[object]) -> Sequence[tf.Tensor]:
        if isinstance(self.item, NumberInput):
            return [tf.constant(np.array(value, WEAK_DTYPES[self.item.kind].as_numpy_dtype))]
        return [tf.stack(list(value)) if value else tf.zeros([0, *self.item.spec.shape], self.item.spec.dtype)]

    def __str__(self) -> str:
        return f"any number of {self.item}"


ARRAYS = np.ndarray, np.generic
NUMBER_KINDS: dict[type, type] = {int: int, float: float, np.int64: int, np.float64: float}


def spec_of(value: Any) -> tf.TypeSpec:
    if isinstance(value, ARRAYS):
        return tf.TensorSpec(value.shape, tf.string if value.dtype.kind in "OSU" else value.dtype)
    return tf.TensorSpec(value.shape, value.dtype) if isinstance(value, tf.Tensor) else tf.type_spec_from_value(value)


def is_tensor_like(value: object) -> bool:
    return type(value) is EagerTensor or (isinstance(value, CompositeTensor) and not is_variable(value))
