"""Text with a staged value in it. A mark holds the value's place until the text is printed or raised."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, NoReturn, TypeGuard, cast

from autocf.errors.staging import NEEDS_VALUE
from autocf.objects.classes import is_own
from autocf.objects.instances import held_references
from autocf.objects.protocol import Maker, ObjectType, no_links, register
from autocf.staging.trace import TraceLocal, refusal

MARK = re.compile("\ue000(\\d+)\ue001")
# What the marks stand for, by their numbers.
shown_values: TraceLocal[list[object]] = TraceLocal(list, is_inherited=True)


class Formatted(NamedTuple):
    """A staged value with its format specification, or with "!r" or "!s"."""

    value: object
    spec: str


class Message(str):
    """Marked text as an exception holds it. Python would read the marks, so all but passing it on is refused."""

    def _refuse(self, *args: object) -> NoReturn:
        raise refusal(NEEDS_VALUE, "Python reads a message that shows a value which only the run will know")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _refuse
    __len__ = __iter__ = __getitem__ = __contains__ = _refuse

    def __bool__(self) -> bool:
        return True


def mark(value: object) -> str:
    shown_values().append(value)
    return f"\ue000{len(shown_values()) - 1}\ue001"


def has_mark(value: object) -> TypeGuard[str]:
    return type(value) in (str, Message) and MARK.search(cast(str, value)) is not None


def as_message(value: object) -> object:
    return Message(value) if has_mark(value) else value


def pieces(text: str) -> list[object]:
    """Text and the staged values in it, by turns."""
    return [shown_values()[int(piece)] if number % 2 else piece for number, piece in enumerate(MARK.split(text))]


def _maker(text: str) -> Maker | None:
    def make(parts: list[Any]) -> str:
        return type(text)("".join(mark(part) if number % 2 else part for number, part in enumerate(parts)))

    return Maker("text", (type(text), *MARK.split(text)[::2]), pieces, make) if has_mark(text) else None


register(lambda kind: ObjectType(references=held_references(kind) if is_own(kind) else no_links, maker=_maker), str)
