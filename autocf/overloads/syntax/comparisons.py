"""`is`, `==`, `<` and `in`, which Python would answer by identity or by the truth of a tensor."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable, ItemsView, Mapping, Set, ValuesView
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.lowering.regions import is_symbolic
from autocf.objects.classes import is_own
from autocf.objects.protocol import Missing
from autocf.overloads import prelude
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.boundary.effects import is_external
from autocf.overloads.structures import tables
from autocf.overloads.structures.arenas import are_same_row
from autocf.overloads.structures.tables import is_staged_key, uses_table
from autocf.overloads.table import overload
from autocf.signals import Relation
from autocf.staging.balancer.identity import are_identical, compared_tensors, unknown_identity
from autocf.staging.control import cursors
from autocf.staging.control.branches import branch
from autocf.staging.control.conditionals import not_
from autocf.staging.control.generators import is_fresh, used
from autocf.staging.control.iterables import is_own_iterable, require_known_keys
from autocf.staging.control.raising import throw
from autocf.staging.control.sources import Numbers, Source
from autocf.staging.control.splitting import split, splitting
from autocf.staging.control.truth import truth
from autocf.staging.conversion import convert_class, converted
from autocf.staging.heap.frozen import frozen_objects, generalize_copied
from autocf.staging.trace import active, here, refusal
from autocf.staging.values.arrays import Array, staged_array
from autocf.staging.values.dynamic_list import SEQUENCES, is_dynamic
from autocf.staging.values.mixed import Mixed, where_number
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import Poison, TensorBacked, is_reference, is_staged, untracked
from autocf.staging.values.string import String
from autocf.staging.values.union import GuardedUnion, narrow, options_of, where, where_present
from autocf.staging.values.weak import Weak, is_number, is_numpy, weak_bool


def is_(left: object, right: object) -> object:
    left, right = narrow(left), narrow(right)
    for value, other in ((left, right), (right, left)):
        if isinstance(value, Poison):
            value._refuse()
        if type(value) is GuardedUnion:
            if type(other) not in (GuardedUnion, Weak) and not any(_is_vague(x, other) for _, x in options_of(value)):
                return weak_bool(where(value, lambda option, other=other: option is other))  # type: ignore[misc]
            return split(value, lambda option, other=other: is_(option, other))  # type: ignore[misc]
    if is_reference(left) or is_reference(right):
        return is_reference(left) and is_reference(right) and are_same_row(left, right)
    for value, other in ((left, right), (right, left)):
        if isinstance(value, TensorBacked) and value is not other and isinstance(other, (TensorBacked, str, bytes)):
            if type(value) is not Array:
                raise refusal(NEEDS_VALUE, f"`is` compares {value.describe()}", remedy="use `==`.")
        if type(value) is Weak and value is not other:
            if is_numpy(value) or is_numpy(other):
                # NumPy's numbers are never Python's, and only its two bools are shared.
                is_alike = value.kind is bool and value.is_numpy and (is_numpy(other) or type(other) is np.bool_)
                return weak_bool(truth(value == other)) if is_alike else False
            return value == other if is_number(other) and type(other) in (value.kind, Weak) else False
        if id(value) in active().mixed and isinstance(other, bool) and value.dtype.is_bool:
            raise refusal(NEEDS_VALUE, "`is` tests a value that is a Python bool on some paths and a tensor on others")
        if type(value) is Mixed and is_number(other) and id(value) in active().mixed:
            if (is_a_number := where_number(value)) is None:
                raise unknown_identity()
            return weak_bool(
                active().registry.and_(is_a_number, truth(tf.reduce_all(tf.cast(value, tf.float64) == other)))
            )
        if id(value) in frozen_objects() and value is not other and type(value) is type(other):
            generalize_copied(value)
            raise refusal(NEEDS_VALUE, "`is` compares an object that a graph carries only as a copy")
    if left is not right and isinstance(left, tf.Tensor) and isinstance(right, tf.Tensor):
        compared_tensors().append(here())
        if (holds := are_identical(left, right)) is None:
            raise unknown_identity()
        return weak_bool(holds)
    return left is right


@overload(prelude.comparisons.is_same_item)
def _is_same_item(left: object, right: object) -> object:
    """For a scalar, the `==` that follows gives the same answer."""
    if not isinstance(left, tf.Tensor) or not isinstance(right, tf.Tensor):
        is_copy = any(isinstance(x, (list, tuple, dict)) and id(x) in frozen_objects() for x in (left, right))
        is_scalar = any(isinstance(x, (Mixed, TensorBacked)) for x in (left, right))
        return left is right if is_copy or is_scalar else is_(left, right)
    return left is right or (
        left.shape.rank != 0 and weak_bool(holds if (holds := are_identical(left, right)) is not None else False)
    )


def _is_vague(option: object, other: object) -> bool:
    return type(option) in (Missing, Poison) or (
        other is not None and (type(option) is Weak or is_reference(option) or tf.is_tensor(option))
    )


def eq(left: object, right: object) -> object:
    left, right = narrow(left), narrow(right)
    for value, other in ((left, right), (right, left)):
        convert_class(type(value))
        if type(value) is GuardedUnion:
            if not is_staged(other) and all(type(x) in (str, bytes, type(None), int) for _, x in options_of(value)):
                return weak_bool(where(value, lambda option, other=other: bool(option == other)))  # type: ignore[misc]
            return split(value, lambda option, other=other: eq(option, other), [other])  # type: ignore[misc]
        if type(value) is LiveShape and isinstance(other, (tf.TensorShape, list, tuple)):
            return eq(value.sizes(), other.sizes() if type(other) is LiveShape else list(other))
    if (kinds := {type(left), type(right)}) == {SimpleNamespace}:
        return eq(vars(left), vars(right))
    if kinds == {Counter} and is_staged([left, right]):
        # A count of zero equals a missing one.
        return converted(Counter.__eq__)(left, right)
    if Numbers in kinds and kinds <= {Numbers, range}:
        return converted(prelude.comparisons.equal_sequences)(left, right)
    if (pairs := _scalar_pairs(left, right)) is not None and is_staged([left, right]):
        return weak_bool(functools.reduce(active().registry.and_, (truth(a is b or a == b) for a, b in pairs), True))
    for kind in (*SEQUENCES, dict):
        if isinstance(left, kind) and isinstance(right, kind) and needs_staging([*_items(left), *_items(right)]):
            if isinstance(left, dict) and isinstance(right, dict):
                return converted(prelude.comparisons.equal_dicts)(left, right)
            return converted(prelude.comparisons.equal_sequences)(left, right)
    return left == right


def needs_staging(values: list[object]) -> bool:
    """Whether `==` on these may give a tensor, which Python's containers could not test."""
    kinds = set(map(type, values))
    has_own_test = any(is_own(kind) and type(kind.__eq__) is FunctionType for kind in kinds)
    return has_own_test or LiveShape in kinds or is_staged(values)


