"""Makes one tensor of a staged value: of a number, a union, a range or a list of run-time length."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from autocf.errors.staging import MISMATCH, RUN_TIME_LENGTH
from autocf.overloads import prelude
from autocf.overloads.syntax.lists import packed
from autocf.staging.balancer.abstract import AbstractNumber, AbstractTensor
from autocf.staging.balancer.solver import holds_reference, sample, sample_item
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.sources import Source
from autocf.staging.control.splitting import split
from autocf.staging.conversion import converted
from autocf.staging.trace import refusal
from autocf.staging.values.arrays import NumpyValue
from autocf.staging.values.dynamic_list import SEQUENCES, DynamicList, is_dynamic
from autocf.staging.values.staged import TensorBacked, is_reference, loaded
from autocf.staging.values.string import is_string
from autocf.staging.values.union import GuardedUnion, narrow, options_of
from autocf.staging.values.weak import Weak, is_number, is_numpy, kind_of
from autocf.tf_private import structures
from autocf.types import DEFAULT_DTYPES, WEAK_DTYPES, fits


def leaves_of(items: object) -> Iterator[Any]:
    for example in _examples(loaded(items)):
        yield from leaves_of(example) if isinstance(example, SEQUENCES) else [example]


def _examples(items: Iterable[object]) -> Iterator[Any]:
    """One of each kind of value that an item may be. For a list that lives in the graph, the rows of its arena."""
    for item in items:
        for _, option in options_of(sample_item(item)):
            is_boxed = is_reference(option) and option.autocf_arena.kind in SEQUENCES
            # References in its rows may lead back to it.
            if is_boxed and not holds_reference(option.autocf_arena.rows):
                yield from _examples(option.autocf_arena.rows)
            else:
                yield option


def _buffer(items: Sequence[object], dtype: tf.DType | None) -> tuple[DynamicList, tf.Tensor]:
    """The items as a dynamic list of plain tensors from zero, and its buffer."""
    dynamic = packed(items)
    if type(dynamic.abstract) not in (AbstractTensor, AbstractNumber) or not dynamic.starts_at_zero:
        # A new tensor for each item, or items that are all one tensor would have no buffer.
        first = dynamic
        dynamic = mapped(first.count, lambda index: tf.identity(as_tensor(first.item(index), dtype)))
    if len(dynamic.buffers) != 1:
        raise refusal(MISMATCH, f"the items of this list do not make one tensor: {dynamic.abstract}")
    return dynamic, dynamic.buffers[0]


def stacked(items: Sequence[Any], dtype: tf.DType | None = None) -> tf.Tensor:
    dynamic, buffer = _buffer(items, dtype)
    (slot,), count, capacity = dynamic.abstract.slots, dynamic.count, dynamic.extent.capacity
    if slot.is_static:
        known = capacity if dynamic.extent.origin is None and capacity is not None else -1
        result = structures.lists.tensor_list_stack(buffer, slot.dtype, known, slot.shape)
        result = result if isinstance(count, int) and count == known else result[:count]
    else:
        result = structures.lists.tensor_list_stack(
            structures.resized(buffer, count), slot.dtype, -1, _some_shape(dynamic)
        )
    result.set_shape(tf.TensorShape([count if isinstance(count, int) else None]).concatenate(slot.shape))
    if type(dynamic.abstract) is not AbstractNumber:
        return result
    return (
        sample(dynamic.abstract).on(result).settled(dtype)
        if dynamic.abstract.kind is int and (dtype or tf.int32).is_integer
        else tf.cast(result, dtype or sample(dynamic.abstract).dtype)
    )


def is_rectangular(items: Sequence[object]) -> object:
    """Whether the items have one shape, so that they stack."""
    shapes = set(_shapes_in(items))
    if len(set(map(len, shapes))) > 1:
        return False
    is_known = len(shapes) == 1 and None not in shapes.pop()
    return is_known or converted(prelude.containers.is_rectangular)(items)


def may_not_stack(items: Sequence[object]) -> bool:
    """Whether they hold tuples, may differ in shape, or are integers that may outgrow the dtype of their tensor."""
    is_wide = any(type(leaf) is Weak and leaf.kind is int and leaf.bits > 31 for leaf in leaves_of(items))
    return (
        is_wide
        or holds_tuples(items)
        or len(shapes := set(_shapes_in(items))) > 1
        or any(None in shape for shape in shapes)
    )


def has_one_dtype(items: Sequence[object]) -> bool:
    """A Python number takes that of the tensors beside it."""
    leaves = list(leaves_of(items))
    typed = (leaf for leaf in leaves if not is_number(leaf) and (is_string(leaf) or hasattr(leaf, "dtype")))
    dtypes = {tf.string if is_string(leaf) else tf.as_dtype(leaf.dtype) for leaf in typed}
    return len(dtypes) < 2 and all(fits(kind_of(x), dtype) for x in filter(is_number, leaves) for dtype in dtypes)


def holds_tuples(items: Iterable[object]) -> bool:
    return any(isinstance(x, tuple) or (isinstance(x, SEQUENCES) and holds_tuples(x)) for x in _examples(items))


def _shapes_in(items: Iterable[object]) -> Iterator[tuple[int | None, ...]]:
    """The sizes on the way from each item to each of its numbers."""
    for example in _examples(items):
        if isinstance(example, SEQUENCES):
            size = None if is_dynamic(example) else len(example)
            yield from ((size, *inner) for inner in _shapes_in(example or [0]))
        else:
            shape = getattr(example.tensor if isinstance(example, TensorBacked) else example, "shape", ())
            yield tuple(tf.TensorShape(shape)) if tf.TensorShape(shape).rank is not None else ()


def with_first_axis_at(tensor: tf.Tensor, axis: int) -> tf.Tensor:
    if not isinstance(axis, int) or (axis and tensor.shape.rank is None):
        return tf.experimental.numpy.moveaxis(tensor, 0, axis)
    if axis == 0:
        return tensor
    if not -(rank := tensor.shape.rank) <= axis < rank:
        raise ValueError(f"axis = {axis} is not in [{-rank}, {rank})")
    return tf.transpose(tensor, [*range(1, axis % rank + 1), 0, *range(axis % rank + 1, rank)])


def _some_shape(dynamic: DynamicList) -> object:
    """An empty list has no item to take its unknown sizes from."""
    slot = dynamic.abstract.slots[0]
    sizes = [-1 if size is None else size for size in slot.dims or ()]
    return tf.where(tf.equal(dynamic.count, 0), tf.maximum(sizes, 0), sizes) if slot.dims else slot.shape


def concatenated(items: Sequence[Any], axis: int) -> tf.Tensor:
    dynamic, buffer = _buffer(items, None)
    (slot,) = dynamic.abstract.slots
    if slot.dims is None or not isinstance(axis, int):
        raise refusal(RUN_TIME_LENGTH, "joining a list of run-time length needs a known rank and axis")
    axis %= len(slot.dims)
    if slot.is_static:
        moved = with_first_axis_at(stacked([dynamic]), axis)
        size = dynamic.count * slot.dims[axis] if isinstance(dynamic.count, int) else -1
        return tf.reshape(moved, [*slot.dims[:axis], size, *slot.dims[axis + 1 :]])
    if axis:
        swap = tf.experimental.numpy.swapaxes
        turned = mapped(dynamic.count, lambda index: swap(dynamic.item(index), 0, axis))
        return swap(concatenated([turned], 0), 0, axis)
    shape = tf.TensorShape([None, *slot.dims[1:]])
    result = structures.lists.tensor_list_concat(structures.resized(buffer, dynamic.count), slot.dtype, shape)
    result.set_shape(shape)
    return result


def as_tensor(value: object, dtype: tf.DType | None = None) -> tf.Tensor:
    """What `tf.convert_to_tensor` gives in eager."""
    value = narrow(loaded(narrow(value)))
    if type(value) is GuardedUnion:
        return split(value, lambda option: as_tensor(option, dtype))
    if isinstance(value, SEQUENCES):
        dtype = dtype or common_dtype(value)
        if is_dynamic(value):
            return stacked(value, dtype)
        return tf.stack([as_tensor(item, dtype) for item in value]) if value else tf.constant([], dtype)
    if isinstance(value, Source):
        if value.count is None:
            raise refusal(RUN_TIME_LENGTH, "this has no length")
        return tf.cast(value.start + tf.range(value.count) * value.step, dtype or tf.int32)  # type: ignore[attr-defined]
    return tf.convert_to_tensor(value, dtype_hint=dtype) if type(value) is not Weak else value.settled(dtype)


def common_dtype(items: Sequence[object]) -> tf.DType | None:
    """That of the first tensor in a nested list, else the default for its widest Python number."""
    leaves = list(leaves_of(items))
    kinds = {kind_of(leaf) for leaf in leaves if is_number(leaf)}
    defaults = WEAK_DTYPES if any(map(is_numpy, leaves)) else DEFAULT_DTYPES
    widest = next((defaults[kind] for kind in (float, int, bool) if kind in kinds), None)
    typed = [leaf for leaf in leaves if tf.is_tensor(leaf)] + [leaf for leaf in leaves if isinstance(leaf, NumpyValue)]
    return tf.as_dtype(typed[0].dtype) if typed else widest
