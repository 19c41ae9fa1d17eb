"""Messages, colour and the progress bar."""

from __future__ import annotations

import difflib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import TextIO, TypeVar

from autocf.errors.printable import printable

Item = TypeVar("Item")

BOLD, RED, GREEN, CYAN = 1, 31, 32, 36
_DIFF_COLOURS = {"+": GREEN, "-": RED, "@": CYAN}
_ERASE_LINE = "\r\033[K"
_BAR_FROM, _BAR_WIDTH = 10, 30


class UsageError(Exception):
    """Arguments that make no sense together."""


class Failure(Exception):
    """The command was understood, and could not be done."""


def painted(text: str, colour: int | None, stream: TextIO) -> str:
    return f"\033[{colour}m{text}\033[0m" if colour and stream.isatty() and not os.environ.get("NO_COLOR") else text


def tell(message: str, label: str = "") -> None:
    print(_ERASE_LINE * sys.stderr.isatty() + label + printable(message), file=sys.stderr)


def complain(message: str) -> None:
    tell(message, painted("error:", RED, sys.stderr) + " ")


def show_source(text: str, data: bytes) -> None:
    """A pipe or a file gets the exact bytes, and a terminal gets text that cannot control it."""
    if sys.stdout.isatty():
        sys.stdout.write(printable(text.replace("\r\n", "\n")))
    else:
        sys.stdout.buffer.write(data)


def show_diff(before: str, after: str, name: str) -> None:
    rows = difflib.unified_diff(_lines(before), _lines(after), name, name)
    for number, row in enumerate(rows):
        shown = printable(row.rstrip("\r\n")) if sys.stdout.isatty() else row.removesuffix("\n")
        print(painted(shown, BOLD if number < 2 else _DIFF_COLOURS.get(row[0]), sys.stdout))
        if not row.endswith("\n"):
            print("\\ No newline at end of file")


def _lines(text: str) -> list[str]:
    """Unlike `splitlines`, it does not break at a form feed."""
    *ended, last = text.split("\n")
    return [f"{line}\n" for line in ended] + [last] * bool(last)


def with_progress(items: Sequence[Item]) -> Iterator[Item]:
    """Draws a bar while many items are worked through, if a person is watching."""
    if len(items) < _BAR_FROM or not sys.stderr.isatty():
        yield from items
        return
    for done, item in enumerate(items):
        bar = "#" * (_BAR_WIDTH * done // len(items))
        # The cursor goes back to the margin, so that other output covers the bar.
        print(f"{_ERASE_LINE}[{bar:{_BAR_WIDTH}}] {done}/{len(items)}", end="\r", file=sys.stderr, flush=True)
        yield item
    print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