def _items(container: object) -> Any:
    return container.values() if isinstance(container, dict) else container


def ne(left: object, right: object) -> object:
    if any(
        type(x) in (GuardedUnion, LiveShape, Numbers, SimpleNamespace) or isinstance(x, (*SEQUENCES, dict))
        for x in (left, right)
    ):
        if not any(isinstance(option, (tf.Tensor, np.ndarray)) for x in (left, right) for _, option in options_of(x)):
            return not_(eq(left, right))
    convert_class(type(left))
    if is_own(type(left)) and type(left).__ne__ is object.__ne__:
        return not_(eq(left, right))
    return left != right


@splitting
def ordered(left: Any, right: Any, relation: Relation) -> object:
    """`left < right` and its like, where both may be tuples, lists or deques."""
    order = type(left).__lt__
    if any(x is None for x in (left, right)) and any(map(is_number, (left, right))):
        # Most likely no input gets here, as in `max(table, key=table.get)`.
        try:
            relation(*(x.kind() if type(x) is Weak else x for x in (left, right)))
        except TypeError as error:
            throw(error)
    if (pairs := _scalar_pairs(left, right)) is not None and is_staged([left, right]):
        return _lexicographic(pairs, relation)
    if type(left) is type(right) is tuple and left and right and type(left[-1]) is type(right[-1]) is list:
        # As in `(cost, path)`: the lists need not be tested for equality first.
        if (pairs := _scalar_pairs(left[:-1], right[:-1])) and is_staged([left, right]):
            by_lists = functools.partial(ordered, left[-1], right[-1], relation)
            return branch(
                truth(eq(left[:-1], right[:-1])), by_lists, lambda: _lexicographic(pairs, relation), [left, right]
            )
    if order is type(right).__lt__ and order in [kind.__lt__ for kind in SEQUENCES] and is_staged([*left, *right]):
        return converted(prelude.comparisons.ordered)(left, right, relation)
    return relation(left, right)


