"""Promotion: a value that differs from call to call becomes an input of the graph, so one trace serves them all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import tensorflow as tf

from autocf.lowering import hash_index
from autocf.lowering.regions import typed
from autocf.objects.classes import is_variable
from autocf.objects.protocol import blank_like, write
from autocf.staging.balancer.abstract import AbstractBacked, AbstractNumber, AbstractTensor, AbstractValue
from autocf.staging.balancer.annotated import ANNOTATIONS
from autocf.staging.values.array_argument import as_array_argument
from autocf.staging.values.arrays import Array
from autocf.staging.values.dynamic_list import DynamicList, Extent
from autocf.staging.values.staged import ENTRIES, EarlierItems, Poison
from autocf.staging.values.table import Table
from autocf.staging.values.weak import Weak, as_numpy
from autocf.tf_private import CompositeTensor, structures
from autocf.tf_private.execution import EagerTensor
from autocf.tf_private.functions import scalar, tensor_type
from autocf.types import WEAK_DTYPES, Slot, dims_of

# Makes a placeholder of the graph.
NewInput = Callable[[tf.TensorSpec], tf.Tensor]
_INT64 = range(-(2**63), 2**63)


@dataclass(frozen=True)
class Promotion:
    """What stands for a value while tracing, and which values of later calls it stands for too."""

    def accepts(self, value: object) -> bool:
        raise NotImplementedError

    def stand_in(self, value: object, new_input: NewInput) -> object:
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

    @cached_property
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
        specs, found = dict(self.annotations), ((name, vars(value).get(name)) for name in ANNOTATIONS)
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
    # Whether to refuse the uses that tell an array from a tensor.
    is_watched: bool = True

    def accepts(self, value: object) -> bool:
        return type(value) is self.kind and bool(spec_of(value).is_subtype_of(self.spec))

    def stand_in(self, value: object, new_input: NewInput) -> object:
        made = tf.nest.map_structure(new_input, self.spec, expand_composites=True)
        return as_array_argument(made) if isinstance(value, ARRAYS) and self.is_watched else made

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
class TextInput(Promotion):
    """Only for the items of a list or dict."""

    def accepts(self, value: object) -> bool:
        # UTF-8 has no code for a lone surrogate, which is not printable either.
        return type(value) is str and value.isprintable()

    def __str__(self) -> str:
        return "any str"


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

    item: Item

    def accepts(self, value: Any) -> bool:
        return super().accepts(value) and all(map(self.item.accepts, value))

    def stand_in(self, value: object, new_input: NewInput) -> object:
        made = blank_like(value)
        write(made, [_column(self.item, new_input)[0]])
        return made

    def feed(self, value: Sequence[object]) -> Sequence[tf.Tensor]:
        return [_stacked(self.item, list(value))]

    def __str__(self) -> str:
        return f"any number of {self.item}"


@dataclass(frozen=True)
class DictInput(Promotion):
    """A dict of any size, whose keys are all integers or all strings, and whose values are as those of a list input."""

    kind: type
    default_factory: object
    key: NumberInput | TextInput
    item: Item

    def accepts(self, value: Any) -> bool:
        is_alike = type(value) is self.kind and getattr(value, "default_factory", None) is self.default_factory
        return is_alike and all(map(self.key.accepts, value)) and all(map(self.item.accepts, value.values()))

    def stand_in(self, value: object, new_input: NewInput) -> object:
        (keys, rows), (values, _) = _column(self.key, new_input), _column(self.item, new_input)
        digest = (lambda key: hash_index.of_string(key, 0)) if type(self.key) is TextInput else hash_index.of_integer
        digests = tf.map_fn(digest, rows, fn_output_signature=tf.TensorSpec([4], tf.int64))
        index = hash_index.filled(hash_index.EMPTY_INDEX, digests, tf.ones_like(rows, tf.bool))
        write(made := blank_like(value), {ENTRIES: Table((keys,), (values,), index)})
        return made

    def feed(self, value: dict[object, object]) -> Sequence[tf.Tensor]:
        return [_stacked(self.key, list(value)), _stacked(self.item, list(value.values()))]

    def __str__(self) -> str:
        return f"a dict from {self.key} to {self.item}"


@dataclass(frozen=True)
class ArrayInput(Promotion):
    """A NumPy array that stays one, with NumPy's dtypes and changes in place."""

    spec: tf.TensorSpec

    def accepts(self, value: object) -> bool:
        if type(value) is not np.ndarray or value.dtype != self.spec.dtype.as_numpy_dtype:
            return False
        return (
            value.flags.writeable and value.flags.c_contiguous and bool(self.spec.shape.is_compatible_with(value.shape))
        )

    def stand_in(self, value: object, new_input: NewInput) -> object:
        return Array(new_input(self.spec))

    def feed(self, value: np.ndarray) -> Sequence[tf.Tensor]:
        # TensorFlow may share the memory of the array that it is given.
        return [tf.constant(value.copy())]

    def __str__(self) -> str:
        return f"a NumPy array of {Slot(self.spec.dtype, dims_of(self.spec.shape))}"


Item = NumberInput | TensorInput | TextInput


def item_like(value: object) -> Item | None:
    if type(value) is EagerTensor:
        return TensorInput(spec_of(value))
    return NumberInput(type(value)) if type(value) in (int, float) else TextInput() if type(value) is str else None


def _column(item: Item, new_input: NewInput) -> tuple[DynamicList, tf.Tensor]:
    """Any number of such items, and the input that has a row for each."""
    element: AbstractValue
    if isinstance(item, TensorInput):
        element = AbstractTensor(Slot(item.spec.dtype, dims_of(item.spec.shape)))
    else:
        element = AbstractNumber(item.kind) if isinstance(item, NumberInput) else AbstractBacked(Slot(tf.string), str)
    (slot,) = element.slots
    rows = new_input(tf.TensorSpec([None, *slot.shape], slot.dtype))
    buffer = typed(structures.lists.tensor_list_from_tensor(rows, slot.shape), Slot(tf.variant, (), slot))
    return DynamicList(element, [buffer], 0, tf.shape(rows)[0], Extent(None, None)), rows


def _stacked(item: Item, values: list[object]) -> tf.Tensor:
    if isinstance(item, TensorInput):
        return tf.stack(values) if values else tf.zeros([0, *item.spec.shape], item.spec.dtype)
    if isinstance(item, NumberInput):
        return tf.constant(np.array(values, WEAK_DTYPES[item.kind].as_numpy_dtype))
    return tf.constant(values, tf.string)


ARRAYS = np.ndarray, np.generic
NUMBER_KINDS: dict[type, type] = {int: int, float: float, np.int64: int, np.float64: float}


def spec_of(value: object) -> tf.TypeSpec:
    if isinstance(value, ARRAYS):
        return tf.TensorSpec(value.shape, tf.string if value.dtype.kind in "OSU" else value.dtype)
    return tf.TensorSpec(value.shape, value.dtype) if isinstance(value, tf.Tensor) else tf.type_spec_from_value(value)


def is_tensor_like(value: object) -> bool:
    if isinstance(value, tf.IndexedSlices):
        # It keeps what it is given, which may be lists.
        return isinstance(value.values, tf.Tensor) and isinstance(value.indices, tf.Tensor)
    return type(value) is EagerTensor or (isinstance(value, CompositeTensor) and not is_variable(value))
