"""Formatting. Text can hold a staged value only on its way to `print` or into an exception."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any, NamedTuple, NoReturn

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.objects.classes import is_variable
from autocf.objects.protocol import read_fields, write
from autocf.overloads.structures.sets import DynamicSet
from autocf.staging.heap.access import expose
from autocf.staging.trace import active, refusal
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.shape import is_live
from autocf.staging.values.staged import Poison, is_staged
from autocf.staging.values.table import Table, as_table, has_table
from autocf.staging.values.text import Formatted, mark
from autocf.staging.values.union import narrow


def is_unknown(value: Any) -> bool:
    if type(value) is DynamicSet:
        return True
    if is_record(value):
        return any(is_unknown(getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr)
    return is_staged(value) or is_live(value) or (is_variable(value) and not tf.executing_eagerly())


def is_record(value: object) -> bool:
    """Whether `dataclass` wrote the code that makes its text."""
    shows = getattr(type(value).__repr__, "__wrapped__", None)
    is_generated = getattr(shows, "__code__", None) and shows.__code__.co_filename == "<string>"  # type: ignore[union-attr]
    return bool(is_generated and dataclasses.is_dataclass(value) and type(value).__str__ is object.__str__)


def text(value: object) -> Any:
    if active().is_probe and isinstance(value, Poison):
        return 0
    if is_unknown(value := narrow(value)):
        cause = "this makes Python text of a value that only the run will know"
        raise refusal(NEEDS_VALUE, cause, remedy="use an f-string, or `tf.strings.format`.")
    expose([value])
    return value


class ShownTable(NamedTuple):
    """A run-time dict or set, as it was when its text was made."""

    table: Table
    kind: type


class Shown:
    """Formats as a mark that stands for the value."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __format__(self, spec: str) -> str:
        value = self.value
        # A container may change before the text is used, so its text is made now, with a mark for each item.
        if isinstance(value, DynamicSet):
            return mark(Formatted(ShownTable(value.table, set), spec))
        if has_table(value):
            return mark(Formatted(ShownTable(as_table(read_fields(value)), type(value)), spec))
        if is_record(value):
            return _record_template(value)
        if isinstance(value, (list, tuple, dict)) and not is_dynamic(value):
            return repr(_with_shown_items(value))
        return mark(Formatted(value, spec))

    def __repr__(self) -> str:
        return format(self, "!r")

    def __str__(self) -> str:
        return format(self, "!s")

    def __float__(self) -> NoReturn:
        raise refusal(NEEDS_VALUE, "`%` needs a number that only the run will know; an f-string can show it")

    __int__ = __index__ = __float__


def shown(value: object) -> object:
    value = narrow(value)
    if type(value) is tuple and not is_dynamic(value):
        return tuple(map(shown, value))
    if is_unknown(value):
        return Shown(value)
    # Its text may show any attribute.
    expose([value])
    return value


def _with_shown_items(container: Any) -> object:
    if isinstance(container, tuple):
        return tuple.__new__(type(container), map(shown, container))
    made = copy.copy(container)
    write(
        made,
        {key: shown(x) for key, x in container.items()} if isinstance(container, dict) else list(map(shown, container)),
    )
    return made


def _record_template(record: Any) -> str:
    names = (field.name for field in dataclasses.fields(record) if field.repr)
    return f"{type(record).__qualname__}({', '.join(f'{name}={shown(getattr(record, name))!r}' for name in names)})"
