"""Infers the types of lists and optionals from their alias sets.

Gradients of loops and branches keep their intermediates in these containers too.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

import tensorflow as tf

from autocf.program import operators
from autocf.program.counting import counted
from autocf.program.ir import Operation, Region, Value
from autocf.program.types import HandleType, ListType, OptionalType, Shape, TensorType, Type, join_shapes

# A slot of an optional is known by its position and type. A list has the one slot `ITEM`.
Key = tuple[int, tf.DType | None, Shape]
ITEM: Key = (0, None, None)
MAKERS = "EmptyTensorList", "TensorListFromTensor", "TensorListReserve"
_KEEP_LAYOUT = {"AddN", "Identity", "ZerosLike"}
_WRITES = {"TensorListSetItem": 2, "TensorListPushBack": 1}
READS = {"TensorListGetItem": 0, "TensorListPopBack": 1}


@dataclass(eq=False)
class AliasSet:
    """Containers that flow into one another, or the tensors that they hold in one place.

    Attributes:
        kind: "list", "optional" or "tensor"; "unknown" once something else touches it.
        slots: what a container holds: one alias set for a list's elements, one for each type at each position of an
            optional. The two sides of a branch put different things at one position.
        written: for tensors, the shape of each that is put in. `declared` holds those that TensorFlow enforces.
        lengths: for a list, the length of each that is made; None where that is not a constant.
        pushes: the most elements that may be added to it; None if there is no constant bound.
    """

    kind: str = ""
    dtype: tf.DType | None = None
    slots: dict[Key, AliasSet] = field(default_factory=dict)
    written: set[Shape] = field(default_factory=set)
    declared: set[Shape] = field(default_factory=set)
    lengths: set[int | None] = field(default_factory=set)
    pushes: int | None = 0
    resized: bool = False
    shrinks: bool = False
    merged: AliasSet | None = None

    @property
    def root(self) -> AliasSet:
        aliases = self
        while aliases.merged:
            aliases = aliases.merged
        return aliases

    @property
    def shape(self) -> Shape:
        """Of the tensors, if they all have the same static one."""
        for shapes in (self.declared, self.written):
            if len(shapes) == 1 and (shape := next(iter(shapes))) is not None and None not in shape:
                return shape
        return None

    @property
    def length(self) -> int | None:
        return next(iter(self.lengths)) if len(self.lengths) == 1 and not self.resized else None

    @property
    def capacity(self) -> int | None:
        if None in self.lengths or self.pushes is None:
            return None
        return max(filter(None, self.lengths), default=0) + self.pushes

    def type(self, around: tuple[AliasSet, ...] = ()) -> Type | None:
        """None if its members have no one type. `around` holds the sets that contain it, which may include itself."""
        if self.kind == "tensor":
            shapes = self.written or self.declared or {None}
            return TensorType(
                self.dtype, self.shape if self.shape is not None else functools.reduce(join_shapes, shapes)
            )
        if self.kind == "list":
            return ListType(None if self in around else self.slot().type((*around, self)))
        return OptionalType() if self.kind in ("optional", "") else None

    def slot(self, key: Key = ITEM) -> AliasSet:
        return self.slots.setdefault(key, AliasSet()).root

    def key_read(self, position: int, value: Value) -> Key | None:
        """The key of the one slot of an optional that a read of this type can mean, or None."""
        shape = tf.TensorShape(value.shape)
        keys = [key for key in self.slots if key[:2] == (position, value.dtype) and shape.is_compatible_with(key[2])]
        return keys[0] if len(keys) == 1 else None

    def become(self, kind: str) -> AliasSet:
        self.kind = kind if self.kind in ("", kind) else "unknown"
        return self

    def hold(self, dtype: tf.DType | None) -> None:
        """The sides of a branch may keep lists of different dtypes in one place, which no one buffer can hold."""
        if dtype and self.dtype not in (None, dtype):
            self.kind = "unknown"
        self.dtype = self.dtype or dtype

    def unite(self, other: AliasSet) -> None:
        one, other = self.root, other.root
        if one is other:
            return
        other.merged = one
        if other.kind:
            one.become(other.kind)
        one.hold(other.dtype)
        one.resized |= other.resized
        one.shrinks |= other.shrinks
        one.written |= other.written
        one.declared |= other.declared
        one.lengths |= other.lengths
        one.add_pushes(other.pushes)
        for key, slot in list(other.slots.items()):
            one.root.slots.setdefault(key, slot).unite(slot)

    def add_pushes(self, count: int | None) -> None:
        self.pushes = None if count is None or self.pushes is None else self.pushes + count


class AliasSets:
    """The alias set of each container in a region."""

    def __init__(self, region: Region) -> None:
        self._of: dict[Value, AliasSet] = {}
        for value in (*region.inputs, *region.captures):
            self._spoil(value)
        self._visit(region, 1)
        for aliases in list(self._of.values()):
            self._spread(aliases.root)

    def __getitem__(self, value: Value) -> AliasSet:
        return self._of.setdefault(value, AliasSet()).root

    def type_of(self, value: Value) -> Type:
        """A container that other operations touch, such as a dataset, is just a tensor of dtype `variant`."""
        if value.dtype == tf.resource:
            return HandleType(TensorType(value.element.dtype, value.element.shape) if value.element else None)
        return (value.dtype == tf.variant and self[value].type()) or TensorType(value.dtype, value.shape)

    def _spoil(self, value: Value) -> None:
        if value.dtype == tf.variant:
            self[value].become("unknown")

    def _spread(self, aliases: AliasSet) -> None:
        """Nothing is known of what an unknown container holds."""
        for slot in aliases.slots.values():
            if aliases.kind == "unknown" and slot.root.kind != "unknown":
                self._spread(slot.root.become("unknown"))

    def _flow(self, *groups: tuple[Value, ...]) -> None:
        for first, *others in zip(*groups, strict=True):
            for other in others if first.dtype == tf.variant else ():
                self[first].unite(self[other])

    def _visit(self, region: Region, times: int | None) -> None:
        for operation in region.operations:
            kind, regions, inner_times = operation.kind, operation.regions, times
            if kind == "While":
                self._flow(operation.inputs, operation.outputs, *(x.inputs for x in regions), regions[1].outputs)
                trips = count.trips if (count := counted(operation)) else None
                inner_times = None if times is None or trips is None else times * trips
            elif regions and not operation.original:
                self._flow(operation.outputs, *(x.outputs for x in regions))
            elif kind in _KEEP_LAYOUT:
                self._flow(operation.outputs, *((value,) for value in operation.inputs))
            elif kind.startswith("Optional") and kind in operators.CONTAINERS:
                self._optional(operation)
            elif kind in operators.CONTAINERS:
                self._list(operation, times)
            else:
                for value in (*operation.inputs, *operation.outputs):
                    self._spoil(value)
            for inner in regions:
                self._visit(inner, inner_times)

    def _hold(self, slot: AliasSet, value: Value, *, written: bool) -> None:
        if value.dtype == tf.variant:
            slot.unite(self[value])
            return
        slot.become("tensor").hold(value.dtype)
        if written:
            slot.written.add(value.shape)

    def _optional(self, operation: Operation) -> None:
        reads = operation.kind == "OptionalGetValue"
        (optional,), parts = (operation.inputs, operation.outputs) if reads else (operation.outputs, operation.inputs)
        if operation.kind != "OptionalNone":
            # `OptionalNone` also stands in for a list, on a path that never reads the list.
            self[optional].become("optional")
        for position, part in enumerate(parts):
            if not reads or part.dtype == tf.variant:
                self._hold(self[optional].slot(key_of(position, part)), part, written=True)

    def _list(self, operation: Operation, times: int | None) -> None:
        kind, inputs, outputs = operation.kind, operation.inputs, operation.outputs
        makes = kind in MAKERS
        if kind in (*_WRITES, "TensorListPopBack", "TensorListResize"):
            self._flow(inputs[:1], outputs[:1])
        aliases = self[outputs[0] if makes else inputs[0]].become("list")
        if kind in _WRITES:
            self._hold(aliases.slot(), inputs[_WRITES[kind]], written=True)
        elif kind in READS:
            self._hold(aliases.slot(), outputs[READS[kind]], written=False)
        elif kind == "TensorListFromTensor":
            shape = inputs[0].shape
            self._hold(aliases.slot(), Value(inputs[0].dtype, shape[1:] if shape else None), written=True)
            aliases.slot().declared.add(_declared(inputs[1]))
            aliases.lengths.add(shape[0] if shape else None)
        elif makes:
            aliases.lengths.add(_integer(inputs[1]) if kind == "TensorListReserve" else 0)
            if operation["element_dtype"] != tf.variant:
                self._hold(aliases.slot(), Value(operation["element_dtype"], None), written=False)
                aliases.slot().declared.add(_declared(inputs[0]))
        elif kind == "TensorListResize":
            aliases.lengths.add(_integer(inputs[1]))
        aliases = aliases.root
        if kind == "TensorListPushBack" or grows(operation):
            aliases.add_pushes(times)
        if kind in ("TensorListPushBack", "TensorListPopBack", "TensorListResize") or grows(operation):
            aliases.resized = True
        aliases.shrinks |= kind in ("TensorListPopBack", "TensorListResize")


def key_of(position: int, value: Value) -> Key:
    return position, value.dtype, None if value.dtype == tf.variant else value.shape


def grows(operation: Operation) -> bool:
    name = "resize_if_index_out_of_bounds"
    return name in operation.attributes and bool(operation[name])


def _integer(value: Value) -> int | None:
    return None if value.constant is None else int(value.constant)


def _declared(shape: Value) -> Shape:
    if shape.constant is None or shape.shape == ():
        return None
    return tuple(None if size < 0 else int(size) for size in shape.constant)
