"""Operations that combine the elements along some axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from autocf.backends.native.assembler import BOOL, F64, I64, Index, Scalar
from autocf.backends.native.indices import Dims, equal, is_below, is_small, pick, positions, same_dims, size_of
from autocf.backends.native.rules import functions
from autocf.backends.native.rules.table import THREADED, Context, axis_in, integers, is_light, rank_of, rule
from autocf.backends.native.values import TYPES, Array, Formula, Stored, Tensor
from autocf.program import Operation, Value
from autocf.program.types import TensorType

# A longer sum of float32 is kept in float64. TensorFlow's kernel gets the same accuracy from a tree of sums.
_SHORT_SUM = 4096
# For more than this many, `top_k` is faster with the kernel's heap.
_FEW_LARGEST = 24


def _is_source(operation: Operation, value: Value) -> bool:
    return value is operation.inputs[0]


def _neutral(kind: str, dtype: tf.DType) -> float:
    if kind in ("Max", "Min"):
        lowest, highest = (-math.inf, math.inf) if dtype.is_floating else (dtype.min, dtype.max)
        return (
            float(lowest if kind == "Max" else highest)
            if dtype.is_floating
            else int(lowest if kind == "Max" else highest)
        )
    return int(kind in ("All", "Prod", "Cumprod"))


def _combiner(kind: str, any_order: bool) -> Callable[[Scalar, Scalar], Scalar]:
    """TensorFlow leaves the order of a reduction open. With `any_order` LLVM may choose one that vectorises."""

    def combine(a: Scalar, b: Scalar) -> Scalar:
        if kind in ("Max", "Min"):
            name = kind.lower()
            return a.intrinsic({"f": f"{name}imum", "i": f"s{name}", "u": f"u{name}"}[a.type.kind], b)
        name = {"All": "and", "Any": "or", "Prod": "mul", "Cumprod": "mul"}.get(kind, "add")
        return a.apply(f"f{name}{' reassoc' * (any_order and name == 'add')}" if a.type.kind == "f" else name, b)

    return combine


def reduced(context: Context, kind: str, dtype: tf.DType, dims: Dims, at: Callable[[Dims], Scalar]) -> Scalar:
    """One number for all the positions of `dims`."""
    code, count, type = context.code, size_of(dims), TYPES[dtype]
    is_long = kind in ("Sum", "Mean") and dtype == tf.float32 and not (isinstance(count, int) and count <= _SHORT_SUM)
    wide, combine = F64 if is_long else type, _combiner(kind, not is_small(dims))
    total = code.variable(_neutral(kind, dtype), wide)
    for position in positions(code, dims):
        total.set(combine(total.get(), at(position).to(wide)))
    return total.get().to(type)


def _axes(operation: Operation) -> list[int] | None:
    source, axes = operation.inputs
    rank = rank_of(source)
    if axes.constant is None or not all(-rank <= axis < rank for axis in axes.constant.flat):
        return None
    found = sorted(int(axis) % rank for axis in axes.constant.flat)
    return found if len(set(found)) == len(found) else None


def _takes_reduction(operation: Operation) -> bool:
    is_exact = operation.kind != "Mean" or operation.inputs[0].dtype.is_floating
    return is_exact and _axes(operation) is not None and is_light(operation)


def _undoes_a_broadcast(operation: Operation) -> bool:
    """A gradient sums over the axes that were stretched, which only the run knows if a size is unknown."""
    axes = operation.inputs[1]
    is_open = axes.constant is None and rank_of(axes) == 1 and operation["keep_dims"]
    return bool(is_open and operation.kind == "Sum" and is_light(operation))


def _sum_over(context: Context, source: Tensor, axes: Tensor) -> Tensor:
    code, rank = context.code, len(source.dims)
    chosen, is_valid = code.variable(0), code.variable(True, BOOL)
    for place in positions(code, axes.dims):
        axis = axes.at(place).to(I64)
        bit = code.constant(1) << (axis & 63)
        is_valid.set(is_valid.get() & is_below(axis, rank) & (chosen.get() & bit).is_zero())
        chosen.set(chosen.get() | bit)
    are_summed = [(chosen.get() >> axis & 1).is_set() for axis in range(rank)]
    count = size_of(pick(is_summed, size, 1) for is_summed, size in zip(are_summed, source.dims, strict=True))
    context.decline_unless(is_valid.get() & (count <= _SHORT_SUM) & (size_of(source.dims) <= THREADED))
    dims = tuple(pick(is_summed, 1, size) for is_summed, size in zip(are_summed, source.dims, strict=True))
    result = context.array(source.dtype, dims)
    for is_copy in code.both(equal(count, 1)):
        context.fill(result, source if is_copy else context.zeros(TensorType(source.dtype, None), dims))
        for position in () if is_copy else positions(code, source.dims):
            place = tuple(pick(is_summed, 0, each) for is_summed, each in zip(are_summed, position, strict=True))
            result.put(place, result.at(place) + source.at(position))
    return result


@rule(
    *("All", "Any", "Max", "Mean", "Min", "Prod", "Sum"),
    takes=lambda x: _takes_reduction(x) or _undoes_a_broadcast(x),
    reads_once=lambda x, value: _is_source(x, value) and _takes_reduction(x),
)
def _reduction(context: Context, operation: Operation, source: Tensor, given_axes: Tensor) -> Tensor:
    if _undoes_a_broadcast(operation):
        return _sum_over(context, source, given_axes)
    code, kind, dtype, axes = context.code, operation.kind, source.dtype, _axes(operation) or []
    kept = [axis for axis in range(len(source.dims)) if axis not in axes]
    inner, outer = (tuple(source.dims[axis] for axis in group) for group in (axes, kept))
    result, count = context.array(dtype, outer), size_of(inner)
    context.charge(size_of(source.dims))

    def merged(outside: Sequence[Index], inside: Sequence[Index]) -> list[Index]:
        places = dict(zip([*kept, *axes], [*outside, *inside], strict=True))
        return [places[axis] for axis in sorted(places)]

    is_short = isinstance(count, int) and count <= _SHORT_SUM
    for _version in context.versions(source):
        if kept and kept[-1] == len(source.dims) - 1 and is_short and not is_small(outer):
            # The last axis stays, so whole rows are combined, in the order of memory.
            context.fill(result, Formula(dtype, outer, lambda _: code.constant(_neutral(kind, dtype), TYPES[dtype])))
            for position in positions(code, source.dims):
                place = [position[axis] for axis in kept]
                result.put(place, _combiner(kind, False)(result.at(place), source.at(position)))
        else:
            for outside in positions(code, outer):
                result.put(outside, reduced(context, kind, dtype, inner, lambda x, y=outside: source.at(merged(y, x))))  # type: ignore[misc]
    if kind == "Mean":
        for outside in positions(code, outer):
            result.put(outside, result.at(outside) / code.scalar(count).to(TYPES[dtype]))
    if operation["keep_dims"]:
        return result.part((), tuple(1 if axis in axes else size for axis, size in enumerate(source.dims)))
    return result


def _has_axis(operation: Operation) -> bool:
    source, axis = operation.inputs
    return axis.shape == () and axis_in(axis, rank_of(source)) is not None and is_light(operation)


def _without(dims: Dims, axis: int) -> Dims:
    return dims[:axis] + dims[axis + 1 :]


@rule("ArgMax", "ArgMin", takes=lambda x: _has_axis(x) and not x.inputs[0].dtype.is_bool, reads_once=_is_source)
def _place_of_extreme(context: Context, operation: Operation, source: Tensor, _: Tensor) -> Tensor:
    """The first of equals wins. As in the kernel, nothing beats the worst finite number but a better one."""
    code, dtype, axis = context.code, source.dtype, axis_in(operation.inputs[1], len(source.dims)) or 0
    context.check(source.dims[axis] > 0, "Reduction axis {} is empty", axis)
    result = context.array(operation.outputs[0].dtype, _without(source.dims, axis))
    context.charge(size_of(source.dims))
    is_max = operation.kind == "ArgMax"
    for outside in positions(code, result.dims):
        best, place = code.variable(dtype.min if is_max else dtype.max, TYPES[dtype]), code.variable(0)
        for (inside,) in positions(code, source.dims[axis : axis + 1]):
            item = source.at([*outside[:axis], inside, *outside[axis:]])
            is_better = item > best.get() if is_max else item < best.get()
            best.set(is_better.select(item, best.get()))
            place.set(is_better.select(inside, place.get()))
        result.put(outside, place.get().to(TYPES[result.dtype]))
    return result


@rule("Cumprod", "Cumsum", takes=_has_axis, reads_once=_is_source)
def _scan(context: Context, operation: Operation, source: Tensor, _: Tensor) -> Tensor:
    code, axis = context.code, axis_in(operation.inputs[1], len(source.dims)) or 0
    result, length = context.array(source.dtype, source.dims), source.dims[axis]
    for outside in positions(code, _without(source.dims, axis)):
        total = code.variable(_neutral(operation.kind, source.dtype), TYPES[source.dtype])
        for (step,) in positions(code, [length]):
            position = [*outside[:axis], length - 1 - step if operation["reverse"] else step, *outside[axis:]]
            before = total.get()
            total.set(after := _combiner(operation.kind, False)(before, source.at(position)))
            result.put(position, before if operation["exclusive"] else after)
    return result


@rule("LogSoftmax", "Softmax", takes=lambda x: rank_of(x.inputs[0]) and is_light(x))
def _softmax(context: Context, operation: Operation, source: Stored) -> Tensor:
    code, dtype, width = context.code, source.dtype, source.dims[-1:]
    result = context.array(dtype, source.dims)
    for outside in positions(code, source.dims[:-1]):
        logits = Array(dtype, source.dims, None, source.data).part(outside, width)
        row, top = result.part(outside, width), reduced(context, "Max", dtype, width, logits.at)
        for place in positions(code, width):
            row.put(place, functions.exp(logits.at(place) - top))
        total = reduced(context, "Sum", dtype, width, row.at)
        scale = 1 / total if operation.kind == "Softmax" else functions.log(total)
        for place in positions(code, width):
            row.put(place, row.at(place) * scale if operation.kind == "Softmax" else logits.at(place) - top - scale)
    return result


@rule("Where", takes=lambda x: 0 < rank_of(x.inputs[0]) <= 5 and is_light(x), reads_once=_is_source)
def _where(context: Context, operation: Operation, source: Tensor) -> Tensor:
    """Writes every position, and moves on only past the true ones, so the loop has no branch."""
    code, rank = context.code, len(source.dims)
    result, count = context.array(tf.int64, (size_of(source.dims), rank), on_heap=True), code.variable(0)
    for _ in context.versions(source):
        for position in positions(code, source.dims):
            for axis, place in enumerate(position):
                result.put([count.get(), axis], code.scalar(place))
            count.set(count.get() + source.at(position).is_set().to(I64))
    return result.part((), (count.get(), rank))


def _takes_segments(operation: Operation) -> bool:
    source, ids, count = operation.inputs
    return count.shape == () and rank_of(ids) <= rank_of(source) and ids.dtype.size >= 4 and is_light(operation)


@rule("UnsortedSegmentSum", takes=_takes_segments)
def _segment_sum(context: Context, operation: Operation, source: Stored, ids: Stored, count: Stored) -> Tensor:
    code, (segments,), row = context.code, integers(count), source.dims[len(ids.dims) :]
    context.decline_unless(same_dims(ids.dims, source.dims[: len(ids.dims)]) & (segments >= 0) & (size_of(row) > 0))
    dims = (pick(segments >= 0, segments, 0), *row)
    result = context.fill(context.array(source.dtype, dims), context.zeros(TensorType(source.dtype, None), dims))
    context.charge(size_of(source.dims))
    for position in positions(code, ids.dims):
        segment = ids.at(position).to(I64)
        context.check(segment < segments, "segment_ids = {} is out of range [0, {})", segment, segments)
        # A negative id leaves its row out.
        with code.when(segment >= 0):
            for rest in positions(code, row):
                result.put([segment, *rest], result.at([segment, *rest]) + source.at([*position, *rest]))
    return result


@rule("LowerBound", "UpperBound", takes=lambda x: all(rank_of(y) == 2 for y in x.inputs) and is_light(x))
def _search(context: Context, operation: Operation, ordered: Stored, wanted: Stored) -> Tensor:
    """Halves the range as `std::lower_bound` does, and so agrees with the kernel on rows that are not sorted too."""
    code = context.code
    context.decline_unless(equal(ordered.dims[0], wanted.dims[0]) & (ordered.dims[1] < tf.int32.max))
    result = context.array(operation.outputs[0].dtype, wanted.dims)
    for position in positions(code, wanted.dims):
        first, left, goal = code.variable(0), code.variable(ordered.dims[1]), wanted.at(position)
        with code.loop() as end:
            code.jump_unless(left.get() > 0, end)
            half = left.get() >> 1
            item = ordered.at([position[0], first.get() + half])
            is_later = item < goal if operation.kind == "LowerBound" else ~(goal < item)
            first.set(is_later.select(first.get() + half + 1, first.get()))
            left.set(is_later.select(left.get() - half - 1, half))
        result.put(position, first.get().to(TYPES[result.dtype]))
    return result


def _wants_few(operation: Operation) -> bool:
    source, count = operation.inputs
    is_few = count.constant is not None and count.shape == () and 0 < count.constant <= _FEW_LARGEST
    return bool(is_few and rank_of(source) > 0 and operation["sorted"] and is_light(operation))


@rule("TopKV2", takes=_wants_few)
def _largest(context: Context, operation: Operation, source: Stored, _: Stored) -> list[Tensor]:
    """Inserts each element into the sorted row of the largest so far, after its equals."""
    code, count, length = context.code, int(operation.inputs[1].array), source.dims[-1]
    context.decline_unless(length >= count)
    if source.dtype.is_floating:
        # Where the kernel puts a NaN follows from how it sorts.
        context.decline_unless(~reduced(context, "Any", tf.bool, source.dims, lambda x: source.at(x).is_nan()))
    values, places = (context.array(value.dtype, (*source.dims[:-1], count)) for value in operation.outputs)
    context.charge(size_of(source.dims))
    for outside in positions(code, source.dims[:-1]):
        for place in code.range(0, length):
            item, rank = source.at([*outside, place]), code.variable(place.intrinsic("smin", count))
            with code.loop() as end:
                code.jump_unless(rank.get() > 0, end)
                code.jump_unless(item > values.at([*outside, rank.get() - 1]), end)
                with code.when(rank.get() < count):
                    for row in (values, places):
                        row.put([*outside, rank.get()], row.at([*outside, rank.get() - 1]))
                rank.set(rank.get() - 1)
            with code.when(rank.get() < count):
                values.put([*outside, rank.get()], item)
                places.put([*outside, rank.get()], place.to(TYPES[places.dtype]))
    return [values, places]
