"""The index of a run-time dict or set: it maps the digest of a key to the position of its entry.

It probes and grows as CPython's set does, so the order of its slots is the order in which Python walks a set.
Each function here is traced once in a process, and serves keys of every type.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from autocf.tf_private import GraphFunction, tracing
from autocf.types import Slot

# A digest holds Python's hash, 128 bits that tell the key from all others, and 1 if that hash is only a stand-in.
DIGEST = Slot(tf.int64, (4,))
# The first row is the header. Each other is a slot: the first three parts of a digest, and the position plus one.
INDEX = Slot(tf.int64, (None, 4))
USED, _FILLED, FINGER, IS_UNORDERED = range(4)
_EMPTY, _DELETED = 0, -1
_SMALLEST, _LINEAR_PROBES = 8, 9
_NUMBER = Slot(tf.int64)
_PRIMES = np.array([11400714785074694791, 14029467366897019727, 2870177450012600261], np.uint64).view(np.int64).tolist()
_MIXERS = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64).view(np.int64).tolist()
EMPTY_INDEX = np.zeros((1 + _SMALLEST, 4), np.int64)
TUPLE_START = np.array([_PRIMES[2], 0, -1, 0])


def _traced_once(*slots: Slot) -> Callable[[Callable[..., tf.Tensor]], Callable[..., tf.Tensor]]:
    def decorate(function: Callable[..., object]) -> Callable[..., tf.Tensor]:
        @functools.cache
        def concrete() -> tf.types.experimental.ConcreteFunction:
            specs = [tf.TensorSpec(slot.shape, slot.dtype) for slot in slots]
            with tracing.eagerly():
                # A copy at each call would make Grappler take minutes.
                options = {"autograph": False, "experimental_attributes": {"_noinline": True}}
                return GraphFunction(function, function.__name__, specs, **options).get_concrete_function()

        @functools.wraps(function)
        def call(*arguments: object) -> tf.Tensor | tuple[tf.Tensor, ...]:
            return concrete()(*(tf.convert_to_tensor(x, slot.dtype) for x, slot in zip(arguments, slots, strict=True)))

        return call

    return decorate


def _int64(value: object) -> tf.Tensor:
    return tf.cast(value, tf.int64)


def _shifted(number: tf.Tensor, bits: int) -> tf.Tensor:
    """To the right, as an unsigned number."""
    return tf.bitwise.right_shift(number, bits) & (2 ** (64 - bits) - 1)


def _mask(index: tf.Tensor) -> tf.Tensor:
    return _int64(tf.shape(index)[0] - 2)


def _with_row(index: tf.Tensor, number: object, row: object) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(index, [[_int64(number)]], [row])


@_traced_once(INDEX, DIGEST)
def find(index: tf.Tensor, digest: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The row that holds the key or would take it, and the position of its entry, or -1."""
    mask, (code, first, second, _) = _mask(index), tf.unstack(digest)

    def goes_on(start: tf.Tensor, offset: tf.Tensor, perturb: tf.Tensor, free: tf.Tensor) -> tf.Tensor:
        row = 1 + start + offset
        is_other = (index[row, 3] < 0) | tf.not_equal(index[row, 1], first) | tf.not_equal(index[row, 2], second)
        return tf.not_equal(index[row, 3], _EMPTY) & is_other

    def probe(start: tf.Tensor, offset: tf.Tensor, perturb: tf.Tensor, free: tf.Tensor) -> list[tf.Tensor]:
        row, is_linear = 1 + start + offset, (offset < _LINEAR_PROBES) & (start + _LINEAR_PROBES <= mask)
        perturb = tf.where(is_linear, perturb, _shifted(perturb, 5))
        start = tf.where(is_linear, start, (start * 5 + 1 + perturb) & mask)
        return [start, (offset + 1) * _int64(is_linear), perturb, tf.where(index[row, 3] < 0, row, free)]

    start, offset, _, free = tf.while_loop(goes_on, probe, [code & mask, _int64(0), code, _int64(0)])
    position = index[1 + start + offset, 3] - 1
    return tf.where((position < 0) & (free > 0), free, 1 + start + offset), tf.cast(position, tf.int32)


@_traced_once(INDEX, _NUMBER)
def _resized(index: tf.Tensor, least: tf.Tensor) -> tf.Tensor:
    (size,) = tf.while_loop(lambda size: size <= least, lambda size: [size * 2], [_int64(_SMALLEST)])
    rows = tf.gather(index, 1 + tf.where(index[1:, 3] > 0)[:, 0])
    used, _, finger, is_unordered = tf.unstack(index[0])

    def place(number: tf.Tensor, made: tf.Tensor) -> list[tf.Tensor]:
        return [number + 1, _with_row(made, find(made, rows[number])[0], rows[number])]

    made = _with_row(tf.zeros([1 + size, 4], tf.int64), 0, [used, used, finger, is_unordered])
    return tf.while_loop(lambda number, _: number < used, place, [_int64(0), made], [_NUMBER.shape, INDEX.shape])[1]


