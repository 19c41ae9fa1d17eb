"""`len`, `list` and `reversed`, which unpacking and slices need as much as calls do."""

from __future__ import annotations

from types import FunctionType, WrapperDescriptorType
from typing import Any, NamedTuple, cast

import tensorflow as tf

from autocf.errors.staging import RUN_TIME_LENGTH
from autocf.loader import is_library
from autocf.objects.classes import is_own
from autocf.overloads import prelude
from autocf.overloads.structures.sets import DynamicSet
from autocf.overloads.structures.tables import table_of
from autocf.overloads.syntax import lists
from autocf.overloads.syntax.coercion import as_integer
from autocf.staging.balancer.solver import sample_item
from autocf.staging.control import generators, iterables, sources
from autocf.staging.control.branches import raise_if
from autocf.staging.control.cursors import Cursor
from autocf.staging.control.iterables import view_of
from autocf.staging.control.splitting import splitting
from autocf.staging.control.truth import truth
from autocf.staging.conversion import convert_class, converted
from autocf.staging.trace import refusal
from autocf.staging.values.dynamic_list import SEQUENCES, is_dynamic
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import Staged, is_reference, loaded
from autocf.staging.values.table import has_table
from autocf.staging.values.union import narrow, where_present
from autocf.staging.values.weak import Integer, Weak, weak_bool


def indexed(items: Any) -> sources.Source | None:
    """The source of what can be walked by position, and that Python cannot walk by itself."""
    if is_dynamic(items):
        return sources.ListItems(lists.copied(items), items, lists.pick)
    if sources.is_stream(items) or (type(items) is Cursor and sources.is_counter(items)):
        return None
    return sources.source_of(items)


def is_plain(items: Any) -> bool:
    """Whether Python can walk it, with no tensor in control."""
    if isinstance(items, (tf.Tensor, tf.RaggedTensor, tf.Variable, sources.Source, Cursor, LiveShape, Staged)):
        return False
    if iterables.has_doubtful_keys(items):
        return False
    is_builtin = not is_own(type(items)) or type(getattr(type(items), "__iter__", None)) is WrapperDescriptorType
    return is_builtin and not (is_dynamic(items) or generators.is_fresh(items) or sources.is_stream(items))


@splitting
def len_(items: Any) -> Integer:
    kind = type(items)
    convert_class(kind)
    if is_own(kind) and isinstance(getattr(kind, "__len__", None), FunctionType):
        return cast(Integer, as_integer(kind.__len__(items)))
    if isinstance(items, SEQUENCES):
        return lists.length(items)
    if has_table(items):
        return table_of(items).size
    if iterables.has_doubtful_keys(items):
        return sum(weak_bool(where_present(value)) for value in items.values())
    if isinstance(items, tf.Tensor) and items.shape.rank == 0:
        raise TypeError("Scalar tensor has no `len()`")
    if isinstance(items, tf.data.Dataset):
        size = items.cardinality()
        raise_if(truth(size < 0), lambda: TypeError("The dataset length is unknown or infinite."))
        return Weak(size, int, least=0)
    iterables.require_known_keys(items)
    if kind is LiveShape and items.rank is None:
        return sources.as_number(tf.rank(items.tensor))
    return source.length() if kind is not Cursor and (source := indexed(items)) else len(items)


class Transposed(NamedTuple):
    """Stands for all the arguments of `zip(*rows)`, where a tensor decides how many rows there are."""

    rows: Any

    def columns(self) -> object:
        first = next(sample_item(row) for row in self.rows)
        if not isinstance(first, (tuple, list)) or is_dynamic(first):
            raise refusal(RUN_TIME_LENGTH, "`zip(*rows)` needs rows of one known length")
        return converted(prelude.iterators.columns)(self.rows, len(first))


@splitting
def reversed_of(items: Any) -> object:
    items = items.sizes() if type(items) is LiveShape else items
    convert_class(type(items))
    if has_table(items):
        return reversed(view_of(items, "keys"))
    if type(items) is not Cursor and (source := indexed(items)):
        return Cursor(sources.Reversed(source))
    if type(items) is list:
        return iterables.Watched(items, reversed)
    return reversed(iterables.unrolled(items) if isinstance(items, dict) else items)


@splitting
def list_of(items: Any = ()) -> list[Any]:
    if (contents := loaded(items)) is not items:
        return list_of(contents)
    if is_dynamic(items) or (isinstance(items, SEQUENCES) and is_library(type(items))):
        return list(items)
    if is_plain(items) or ((source := indexed(items)) and isinstance(source.count, int) and source.count <= 64):
        return list(generators.pulled(items))
    result: list[Any] = []
    converted(prelude.containers.extend)(result, items)
    return result


def in_any_order(items: Any) -> Any:
    """For a consumer whose result is the same in every order. The order of a run-time set may not be known."""
    is_dynamic_set = type(narrow(items)) is DynamicSet or (is_reference(items) and items.autocf_arena.kind is set)
    return converted(DynamicSet.in_any_order)(loaded(narrow(items))) if is_dynamic_set else items
