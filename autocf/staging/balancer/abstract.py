"""An abstract value is what several values have in common: the tensors that carry any of them, and how to rebuild it.

Abstract values compare by value, which is how a loop knows that its state has settled.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from autocf.errors import Location
from autocf.lowering.regions import is_symbolic
from autocf.objects.protocol import Missing, blank_like, write
from autocf.staging.balancer.identity import note_join, unknown_identities
from autocf.staging.heap.frozen import alias_sets, freeze, reordered_dicts
from autocf.staging.heap.snapshot import View
from autocf.staging.trace import active
from autocf.staging.values.array_argument import as_array_argument
from autocf.staging.values.arrays import Array, numpy_value
from autocf.staging.values.mixed import MixedBool, as_mixed, where_number
from autocf.staging.values.staged import ENTRIES, TensorBacked
from autocf.staging.values.string import String
from autocf.staging.values.table import as_table
from autocf.staging.values.union import GuardedUnion, all_options
from autocf.staging.values.weak import Weak, as_numpy, tensor_of
from autocf.tf_private import tracing
from autocf.types import WEAK_DTYPES, Slot

# A tensor, a Python constant, or None for padding.
Leaf: TypeAlias = "tf.Tensor | bool | None"
FLAG = Slot(tf.bool)


class AbstractValue:
    @functools.cached_property
    def slots(self) -> list[Slot]:
        return [slot for part in self.parts() for slot in part.slots]

    def parts(self) -> Iterable[AbstractValue]:
        return ()

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        raise NotImplementedError

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        """With `frozen`, the objects made are copies of ones that live on elsewhere, and must not be changed."""
        raise NotImplementedError

    def build_copy(self, leaves: Iterator[Leaf]) -> object:
        return self.build(unknown_identities(leaves), frozen=True)

    def held(self) -> list[object]:
        """The Python objects that it stands for by identity."""
        return [each for part in self.parts() for each in part.held()]

    def alias_sets(self) -> frozenset[object]:
        """Where the objects that it carries by value first entered a dynamic list."""
        return frozenset().union(getattr(self, "alias_set", ()), *(part.alias_sets() for part in self.parts()))

    def __str__(self) -> str:
        return type(self).__name__


@dataclass(eq=False)
class Same(AbstractValue):
    value: Any

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and is_same(self.value, other.value)

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        return []

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        return self.value

    def held(self) -> list[object]:
        return [self.value]

    def __str__(self) -> str:
        if type(self.value) is Missing:
            return "unbound"
        return repr(self.value) if isinstance(self.value, (str, int, float, type(None))) else type(self.value).__name__


class Unreadable(Same):
    """The contents of a container that hold poison. Which poison does not keep a loop from settling."""

    def __eq__(self, other: object) -> bool:
        return type(other) is Unreadable


CONSTANTS: tuple[type, ...] = (int, bool, str, bytes, complex, range, Location, tf.DType, tf.TensorShape, type(len))


def is_same(a: object, b: object) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, (float, np.generic)):
        # Tells 0.0 from -0.0, and takes NaN for itself.
        return repr(a) == repr(b)
    return type(a) in CONSTANTS and repr(a) == repr(b) and (a == b or type(a) is tf.TensorShape)


@dataclass
class AbstractTensor(AbstractValue):
    slot: Slot
    # A Python number or array stands for it on some path.
    mixed: bool = False
    model: Any = field(default=None, compare=False)
    # On some path that is a number; and whether a flag says on which.
    has_number: bool = False
    is_flagged: bool = False
    is_array_argument: bool = False

    @functools.cached_property
    def slots(self) -> list[Slot]:
        return [self.slot] + [FLAG] * self.is_flagged

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        resolve = active().resolve
        if type(value) is Weak:
            leaf = value.on(resolve(value.tensor)).settled(self.slot.dtype)
        elif isinstance(value, tf.Tensor):
            leaf = resolve(value)
        else:
            leaf = value if type(value) is bool else tf.constant(value, self.slot.dtype)
        return [leaf, resolve(where_number(value))] if self.is_flagged else [leaf]

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        tensor = tf.convert_to_tensor(next(leaves))
        if self.slot.dtype in (tf.variant, tf.resource) and is_symbolic(tensor) and tensor is not self.model:
            tracing.copy_handle_data(self.model, tensor)
        if is_symbolic(tensor) and self.model is not None:
            # A refusal shows the line that made it.
            tensor.autocf_model = getattr(self.model, "autocf_model", self.model)
        if self.is_array_argument and is_symbolic(tensor):
            as_array_argument(tensor)
        if self.mixed:
            active().mixed[id(tensor)] = tensor
        if self.mixed and self.slot.dtype.is_bool and is_symbolic(tensor):
            tensor.__class__ = MixedBool
        return as_mixed(tensor, next(leaves) if self.is_flagged else None) if self.has_number else tensor

    def __str__(self) -> str:
        return str(self.slot)


@dataclass
class AbstractNumber(AbstractValue):
    kind: type
    bits: int = 63
    least: int | None = None
    # An int on some path, though a float here.
    mixed: bool = False
    is_numpy: bool = False
    is_counted: bool = False

    @functools.cached_property
    def slots(self) -> list[Slot]:
        return [Slot(WEAK_DTYPES[self.kind])]

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        if type(value) is Weak:
            value = Weak(active().resolve(value.tensor), value.kind)
        return [value if type(value) is bool else tensor_of(value, WEAK_DTYPES[self.kind])]

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        leaf = next(leaves)
        number = (
            leaf if isinstance(leaf, bool) else as_numpy(Weak(leaf, self.kind, self.bits, self.least), self.is_numpy)
        )
        if type(number) is Weak:
            number.is_counted = self.is_counted
        if self.mixed:
            active().mixed[id(number)] = number
        return number

    def __str__(self) -> str:
        return self.kind.__name__


@dataclass
class AbstractRecord(AbstractValue):
    """An immutable value, taken part by part. `maker` knows its kind."""

    maker: Any
    fields: list[AbstractValue]

    def parts(self) -> Iterable[AbstractValue]:
        return self.fields

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        pairs = zip(self.fields, self.maker.parts(value), strict=True)
        return [leaf for abstract, part in pairs for leaf in abstract.flatten(part, view)]

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        return self.maker.make([abstract.build(leaves, frozen) for abstract in self.fields])

    def __str__(self) -> str:
        return f"{self.maker.name}({', '.join(map(str, self.fields))})"


@dataclass
class AbstractFields(AbstractValue):
    """The contents of a cell, dict or object. A field that some paths lack holds a union."""

    fields: dict[Any, AbstractValue]
    missing: Missing
    # What a path that lacks the field reads in its place.
    defaults: dict[Any, Any] = field(default_factory=dict, compare=False)

    def parts(self) -> Iterable[AbstractValue]:
        return self.fields.values()

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        held = self.defaults | value
        return [
            leaf
            for name, abstract in self.fields.items()
            for leaf in abstract.flatten(held.get(name, self.missing), view)
        ]

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        built = ((name, abstract.build(leaves, frozen)) for name, abstract in self.fields.items())
        return {name: value for name, value in built if value is not self.missing}

    def __str__(self) -> str:
        return ", ".join(
            f"{name}: {abstract}" if name != "" else str(abstract) for name, abstract in self.fields.items()
        )


@dataclass
class AbstractObject(AbstractValue):
    """A mutable object, taken by value."""

    kind: type
    contents: AbstractValue
    shared: bool
    model: Any = field(compare=False)
    alias_set: frozenset[Any] = frozenset()

    def parts(self) -> Iterable[AbstractValue]:
        return [self.contents]

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        return self.contents.flatten(view.contents(value), view)

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        frozen = frozen or self.shared
        made = blank_like(self.model)
        write(made, self.contents.build(leaves, frozen))
        if frozen:
            freeze(made)
        if id(self.model) in reordered_dicts():
            reordered_dicts()[id(made)] = made
        if self.alias_set:
            alias_sets()[id(made)] = made, self.alias_set
        return made

    def __str__(self) -> str:
        return f"{self.kind.__name__}({self.contents})"


@dataclass
class AbstractUnion(AbstractValue):
    """Values of different kinds. Each option but the last has a flag."""

    options: list[AbstractValue]
    # Gives the position of the option that a value belongs to.
    sort: Any = dataclasses.field(compare=False)
    origin: Location | None = field(compare=False)

    @functools.cached_property
    def slots(self) -> list[Slot]:
        return [FLAG] * (len(self.options) - 1) + [slot for abstract in self.options for slot in abstract.slots]

    def parts(self) -> Iterable[AbstractValue]:
        return self.options

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        trace, groups = active(), list[list[Any]]([] for _ in self.options)
        for test, option in all_options(value):
            groups[self.sort(option, view)].append((trace.resolve(test), option))
        flags = [trace.registry.any(test for test, _ in group) for group in groups[:-1]]
        return flags + [leaf for pair in zip(self.options, groups, strict=True) for leaf in select(*pair, view)]

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        registry = active().registry
        flags = [next(leaves) for _ in self.options[1:]]
        values = [abstract.build(leaves, frozen) for abstract in self.options]
        if len(values) == 1:
            return values[0]
        flags.append(registry.not_(registry.any(flags)))
        return GuardedUnion([pair for pair in zip(flags, values, strict=True) if pair[0] is not False], self.origin)

    def __str__(self) -> str:
        return " or ".join(map(str, self.options))


def select(abstract: AbstractValue, options: list[tuple[object, object]], view: View) -> list[Leaf]:
    """The leaves of whichever of several options of one abstract value is chosen."""
    if not options:
        return [None] * len(abstract.slots)
    leaves = abstract.flatten(options[-1][1], view)
    for test, option in options[:-1]:
        pairs = zip(abstract.flatten(option, view), leaves, strict=True)
        leaves = [_pick(test, a, b) if a is not None and b is not None else b if a is None else a for a, b in pairs]
    return leaves


def _pick(test: object, a: Leaf, b: Leaf) -> Leaf:
    if a is b:
        return a
    x, y, test = map(tf.convert_to_tensor, (a, b, test))
    is_alike = x.shape.is_fully_defined() and x.shape == y.shape and x.dtype not in (tf.variant, tf.resource)
    picked = tf.where(test, x, y) if is_alike else tf.cond(test, lambda: x, lambda: y)
    note_join(picked, test, (x, y))
    return picked


@dataclass
class AbstractBacked(AbstractValue):
    """Strings, or NumPy values, of which some may be constants. `kind` is `str`, `bytes`, or NumPy's base class."""

    slot: Slot
    kind: type

    @functools.cached_property
    def slots(self) -> list[Slot]:
        return [self.slot]

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        return [active().resolve(value.tensor) if isinstance(value, TensorBacked) else tf.constant(value)]

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        tensor = tf.convert_to_tensor(next(leaves))
        made = String(tensor, self.kind) if self.kind in (str, bytes) else numpy_value(tensor)
        if type(made) is Array:
            freeze(made)
        return made

    def __str__(self) -> str:
        return self.kind.__name__ if self.kind in (str, bytes) else f"NumPy {self.slot}"


@dataclass
class AbstractEntries(AbstractValue):
    """The contents of a dict whose keys only the run knows, on some path at least."""

    table: AbstractValue

    def parts(self) -> Iterable[AbstractValue]:
        return [self.table]

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        return self.table.flatten(as_table(value), view)

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        return {ENTRIES: self.table.build(leaves, frozen)}

    def __str__(self) -> str:
        return str(self.table)
