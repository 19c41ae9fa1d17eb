"""Python values with holes for tensors. A trace makes the template, and each run fills it with the graph's outputs."""

from __future__ import annotations

import collections
import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from autocf.errors import AutocfError
from autocf.errors.staging import NEEDS_VALUE
from autocf.lowering.regions import encloses_here, is_symbolic
from autocf.objects.classes import is_consumable, is_variable
from autocf.objects.containers import holds_objects
from autocf.objects.instances import chained_errors, has_private_state, is_only_attributes
from autocf.objects.protocol import Contents, Hidden, Missing, blank_like, maker_of, read, storage, storage_of, write
from autocf.objects.records import function_maker
from autocf.overloads.boundary.effects import local_objects
from autocf.overloads.structures.arenas import Arena, restore_row
from autocf.overloads.structures.sets import DynamicSet
from autocf.overloads.syntax.tensors import stacked
from autocf.overloads.syntax.text import ShownTable
from autocf.staging.balancer.abstract import AbstractTensor
from autocf.staging.balancer.annotated import ANNOTATIONS, annotations_of
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.sources import Numbers
from autocf.staging.heap.escapes import escapes
from autocf.staging.heap.reach import Places
from autocf.staging.registry import Predicate
from autocf.staging.trace import active, here, refusal
from autocf.staging.values.dynamic_list import DynamicList
from autocf.staging.values.mixed import where_number
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import ENTRIES, Poison, Reference, TensorBacked, is_reference, is_staged
from autocf.staging.values.table import Table, as_table
from autocf.staging.values.text import Formatted, has_mark, pieces
from autocf.staging.values.union import GuardedUnion, narrowed, options_of
from autocf.staging.values.weak import Weak
from autocf.tf_private import structures
from autocf.types import Slot


class Filling(NamedTuple):
    outputs: Sequence[tf.Tensor]
    # This call's counterparts of `Template.references`.
    references: Sequence[object]
    # The mutable objects built so far, so that aliases stay aliases.
    made: dict[int, object]
    # The objects for the rows of arenas, by arena and row. They are filled last, since they may link in circles.
    linked: dict[tuple[int, int], object]
    # What some containers held when the call began, where another thread may have changed them since.
    earlier: Places | None = None


Fill = Callable[[Filling], Any]


@dataclass
class Constant:
    value: object

    def __call__(self, filling: Filling) -> object:
        return self.value


