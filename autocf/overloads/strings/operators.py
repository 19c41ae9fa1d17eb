"""Length, subscripts, comparisons and the other operators of a staged string."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from autocf.overloads.syntax import lists
from autocf.overloads.syntax.classes import class_of
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.tensor_items import settled_index
from autocf.staging.checks import ACCOUNTED
from autocf.staging.control.raising import throw
from autocf.staging.control.sources import Mapped, Rows, Source, as_index, as_number
from autocf.staging.values.staged import COMPARISONS, install
from autocf.staging.values.string import String, is_string, string_kind
from autocf.staging.values.text import has_mark, mark
from autocf.staging.values.union import GuardedUnion
from autocf.staging.values.weak import is_number, weak_bool, weaken


def staged_string(value: String | str | bytes) -> String:
    return value if isinstance(value, String) else String(tf.constant(value), type(value))


def same_kind(model: String, other: object) -> tf.Tensor:
    """The tensor of an operand, which Python wants to be of the same class."""
    if not is_string(other) or string_kind(other) is not model.kind:  # type: ignore[arg-type]
        throw(TypeError(f"expected {model.kind.__name__}, not {class_of(other).__name__}"))
    return tf.convert_to_tensor(other)


def _unit(text: String) -> str:
    return "UTF8_CHAR" if text.kind is str else "BYTE"


def length(text: String) -> tf.Tensor:
    return tf.strings.length(text.tensor, unit=_unit(text))


def codes(text: String) -> tf.Tensor:
    """Its code points, or its bytes."""
    if text.kind is bytes:
        return tf.cast(tf.io.decode_raw(text.tensor, tf.uint8), tf.int32)
    return tf.raw_ops.UnicodeDecode(input=text.tensor[None], input_encoding="UTF-8").char_values


def of_codes(points: tf.Tensor, kind: type) -> String:
    if kind is bytes:
        table = tf.constant([bytes([number]) for number in range(256)])
        return String(tf.strings.reduce_join(tf.gather(table, points, name=ACCOUNTED)), bytes)
    splits = tf.stack([0, tf.size(points)])
    return String(tf.raw_ops.UnicodeEncode(input_values=points, input_splits=splits, output_encoding="UTF-8")[0])


def substring(text: String, start: object, count: object) -> String:
    return String(tf.strings.substr(text.tensor, start, count, unit=_unit(text)), text.kind)


def bounds(text: String, start: object, stop: object) -> tuple[tf.Tensor, tf.Tensor]:
    """Those of a slice with no step."""
    size = length(text)

    def bound(index: object, default: object) -> tf.Tensor:
        given = tf.convert_to_tensor(default if index is None else settled_index(as_integer(index)))
        return tf.clip_by_value(tf.where(given < 0, given + size, given), 0, size)

    return bound(start, 0), bound(stop, size)


def occurrences(text: String, part: object) -> tf.Tensor:
    """The positions at which `part` begins."""
    wanted = String(same_kind(text, part), text.kind)
    starts = tf.range(tf.maximum(length(text) - length(wanted) + 1, 0))
    copies, counts = tf.fill(tf.shape(starts), text.tensor), tf.fill(tf.shape(starts), length(wanted))
    windows = tf.strings.substr(copies, starts, counts, unit=_unit(text))
    return tf.cast(tf.where(tf.equal(windows, wanted.tensor))[:, 0], tf.int32)


def _getitem(text: String, index: Any) -> object:
    if type(index := as_integer(index)) is not slice:
        position = as_index(lists.position(index, as_number(length(text)), "string index out of range"))
        return (
            substring(text, position, 1)
            if text.kind is str
            else weaken(tf.gather(codes(text), position, name=ACCOUNTED))
        )
    if index.step is not None:
        return of_codes(codes(text)[settled_index(index)], text.kind)
    start, stop = bounds(text, index.start, index.stop)
    return substring(text, start, tf.maximum(stop - start, 0))


def _source(text: String) -> Source:
    return Mapped(Rows(codes(text)), weaken if text.kind is bytes else lambda point: of_codes(point[None], str))


def _contains(text: String, part: object) -> object:
    if text.kind is bytes and is_number(part):
        return weak_bool(tf.reduce_any(tf.equal(codes(text), part)))
    return weak_bool(tf.size(occurrences(text, part)) > 0)


def _add(is_reflected: bool) -> Callable[[String, object], object]:
    def add(text: String, other: object) -> object:
        if type(other) is GuardedUnion:
            return NotImplemented
        if has_mark(other):
            return mark(text) + other if not is_reflected else other + mark(text)
        operands = [text.tensor, other if isinstance(other, tf.Tensor) else same_kind(text, other)]
        joined = tf.add(*operands[:: -1 if is_reflected else 1])
        return joined if isinstance(other, tf.Tensor) else String(joined, text.kind)

    return add


def repeated_string(text: String, count: object) -> String:
    copies = tf.fill([tf.maximum(as_index(as_integer(count)), 0)], text.tensor)
    return String(tf.strings.reduce_join(copies), text.kind)


def _comparison(name: str) -> Callable[[String, object], object]:
    relation = getattr(operator, name)

    def compare(text: String, other: Any) -> object:
        if isinstance(other, tf.Tensor):
            return relation(text.tensor, other)
        if not is_string(other) or string_kind(other) is not text.kind:
            return NotImplemented
        if name in ("eq", "ne"):
            return weak_bool((tf.equal if name == "eq" else tf.not_equal)(text.tensor, tf.convert_to_tensor(other)))
        # UTF-8 sorts as its code points do. A string that has ended goes on with -1.
        left, right = (codes(String(tf.convert_to_tensor(each), bytes)) for each in (text, other))
        size = tf.maximum(tf.size(left), tf.size(right)) + 1
        left, right = (tf.pad(each, [[0, size - tf.size(each)]], constant_values=-1) for each in (left, right))
        first = tf.argmax(tf.cast(tf.not_equal(left, right), tf.int32))
        return weak_bool(relation(tf.gather(left - right, first, name=ACCOUNTED), 0))

    return compare


_MEMBERS: dict[str, Callable[..., object]] = {f"__{name}__": _comparison(name) for name in COMPARISONS}
_MEMBERS |= {"__getitem__": _getitem, "__contains__": _contains, "__add__": _add(False), "__radd__": _add(True)}
_MEMBERS |= {"__mul__": repeated_string, "__rmul__": repeated_string, "autocf_source": _source}
_MEMBERS["autocf_truth"] = lambda text: tf.not_equal(text.tensor, "")
install(String, **_MEMBERS)
