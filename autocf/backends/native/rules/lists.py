"""Lists and optionals. A list is written in place unless something else still refers to it.

An item that was never set is all zero bytes: zeros for a small tensor, and null in place of a box.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import tensorflow as tf

from autocf.backends.native.assembler import I32, POINTER, U64, VOID, Index, Scalar
from autocf.backends.native.indices import Dims, as_index, equal, is_below, pick, same_dims
from autocf.backends.native.rules.elementwise import FUNCTIONS, mapped
from autocf.backends.native.rules.table import Context, Rule, always, integers, is_native, never, rule
from autocf.backends.native.runtime import memory
from autocf.backends.native.values import TYPES, Array, Boxed, Held, List, Registers, Slot, Stored, Tensor, layout_of
from autocf.program import Operation, Value, constant
from autocf.program.aliasing import grows
from autocf.program.types import ListType, TensorType, Type

# The rules for `AddN` and `ZerosLike` on lists, which gradients use.
ON_WHOLE_LISTS: dict[str, Rule] = {}


class _Items:
    """Reads and writes the lists that hold one type of item."""

    def __init__(self, context: Context, example: Value) -> None:
        kind = context.type_of(example)
        self.context, self.code = context, context.code
        self.item: Type | None = kind.item if isinstance(kind, ListType) else None
        self.is_inline = layout_of(self.item) is Registers
        self.stride = 8
        if isinstance(self.item, TensorType) and self.is_inline:
            self.stride = (self.item.size or 0) * self.item.dtype.size

    @property
    def tensor(self) -> TensorType:
        assert isinstance(self.item, TensorType)
        return self.item

    def new(self, length: Index) -> List:
        block = self.context.block(length * self.stride)
        self.code.clear(memory.payload(block), length * self.stride)
        self.context.charge(length)
        if not self.is_inline:
            block[memory.CHILDREN] = length
        return List(block, self.code.scalar(length), self.code.constant(-1))

    def writable(self, items: List, length: Scalar) -> List:
        """Trades the caller's reference for one to a list that may be written, of a length that is no less.

        The items that are added are not yet cleared.
        """
        context, code, owner = self.context, self.code, items.owner
        is_ready = owner[memory.REFERENCES].compare("eq", 1)
        if length is not items.length:
            is_ready &= length * self.stride <= owner[memory.CAPACITY]
        block = code.variable(owner)
        with code.when(~is_ready, usually=False):
            block.set(context.copied(owner, memory.payload(owner), items.length * self.stride, length * self.stride))
        return List(block.get(), length, items.limit)

    def clear_from(self, items: List, start: Scalar, stop: Scalar) -> None:
        """Unsets the items of a writable list from `start`, where it ended, to its length, or inline ones to `stop`."""
        if not self.is_inline:
            # Boxes past the end are those that were popped.
            self.code.call("autocf_trim", VOID, self.context.call, items.owner, start)
            items.owner[memory.CHILDREN] = stop = items.length
        with self.code.when(stop > start, usually=not self.is_inline):
            self.code.clear(memory.payload(items.owner).advanced(start * self.stride), (stop - start) * self.stride)

    def _inline(self, items: List, position: Index) -> Array:
        data = memory.payload(items.owner).advanced(position * self.stride)
        return Array(self.tensor.dtype, tuple(size or 0 for size in self.tensor.shape or ()), None, data)

    def box_at(self, items: List, position: Index) -> Scalar:
        return memory.payload(items.owner).load(POINTER, position)

    def set(self, items: List, position: Index, item: Held) -> None:
        context = self.context
        item = item if self.item is None else context.conformed(item, self.item)
        if isinstance(item, Registers) and self.is_inline:
            context.fill(self._inline(items, position), item)
            return
        old, box = self.box_at(items, position), Boxed(context.boxed(item))
        context.keep(box)
        memory.payload(items.owner).store(box.owner, position)
        memory.release(context.call, old)

    def get(self, items: List, position: Index, unset: Callable[[], Held]) -> Held:
        assert self.item is not None
        context = self.context
        if self.is_inline:
            return context.conformed(self._inline(items, position), self.item)
        box, slot = self.box_at(items, position), Slot(self.code, self.item)
        for is_set in self.code.both(box.is_set(), usually=True):
            with context.scope():
                slot.set(context.keep(context.conformed(Boxed(box) if is_set else unset(), self.item)))
        item = slot.get()
        assert isinstance(item, (Array, List, Boxed)) and item.owner is not None
        context.temporary(item.owner)
        return item

    def unset_item(self, items: List, declared: Value) -> Held:
        """Zeros of the sizes that the type, the operation or else another item gives; an empty container."""
        if not isinstance(self.item, TensorType):
            return List(self.context.block(0), self.code.constant(0), self.code.constant(-1))
        if layout_of(self.item) is not Boxed:
            return self.context.zeros(self.item, self.item_dims(items, declared))
        if self.item.size is None:
            self.context.check(False, _NO_SHAPE)
        zeros = tf.zeros([size or 0 for size in self.item.shape or ()], self.item.dtype)
        return self.context.constant_box(constant(zeros.numpy(), zeros.dtype))

    def item_dims(self, items: List, declared: Value) -> Dims:
        shape, code, context = self.tensor.shape or (), self.code, self.context
        if self.tensor.size is not None:
            return tuple(size or 0 for size in shape)
        given: Sequence[Index] = [-1] * len(shape)
        if declared.shape == (len(shape),) and isinstance(vector := context.held(declared), Registers):
            given = integers(vector)
        sizes = [code.variable(each if size is None else size) for size, each in zip(shape, given, strict=True)]
        for position in code.range(0, items.length):
            with code.when((box := self.box_at(items, position)).is_set()):
                other = context.conformed(Boxed(box), self.tensor)
                assert isinstance(other, Array)
                for size, found in zip(sizes, other.dims, strict=True):
                    size.set(pick(size.get() < 0, found, size.get()))
        for size in sizes:
            context.check(size.get() >= 0, _NO_SHAPE)
        return tuple(each.get() if size is None else size for size, each in zip(shape, sizes, strict=True))


_NO_SHAPE = "Trying to read an uninitialized tensor but element_shape is not fully defined"


def _list(held: Held) -> List:
    assert isinstance(held, List)
    return held


def _integer(context: Context, value: Value) -> Scalar:
    held = context.conformed(context.held(value), TensorType(value.dtype, ()))
    assert isinstance(held, Registers)
    return context.code.scalar(as_index(held.items[0]))


def _int32(context: Context, number: Scalar) -> Registers:
    return Registers(context.code, tf.int32, (), [number.to(I32)])


@rule("EmptyTensorList", "OptionalNone", any_type=True)
def _empty(context: Context, operation: Operation) -> Held:
    items = _Items(context, operation.outputs[0]).new(0)
    return replace(items, limit=_integer(context, operation.inputs[1])) if operation.inputs else items


@rule("TensorListReserve", any_type=True)
def _reserve(context: Context, operation: Operation) -> Held:
    length = _integer(context, operation.inputs[1])
    context.check(length >= 0, "The num_elements to reserve must be a non negative number, but got {}", length)
    return _Items(context, operation.outputs[0]).new(length)


@rule("TensorListFromTensor", any_type=True)
def _from_tensor(context: Context, operation: Operation) -> Held:
    kind, source = _Items(context, operation.outputs[0]), context.held(operation.inputs[0])
    assert isinstance(source, Stored)
    source = context.on_heap(source)
    items = kind.new(source.dims[0])
    for position in context.code.range(0, source.dims[0]):
        with context.scope():
            kind.set(items, position, source.part([position], source.dims[1:]))
    return items


@rule("TensorListLength", any_type=True)
def _length(context: Context, operation: Operation) -> Held:
    return _int32(context, _list(context.held(operation.inputs[0])).length)


@rule("TensorListElementShape", any_type=True)
def _element_shape(context: Context, operation: Operation) -> Held:
    shape, dtype = _Items(context, operation.inputs[0]).tensor.shape or (), operation.outputs[0].dtype
    sizes = [context.code.constant(-1 if size is None else size, TYPES[dtype]) for size in shape]
    return Registers(context.code, dtype, (len(sizes),), sizes)


@rule("TensorListGetItem", any_type=True)
def _get(context: Context, operation: Operation) -> Held:
    source, index, shape = operation.inputs
    kind, items, position = _Items(context, source), _list(context.held(source)), _integer(context, index)
    message = "Trying to access element {} in a list with {} elements."
    context.check(is_below(position, items.length), message, position, items.length)
    return kind.get(items, position, lambda: kind.unset_item(items, shape))


@rule("TensorListPopBack", any_type=True, updates=True)
def _pop(context: Context, operation: Operation) -> list[Held]:
    source, shape = operation.inputs
    kind, items = _Items(context, source), _list(context.take(source))
    context.check(items.length > 0, "Trying to pop from an empty list.")
    last = items.length - 1
    return [replace(items, length=last), kind.get(items, last, lambda: kind.unset_item(items, shape))]


@rule("TensorListPushBack", "TensorListSetItem", any_type=True, updates=True)
def _set(context: Context, operation: Operation) -> Held:
    code, source, item = context.code, operation.inputs[0], context.held(operation.inputs[-1])
    kind, old = _Items(context, source), _list(context.take(source))
    is_push = operation.kind == "TensorListPushBack"
    position = old.length if is_push else _integer(context, operation.inputs[1])
    if is_push:
        context.check(position.to(U64) < old.limit, "Tried to push item into a full list of size {}", old.limit)
    may_grow = is_push or grows(operation)
    message = "Trying to modify element {} in a list with {} elements."
    context.check(position.to(U64) < (tf.int32.max if may_grow else old.length), message, position, old.length)
    length = old.length.intrinsic("smax", position + 1) if may_grow else old.length
    context.keep(old)
    owner = code.variable(old.owner)
    with code.when(not context.may_be_unread(operation) or old.owner.is_set()), context.scope():
        items = kind.writable(old, length)
        if may_grow:
            with code.when(position >= old.length):
                kind.clear_from(items, old.length, position)
        kind.set(items, position, item)
        owner.set(items.owner)
    return List(context.temporary(owner.get()), length, old.limit)


@rule("TensorListResize", any_type=True, updates=True)
def _resize(context: Context, operation: Operation) -> Held:
    kind, length = _Items(context, operation.inputs[0]), _integer(context, operation.inputs[1])
    context.check(length >= 0, "TensorListSlice expects size to be non-negative. Got: {}", length)
    old = _list(context.take(operation.inputs[0]))
    kept = replace(old, length=old.length.intrinsic("smin", length))
    context.keep(kept)
    kind.clear_from(items := kind.writable(kept, length), kept.length, length)
    context.temporary(items.owner)
    return items


@rule("TensorListStack", any_type=True)
def _stack(context: Context, operation: Operation) -> Held:
    source, shape = operation.inputs
    kind, items = _Items(context, source), _list(context.held(source))
    if (count := operation["num_elements"]) >= 0:
        message = "Operation expected a list with {} elements but got a list with {} elements."
        context.check(equal(items.length, count), message, count, items.length)
    row, dtype = kind.item_dims(items, shape), kind.tensor.dtype
    if kind.is_inline:
        # A copy, so that TensorFlow never borrows the block of a list.
        return Array(dtype, (items.length, *row), None, memory.payload(items.owner))
    result = context.array(dtype, (items.length, *row))
    for position in context.code.range(0, items.length):
        with context.scope():
            item = _array(kind.get(items, position, lambda: context.zeros(kind.tensor, row)))
            context.check(
                same_dims(item.dims, row), "Incompatible shapes: the items of the list differ at {}", position
            )
            context.fill(result.part([position], row), item)
    return result


def _array(held: Held) -> Tensor:
    assert isinstance(held, Stored)
    return held


def _itemwise(context: Context, operation: Operation) -> Held:
    code, kind = context.code, _Items(context, operation.outputs[0])
    first, *others = lists = [_list(context.held(value)) for value in operation.inputs]
    for other in others:
        message = "Trying to add two lists of tensors with different lengths: {} and {}"
        context.check(equal(first.length, other.length), message, first.length, other.length)
    result = kind.new(first.length)
    if operation.kind == "AddN":
        for position in code.range(0, first.length):
            with context.scope():
                terms = [_array(kind.get(each, position, lambda: context.zeros(kind.tensor))) for each in lists]
                kind.set(result, position, mapped(FUNCTIONS["AddN"], kind.tensor.dtype, terms[0].dims, *terms))
    return result


ON_WHOLE_LISTS.update(dict.fromkeys(("AddN", "ZerosLike"), Rule(_itemwise, always, never, never, False, True)))


@rule("OptionalFromValue", any_type=True)
def _optional(context: Context, operation: Operation) -> Held:
    kind = _Items(context, operation.outputs[0])
    items = kind.new(len(operation.inputs))
    for position, value in enumerate(operation.inputs):
        kind.set(items, position, context.held(value))
    return items


@rule("OptionalGetValue", any_type=True)
def _optional_value(context: Context, operation: Operation) -> list[Held]:
    kind, items = _Items(context, operation.inputs[0]), _list(context.held(operation.inputs[0]))
    context.check(equal(items.length, len(operation.outputs)), "The given optional does not have a value.")
    return [Boxed(kind.box_at(items, position)) for position in range(len(operation.outputs))]


def obstacle(operation: Operation, type_of: Callable[[Value], Type]) -> str | None:
    """Why an operation on containers has no native code. Its kernel would copy the list in each call."""
    kind, values = operation.kind, (*operation.inputs, *operation.outputs)
    types = [type_of(value) for value in values if value.dtype == tf.variant]
    works_on_list = kind in ON_WHOLE_LISTS or "TensorList" in kind
    if ListType(None) in types or (works_on_list and any(isinstance(each, TensorType) for each in types)):
        return f"{kind} works on a list that has no one type, or that an operation with no native code uses"
    if not works_on_list:
        return None
    container = type_of(operation.outputs[0]) if operation.inputs[0].dtype != tf.variant else types[0]
    item = container.item if isinstance(container, ListType) else None
    is_numeric = layout_of(item) in (Registers, Array)
    is_static = isinstance(item, TensorType) and item.size is not None
    needs = {
        **dict.fromkeys(ON_WHOLE_LISTS, is_numeric and is_static),
        **dict.fromkeys(("TensorListElementShape", "TensorListStack"), is_numeric),
        "TensorListFromTensor": is_numeric and is_native(operation.inputs[0]) and operation.inputs[0].shape != (),
        # The kernel would remember a shape that only the run knows, for the items that are never set.
        "TensorListReserve": is_static or operation.inputs[0].constant is not None,
    }
    return None if needs.get(kind, True) else f"{kind} has no native code for a {container}"