def _scalar_pairs(left: Any, right: Any) -> list[tuple[object, object]] | None:
    """The numbers that face each other in two tuples of one structure. They can be compared with no branch."""
    if not all(
        isinstance(x, tuple) and type(x).__lt__ is tuple.__lt__ and type(x).__eq__ is tuple.__eq__
        for x in (left, right)
    ):
        return None
    pairs: list[tuple[Any, Any]] = []
    for a, b in itertools.zip_longest(left, right):
        are_alike = all(isinstance(x, tf.Tensor) and x.shape.rank == 0 for x in (a, b)) and a.dtype == b.dtype
        inner = [(a, b)] if are_alike or (is_number(a) and is_number(b)) else _scalar_pairs(a, b)
        if inner is None:
            return None
        pairs += inner
    return pairs


def _lexicographic(pairs: list[tuple[object, object]], relation: Callable[[object, object], object]) -> object:
    registry, holds = active().registry, bool(relation(0, 0))
    for a, b in reversed([pair for pair in pairs if pair[0] is not pair[1]]):
        is_equal = truth(a == b)
        decided = registry.and_(registry.not_(is_equal), truth(relation(a, b)))
        holds = registry.any([decided, registry.and_(is_equal, holds)])
    return weak_bool(holds)


@overload(prelude.comparisons.precedes)
def _precedes(left: object, right: object) -> object:
    return ordered(left, right, operator.lt)


def in_(item: Any, container: Any) -> object:
    item, container = narrow(item), untracked(narrow(container))
    kind, registry = type(container), active().registry
    if kind is GuardedUnion:
        return split(container, lambda option: in_(item, option), [item])
    if uses_table(container, item):
        return tables.contains(container, item)
    if kind in (set, frozenset) and is_staged_key(item) and uses_table(dict.fromkeys(container), item):
        return tables.contains(dict.fromkeys(container), item)
    if type(item) is GuardedUnion:
        return split(item, lambda option: in_(option, container), [container])
    if kind in (str, bytes) and isinstance(item, (String, Weak)):
        container = String(tf.constant(container), kind)
    if isinstance(container, TensorBacked):
        return type(container).__contains__(container, item)  # type: ignore[operator]
    convert_class(kind)
    if is_external(kind) and hasattr(kind, "__contains__"):
        return call_foreign(container.__contains__, item)
    if is_own(kind) and isinstance(method := getattr(kind, "__contains__", None), type(in_)):
        method = converted(prelude.comparisons.has_key) if method is Mapping.__contains__ else method
        return weak_bool(truth(method(container, item)))
    if isinstance(container, tf.Tensor) and container.shape.rank == 1 and (is_symbolic(container) or is_staged(item)):
        return weak_bool(tf.reduce_any(container == item))
    if isinstance(container, np.ndarray) and is_staged(item):
        return in_(item, staged_array(container))
    if kind is Numbers or (kind is range and is_staged(item)):
        return converted(prelude.comparisons.in_range)(item, container.start, container.stop, container.step)
    if isinstance(container, Mapping) and not is_staged_key(item):
        return item in container and weak_bool(where_present(container[item]))
    if isinstance(container, (Mapping, Set, *SEQUENCES)) and not is_dynamic(container):
        if is_staged_key(item) or (isinstance(container, SEQUENCES) and needs_staging([item, *container])):
            if all(is_number(each) or isinstance(each, (str, bytes)) for each in container) and kind is not dict:
                return weak_bool(registry.any(item is each or truth(eq(item, each)) for each in container))
            return converted(prelude.comparisons.contains)(container, item)
    if (
        is_dynamic(container)
        or is_fresh(container)
        or (is_own_iterable(container) and not hasattr(kind, "__contains__"))
        or isinstance(container, (tf.Tensor, Source, cursors.Cursor, LiveShape))
    ):
        return converted(prelude.comparisons.contains)(container.sizes() if kind is LiveShape else container, item)
    require_known_keys(container)
    if isinstance(container, (ValuesView, ItemsView)) and needs_staging([item, *container]):
        return in_(item, list(container))
    return item in used(container)
