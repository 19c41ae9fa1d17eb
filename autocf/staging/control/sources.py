"""What a graph loop can run over: a count, and the item at each index."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE, STEERED_GENERATOR
from autocf.loader import is_library
from autocf.lowering.regions import is_symbolic
from autocf.objects.classes import is_variable
from autocf.objects.protocol import Maker, ObjectType, register, same_contents
from autocf.staging.balancer.outcomes import FALL, Path
from autocf.staging.checks import ACCOUNTED, insist
from autocf.staging.control.blocks import go_on
from autocf.staging.control.branches import raise_if, require
from autocf.staging.control.cursors import Cursor
from autocf.staging.control.graph_loop import END
from autocf.staging.control.raising import open_catchers
from autocf.staging.trace import active, refusal
from autocf.staging.values.array_argument import viewing
from autocf.staging.values.dynamic_list import DynamicList, length_of
from autocf.staging.values.staged import Poison, TensorBacked, is_staged
from autocf.staging.values.weak import Integer, Weak, bits_of, least_of, tensor_of
from autocf.tf_private import backprop
from autocf.tf_private.emitting import Index
from autocf.types.static import is_size, static_scalar

_LONGEST = 2**31 - 1


LOST = Poison(None, (STEERED_GENERATOR, "this iterator is used in or after a graph loop over it that may leave early"))
# Each is told of an iterator that the call has made, and may not use up.
ABANDONED_STREAMS: list[Callable[[tf.data.Iterator], None]] = []


class Source:
    """`count` is an int, an int32 scalar, or None if only the items tell. An index is an int or an int32 scalar."""

    count: Any = None
    is_endless = False
    parts: Sequence[object] = ()

    def item(self, index: Index) -> object:
        raise NotImplementedError

    def verify(self) -> None:
        """Checks that the count still holds."""
        for part in self.parts:
            if isinstance(part, Source):
                part.verify()

    def abandon(self) -> None:
        """Called if the call may end before the items have."""

    def length(self) -> Integer:
        self.verify()
        return as_number(self.count)

    def at(self, position: Integer) -> object:
        return self.item(as_index(position))

    @property
    def end(self) -> Integer:
        return self.length()

    def __iter__(self) -> Iterator[object]:
        if not isinstance(self.count, int):
            raise refusal(NEEDS_VALUE, "Python needs the number of items, which only the run will know")
        return map(self.item, range(self.count))


def as_number(index: Index) -> Integer:
    return Weak(index, int, 31, 0) if isinstance(index, tf.Tensor) else index


def as_index(number: Integer | tf.Tensor) -> Index:
    return number.to(tf.int32) if type(number) is Weak else number


class Rows(Source):
    def __init__(self, tensor: tf.Tensor | tf.RaggedTensor) -> None:
        if tensor.shape.rank == 0:
            raise TypeError("Cannot iterate over a scalar tensor.")
        self.tensor, self.count = tensor, tensor.shape[0] if tensor.shape.rank else None
        if self.count is None:
            self.count = tensor.nrows(tf.int32) if isinstance(tensor, tf.RaggedTensor) else tf.shape(tensor)[0]

    def item(self, index: Index) -> object:
        if isinstance(self.tensor, tf.RaggedTensor):
            return self.tensor[index]
        row = tf.gather(self.tensor, index, name=ACCOUNTED)
        if is_symbolic(row) and active().compiles_whole and not self.tensor.shape.is_fully_defined():
            backprop.wrap_gradient(row.op, lambda usual: _dense_row_gradient)
        return viewing(row, self.tensor) if is_symbolic(row) else row


def _dense_row_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    """The usual one carries the tensor's length through the loop, where XLA no longer sees it as a constant."""
    whole, index, _ = op.inputs
    positions = tf.cumsum(tf.cast(tf.raw_ops.OnesLike(x=whole), tf.int32), exclusive=True)
    return [tf.where(tf.equal(positions, index), gradient, tf.zeros([], whole.dtype)), None, None]