@_traced_once(INDEX, _NUMBER, DIGEST, Slot(tf.int32))
def inserted(index: tf.Tensor, row: tf.Tensor, digest: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    """`row` is what `find` has given for a key that is not there."""
    (used, filled, finger, is_unordered), was_empty = tf.unstack(index[0]), tf.equal(index[row, 3], _EMPTY)
    used, filled, (code, first, second, is_stand_in) = used + 1, filled + _int64(was_empty), tf.unstack(digest)
    is_full = was_empty & (filled * 5 >= _mask(index) * 3)
    rows = [[used, filled, finger, is_unordered | is_stand_in], [code, first, second, _int64(position) + 1]]
    index = tf.tensor_scatter_nd_update(index, [[_int64(0)], [row]], rows)
    return tf.cond(is_full, lambda: _resized(index, tf.where(used > 50000, used * 2, used * 4)), lambda: index)


@_traced_once(INDEX, _NUMBER)
def deleted(index: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
    places = [[_int64(0), _int64(USED)], [row, _int64(3)]]
    return tf.tensor_scatter_nd_update(index, places, [index[0, USED] - 1, _int64(_DELETED)])


def with_header(index: tf.Tensor, column: int, value: object) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(index, [[0, column]], [_int64(value)], name="accounted")


@_traced_once(INDEX, _NUMBER)
def reserved(index: tf.Tensor, coming: tf.Tensor) -> tf.Tensor:
    """Before the members of another set are added."""
    is_full = (coming > 0) & ((index[0, _FILLED] + coming) * 5 >= _mask(index) * 3)
    return tf.cond(is_full, lambda: _resized(index, (index[0, USED] + coming) * 2), lambda: index)


@_traced_once(INDEX)
def copied(index: tf.Tensor) -> tf.Tensor:
    """As `set.copy` lays it out."""
    used, index = index[0, USED], with_header(index, FINGER, 0)
    least = used * 2 * _int64(used * 5 >= (_SMALLEST - 1) * 3)
    size = _mask(index) + 1
    is_alike = tf.equal(used, index[0, _FILLED]) & (size > least) & ((size // 2 <= least) | (size <= _SMALLEST))
    return tf.cond(is_alike, lambda: index, lambda: _resized(index, least))


@_traced_once(INDEX)
def compacted(index: tf.Tensor) -> tf.Tensor:
    """As after `set.difference_update`."""
    used = index[0, USED]
    has_many_deleted = index[0, _FILLED] - used > _mask(index) // 4
    return tf.cond(has_many_deleted, lambda: _resized(index, tf.where(used > 50000, used * 2, used * 4)), lambda: index)


@_traced_once(INDEX)
def is_new(index: tf.Tensor) -> tf.Tensor:
    return tf.equal(index[0, _FILLED], 0)


@_traced_once(INDEX)
def positions(index: tf.Tensor) -> tf.Tensor:
    """Of the entries, in the order of their slots."""
    held = index[1:, 3]
    return tf.cast(tf.gather(held, tf.where(held > 0)[:, 0]) - 1, tf.int32)


@_traced_once(INDEX)
def next_to_pop(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The row that `set.pop` takes, and the position of its entry. The set is not empty."""
    mask = _mask(index)
    (slot,) = tf.while_loop(lambda x: index[1 + x, 3] <= 0, lambda x: [(x + 1) & mask], [index[0, FINGER] & mask])
    return 1 + slot, tf.cast(index[1 + slot, 3] - 1, tf.int32)


@_traced_once(INDEX, Slot(tf.int64, (None, 4)), Slot(tf.bool, (None,)))
def filled(index: tf.Tensor, digests: tf.Tensor, are_present: tf.Tensor) -> tf.Tensor:
    """Adds distinct keys, whose entries have the same positions as their digests."""

    def add(number: tf.Tensor, index: tf.Tensor) -> list[tf.Tensor]:
        def with_key() -> tf.Tensor:
            return inserted(index, find(index, digests[number])[0], digests[number], number)

        return [number + 1, tf.cond(are_present[number], with_key, lambda: index)]

    return tf.while_loop(
        lambda number, _: number < tf.size(are_present), add, [0, index], [_NUMBER.shape, INDEX.shape]
    )[1]


def _mixed(number: tf.Tensor) -> tf.Tensor:
    """SplitMix64's finaliser."""
    number = (number ^ _shifted(number, 30)) * _MIXERS[0]
    number = (number ^ _shifted(number, 27)) * _MIXERS[1]
    return number ^ _shifted(number, 31)


@_traced_once(_NUMBER)
def of_integer(number: tf.Tensor) -> tf.Tensor:
    is_large = (number >= 2**61 - 1) | (number <= 1 - 2**61)
    return tf.stack([number - _int64(tf.equal(number, -1)), number, _int64(1), _int64(is_large)])


@_traced_once(Slot(tf.float64))
def of_float(number: tf.Tensor) -> tf.Tensor:
    is_whole, bits = tf.equal(tf.floor(number), number) & (tf.abs(number) < 2.0**63), tf.bitcast(number, tf.int64)
    whole = of_integer(_int64(tf.where(is_whole, number, tf.zeros_like(number))))
    return tf.where(is_whole, whole, tf.stack([_mixed(bits), bits, _int64(2), _int64(1)]))


@_traced_once(Slot(tf.string), _NUMBER)
def of_string(text: tf.Tensor, kind: tf.Tensor) -> tf.Tensor:
    first, second = (tf.strings.to_hash_bucket_strong(text, 2**63 - 1, key) for key in ([1, 2], [3, 4]))
    return tf.stack([first, first ^ kind, second, _int64(1)])


@_traced_once(DIGEST, DIGEST)
def with_item(so_far: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
    """One step over a tuple. The hash is CPython's xxHash."""
    code = so_far[0] + item[0] * _PRIMES[1]
    code = (tf.bitwise.left_shift(code, 31) | _shifted(code, 33)) * _PRIMES[0]
    first = _mixed(so_far[1] ^ item[1])
    second = _mixed((so_far[2] ^ _mixed(item[2])) + first)
    return tf.stack([code, _mixed(first + second), second, so_far[3] | item[3]])


@_traced_once(DIGEST, _NUMBER)
def of_tuple(so_far: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    code = so_far[0] + (length ^ (_PRIMES[2] ^ 3527539))
    return tf.stack([tf.where(tf.equal(code, -1), _int64(1546275796), code), so_far[1], so_far[2], so_far[3]])