class Template:
    """`tensors` must become outputs of the graph. `references` are older objects, which each call finds anew."""

    def __init__(
        self, is_reference: Callable[[object], bool] = lambda value: False, references: list[object] | None = None
    ) -> None:
        self.tensors: list[tf.Tensor] = []
        self.references = [] if references is None else references
        # Whether a value holds an object that was made in the call, and cannot be made again.
        self.is_single_use = False
        self._is_reference = is_reference
        self._holes: dict[int, int] = {}
        self._objects: dict[int, Fill] = {}
        self.arenas: list[Arena] = []

    def next_path(self) -> None:
        """The same objects have other contents from here on."""
        self._objects, self.arenas = {}, []

    def hole(self, tensor: tf.Tensor) -> Fill:
        tensor = active().resolve(tensor)
        if (position := self._holes.setdefault(id(tensor), len(self.tensors))) == len(self.tensors):
            self.tensors.append(tensor)
        return lambda filling: filling.outputs[position]

    def reference(self, value: object) -> Fill:
        position = len(self.references)
        self.references.append(value)
        return lambda filling: filling.references[position]

    def of(self, value: object) -> Fill:
        kind = type(value := narrowed(value))
        if self._is_reference(value):
            return self.reference(value)
        if kind is Weak:
            return self._number(value)
        if is_symbolic(value):
            return self._tensor(value)
        if kind is GuardedUnion:
            return self.union(value, self.of)
        if has_mark(value):
            return self._text(value)
        if isinstance(value, TensorBacked):
            return self._backed(value)
        if is_reference(value):
            return self._linked(value)
        if kind is DynamicSet:
            members, key = self._entries(value.table, self.of), id(value)
            return lambda filling: filling.made.setdefault(key, set(iter(members(filling))))
        if kind in (LiveShape, Numbers):
            sizes = self.items(value.sizes() if kind is LiveShape else (value.start, value.stop, value.step), self.of)
            return lambda filling: tf.TensorShape(sizes(filling)) if kind is LiveShape else range(*sizes(filling))
        if issubclass(kind, tuple) and maker_of(value):
            return self.record(value, self.of)
        if maker := (function_maker(value) if kind is FunctionType else maker_of(value)):
            parts = list(map(self.of, maker.parts(value)))
            if any(type(part) is not Constant for part in parts):
                return lambda filling: maker.make([part(filling) for part in parts])
        elif found := storage_of(kind):
            if found.blank or is_only_attributes(kind):
                return self.mutable(value, self.of)
            if isinstance(value, (set, np.ndarray, bytearray)) and not holds_objects(value):
                return lambda filling: filling.made.setdefault(id(value), copy.copy(value))
        has_state = is_consumable(kind) or id(value) in local_objects() or storage_of(kind) is not None
        if (has_state or has_private_state(kind)) and not is_staged(value) and escapes(value):
            cause = (
                f"the call keeps a {kind.__name__} that holds a value of the run's, and a graph cannot make it again"
            )
            raise refusal(NEEDS_VALUE, cause, remedy="keep its parts, in a list, a dict or a plain object.")
        self.is_single_use |= kind is object or (has_state and not isinstance(value, type))
        return Constant(value)

    def _backed(self, value: TensorBacked) -> Fill:
        hole, read_value, key = self.hole(value.tensor), value.reader(), id(value)
        return lambda filling: filling.made.setdefault(key, read_value(hole(filling)))

    def _linked(self, reference: Reference) -> Fill:
        arena, row = reference.autocf_arena, self.of(reference.autocf_row)
        self.arenas += [arena] * (arena not in self.arenas)
        make = partial(arena.kind.__new__, arena.kind)
        return lambda filling: filling.linked.setdefault((id(arena), row(filling)), make())

    def links(self) -> Callable[[Filling], None]:
        """Gives a function that fills the objects which this path's values have taken from arenas."""
        columns = [(id(arena), self.items(arena.rows, self.of)) for arena in self.arenas]

        def fill(filling: Filling) -> None:
            rows = {key: column(filling) for key, column in columns}
            for (key, row), made in filling.linked.items():
                restore_row(made, rows[key][row])

        return fill

    def _entries(self, table: Table, of: Callable[[object], Fill]) -> Fill:
        keys, values = self.items(table.keys, self.of), self.items(table.values, of)
        return lambda filling: {
            k: x for k, x in zip(keys(filling), values(filling), strict=True) if type(x) is not Missing
        }

    def _number(self, number: Weak) -> Fill:
        hole = self.hole(number.tensor)
        return (
            (lambda filling: hole(filling).numpy()) if number.is_numpy else lambda filling: hole(filling).numpy().item()
        )

    def _tensor(self, tensor: tf.Tensor) -> Fill:
        if not encloses_here(active().resolve(tensor)):
            return Constant(Poison(here(), (NEEDS_VALUE, "this tensor was made in a graph that has ended")))
        hole, is_number = self.annotated(tensor), where_number(tensor)
        if is_number is None or is_number is False:
            return hole
        flag = self.flag(is_number)
        return lambda filling: hole(filling).numpy().item() if flag(filling) else hole(filling)

    def annotated(self, tensor: tf.Tensor) -> Fill:
        hole, found = self.hole(tensor), zip(ANNOTATIONS, annotations_of(tensor), strict=True)
        annotations = {name: self.of(each) for name, each in found if each is not None}

        def fill(filling: Filling) -> tf.Tensor:
            made = hole(filling)
            for name, annotation in annotations.items():
                setattr(made, name, annotation(filling))
            return made

        return fill if annotations else hole

    def flag(self, predicate: Predicate) -> Fill:
        return Constant(predicate) if isinstance(predicate, bool) else self.hole(predicate)

    def union(self, union: GuardedUnion, of: Callable[[object], Fill]) -> Fill:
        *tested, (_, last) = options_of(union)
        options, otherwise = [(self.flag(test), of(option)) for test, option in tested], of(last)
        return lambda filling: next((fill for flag, fill in options if flag(filling)), otherwise)(filling)

    def _text(self, text: str) -> Fill:
        parts = [
            (self._shown(x.value), x.spec) if type(x) is Formatted else (self._shown(x), "!s") for x in pieces(text)
        ]
        converters: dict[str, Callable[[object], str]] = {"!s": str, "!r": repr}

        def fill(filling: Filling) -> str:
            values = ((part(filling), spec) for part, spec in parts)
            return "".join(converters[spec](x) if spec in converters else format(x, spec) for x, spec in values)

        return fill

    def _shown(self, value: object) -> Fill:
        """A variable is shown with the value that it has at this point of the run."""
        if isinstance(value, ShownTable):
            kind = dict if value.kind is collections.defaultdict else value.kind
            entries = self._entries(value.table, self.of)
            return lambda filling: kind(entries(filling))
        return self.of(tf.convert_to_tensor(value) if is_variable(value) else value)

    def record(self, value: tuple[object, ...], of: Callable[[object], Fill]) -> Fill:
        kind, items = type(value), self.items(value, of)
        return lambda filling: tuple.__new__(kind, items(filling))

    def items(self, values: Iterable[object], of: Callable[[object], Fill]) -> Fill:
        parts = [(type(x) is DynamicList, self._dynamic(x, of) if type(x) is DynamicList else of(x)) for x in values]
        if not any(is_several for is_several, _ in parts):
            return lambda filling: [fill(filling) for _, fill in parts]
        return lambda filling: [
            x for is_several, fill in parts for x in (fill(filling) if is_several else [fill(filling)])
        ]

    def _dynamic(self, items: DynamicList, of: Callable[[object], Fill]) -> Fill:
        """Each hole of an item becomes a column, with a row for each item."""
        outer, count = (self.tensors, self._holes, self._objects), self.hole(tf.convert_to_tensor(items.count))
        fill: Fill = Constant(None)

        def row(index: tf.Tensor) -> tuple[tf.Tensor, ...]:
            nonlocal fill
            self.tensors, self._holes, self._objects = [], {}, {}
            fill = of(items.item(index))
            return tuple(map(tf.identity, self.tensors))

        try:
            rows = mapped(items.count, row)
        finally:
            self.tensors, self._holes, self._objects = outer
        columns = [
            self._column(rows, buffer, slot) for buffer, slot in zip(rows.buffers, rows.abstract.slots, strict=True)
        ]

        def fill_all(filling: Filling) -> list[object]:
            size = int(count(filling))
            found = [column(filling, size) for column in columns]
            return [
                fill(Filling([each[i] for each in found], filling.references, {}, filling.linked)) for i in range(size)
            ]

        return fill_all

    def _column(self, rows: DynamicList, buffer: tf.Tensor, slot: Slot) -> Callable[[Filling, int], list[tf.Tensor]]:
        if slot.is_static and slot.dtype != tf.variant:
            stack = self.hole(stacked([DynamicList(AbstractTensor(slot), [buffer], 0, rows.stop, rows.extent)]))
            return lambda filling, size: tf.unstack(stack(filling)) if size else []
        whole = self.hole(buffer)
        return lambda filling, size: [
            structures.lists.tensor_list_get_item(whole(filling), i, slot.dtype) for i in range(size)
        ]

    def contents(self, contents: Contents, of: Callable[[object], Fill]) -> Fill:
        if type(contents) is Hidden:
            return Constant(contents)
        if not isinstance(contents, dict):
            return self.items(contents, of)
        if ENTRIES in contents:
            return self._entries(as_table(contents), of)
        fields = {name: of(value) for name, value in contents.items()}
        return lambda filling: {name: x for name, fill in fields.items() if type(x := fill(filling)) is not Missing}

    def mutable(self, model: object, of: Callable[[object], Fill]) -> Fill:
        """A new object for each call, as in eager."""

        def fill(filling: Filling) -> object:
            if id(fill) not in filling.made:
                made = filling.made[id(fill)] = (
                    blank_like(model) if storage(model).blank else object.__new__(type(model))
                )
                write(made, contents(filling))
                for name, link in links.items():
                    setattr(made, name, link(filling))
            return filling.made[id(fill)]

        if id(model) in self._objects and of == self.of:
            return self._objects[id(model)]
        self._objects.update({id(model): fill} if of == self.of else {})
        contents = self.contents(read(model), of)
        causes = {name: getattr(model, name) for name in chained_errors(model)}
        links = {name: self.of(None if isinstance(x, AutocfError) else x) for name, x in causes.items()}
        return fill
