"""Formatting and `print`. Text can hold a staged value only on its way to `print` or into an exception."""

from __future__ import annotations

import dataclasses
import re
import sys
import warnings
from typing import Any

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.staging.balancer import records
from autocf.staging.control.generators import touch
from autocf.staging.expressions.tensors import as_tensor
from autocf.staging.journal.instances import is_variable
from autocf.staging.journal.snapshot import is_staged
from autocf.staging.trace import active, observe, refusal
from autocf.staging.values.choice import Choice, narrow, split
from autocf.staging.values.run import has_run
from autocf.staging.values.shape import is_live
from autocf.staging.values.weak import Weak


def _is_unknown(value: Any) -> bool:
    if _is_record(value):
        return any(_is_unknown(getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr)
    return is_staged(value) or is_live(value) or (is_variable(value) and not tf.executing_eagerly())


def _is_record(value: Any) -> bool:
    """Whether `dataclass` wrote the code that makes its text."""
    shows = getattr(type(value).__repr__, "__wrapped__", None)
    is_generated = getattr(shows, "__code__", None) and shows.__code__.co_filename == "<string>"  # type: ignore[union-attr]
    return bool(is_generated and dataclasses.is_dataclass(value) and type(value).__str__ is object.__str__)


def text(value: Any) -> Any:
    if _is_unknown(value := narrow(value)):
        raise refusal(NEEDS_VALUE, "this makes Python text of a value that only the run will know")
    return value


class Shown:
    """Formats as a mark that stands for the value."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __format__(self, spec: str) -> str:
        found = re.fullmatch(r"(\d*)(?:\.(\d+))?([fed]?)", spec)
        value = self.value.tensor if type(self.value) is Weak else self.value
        if (
            not spec
            or not found
            or not isinstance(value, tf.Tensor)
            or not value.dtype.is_numeric
            or active().compiles_whole
        ):
            return records.mark(self.value)
        width, digits, style = found.groups()
        if style in ("f", "e"):
            value, digits = tf.cast(value, tf.float64), digits or "6"
        fill = "0" * width.startswith("0")
        return records.mark(tf.as_string(value, int(digits or -1), style == "e", width=int(width or -1), fill=fill))

    def __repr__(self) -> str:
        return records.mark(self.value)

    def __float__(self) -> float:
        raise refusal(NEEDS_VALUE, "`%` needs a number that only the run will know; an f-string can show it")

    __int__ = __index__ = __float__  # type: ignore[assignment]


def shown(value: Any) -> Any:
    value = narrow(value)
    if type(value) is tuple and not has_run(value):
        return tuple(map(shown, value))
    return Shown(value) if _is_unknown(value) else value


def _record_template(record: Any) -> str:
    names = (field.name for field in dataclasses.fields(record) if field.repr)
    return f"{type(record).__qualname__}({', '.join(f'{name}={shown(getattr(record, name))!r}' for name in names)})"


def printable(value: Any) -> Any:
    """A Python string, or a scalar string tensor."""
    if not _is_unknown(value := narrow(value)):
        return str(value)
    if active().compiles_whole:
        return "<tensor>"
    if type(value) is Choice:
        return split(value, lambda option: tf.convert_to_tensor(printable(option)))
    if type(value) is Weak:
        if value.kind is bool:
            return tf.where(value.tensor, "True", "False")
        value = value.tensor
    if _is_record(value) or (isinstance(value, (list, tuple, dict)) and not has_run(value)):
        template = _record_template(value) if _is_record(value) else repr(tf.nest.map_structure(shown, value))
        return tf.strings.join([printable(piece) for piece in records.pieces(template)])
    tensor = as_tensor(value)
    return (
        tensor
        if tensor.dtype == tf.string and tensor.shape.rank == 0
        else tf.strings.format("{}", tensor, summarize=10)
    )


def print_(*values: Any, sep: str | None = " ", end: str | None = "\n", file: Any = None, flush: bool = False) -> None:
    trace = active()
    pieces = [records.pieces(value) if type(value) is str else [value] for value in values]
    is_plain = not any(_is_unknown(piece) for each in pieces for piece in each)
    is_conditional = any(trace.registry.mark())
    if trace.compiles_whole or file not in (None, sys.stdout, sys.stderr) or (is_plain and not is_conditional):
        if not is_plain:
            raise refusal(NEEDS_VALUE, "a tensor can be printed only to the standard streams, and not under XLA")
        if file not in (None, sys.stdout, sys.stderr):
            touch(file)
        elif is_conditional:
            warnings.warn("XLA cannot print, so this `print` runs while tracing", stacklevel=2)
        observe("python", what="print")
        return print(*values, sep=sep, end=end, file=file, flush=flush)
    parts: list[Any] = []
    for number, each in enumerate(pieces):
        parts += [" " if sep is None else sep] * bool(number) + [printable(piece) for piece in each]
    line = tf.strings.join([*parts, "\n" if end is None else end])
    tf.raw_ops.PrintV2(input=line, output_stream="stderr" if file is sys.stderr else "stdout", end="")
    return None
