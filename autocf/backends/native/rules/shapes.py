"""Operations that make, measure, join or rearrange tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import tensorflow as tf

from autocf.backends.native.assembler import I64, Index, Scalar
from autocf.backends.native.indices import (
    Dims,
    all_of,
    equal,
    is_below,
    is_known,
    is_small,
    negated,
    offset_of,
    pick,
    positions,
    quotient,
    same_dims,
    size_of,
)
from autocf.backends.native.rules.elementwise import stretched
from autocf.backends.native.rules.table import Context, always, axis_in, integers, is_light, rank_of, rule
from autocf.backends.native.values import TYPES, Array, Formula, Registers, Stored, Tensor
from autocf.program import Operation


def _narrowed(context: Context, operation: Operation, size: Index) -> Scalar:
    if (dtype := operation.outputs[0].dtype) == tf.int32:
        context.check(size <= dtype.max, "Size {} does not fit int32", size)
    return context.code.constant(size, TYPES[dtype]) if isinstance(size, int) else size.to(TYPES[dtype])


@rule("Shape", "ShapeN")
def _shape(context: Context, operation: Operation, *sources: Stored) -> list[Tensor]:
    shapes = [[_narrowed(context, operation, size) for size in source.dims] for source in sources]
    return [Registers(context.code, operation.outputs[0].dtype, (len(sizes),), sizes) for sizes in shapes]


@rule("Size")
def _size(context: Context, operation: Operation, source: Stored) -> Tensor:
    return Registers(
        context.code, operation.outputs[0].dtype, (), [_narrowed(context, operation, size_of(source.dims))]
    )


def reshaped(context: Context, source: Stored, dims: Dims) -> Tensor:
    if isinstance(source, Array):
        return replace(source, dims=dims)
    flat = Registers(context.code, source.dtype, (len(source.items),), source.items)
    return Formula(source.dtype, dims, lambda position: flat.at([offset_of(position, dims)]))


def _gives_sizes(operation: Operation, position: int) -> bool:
    """Whether the input there is a vector with one size for each axis of the result."""
    return operation.inputs[position].shape == (rank_of(operation.outputs[0]),)


def _sizes(context: Context, vector: Stored) -> Dims:
    dims = tuple(integers(vector))
    for size in dims:
        context.check(size >= 0, "Dimension {} must be >= 0", size)
    return tuple(max(size, 0) if isinstance(size, int) else size for size in dims)


@rule("Reshape", takes=lambda x: _gives_sizes(x, 1))
def _reshape(context: Context, operation: Operation, source: Stored, shape: Stored) -> Tensor:
    sizes, total = integers(shape), size_of(source.dims)
    are_open = [equal(size, -1) for size in sizes]
    given = [pick(is_open, 1, size) for is_open, size in zip(are_open, sizes, strict=True)]
    open_count = sum(pick(is_open, 1, 0) for is_open in are_open)
    # Errors are the kernel's to report, and it has a rule of its own for a -1 beside a 0.
    context.decline_unless(all_of(is_below(size, 1 << 62 // max(len(sizes), 1)) for size in given) & (open_count <= 1))
    product = size_of(given)
    context.decline_unless(equal(open_count, 0) | (product > 0))
    missing = pick(equal(open_count, 0), 1, quotient(total, pick(product > 0, product, 1)))
    context.decline_unless(equal(missing * product, total))
    return reshaped(context, source, tuple(pick(x, missing, size) for x, size in zip(are_open, given, strict=True)))


@rule("ExpandDims", takes=lambda x: axis_in(x.inputs[1], rank_of(x.inputs[0]) + 1) is not None)
def _expand_dims(context: Context, operation: Operation, source: Stored, _: Stored) -> Tensor:
    axis = axis_in(operation.inputs[1], len(source.dims) + 1)
    return reshaped(context, source, (*source.dims[:axis], 1, *source.dims[axis:]))


@rule("Squeeze", takes=lambda x: x.inputs[0].is_static or x["squeeze_dims"])
def _squeeze(context: Context, operation: Operation, source: Stored) -> Tensor:
    ones = [axis for axis, size in enumerate(source.dims) if is_known(size, 1)]
    axes = sorted({axis % len(source.dims) for axis in operation["squeeze_dims"] or ones})
    for axis in axes:
        context.check(
            equal(source.dims[axis], 1), "Can not squeeze dim[{}], expected 1, got {}", axis, source.dims[axis]
        )
    return reshaped(context, source, tuple(size for axis, size in enumerate(source.dims) if axis not in axes))


@rule("Fill", takes=lambda x: _gives_sizes(x, 0) and x.inputs[1].shape == ())
def _fill(context: Context, operation: Operation, shape: Stored, filler: Stored) -> Tensor:
    return Formula(filler.dtype, _sizes(context, shape), lambda _: filler.at(()))


@rule("BroadcastTo", takes=lambda x: _gives_sizes(x, 1) and rank_of(x.inputs[0]) <= rank_of(x.outputs[0]) <= 5)
def _broadcast_to(context: Context, operation: Operation, source: Stored, shape: Stored) -> Tensor:
    dims = _sizes(context, shape)
    pairs = zip(reversed(source.dims), reversed(dims), strict=False)
    context.decline_unless(all_of(equal(size, goal) | equal(size, 1) for size, goal in pairs))
    return stretched(source, dims)


@rule("BroadcastGradientArgs", takes=lambda x: all(rank_of(y) == 1 and y.is_static for y in x.inputs))
def _stretched_axes(context: Context, operation: Operation, *shapes: Stored) -> list[Tensor]:
    """For each operand, the axes along which its size is 1. Equal shapes give none."""
    code, sizes = context.code, list(map(integers, shapes))
    rank, are_equal = max(map(len, sizes)), same_dims(*sizes)
    padded: list[list[Index]] = [[*[1] * (rank - len(each)), *each] for each in sizes]
    fits = ((equal(a, b) | equal(a, 1) | equal(b, 1)) & (a >= 0) & (b >= 0) for a, b in zip(*padded, strict=True))
    context.decline_unless(all_of(fits))
    results: list[Tensor] = []
    for dims in padded:
        axes, count = context.array(operation.outputs[0].dtype, (rank,), on_heap=True), code.variable(0)
        for axis, size in enumerate(dims):
            axes.put([count.get()], code.constant(axis, TYPES[axes.dtype]))
            count.set(count.get() + pick(equal(size, 1), 1, 0))
        results.append(axes.part((), (pick(are_equal, 0, count.get()),)))
    return results


@rule("Tile", takes=lambda x: _gives_sizes(x, 1) and is_light(x))
def _tile(context: Context, operation: Operation, source: Stored, multiples: Stored) -> Tensor:
    times = integers(multiples)
    context.decline_unless(all_of(is_below(size, 1 << 31) for size in (*times, *source.dims)))

    def at(position: Sequence[Index]) -> Scalar:
        places = zip(position, source.dims, times, strict=True)
        return source.at([i if is_known(n, 1) else _wrapped(i, size) for i, size, n in places])

    return Formula(source.dtype, tuple(size * n for size, n in zip(source.dims, times, strict=True)), at)


def _wrapped(place: Index, size: Index) -> Index:
    return 0 if is_known(size, 1) or is_known(size, 0) else place - quotient(place, size) * size


@rule("Range", takes=lambda x: all(y.shape == () and y.dtype in (tf.int32, tf.int64) for y in x.inputs))
def _range(context: Context, operation: Operation, *bounds: Stored) -> Tensor:
    start, limit, step = (integers(bound)[0] for bound in bounds)
    context.decline_unless(all_of(is_below(bound + (1 << 30), 1 << 31) for bound in (start, limit, step)))
    distance, stride = pick(step > 0, limit - start, start - limit), pick(step > 0, step, -step)
    context.decline_unless(negated(equal(step, 0)) & (distance >= 0))
    length = quotient(pick(distance >= 0, distance, 0) + stride - 1, pick(stride > 0, stride, 1))
    dtype = operation.outputs[0].dtype
    return Formula(dtype, (length,), lambda place: context.code.scalar(start + place[0] * step).to(TYPES[dtype]))


def _permutation(operation: Operation) -> list[int] | None:
    order, rank = operation.inputs[1].constant, rank_of(operation.inputs[0])
    if order is None or order.shape != (rank,) or sorted(order) != list(range(rank)):
        return None
    return [int(axis) for axis in order]


@rule("Transpose", takes=lambda x: _permutation(x) is not None and is_light(x), gives_formula=always)
def _transpose(context: Context, operation: Operation, source: Stored, _: Stored) -> Tensor:
    order = _permutation(operation) or []
    dims = tuple(source.dims[axis] for axis in order)
    return Formula(source.dtype, dims, lambda position: source.at([position[order.index(i)] for i in sorted(order)]))


def _has_distinct_axes(operation: Operation, position: int) -> bool:
    axes, rank = operation.inputs[position].constant, rank_of(operation.inputs[0])
    is_valid = axes is not None and all(-rank <= axis < rank for axis in axes.flat)
    return (
        is_valid and axes is not None and len({axis % rank for axis in axes.flat}) == axes.size and is_light(operation)
    )


@rule("ReverseV2", takes=lambda x: _has_distinct_axes(x, 1), gives_formula=always)
def _reverse(context: Context, operation: Operation, source: Stored, _: Stored) -> Tensor:
    axes, dims = {axis % len(source.dims) for axis in operation.inputs[1].array.flat}, source.dims
    return Formula(
        source.dtype, dims, lambda x: source.at([dims[i] - 1 - y if i in axes else y for i, y in enumerate(x)])
    )


@rule("Roll", takes=lambda x: _has_distinct_axes(x, 2) and x.inputs[1].shape == x.inputs[2].shape)
def _roll(context: Context, operation: Operation, source: Stored, shifts: Stored, _: Stored) -> Tensor:
    backs: list[Index] = [0] * len(source.dims)
    for axis, shift in zip(operation.inputs[2].array.flat, integers(shifts), strict=True):
        size = pick(source.dims[axis] > 0, source.dims[axis], 1)
        context.decline_unless(is_below(shift + (1 << 30), 1 << 31))
        backs[axis] = pick(
            shift < 0, size - _wrapped(pick(shift < 0, -shift, 0), size), _wrapped(pick(shift < 0, 0, shift), size)
        )

    def at(position: Sequence[Index]) -> Scalar:
        places = zip(position, backs, source.dims, strict=True)
        return source.at(
            [i if is_known(back, 0) else pick(i < back, i - back + size, i - back) for i, back, size in places]
        )

    return Formula(source.dtype, source.dims, at)


def _is_plain_one_hot(operation: Operation) -> bool:
    return operation["axis"] == -1 and all(value.shape == () for value in operation.inputs[1:]) and is_light(operation)


@rule("OneHot", takes=_is_plain_one_hot, gives_formula=always)
def _one_hot(context: Context, operation: Operation, indices: Stored, depth: Stored, on: Stored, off: Stored) -> Tensor:
    def at(position: Sequence[Index]) -> Scalar:
        return indices.at(position[:-1]).to(I64).compare("eq", position[-1]).select(on.at(()), off.at(()))

    return Formula(on.dtype, (*indices.dims, *_sizes(context, depth)), at)


def _place(context: Context, target: Array, source: Tensor, corner: Sequence[Index]) -> None:
    for position in positions(context.code, source.dims):
        target.put([start + place for start, place in zip(corner, position, strict=True)], source.at(position))


@rule("Pad", "PadV2", takes=lambda x: x.inputs[1].shape == (rank_of(x.inputs[0]), 2) and rank_of(x.inputs[0]) <= 6)
def _pad(context: Context, operation: Operation, source: Stored, paddings: Stored, *filler: Stored) -> Tensor:
    margins = integers(paddings)
    context.decline_unless(all_of(is_below(margin, 1 << 31) for margin in margins))
    dims = tuple(size + margins[2 * axis] + margins[2 * axis + 1] for axis, size in enumerate(source.dims))
    number = filler[0].at(()) if filler else context.code.constant(0, TYPES[source.dtype])
    result = context.fill(context.array(source.dtype, dims), Formula(source.dtype, dims, lambda _: number))
    _place(context, result, source, margins[::2])
    return result


def _joined(context: Context, operation: Operation, parts: Sequence[Tensor], axis: int) -> Tensor:
    first = parts[0]
    for part in parts[1:]:
        agree = same_dims(*([*x.dims[:axis], *x.dims[axis + 1 :]] for x in (first, part)))
        context.check(agree, f"{operation.kind}: Shapes of all inputs must match")
    dims = (*first.dims[:axis], sum(part.dims[axis] for part in parts), *first.dims[axis + 1 :])
    small = [part for part in parts if isinstance(part, Registers)]
    if axis == 0 and is_small(dims) and len(small) == len(parts):
        return Registers(context.code, first.dtype, dims, [item for part in small for item in part.items])
    start: Index = 0
    if axis == 0 and operation.kind == "ConcatV2" and isinstance(first, Array) and not operation.outputs[0].is_static:
        # A tensor that grows in a loop is appended to in place.
        grown = context.take(operation.inputs[0])
        assert isinstance(grown, Array) and grown.owner is not None
        sizes = size_of(first.dims) * first.dtype.size, context.byte_size(first.dtype, dims)
        result = Array(first.dtype, dims, *context.writable(grown.owner, grown.data, *sizes))
        start, parts = first.dims[0], parts[1:]
    else:
        result = context.array(first.dtype, dims)
    for part in parts:
        if axis == 0:
            context.fill(result.part([start], part.dims), part)
        else:
            _place(context, result, part, [start if each == axis else 0 for each in range(len(dims))])
        start += part.dims[axis]
    return result


def _takes_concat(operation: Operation) -> bool:
    *parts, axis = operation.inputs
    rank = rank_of(parts[0])
    return all(rank_of(part) == rank for part in parts) and axis_in(axis, rank) is not None


@rule("ConcatV2", takes=_takes_concat, updates=True)
def _concat(context: Context, operation: Operation, *inputs: Stored) -> Tensor:
    return _joined(context, operation, inputs[:-1], axis_in(operation.inputs[-1], len(inputs[0].dims)) or 0)


@rule("Pack", takes=lambda x: len({rank_of(part) for part in x.inputs}) == 1)
def _pack(context: Context, operation: Operation, *parts: Stored) -> Tensor:
    axis = operation["axis"] % (len(parts[0].dims) + 1)
    slabs = [context.stored(reshaped(context, x, (*x.dims[:axis], 1, *x.dims[axis:]))) for x in parts]
    return _joined(context, operation, slabs, axis)


def _section(source: Stored, axis: int, start: Index, size: Index | None) -> Formula:
    """With no size, the axis is dropped."""

    def at(position: Sequence[Index]) -> Scalar:
        if size is None:
            return source.at([*position[:axis], start, *position[axis:]])
        return source.at([*position[:axis], start + position[axis], *position[axis + 1 :]])

    return Formula(source.dtype, (*source.dims[:axis], *([] if size is None else [size]), *source.dims[axis + 1 :]), at)


@rule("Unpack", takes=is_light)
def _unpack(context: Context, operation: Operation, source: Stored) -> list[Tensor]:
    axis, count = operation["axis"] % len(source.dims), len(operation.outputs)
    context.check(equal(source.dims[axis], count), "Input shape axis must equal {}, got {}", count, source.dims[axis])
    return [_section(source, axis, place, None) for place in range(count)]


@rule("Split", takes=lambda x: axis_in(x.inputs[0], rank_of(x.inputs[1])) is not None and is_light(x))
def _split(context: Context, operation: Operation, _: Stored, source: Stored) -> list[Tensor]:
    axis, count = axis_in(operation.inputs[0], len(source.dims)) or 0, len(operation.outputs)
    size = quotient(source.dims[axis], count)
    context.decline_unless(equal(size * count, source.dims[axis]))
    return [_section(source, axis, size * number, size) for number in range(count)]
