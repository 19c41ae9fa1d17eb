"""Subscripts, gathers and scatters. Every index is checked, and an update is made in place if it can be."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autocf.backends.native.assembler import Index, Scalar
from autocf.backends.native.indices import (
    Dims,
    all_of,
    as_index,
    clamp,
    equal,
    is_below,
    is_known,
    is_small,
    negated,
    pick,
    positions,
    quotient,
    same_dims,
    size_of,
)
from autocf.backends.native.rules import functions
from autocf.backends.native.rules.elementwise import stretched
from autocf.backends.native.rules.table import THREADED, Context, always, axis_in, integers, rank_of, rule
from autocf.backends.native.values import Array, Formula, Stored, Tensor
from autocf.program import Operation
from autocf.program.types import TensorType

_COMBINERS: dict[str, Callable[[Scalar, Scalar], Scalar]] = {
    "ScatterNd": operator.add,
    "TensorScatterAdd": operator.add,
    "TensorScatterMax": functions.maximum,
    "TensorScatterMin": functions.minimum,
    "TensorScatterSub": operator.sub,
    "TensorScatterUpdate": lambda old, new: new,
}


@dataclass(frozen=True, eq=False)
class _Axis:
    """What a subscript takes along one axis of its source. `place` is the axis of the result; None for one index."""

    start: Index
    step: Index = 1
    place: int | None = None


@dataclass(frozen=True, eq=False)
class _Window:
    """The elements of a source that a subscript names. `dims` are the sizes of the result."""

    axes: list[_Axis]
    dims: Dims

    def in_source(self, position: Sequence[Index]) -> list[Index]:
        return [x.start if x.place is None else x.start + position[x.place] * x.step for x in self.axes]

    def is_contiguous(self, source: Dims) -> bool:
        """Whether it is some indices, then one range, then whole axes."""
        ranges = [(axis, size) for axis, size in zip(self.axes, source, strict=True) if axis.place is not None]
        if not all(axis.place is None for axis in self.axes[: len(source) - len(ranges)]):
            return False
        are_whole = (equal(self.dims[axis.place or 0], size) is True for axis, size in ranges[1:])
        return all(is_known(axis.step, 1) for axis, _ in ranges) and all(are_whole)


def _window(context: Context, operation: Operation, source: Dims, *bounds: Stored) -> _Window:
    """Reads the key of a `StridedSlice`, which means what it does in Python."""
    begins, ends, steps = map(integers, bounds)

    def has(mask: str, position: int) -> bool:
        return bool(operation[f"{mask}_mask"] >> position & 1)

    axes: list[_Axis] = []
    dims: list[Index] = []

    def take_whole(count: int) -> None:
        for size in source[len(axes) : len(axes) + count]:
            axes.append(_Axis(0, 1, len(dims)))
            dims.append(size)

    named = sum(not has("ellipsis", i) and not has("new_axis", i) for i in range(len(begins)))
    for i, (begin, end, step) in enumerate(zip(begins, ends, steps, strict=True)):
        if has("ellipsis", i):
            take_whole(len(source) - named)
        elif has("new_axis", i):
            dims.append(1)
        elif has("shrink_axis", i):
            size = source[len(axes)]
            place = pick(begin < 0, begin + size, begin)
            context.check(step > 0, "only stride 1 allowed on non-range indexing.")
            context.check(is_below(place, size), "slice index {} of dimension {} out of bounds.", begin, len(axes))
            axes.append(_Axis(place))
        elif has("begin", i) and has("end", i) and is_known(step, 1):
            take_whole(1)
        else:
            context.check(negated(equal(step, 0)), "strides[{}] must be non-zero", len(axes))
            start, length = _range(
                source[len(axes)], None if has("begin", i) else begin, None if has("end", i) else end, step
            )
            axes.append(_Axis(start, step, len(dims)))
            dims.append(length)
    take_whole(len(source))
    return _Window(axes, tuple(dims))


def _range(size: Index, begin: Index | None, end: Index | None, step: Index) -> tuple[Index, Index]:
    """The first position and the length of `range(size)[begin:end:step]`."""
    is_forward = step > 0
    low, high = pick(is_forward, 0, -1), pick(is_forward, size, size - 1)
    start = pick(is_forward, low, high) if begin is None else clamp(pick(begin < 0, begin + size, begin), low, high)
    stop = pick(is_forward, high, low) if end is None else clamp(pick(end < 0, end + size, end), low, high)
    distance = pick(is_forward, stop - start, start - stop)
    stride = clamp(pick(is_forward, step, -clamp(step, -(1 << 62), -1)), 1, 1 << 62)
    return start, quotient(pick(distance > 0, distance, 0) + stride - 1, stride)


def _has_static_key(operation: Operation) -> bool:
    begin, end, step = operation.inputs[1:4]
    source = operation.outputs[0] if operation.kind == "StridedSliceGrad" else operation.inputs[0]
    if not (rank_of(begin) == 1 and begin.is_static and begin.shape == end.shape == step.shape):
        return False
    unnamed = operation["ellipsis_mask"] | operation["new_axis_mask"]
    named = sum(not unnamed >> position & 1 for position in range(begin.dimensions[0]))
    return named <= rank_of(source) and operation["ellipsis_mask"].bit_count() <= 1


def _read(context: Context, operation: Operation, source: Stored, window: _Window) -> Tensor:
    is_view = isinstance(source, Array) and not is_small(window.dims) and context.may_view(operation.inputs[0])
    if isinstance(source, Array) and is_view and window.is_contiguous(source.dims):
        return source.part([axis.start for axis in window.axes], window.dims)
    return Formula(source.dtype, window.dims, lambda position: source.at(window.in_source(position)))


@rule("StridedSlice", takes=_has_static_key, gives_formula=always)
def _subscript(context: Context, operation: Operation, source: Stored, *bounds: Stored) -> Tensor:
    return _read(context, operation, source, _window(context, operation, source.dims, *bounds))


@rule("Slice", takes=lambda x: x.inputs[1].shape == x.inputs[2].shape == (rank_of(x.inputs[0]),), gives_formula=always)
def _slice(context: Context, operation: Operation, source: Stored, begins: Stored, sizes: Stored) -> Tensor:
    axes, dims = [], []
    for axis, (begin, size, length) in enumerate(zip(integers(begins), integers(sizes), source.dims, strict=True)):
        context.check(is_below(begin, length + 1), f"Expected begin[{axis}] in [0, {{}}], but got {{}}", length, begin)
        size = pick(equal(size, -1), length - begin, size)
        context.check(
            is_below(size, length - begin + 1),
            f"Expected size[{axis}] in [0, {{}}], but got {{}}",
            length - begin,
            size,
        )
        axes.append(_Axis(begin, 1, axis))
        dims.append(size)
    return _read(context, operation, source, _Window(axes, tuple(dims)))


def _updatable(context: Context, operation: Operation) -> Array:
    """The first input, in memory that may be written."""
    target = context.take(operation.inputs[0])
    if not isinstance(target, Array) or target.owner is None:
        assert isinstance(target, Stored)
        return context.fill(context.array(target.dtype, target.dims), target)
    size = size_of(target.dims) * target.dtype.size
    return Array(target.dtype, target.dims, *context.writable(target.owner, target.data, size, size))


def _write(context: Context, target: Array, window: _Window, update: Tensor) -> Array:
    context.charge(size_of(window.dims))
    for position in positions(context.code, window.dims):
        target.put(window.in_source(position), update.at(position))
    return target


@rule("TensorStridedSliceUpdate", takes=_has_static_key, updates=True)
def _assign_subscript(context: Context, operation: Operation, source: Stored, *others: Stored) -> Tensor:
    window, update = _window(context, operation, source.dims, *others[:3]), others[3]
    pairs = zip(reversed(update.dims), reversed(window.dims), strict=False)
    if len(update.dims) > len(window.dims):
        context.decline_unless(False)
        return source
    context.decline_unless(all_of(equal(size, goal) | equal(size, 1) for size, goal in pairs))
    return _write(context, _updatable(context, operation), window, stretched(update, window.dims))


def _zeros(context: Context, operation: Operation, dims: Dims) -> Array:
    dtype = operation.outputs[0].dtype
    return context.fill(context.array(dtype, dims), context.zeros(TensorType(dtype, None), dims))


@rule("StridedSliceGrad", takes=lambda x: _has_static_key(x) and x.inputs[0].shape == (rank_of(x.outputs[0]),))
def _subscript_gradient(context: Context, operation: Operation, shape: Stored, *others: Stored) -> Tensor:
    dims, gradient = tuple(integers(shape)), others[3]
    context.decline_unless(all_of(size >= 0 for size in dims))
    window = _window(context, operation, dims, *others[:3])
    context.decline_unless(fits := same_dims(window.dims, gradient.dims))
    return (
        _zeros(context, operation, dims)
        if fits is False
        else _write(context, _zeros(context, operation, dims), window, gradient)
    )


def _is_plain_gather(operation: Operation) -> bool:
    has_axis = (
        operation.inputs[2].shape == () and axis_in(operation.inputs[2], rank_of(operation.inputs[0])) is not None
    )
    return has_axis and not operation["batch_dims"] and (operation.outputs[0].size or 0) <= THREADED


@rule("GatherV2", takes=_is_plain_gather, gives_formula=always)
def _gather(context: Context, operation: Operation, source: Stored, indices: Stored, _: Stored) -> Tensor:
    axis, rank = axis_in(operation.inputs[2], len(source.dims)) or 0, len(indices.dims)
    length, dims = source.dims[axis], (*source.dims[:axis], *indices.dims, *source.dims[axis + 1 :])
    # The kernel does not look at the indices if the result is empty.
    is_empty = equal(size_of(dims), 0)
    # All are checked first, so that the loop that reads has no exit and can be vectorised.
    for position in positions(context.code, indices.dims):
        index = as_index(indices.at(position))
        context.check(is_below(index, length) | is_empty, "indices = {} is not in [0, {})", index, length)
    if axis == rank == 0:
        axes = [_Axis(as_index(indices.at(()))), *(_Axis(0, 1, place) for place in range(len(dims)))]
        return _read(context, operation, source, _Window(axes, dims))

    def at(position: Sequence[Index]) -> Scalar:
        return source.at(
            [*position[:axis], as_index(indices.at(position[axis : axis + rank])), *position[axis + rank :]]
        )

    return Formula(source.dtype, dims, at)


def _depth(operation: Operation) -> int:
    """How many axes each index names; 0 if that is not known, or not valid."""
    indices = operation.inputs[operation.kind != "ScatterNd"]
    source = operation.inputs[0] if operation.kind == "GatherNd" else operation.outputs[0]
    policy = operation.attributes.get("bad_indices_policy")
    depth = (indices.shape[-1] or 0) if indices.shape and not (policy and policy.s) else 0
    return depth if depth <= min(rank_of(source), 7) else 0


def _place(
    context: Context, indices: Stored, position: Sequence[Index], dims: Dims, checks: bool = True
) -> list[Index]:
    depth = indices.dims[-1]
    assert isinstance(depth, int)
    place = [as_index(indices.at([*position, axis])) for axis in range(depth)]
    for index, size in zip(place, dims, strict=False) if checks else ():
        context.check(is_below(index, size), "index {} does not index into a dimension of size {}", index, size)
    return place


@rule("GatherNd", takes=_depth)
def _gather_nd(context: Context, operation: Operation, source: Stored, indices: Stored) -> Tensor:
    context.decline_unless(size_of(source.dims) > 0)
    batch = indices.dims[:-1]
    for position in positions(context.code, batch):
        _place(context, indices, position, source.dims)

    def at(position: Sequence[Index]) -> Scalar:
        return source.at(
            [*_place(context, indices, position[: len(batch)], source.dims, False), *position[len(batch) :]]
        )

    return Formula(source.dtype, (*batch, *source.dims[_depth(operation) :]), at)


def _is_plain_scatter(operation: Operation) -> bool:
    indices, updates = operation.inputs[:2] if operation.kind == "ScatterNd" else operation.inputs[1:]
    (result,), depth = operation.outputs, _depth(operation)
    if operation.kind == "ScatterNd" and operation.inputs[2].shape != (rank_of(result),):
        return False
    is_defined = operation.kind == "TensorScatterUpdate" or not result.dtype.is_bool
    return (
        is_defined
        and depth > 0
        and rank_of(indices) > 1
        and rank_of(updates) == rank_of(indices) - 1 + rank_of(result) - depth
    )


@rule(*_COMBINERS, takes=_is_plain_scatter, updates=True)
def _scatter(context: Context, operation: Operation, *inputs: Stored) -> Tensor:
    is_new = operation.kind == "ScatterNd"
    indices, updates = inputs[:2] if is_new else inputs[1:]
    dims = tuple(integers(inputs[2])) if is_new else inputs[0].dims
    batch, row = indices.dims[:-1], dims[_depth(operation) :]
    context.decline_unless(all_of(size > 0 for size in dims) & same_dims(updates.dims, (*batch, *row)))
    target = _zeros(context, operation, dims) if is_new else _updatable(context, operation)
    context.charge(size_of(updates.dims))
    for position in positions(context.code, batch):
        place = _place(context, indices, position, dims)
        for rest in positions(context.code, row):
            old, new = target.at([*place, *rest]), updates.at([*position, *rest])
            target.put([*place, *rest], _COMBINERS[operation.kind](old, new))
    return target
