"""Finds the abstract value of a set of values: one for each path of a branch, or for each trace of a loop's body."""

from __future__ import annotations

import functools
import types
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors import Location
from autocf.errors.staging import HIDDEN_STATE, UNSETTLED_LOOP
from autocf.lowering.hash_index import INDEX
from autocf.lowering.regions import Region, is_visible
from autocf.objects.protocol import Hidden, Maker, held_by, maker_of, storage, storage_of, walk
from autocf.objects.records import function_maker
from autocf.staging.balancer import abstract_lists
from autocf.staging.balancer.abstract import (
    AbstractBacked,
    AbstractEntries,
    AbstractFields,
    AbstractNumber,
    AbstractObject,
    AbstractRecord,
    AbstractTensor,
    AbstractUnion,
    AbstractValue,
    Same,
    Unreadable,
    is_same,
)
from autocf.staging.balancer.abstract_lists import AbstractAppended
from autocf.staging.balancer.annotated import AbstractAnnotated, annotations_of, is_annotated
from autocf.staging.balancer.fields import in_one_order, inherited
from autocf.staging.balancer.grouping import Example, Group, Grouping
from autocf.staging.heap.frozen import alias_sets, freeze, frozen_objects, reordered_dicts
from autocf.staging.heap.snapshot import View, owner_of
from autocf.staging.speculation import NESTED_RESULTS, NESTED_VIEWS, can_be_in_arena, generalize, generalize_object
from autocf.staging.trace import active, frames, is_users, refusal
from autocf.staging.values.array_argument import ArrayArgument
from autocf.staging.values.arrays import ArrayView
from autocf.staging.values.dynamic_list import DynamicList, is_dynamic
from autocf.staging.values.mixed import where_number
from autocf.staging.values.staged import ENTRIES, EarlierItems, Forward, Poison, Staged, is_reference
from autocf.staging.values.table import TABLE, Table
from autocf.staging.values.union import GuardedUnion, all_options
from autocf.staging.values.weak import Weak, bits_of, is_numpy, kind_of, least_of
from autocf.types import Slot, join_shapes

_DEEPEST = 40
_MOST_SLOTS = 256


