"""Turns lists and optionals into plain tensors, since XLA's own lists drop what does not fit.

A list becomes its length and a buffer for each tensor of an element. An optional becomes the tensors that it holds.
A buffer has the list's constant bound as its capacity, or else the `capacity` that the region is given.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import tensorflow as tf

from autocf.backends.xla.checks import DOUBTFUL, NotCompilable, require
from autocf.backends.xla.slices import read_row, write_at, write_row
from autocf.program import Builder, Operation, Region, Value, constant, operators
from autocf.program.aliasing import AliasSet, AliasSets, Key, grows, key_of

# A bound that needs more elements than this is taken for a safety limit, which the list will not come near.
_RESERVED = 1 << 24
_ZERO = constant(0, tf.int32)


class Buffers:
    """Lowers the containers of one region.

    Attributes:
        capacity: the capacity of lists that have no constant bound, as an input of the lowered region.
        row_size: the elements that one more place in all those lists takes; 0 if there are none.
    """

    def __init__(self, region: Region) -> None:
        self.alias_sets, self.capacity, self.row_size = AliasSets(region), Value(tf.int32, ()), 0
        self._parts: dict[Value, list[Value]] = {}
        self._layouts: dict[AliasSet, list[Value]] = {}
        # An alias set may turn out to hold itself.
        self._begun: set[AliasSet] = set()
        self._loops = 0
        # Inside a loop XLA takes the capacity for a run-time value. The length of a tensor stays a constant.
        self._head = Builder()
        self._ruler = self._head.call(_falses, self.capacity)

    def lowered(self, region: Region) -> Region:
        return self._region(self._head, region)

    def _region(self, builder: Builder, region: Region) -> Region:
        inputs = self._define(region.inputs)
        for operation in region.operations:
            try:
                self._operation(builder, operation)
            except NotCompilable as error:
                error.operation = error.operation or operation
                raise
        return builder.region(inputs, self._flat(region.outputs))

    def layout(self, aliases: AliasSet) -> list[Value]:
        """The type of each tensor that stands for a member of the alias set."""
        if aliases not in self._layouts:
            if aliases in self._begun:
                raise NotCompilable("what a gradient keeps has no one layout on both sides of a branch")
            self._begun.add(aliases)
            self._layouts[aliases] = self._layout(aliases)
        return self._layouts[aliases]

    def _layout(self, aliases: AliasSet) -> list[Value]:
        if aliases.kind == "unknown":
            raise NotCompilable("a list, a dataset or an iterator is used in a way that has no form as a buffer")
        if aliases.kind == "tensor":
            if aliases.shape is None:
                raise NotCompilable("the elements of a list have no one static shape")
            return [Value(aliases.dtype, aliases.shape)]
        held = [part for slot in aliases.slots.values() for part in self.layout(slot.root)]
        if aliases.kind != "list":
            return held
        if not all(part.is_static for part in held):
            raise NotCompilable("a list holds lists that have no constant bound")
        capacity, size = aliases.capacity, sum(part.size or 0 for part in held)
        if capacity is None or (aliases.length is None and capacity * size > _RESERVED):
            capacity, self.row_size = None, self.row_size + max(size, 1)
        places = None if capacity is None else max(capacity, 1)
        return [_ZERO.like(), *(Value(part.dtype, (places, *(part.shape or ()))) for part in held)]

    def _flat(self, values: Sequence[Value]) -> list[Value]:
        return [part for value in values for part in self._parts.get(value, [value])]

    def _define(self, values: Sequence[Value]) -> list[Value]:
        for value in values:
            if value.dtype == tf.variant:
                self._parts[value] = [part.like() for part in self.layout(self.alias_sets[value])]
        return self._flat(values)

    def _operation(self, builder: Builder, operation: Operation) -> None:
        kind, values = operation.kind, (*operation.inputs, *operation.outputs)
        if operation.regions:
            self._loops += kind == "While"
            regions = [self._region(Builder(), region) for region in operation.regions]
            self._loops -= kind == "While"
            outputs = self._define(operation.outputs)
            builder.add(operation.but(inputs=self._flat(operation.inputs), outputs=outputs, regions=regions))
        elif kind in operators.CONTAINERS or any(value.dtype == tf.variant for value in values):
            aliases = self.alias_sets[next(value for value in values if value.dtype == tf.variant)]
            if kind in ("OptionalFromValue", "TensorListFromTensor"):
                aliases = self.alias_sets[operation.outputs[0]]
            self.layout(aliases)
            lower = self._list if "TensorList" in kind else self._whole
            self._parts.update(zip(operation.outputs, lower(builder, operation, aliases), strict=True))
        else:
            builder.add(operation.but(inputs=self._flat(operation.inputs)))

    def _zeros(self, builder: Builder, aliases: AliasSet) -> list[Value]:
        return [builder.call(_zeros, self._ruler, x.shape, x.dtype) for x in self.layout(aliases)]

    def _held(self, slot: AliasSet, value: Value) -> list[Value]:
        parts = self._flat([value])
        if [part.shape for part in parts] != [part.shape for part in self.layout(slot)]:
            raise NotCompilable("the elements of a list have no one static shape")
        return parts

    def _by_slot(self, aliases: AliasSet, parts: list[Value]) -> dict[Key, list[Value]]:
        rest = iter(parts)
        return {key: [next(rest) for _ in self.layout(slot.root)] for key, slot in aliases.slots.items()}

    def _whole(self, builder: Builder, operation: Operation, aliases: AliasSet) -> list[list[Value]]:
        """What works on an optional, or on a container as a whole."""
        kind, inputs = operation.kind, operation.inputs
        if kind == "OptionalNone":
            return [self._zeros(builder, aliases)]
        if kind == "OptionalFromValue":
            held = self._by_slot(aliases, self._zeros(builder, aliases))
            held |= {key_of(i, x): self._held(aliases.slot(key_of(i, x)), x) for i, x in enumerate(inputs)}
            return [[part for parts in held.values() for part in parts]]
        if kind == "OptionalGetValue":
            keys = [aliases.key_read(*each) for each in enumerate(operation.outputs)]
            if None in keys:
                raise NotCompilable("the sides of a branch keep tensors of different sizes for the gradient")
            return [self._by_slot(aliases, self._parts[inputs[0]])[key] for key in keys if key]
        if kind == "Identity":
            return [self._parts[inputs[0]]]
        results = []
        for is_length, *terms in zip(_lengths(aliases), *(self._parts[value] for value in inputs), strict=True):
            if kind == "ZerosLike":
                results.append(terms[0] if is_length else builder.call(tf.zeros_like, terms[0]))
            else:
                results.append(builder.call(_largest if is_length or terms[0].dtype == tf.bool else _sum, *terms))
        return [results]

    def _list(self, builder: Builder, operation: Operation, aliases: AliasSet) -> list[list[Value]]:
        kind, inputs = operation.kind, self._flat(operation.inputs)
        if operation.inputs[0].dtype != tf.variant or kind == "TensorListFromTensor":
            return [self._made(builder, operation, aliases, inputs)]
        length, *buffers = self._parts[operation.inputs[0]]
        others = self._flat(operation.inputs[1:])
        if kind == "TensorListLength":
            return [[length]]
        if kind == "TensorListElementShape":
            return [[constant(self._only(buffers).shape[1:], operation.outputs[0].dtype)]]  # type: ignore[index]
        if kind == "TensorListGetItem":
            require(builder, builder.call(_is_index, others[0], length))
            return [[builder.call(read_row, buffer, others[0]) for buffer in buffers]]
        if kind == "TensorListPopBack":
            last = builder.call(tf.subtract, length, 1)
            require(builder, builder.call(tf.greater, length, 0))
            return [[last, *buffers], [builder.call(read_row, buffer, last) for buffer in buffers]]
        if kind == "TensorListStack":
            return [[self._stacked(builder, operation, length, self._only(buffers))]]
        if kind == "TensorListResize":
            require(builder, builder.call(tf.greater_equal, others[0], 0))
            self._fit(builder, others[0], buffers)
            if self._loops:
                # What a shorter list left behind is cleared only outside loops, where that is cheap.
                require(builder, builder.call(tf.less_equal, others[0], length), DOUBTFUL)
                return [[others[0], *buffers]]
            return [[others[0], *(builder.call(_cleared_from, buffer, length) for buffer in buffers)]]
        item = self._held(aliases.slot(), operation.inputs[-1])
        index = length if kind == "TensorListPushBack" else others[0]
        if kind == "TensorListPushBack":
            self._fit(builder, length := builder.call(tf.add, length, 1), buffers)
        elif grows(operation):
            require(builder, builder.call(_may_append, index, length, aliases.shrinks), DOUBTFUL)
            self._fit(builder, length := builder.call(_past, index, length), buffers)
        else:
            require(builder, builder.call(_is_index, index, length))
        return [[length, *(builder.call(write_row, x, index, part) for x, part in zip(buffers, item, strict=True))]]

    def _made(self, builder: Builder, operation: Operation, aliases: AliasSet, inputs: list[Value]) -> list[Value]:
        length, *buffers = self._zeros(builder, aliases)
        if operation.kind == "TensorListReserve":
            require(builder, builder.call(tf.greater_equal, length := inputs[1], 0))
        elif operation.kind == "TensorListFromTensor":
            rows, buffer = inputs[0], self._only(buffers)
            if not (rows.is_static and rows.shape and buffer.is_static):
                raise NotCompilable("a list is made from a tensor, and has no constant bound")
            length = constant(rows.shape[0], tf.int32)
            buffers = [rows if rows.shape == buffer.shape else builder.call(_at_start, buffer, rows)]
        self._fit(builder, length, buffers)
        return [length, *buffers]

    def _stacked(self, builder: Builder, stack: Operation, length: Value, buffer: Value) -> Value:
        rows = stack["num_elements"] if stack["num_elements"] >= 0 else (stack.outputs[0].shape or [None])[0]
        if rows is None:
            return builder.call(first_rows, buffer, length)
        require(builder, builder.call(tf.equal, length, rows))
        if (buffer.shape[0] or -1) < rows:  # type: ignore[index]
            raise NotCompilable("a list with no constant bound is stacked to a constant length")
        return builder.call(first_rows, buffer, constant(rows, tf.int32))

    def _fit(self, builder: Builder, length: Value, buffers: list[Value]) -> None:
        if buffers and buffers[0].is_static:
            require(builder, builder.call(tf.less_equal, length, buffers[0].shape[0]), DOUBTFUL)  # type: ignore[index]
        elif buffers:
            require(builder, builder.call(tf.less_equal, length, self.capacity), length)

    def _only(self, buffers: list[Value]) -> Value:
        if len(buffers) != 1:
            raise NotCompilable("a list that holds containers is used as a tensor")
        return buffers[0]


def first_rows(buffer: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    return buffer[:length]


def _lengths(aliases: AliasSet) -> list[bool]:
    """For each tensor of the layout, whether it holds lengths."""
    held = [flag for slot in aliases.slots.values() for flag in _lengths(slot.root)]
    return {"tensor": [False], "list": [True, *held]}.get(aliases.kind, held)


def _falses(length: tf.Tensor) -> tf.Tensor:
    return tf.fill([length], False)


def _zeros(ruler: tf.Tensor, shape: tuple[int | None, ...], dtype: tf.DType) -> tf.Tensor:
    zero = tf.zeros([], dtype)
    if None not in shape:
        return tf.fill(shape, zero) if math.prod(shape) > 1 else tf.zeros(shape, dtype)  # type: ignore[arg-type]
    return tf.fill([tf.shape(ruler)[0], *shape[1:]], zero)


def _at_start(buffer: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    return write_at(buffer, rows, tf.constant([0] * buffer.shape.rank))


def _cleared_from(buffer: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    kept = tf.reshape(tf.range(tf.shape(buffer)[0]) < length, [-1] + [1] * (buffer.shape.rank - 1))
    return tf.ensure_shape(tf.where(kept, buffer, tf.zeros([], buffer.dtype)), buffer.shape)


def _is_index(index: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    return (index >= 0) & (index < length)


def _may_append(index: tf.Tensor, length: tf.Tensor, shrinks: bool) -> tf.Tensor:
    """A gap would show what was there before the list shrank."""
    return (index >= 0) & (index <= (length if shrinks else tf.int32.max - 1))


def _past(index: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    return tf.maximum(length, index + 1)


def _sum(*terms: tf.Tensor) -> tf.Tensor:
    return tf.add_n(terms)


def _largest(first: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
    for other in others:
        first = first | other if first.dtype == tf.bool else tf.maximum(first, other)
    return first
