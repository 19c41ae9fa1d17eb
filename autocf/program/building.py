"""Makes new operations from ordinary TensorFlow calls, and finds the types of their outputs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from autocf.program.ir import AttrValue, Operation, Region, Value
from autocf.program.reading import Reader, value_like
from autocf.program.types import meet_shapes
from autocf.tf_private import execution

# Shape functions read constants up to this size. Larger ones are not worth copying into a scratch graph.
_TELLING_SIZE = 64


class Builder:
    """The operations of one region, so far.

    Attributes:
        producers: the operation that made each value, here or in a region around this one.
        notes: for a pass to remember things by; it ends with the region.
    """

    def __init__(self, outer: Builder | None = None) -> None:
        self.outer = outer
        self.operations: list[Operation] = []
        self.producers: dict[Value, Operation] = outer.producers if outer else {}
        self.notes: dict[Hashable, Any] = {}

    def add(self, operation: Operation) -> tuple[Value, ...]:
        self.operations.append(operation)
        self.producers.update(dict.fromkeys(operation.outputs, operation))
        return operation.outputs

    def source(self, value: Value, *kinds: str) -> Operation | None:
        """The operation that made the value, if it is of one of these kinds."""
        producer = self.producers.get(value)
        return producer if producer and producer.kind in kinds else None

    def call(self, function: Callable[..., object], *arguments: object, **options: object) -> Value:
        """Adds what `function` does to tensors that stand for the values among its arguments, and gives its result.

        The other arguments must be hashable.
        """
        (result,) = self.call_all(function, *arguments, **options)
        return result

    def call_all(self, function: Callable[..., object], *arguments: object, **options: object) -> list[Value]:
        """As `call`, for a function that gives a sequence of tensors or only has an effect."""
        kinds = tuple(_Type(x) if isinstance(x, Value) else (type(x), x) for x in arguments)
        region = _traced(function, kinds, tuple(options.items()))
        return self.inline(region, [x for x in arguments if isinstance(x, Value)])

    def inline(self, region: Region, arguments: Sequence[Value] = ()) -> list[Value]:
        """Adds a copy of the region's operations, and gives its outputs."""
        copy = renamed(region, dict(zip(region.inputs, arguments, strict=True)))
        for operation in copy.operations:
            self.add(operation)
        return list(copy.outputs)

    def like(self, operation: Operation, inputs: Sequence[Value]) -> tuple[Value, ...]:
        """Adds the same operation on other inputs."""
        return self.add(retyped(operation, inputs))

    def region(self, inputs: Iterable[Value], outputs: Iterable[Value]) -> Region:
        return Region.of(inputs, self.operations, outputs)


def renamed(region: Region, names: dict[Value, Value]) -> Region:
    """A copy in which each value in `names` is replaced, and each other that the region defines is new."""
    inputs = [names.setdefault(value, value.like()) for value in region.inputs]
    operations = []
    for operation in region.operations:
        used = [names.get(value, value) for value in operation.inputs]
        for inner in operation.regions:
            names.update({value: value.like() for value in inner.inputs})
        regions = [renamed(inner, names) for inner in operation.regions]
        names.update({value: value.like() for value in operation.outputs})
        operations.append(operation.but(inputs=used, outputs=[names[x] for x in operation.outputs], regions=regions))
    return Region.of(inputs, operations, (names.get(value, value) for value in region.outputs))


def retyped(operation: Operation, inputs: Sequence[Value]) -> Operation:
    """The operation on other inputs, with new outputs of the types that TensorFlow infers."""
    attributes = _attributes_for(operation, inputs)
    changed = operation.but(inputs=tuple(inputs), attributes=attributes)
    outputs = [value.like() for value in _inferred(_Signature(changed), tuple(map(_Type, inputs)))]
    if all(refines(new, old) for new, old in zip(inputs, operation.inputs, strict=True)):
        # What was known before still holds, and may have come from `set_shape` or from a variable.
        for new, old in zip(outputs, operation.outputs, strict=True):
            new.shape, new.element = meet_shapes(new.shape, old.shape), old.element or new.element
    return changed.but(outputs=outputs)


def refines(new: Value, old: Value) -> bool:
    """Whether all that is known of the old value's type holds of the new."""
    same_constant = old.constant is None or new is old
    return new.dtype == old.dtype and same_constant and meet_shapes(old.shape, new.shape) == new.shape


def _attributes_for(operation: Operation, inputs: Sequence[Value]) -> Mapping[str, AttrValue]:
    """Attributes such as `T` follow the dtypes of the inputs."""
    if all(new.dtype == old.dtype for new, old in zip(inputs, operation.inputs, strict=True)):
        return operation.attributes
    attributes, position = dict(operation.attributes), 0
    for argument in execution.op_def(operation.kind).input_arg:
        count = count_of(argument, attributes)
        dtypes = [value.dtype.as_datatype_enum for value in inputs[position : position + count]]
        if argument.type_attr:
            attributes[argument.type_attr] = AttrValue(type=dtypes[0])
        elif argument.type_list_attr:
            attributes[argument.type_list_attr] = AttrValue(list={"type": dtypes})
        position += count
    return attributes


def count_of(argument: execution.ArgDef, attributes: Mapping[str, AttrValue]) -> int:
    """How many tensors an input or output of an operation stands for."""
    if argument.number_attr:
        return int(attributes[argument.number_attr].i)
    return len(attributes[argument.type_list_attr].list.type) if argument.type_list_attr else 1


class _Keyed:
    """Equal to another with the same key, so that it can carry more than the key into a cached function."""

    key: Hashable

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.key == other.key


class _Signature(_Keyed):
    def __init__(self, operation: Operation) -> None:
        self.key, self.kind, self.attributes = operation.settings, operation.kind, operation.attributes


class _Type(_Keyed):
    def __init__(self, value: Value) -> None:
        telling = value.constant is not None and value.constant.size <= _TELLING_SIZE
        self.key = self._parts = value.dtype, value.shape, value if telling else None

    def tensor(self) -> tf.Tensor:
        dtype, shape, known = self._parts
        return tf.constant(known.constant, dtype, shape) if known else tf.compat.v1.placeholder(dtype, shape)


@functools.lru_cache(2048)
def _inferred(operation: _Signature, inputs: tuple[_Type, ...]) -> list[Value]:
    with tf.Graph().as_default() as graph:
        tensors = [kind.tensor() for kind in inputs]
        node = execution.create_node(graph, operation.kind, tensors, dict(operation.attributes))
        return [value_like(tensor) for tensor in node.outputs]


@functools.lru_cache(2048)
def _traced(
    function: Callable[..., tf.Tensor],
    arguments: tuple[_Type | tuple[type, object], ...],
    options: tuple[tuple[str, object], ...],
) -> Region:
    with execution.scratch_graph() as graph:
        given = [x.tensor() if isinstance(x, _Type) else x[1] for x in arguments]
        result = function(*given, **dict(options))
        graph.outputs = [result] if tf.is_tensor(result) else [] if isinstance(result, tf.Operation) else list(result)
        graph.inputs = [x for x, kind in zip(given, arguments, strict=True) if isinstance(kind, _Type)]
    return Reader(keeps_origins=False).region(graph, [value_like(tensor) for tensor in graph.inputs])