@dataclass(frozen=True)
class Solver:
    location: Location | None
    # Set for a loop, where no object born in the body can keep its identity.
    trips: abstract_lists.Trips | None = None
    # For a loop that has not settled: gives up on constant strings, arrays and tuple lengths with many alternatives.
    widens: bool = False
    # For the items of a dynamic list.
    packs: bool = False
    path: tuple[Any, ...] = ()
    # For a function that is traced once for all its calls: the tensors of later regions belong to one call.
    horizon: Region | None = None
    # The classes of the objects that hold the present value.
    holders: tuple[type, ...] = ()
    # The objects born on a path that keep their identity, and so need their contents carried.
    kept: list[Example] = field(default_factory=list)

    def at(self, step: object) -> Solver:
        if len(self.path) > _DEEPEST:
            raise refusal(UNSETTLED_LOOP, "a structure that a tensor decides is nested too deeply", self.location)
        return replace(self, path=(*self.path, step))

    def abstract(self, examples: Sequence[Example]) -> AbstractValue:
        first, view = examples[0]
        if all(value is first for value, _ in examples) and self.is_outside(first, view):
            return Same(first)
        options = [Example(x, view) for value, view in examples for _, x in all_options(value)]
        sort = Grouping(options, bool(self.trips), self.packs, self.widens).group_of
        groups: dict[Group, list[Example]] = {}
        for option in options:
            groups.setdefault(sort(*option), []).append(option)
        if len(groups) == 1 and len(options) == len(examples) and not any(type(x) is GuardedUnion for x, _ in examples):
            return self._group(*groups.popitem())
        position = {key: number for number, key in enumerate(groups)}
        parts = [self.at(number)._group(key, group) for number, (key, group) in enumerate(groups.items())]
        origin = next(
            (x.autocf_origin for x, _ in examples if type(x) is GuardedUnion and not self.trips), self.location
        )
        return AbstractUnion(parts, lambda value, view: position[sort(value, view)], origin)

    def contents(self, container: Any, examples: Sequence[Example]) -> AbstractValue:
        """The abstract value of what a mutable object holds."""
        if type(examples[0].value) is Hidden:
            generalize_object(container)
            raise refusal(HIDDEN_STATE, f"a {type(owner_of(container)).__name__} depends on a tensor", self.location)
        if type(examples[0].value) is tuple:
            return self._sequence(examples)
        if any(ENTRIES in value for value, _ in examples):
            return self._entries(examples)
        missing, names = storage(container).missing, {n: None for value, _ in examples for n in value}
        if isinstance(container, dict) and any([n for n in names if n in x] != list(x) for x, _ in examples):
            names = in_one_order([list(value) for value, _ in examples], self.location)
        defaults = inherited(container, [n for n in names if any(n not in x for x, _ in examples)])
        columns = {n: [Example(x.get(n, defaults.get(n, missing)), view) for x, view in examples] for n in names}
        return AbstractFields({n: self.at(n).abstract(column) for n, column in columns.items()}, missing, defaults)

    def _entries(self, examples: Sequence[Example]) -> AbstractValue:
        tables = [
            Example(x.get(ENTRIES) if ENTRIES in x else Table(tuple(x), tuple(x.values())), view)
            for x, view in examples
        ]
        for table, _ in tables:
            if isinstance(table, Poison):
                return Unreadable({ENTRIES: Poison(table.written, table.reason)})
        return AbstractEntries(self._table(tables))

    def _table(self, examples: Sequence[Example]) -> AbstractValue:
        if all(table is examples[0].value for table, _ in examples) and examples[0].view.is_old(examples[0].value):
            return Same(examples[0].value)
        columns = ([Example(getattr(table, name), view) for table, view in examples] for name in ("keys", "values"))
        keys, values = (self.at(number)._sequence(column) for number, column in enumerate(columns))
        return AbstractRecord(TABLE, [keys, values, AbstractTensor(INDEX)])

    def elements(self, examples: Sequence[Example]) -> AbstractValue:
        """The one abstract value of all the items of some lists."""
        items = [Example(each, view) for held, view in examples for item in held for each in _stand_ins(item)]
        element = replace(self.at("*"), packs=True).abstract(items)
        if len(element.slots) > _MOST_SLOTS:
            cause = f"one item of a list of run-time length needs over {_MOST_SLOTS} tensors, or keeps growing"
            raise refusal(UNSETTLED_LOOP, cause, self.location)
        return element

    def _sequence(self, examples: Sequence[Example]) -> AbstractValue:
        lists = [value for value, _ in examples]
        if lists[0] and type(earlier := lists[0][0]) is EarlierItems and all(x and x[0] is earlier for x in lists):
            return AbstractAppended(earlier, self._sequence([Example(items[1:], view) for items, view in examples]))
        if (poison := next((item for items in lists for item in items if isinstance(item, Poison)), None)) is not None:
            if type(poison) is EarlierItems:
                poison._refuse()
            return Unreadable((Poison(poison.written, poison.reason) if type(poison) is Forward else poison,))
        if len(set(map(len, lists))) == 1 and not any(map(is_dynamic, lists)):
            return self._record(maker_of(lists[0]), examples)  # type: ignore[arg-type]
        first = lists[0]
        if all(len(items) == len(first) and all(map(lambda a, b: a is b, items, first)) for items in lists):
            if all(self.is_outside(item, examples[0].view) for item in first):
                return Same(first)
        element = self.elements(examples)
        if self.packs:
            return abstract_lists.AbstractList(element, abstract_lists.moves(lists))
        if self.trips:
            return abstract_lists.across_loop(element, lists, self.trips, self.path)
        return abstract_lists.across_branches(element, lists)

    def _record(self, maker: Maker, examples: Sequence[Example]) -> AbstractValue:
        columns = zip(*([Example(part, view) for part in maker.parts(value)] for value, view in examples), strict=True)
        return AbstractRecord(maker, [self.at(number).abstract(column) for number, column in enumerate(columns)])

    def is_outside(self, value: object, view: View) -> bool:
        """Whether the value can be used as it is after the region."""
        if type(value) is Weak:
            return is_visible(value.tensor, self.horizon)
        if isinstance(value, tf.Tensor):
            return is_visible(value, self.horizon)
        return view.is_old(value) and not (self.packs and type(value) in (GuardedUnion, DynamicList))

    def _group(self, key: Group, group: list[Example]) -> AbstractValue:
        (family, detail), (first, view) = key, group[0]
        if family == "lost":
            if detail is set:
                generalize(set)
            return Same(_left_in_loop(detail, self.location))
        values = [value for value, _ in group]
        is_constant = not isinstance(first, (Staged, tf.Tensor)) and family in ("number", "tensor", "backed")
        if all(is_same(first, x) for x in values) and (is_constant or self.is_outside(first, view)):
            return Same(first)
        if family == "tensor":
            return self._tensor(detail, group)
        if family == "backed":
            for array in (value for value in values if isinstance(value, np.ndarray)):
                freeze(array)
            shapes = (tf.TensorShape(x.shape if isinstance(x, np.ndarray) else ()) for x in values)
            return AbstractBacked(Slot(detail[1], join_shapes(shapes)), detail[0])
        if family == "table":
            return self._table(group)
        if family == "number":
            return self._number(values)
        if family == "tuple":
            return self._sequence(group)
        if family == "record" and type(first) is ArrayView:
            if self.trips and self.holders.count(ArrayView) > 1:
                generalize(NESTED_VIEWS)
            return replace(self, holders=(*self.holders, ArrayView))._record(detail, group)
        if family == "record":
            return self._record(detail, group)
        if family == "same":
            self.kept.extend(example for example in group if not example.view.is_old(example.value))
            return Same(first)
        if type(first) is types.FunctionType:
            return self._record(function_maker(first), group)
        return self._object(group)

    def _object(self, group: list[Example]) -> AbstractValue:
        # The copy is made after this one, and so is known to be reordered if any is.
        first = next((value for value, _ in group if id(value) in reordered_dicts()), group[0].value)
        shared = [each for each in group if not each.view.is_old(each.value) and each.view.is_shared(each.value)]
        for value, view in shared:
            if id(value) not in frozen_objects():
                freeze(value, view.contents(value))
        if self.holders.count(kind := type(first)) > 1 and (self.trips or self.packs) and can_be_in_arena(kind):
            generalize(kind)
        if self.holders.count(kind) > 2 and self.horizon and issubclass(kind, (list, dict)):
            generalize(NESTED_RESULTS)
        contents = replace(self, holders=(*self.holders, kind)).contents(
            first, [Example(view.contents(value), view) for value, view in group]
        )
        sets = [alias_sets().get(id(value), (None, frozenset()))[1] for value, _ in group]
        # Two items of one list that may be the same object.
        claims = [(id(view), x) for (value, view), own in zip(group, sets, strict=True) for x in own or [id(value)]]
        is_repeated = self.packs and len(set(claims)) < len(claims)
        alias_set = frozenset().union(*sets)
        if self.packs and not alias_set:
            alias_set = frozenset([(len(self.path), *((f.f_code, f.f_lasti) for f in frames() if is_users(f)))])
        return AbstractObject(type(first), contents, bool(shared) or is_repeated, first, alias_set)

    def _tensor(self, dtype: tf.DType, group: list[Example]) -> AbstractValue:
        values, mixed = [value for value, _ in group], active().mixed
        tensors = [value for value in values if isinstance(value, tf.Tensor)]
        for array in (value for value in values if isinstance(value, np.ndarray)):
            # The graph has a copy, which would miss a later write through an alias.
            freeze(array)
        dims = join_shapes(tf.TensorShape(getattr(value, "shape", ())) for value in values)
        is_mixed = len(tensors) < len(values) or any(id(tensor) in mixed for tensor in tensors)
        abstract = AbstractTensor(Slot(dtype, dims), is_mixed, tensors[-1] if tensors else None)
        abstract.is_array_argument = ArrayArgument in map(type, tensors)
        if is_mixed and dtype.is_numeric and any(where_number(value) is not False for value in values):
            abstract.has_number, abstract.is_flagged = True, not self.packs and all(map(_is_tensor_or_number, values))
        if not any(map(is_annotated, tensors)):
            return abstract
        return AbstractAnnotated(
            abstract, self.at("marks").abstract([Example(annotations_of(value), view) for value, view in group])
        )

    def _number(self, values: list[Any]) -> AbstractValue:
        kinds, leasts = set(map(kind_of, values)), list(map(least_of, values))
        if kinds == {bool}:
            return AbstractNumber(bool, 1, 0, is_numpy=all(map(is_numpy, values)))
        least = None if None in leasts else min(leasts)  # type: ignore[type-var]
        is_mixed = len(kinds) > 1 or any(id(value) in active().mixed for value in values)
        if float in kinds:
            return AbstractNumber(float, 63, least, is_mixed, any(map(is_numpy, values)))
        bits = max(map(bits_of, values))
        is_counted = any(type(value) is Weak and value.is_counted for value in values)
        if self.trips or self.packs:
            # Few kinds only, so that a loop settles soon.
            bits = next((size for size in (31, 48) if bits <= size), 63)
            is_counted |= bool(self.trips)
        return AbstractNumber(int, bits, least, is_numpy=any(map(is_numpy, values)), is_counted=is_counted)


