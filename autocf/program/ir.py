"""Values, operations and regions. None is changed once built, so programs share them freely.

A region uses the values of the regions around it without declaring them. Its operations take effect in order.
Five kinds of operation hold regions:

    If        inputs: the predicate     regions: then, else
    Case      inputs: an int32 index    regions: one a branch; an index out of range picks the last
    While     inputs: the first state   regions: test and body, each taking the state
    Xla       inputs: none              regions: one, which XLA compiles
    Compiled  inputs: all that it uses  regions: one for XLA, which takes the inputs and also gives a status

Every other kind is the TensorFlow operation of that name. Pickled programs name these classes and their fields, so a
field may be added, with a default, but never renamed.
"""

from __future__ import annotations

import math
import re
import weakref
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from autocf.errors import Location
from autocf.program.types import Shape, TensorType, join_shapes

AttrValue: TypeAlias = tf.compat.v1.AttrValue
Array = npt.NDArray[Any]

_LIBRARY = re.compile(r"[/\\](site-packages|dist-packages|lib[/\\]python[\d.]*|autocf[/\\]\w+)[/\\]|^<frozen")
# Equal constants up to this size are one value, so that passes can compare them by identity.
_SHARED_SIZE = 64
_SHARED: weakref.WeakValueDictionary[Hashable, Value] = weakref.WeakValueDictionary()


@dataclass(eq=False, repr=False)
class Value:
    """A tensor, container or handle: a constant, an input of a region, or an output of an operation.

    Attributes:
        element: for a list or a variable's handle, a value with the type of what it holds.
        device: for a handle, the device of its resource, if that is not the default one.
    """

    dtype: tf.DType
    shape: Shape
    constant: Array | None = None
    element: Value | None = None
    device: str = ""

    @property
    def is_static(self) -> bool:
        return self.shape is not None and None not in self.shape

    @property
    def has_unknown_size(self) -> bool:
        return not self.is_static and self.dtype not in (tf.variant, tf.resource)

    @property
    def dimensions(self) -> tuple[int, ...]:
        """The sizes that are known: the whole shape, if that is static."""
        return tuple(n for n in self.shape or () if n is not None)

    @property
    def size(self) -> int | None:
        return math.prod(self.dimensions) if self.is_static else None

    @property
    def array(self) -> Array:
        """The content of a value that is known to be a constant."""
        assert self.constant is not None
        return self.constant

    def is_all(self, scalar: object) -> bool:
        return self.constant is not None and bool((self.constant == scalar).all())

    def like(self) -> Value:
        """A new value of the same type."""
        return Value(self.dtype, self.shape, element=self.element, device=self.device)

    def __repr__(self) -> str:
        return str(TensorType(self.dtype, self.shape))


def constant(content: object, dtype: tf.DType) -> Value:
    array = np.asarray(content, dtype.as_numpy_dtype)
    value = Value(dtype, array.shape, array)
    if array.size > _SHARED_SIZE:
        return value
    key = dtype, array.shape, tuple(array.flat) if dtype == tf.string else array.tobytes()
    return _SHARED.setdefault(key, value)


class _Cached:
    """Keeps answers about itself in its `__dict__`, and leaves them out of pickles."""

    def __getstate__(self) -> dict[str, object]:
        return {part.name: getattr(self, part.name) for part in fields(self) if part.name != "origin"}  # type: ignore[arg-type]


