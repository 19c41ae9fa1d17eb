"""The refusal, its location, and the catalogue that names each kind."""

from __future__ import annotations

import linecache
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autocf.errors.printable import printable


class Location(NamedTuple):
    file: str
    line: int

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class AutocfError(Exception):
    """A refusal. Its text holds `file.py:LINE`, that line, the cause and a remedy.

    Attributes:
        name: the stable name of its entry in the catalogue.
        location: the user's file and line, where there is one.
    """

    name: str = ""
    location: Location | None = None


CATALOGUE: dict[str, Refusal] = {}


@dataclass(frozen=True)
class Refusal:
    """An entry of the catalogue. Calling it builds the error."""

    name: str
    remedy: str

    def __post_init__(self) -> None:
        if CATALOGUE.setdefault(self.name, self) is not self:
            raise ValueError(f"two refusals are named {self.name}")

    def __call__(
        self, cause: str, location: Location | None = None, path: Sequence[str] = (), remedy: str | None = None
    ) -> AutocfError:
        """`path` lists the conditions being traced, outermost first. `remedy` replaces the entry's own."""
        lines = [f"{location}: {cause} [{self.name}]" if location else f"{cause} [{self.name}]"]
        if location and location.text:
            lines.append(f"    {location.text}")
        if path:
            lines += ["While tracing:", *(f"    {step}" for step in path)]
        error = AutocfError(printable("\n".join([*lines, f"Instead: {remedy or self.remedy}"])))
        error.name, error.location = self.name, location
        return error