def _is_tensor_or_number(value: object) -> bool:
    """Whether eager has one of the two here, and the graph knows which."""
    flag = where_number(value)
    return isinstance(value, tf.Tensor) and id(value) not in active().mixed if flag is False else flag is not None


def _stand_ins(item: Any) -> list[object]:
    """An object that a dynamic list holds by identity may be in it many times, so it counts twice."""
    if type(item) is not DynamicList:
        return [item]
    return [sample(item.abstract)] * (1 + any(storage_of(type(each)) for each in item.abstract.held()))


@functools.lru_cache(maxsize=256)
def _left_in_loop(kind: type, location: Location | None) -> Poison:
    cause = (
        f"this reads a {kind.__name__} from an earlier iteration of the loop at {location}, which no graph can carry"
    )
    return Poison(location, (UNSETTLED_LOOP, cause))


def sample(abstract: AbstractValue) -> Any:
    """A value of the abstract value, made of tensors that belong to no graph that will run."""
    if "sample" not in vars(abstract):
        with Region() as scratch:
            vars(abstract)["sample"] = made = abstract.build(map(scratch.argument, abstract.slots))
            for view in (each for each in walk([made]) if type(each) is ArrayView):
                view.note_type()
        scratch.seal()
    return vars(abstract)["sample"]


def sample_item(item: object) -> Any:
    """For an item of a list: itself, or for a dynamic list a value like any that it holds."""
    return sample(item.abstract) if type(item) is DynamicList else item


def holds_reference(value: object) -> bool:
    """Whether it leads to an object that lives in the graph, also through the items of dynamic lists."""
    found = walk([value], lambda each: [sample_item(each)] if type(each) is DynamicList else held_by(each))
    return any(map(is_reference, found))