@dataclass(eq=False, repr=False)
class Operation(_Cached):
    """One step.

    Attributes:
        attributes: `AttrValue` messages, by name.
        pinned: keep it though nothing reads its outputs.
        origin: the traced `tf.Operation`, which knows the user's line.
        original: for `Compiled`, the same work for the executor, as a function of the inputs.
    """

    kind: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    attributes: Mapping[str, AttrValue] = field(default_factory=dict)
    regions: tuple[Region, ...] = ()
    name: str = ""
    device: str = ""
    pinned: bool = False
    origin: tf.Operation | None = None
    original: Region | None = None

    def __getitem__(self, name: str) -> Any:
        """An attribute as a Python value."""
        return decode(self.attributes[name])

    @cached_property
    def uses(self) -> tuple[Value, ...]:
        """Its inputs, and the outer values that its regions use."""
        return (*self.inputs, *(value for region in self.regions for value in region.captures))

    @cached_property
    def settings(self) -> Hashable:
        """All but its inputs that decides what it computes, hashable."""
        attributes = sorted((name, value.SerializeToString()) for name, value in self.attributes.items())
        return self.kind, self.device, *attributes

    @cached_property
    def location(self) -> Location | None:
        """The user's line that made it."""
        frames = reversed(self.origin.traceback or ()) if self.origin else ()
        return next((Location(x.filename, x.lineno) for x in frames if not _LIBRARY.search(x.filename)), None)

    def noting(self, name: str, **value: object) -> Operation:
        """With one more attribute, given as a field of `AttrValue`."""
        return self.but(attributes={**self.attributes, name: AttrValue(**value)})

    def but(self, **changes: Any) -> Operation:
        changes.update({name: tuple(x) for name, x in changes.items() if isinstance(x, list)})
        return replace(self, **changes)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"


@dataclass(eq=False, repr=False)
class Region(_Cached):
    inputs: tuple[Value, ...]
    operations: tuple[Operation, ...]
    outputs: tuple[Value, ...]

    @classmethod
    def of(cls, inputs: Iterable[Value], operations: Iterable[Operation], outputs: Iterable[Value]) -> Region:
        return cls(tuple(inputs), tuple(operations), tuple(outputs))

    @cached_property
    def producers(self) -> dict[Value, Operation]:
        return {value: operation for operation in self.operations for value in operation.outputs}

    @cached_property
    def captures(self) -> tuple[Value, ...]:
        """The outer values that it uses, constants apart, in order of first use."""
        used = dict.fromkeys([*(value for operation in self.operations for value in operation.uses), *self.outputs])
        own = {*self.inputs, *self.producers}
        return tuple(value for value in used if value.constant is None and value not in own)

    def walk(self) -> Iterator[Operation]:
        """Every operation, at any depth, each before those inside it."""
        stack = list(reversed(self.operations))
        while stack:
            yield (operation := stack.pop())
            for region in reversed(operation.regions):
                stack.extend(reversed(region.operations))

    def returning(self, outputs: Iterable[Value]) -> Region:
        return Region(self.inputs, self.operations, tuple(outputs))


def branching(kind: str, selector: Value, branches: Sequence[Region], name: str = "") -> Operation:
    """An `If` or a `Case`, with outputs that fit all its branches."""
    outputs = []
    for first, *others in zip(*(branch.outputs for branch in branches), strict=True):
        output = first.like()
        for other in others:
            output.shape, output.element = join_shapes(output.shape, other.shape), output.element or other.element
        outputs.append(output)
    return Operation(kind, (selector,), tuple(outputs), regions=tuple(branches), name=name)


def decode(attribute: AttrValue) -> Any:
    """The Python value of an `AttrValue`."""
    kind = attribute.WhichOneof("value")
    if kind != "list":
        return _decode(kind, getattr(attribute, kind))
    return [_decode(part.name, item) for part, items in attribute.list.ListFields() for item in items]


def _decode(kind: str, item: Any) -> object:
    if kind == "type":
        return tf.as_dtype(item)
    if kind == "shape":
        return None if item.unknown_rank else tf.TensorShape(item).as_list()
    if kind != "tensor":
        return item
    sizes = [dimension.size for dimension in item.tensor_shape.dim]
    # `tf.make_ndarray` fails on an empty tensor that still carries a fill value, as `tf.zeros([0], tf.string)` does.
    return np.empty(sizes, tf.as_dtype(item.dtype).as_numpy_dtype) if 0 in sizes else tf.make_ndarray(item)