class TensorRange(Source):
    """A `tf.range` that is never built."""

    def __init__(self, whole: tf.Tensor) -> None:
        start, limit, delta = whole.op.inputs
        self.dtype, self.count = whole.dtype, whole.shape[0]
        self.start, self.delta = (
            each if (known := static_scalar(each)) is None else int(known) for each in (start, delta)
        )
        if self.count is not None:
            return
        span = limit if _is(self.start, 0) else limit - start
        if not (_is(self.start, 0) and isinstance(self.delta, int) and self.delta > 0 and is_size(limit)):
            fits = span >= 0 if _is(self.delta, 1) else (delta > 0) & (span >= 0) | (delta < 0) & (span <= 0)
            require(fits, "tf.range cannot reach its limit from its start", tf.errors.InvalidArgumentError)
        divisor = self.delta if isinstance(self.delta, int) else _nonzero(delta)
        self.count = _clamped(span if _is(divisor, 1) else -(-span // divisor))

    def item(self, index: Index) -> object:
        value = tf.cast(index, self.dtype)
        value = value if _is(self.delta, 1) else value * self.delta
        return value if _is(self.start, 0) else value + self.start


def _is(value: object, number: int) -> bool:
    return isinstance(value, int) and value == number


def _nonzero(divisor: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.equal(divisor, 0), tf.ones_like(divisor), divisor)


def _clamped(count: tf.Tensor) -> tf.Tensor:
    if count.dtype == tf.int32:
        return count if is_size(count) else tf.maximum(count, 0)
    return tf.cast(tf.maximum(tf.minimum(count, _LONGEST), 0), tf.int32)


class Numbers(Source):
    """A `range` whose bounds may depend on a tensor, or with no `stop` an `itertools.count`."""

    def __init__(self, start: Any, stop: Any, step: Any) -> None:
        self.start, self.stop, self.step = start, stop, step
        if stop is None:
            self.count, self.is_endless = _LONGEST, True
        elif not any(type(each) is Weak for each in (start, stop, step)):
            self.count = min(len(range(start, stop, step)), _LONGEST)
        else:
            count = stop if _is(start, 0) else stop - start
            if not _is(step, 1):
                # A range that has crossed a branch may hold padding for its step.
                divisor = step if isinstance(step, int) else _nonzero(step.to(tf.int64))
                count = Weak(-(-tensor_of(count, tf.int64) // divisor), int)
            self.count = _clamped(count.tensor)

    def __eq__(self, other: object) -> bool:
        """For containers, which compare their items by themselves."""
        if other is not self and isinstance(other, (range, Numbers)):
            raise refusal(NEEDS_VALUE, "Python compares a range that only the run will know")
        return other is self

    __hash__ = Source.__hash__

    def autocf_truth(self) -> object:
        return self.length()

    def item(self, index: Index) -> object:
        if not isinstance(index, tf.Tensor):
            return self.start + index * self.step
        if _is(self.start, 0) and _is(self.step, 1):
            return as_number(index)
        if self.stop is None:
            return self.start + as_number(index) * self.step
        value = tf.cast(index, tf.int64)
        value = tensor_of(self.start, tf.int64) + (
            value if _is(self.step, 1) else value * tensor_of(self.step, tf.int64)
        )
        least = least_of(self.start) if least_of(self.step) == 1 else None
        if isinstance(self.step, int) and self.step < 0 and isinstance(self.stop, int):
            least = least_of(self.stop + 1)
        return Weak(value, int, max(bits_of(self.start), bits_of(self.stop)), least)


class Integers(Source):
    """The rest of a Python list or tuple of ints, or of tuples of them, such as the steps to a cell's neighbours."""

    def __init__(self, holder: Sequence[Any], start: int) -> None:
        self.holder, self.held, self.rest = holder, tuple(holder), holder[start:]
        self.count, self.parts = len(self.rest), [holder]

    @classmethod
    def of(cls, items: Any, start: int) -> Integers | None:
        if type(items) not in (list, tuple) or len(items) < start + 2:
            return None
        rows = [item if type(item) is tuple else (item,) for item in items]
        is_uniform = len({(type(item), len(row)) for item, row in zip(items, rows, strict=True)}) == 1
        are_small = all(type(each) is int and bits_of(each) < 32 for row in rows for each in row)
        return cls(items, start) if is_uniform and are_small else None

    def verify(self) -> None:
        if not same_contents(tuple(self.holder), self.held):
            raise refusal(NEEDS_VALUE, "this loop changes the list that it walks")

    def item(self, index: Index) -> object:
        def picked(column: Sequence[int]) -> Weak:
            number = tf.gather(tf.constant(column, tf.int64), index, name=ACCOUNTED)
            return Weak(number, int, max(map(bits_of, column)), least_of(min(column)))

        self.verify()
        return picked(self.rest) if type(self.rest[0]) is int else tuple(map(picked, zip(*self.rest, strict=True)))


class ListItems(Source):
    def __init__(
        self,
        dynamic: DynamicList,
        holder: Sequence[object] = (),
        pick: Callable[[Sequence[object], Integer], object] | None = None,
    ) -> None:
        """`holder` is the user's list, whose changes Python's iterator would see through `pick`."""
        self.dynamic, self.count, self.parts = dynamic, dynamic.count, [dynamic, holder]
        self.holder, self.held, self.pick = holder, tuple(holder), pick

    def verify(self) -> None:
        if not same_contents(tuple(self.holder), self.held):
            cause = "a list of run-time length changes its length while it is walked [run-time-length]"
            insist(tf.equal(length_of(self.holder), self.count), cause)

    def item(self, index: Index) -> object:
        self.verify()
        is_unchanged = same_contents(tuple(self.holder), self.held)
        return self.dynamic.item(index) if is_unchanged or not self.pick else self.pick(self.holder, as_number(index))


class Stream(Source):
    def __init__(self, items: Iterable[object]) -> None:
        self.items, self.iterator = items, cast(tf.data.Iterator, iter(items))

    def abandon(self) -> None:
        for hook in ABANDONED_STREAMS if self.iterator is not self.items else ():
            hook(self.iterator)

    def item(self, index: Index) -> object:
        coming = self.iterator.get_next_as_optional()
        is_there = coming.has_value()
        go_on({END: Path(active().registry.not_(is_there), {}), FALL: Path(is_there, {})})
        return coming.get_value()


class Zipped(Source):
    parts: Sequence[Source]

    def __init__(self, parts: Sequence[Source]) -> None:
        self.parts = parts
        counts = [part.count for part in parts if not _is(part.count, _LONGEST)]
        known = [min(static)] if (static := [count for count in counts if isinstance(count, int)]) else []
        self.count, *others = [count for count in counts if not isinstance(count, int)] + known or [_LONGEST]
        for other in others:
            self.count = tf.minimum(self.count, other)

    def item(self, index: Index) -> object:
        return tuple(part.item(index) for part in self.parts)


class Mapped(Source):
    def __init__(self, whole: Source, function: Callable[[Any], object], holder: object = None) -> None:
        """`holder` is the mutable object that the function reads, if any."""
        self.whole, self.count, self.parts, self.function = whole, whole.count, [whole, holder], function

    def item(self, index: Index) -> object:
        return self.function(self.whole.item(index))


class Reversed(Source):
    def __init__(self, whole: Source) -> None:
        self.whole, self.count, self.parts = whole, whole.count, [whole]

    def item(self, index: Index) -> object:
        return self.whole.item(self.count - 1 - index)


class Rest(Source):
    """What a cursor has yet to give."""

    def __init__(self, whole: Source, position: Integer | Poison) -> None:
        if position is LOST:
            LOST._refuse()
        self.whole, self.first, self.parts = whole, as_index(position), [whole]
        self.count = whole.count if _is(self.first, 0) else whole.count - self.first

    def item(self, index: Index) -> object:
        return self.whole.item(index if _is(self.first, 0) else index + self.first)

    @property
    def end(self) -> Integer:
        return self.whole.length()


def is_stream(items: object) -> bool:
    return isinstance(items, (tf.data.Dataset, tf.distribute.DistributedDataset)) or (
        is_library(type(items)) and hasattr(type(items), "get_next_as_optional")
    )


def get_next(iterator: tf.data.Iterator, name: str | None = None) -> object:
    error = tf.errors.OutOfRangeError(None, None, "End of sequence")
    if not any(catcher and catcher.catches(error) for catcher in open_catchers()):
        return iterator.get_next()
    coming = iterator.get_next_as_optional()
    raise_if(~coming.has_value(), lambda: error)
    return coming.get_value()


def is_counter(cursor: Cursor) -> bool:
    """Whether it is an `itertools.count` that no tensor has moved."""
    return cursor.source.is_endless and not is_staged([cursor.position, cursor.source.start, cursor.source.step])


def source_of(items: Any) -> Source | None:
    """None for what Python can walk while tracing."""
    if isinstance(items, Source):
        return items
    if isinstance(items, TensorBacked):
        return items.autocf_source()  # type: ignore[attr-defined, no-any-return]
    if type(items) is Cursor:
        return None if is_counter(items) else Rest(items.source, items.position)
    if tf.executing_eagerly():
        return None
    if is_symbolic(items) and items.op.type == "Range" and items.dtype.is_integer:
        return TensorRange(items)
    if isinstance(items, (tf.Tensor, tf.RaggedTensor)):
        return Rows(items)
    if is_variable(items):
        return Rows(tf.convert_to_tensor(items))
    return Stream(items) if is_stream(items) else None


_RANGE = Maker("Numbers", Numbers, operator.attrgetter("start", "stop", "step"), lambda bounds: Numbers(*bounds))
register(ObjectType(lambda source: source.parts), Source)
register(ObjectType(maker=lambda numbers: _RANGE), Numbers)
