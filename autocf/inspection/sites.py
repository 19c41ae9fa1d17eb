"""What a report says of one line."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from pathlib import PurePath

from autocf.errors import Location

_CELL = "a cell"


class Verdict(str, enum.Enum):
    """What became of a branch or loop."""

    STAGED = "staged"
    FOLDED = "folded"
    UNROLLED = "unrolled"
    PYTHON = "python"
    UNREACHED = "not traced"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, order=True)
class Carried:
    """A place that crosses a staged branch or loop.

    Attributes:
        name: as the user writes it, such as `total`, `self.best` or `return value`.
        type: such as `float32[None, 3]`; `int` and `float` are Python numbers that depend on a tensor.
        actions: what the balancer did on each side to make them agree, such as `when false: unbound`.
    """

    name: str
    type: str
    actions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Site:
    """One branch or loop. A line that was traced in several ways has a site for each.

    Attributes:
        construct: `if`, `while`, `for`, `conditional`, `and`, `or`, `assert`, `handler`; `generator` for a loop that
            its generator drives; `builtin` or `expression` for a choice that is not written out.
        verdict: `staged`, `folded`, `unrolled`, `python` or `not traced`.
        under: the predicates that enclose it, outermost first.
        after: the earlier lines at which some inputs leave. It runs only on the others.
        exits: the ways in which it leaves on some inputs only: `return`, `break`, `continue`, `raise`.
        equal_sizes: groups of dimensions that are unknown while tracing, and equal on every input.
        runs_on: for a staged loop, `native code`, `XLA`, `the executor`, or that the passes left no loop.
    """

    location: Location
    construct: str
    verdict: Verdict
    why: str
    under: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    carried: tuple[Carried, ...] = ()
    exits: tuple[str, ...] = ()
    equal_sizes: tuple[tuple[str, ...], ...] = ()
    runs_on: str = ""

    @property
    def is_graph_loop(self) -> bool:
        return self.verdict is Verdict.STAGED and self.construct in ("for", "while")

    @property
    def facts(self) -> list[tuple[str, str]]:
        """All but `why` and `carried`, as labelled lines."""
        facts = [("under", step) for step in self.under]
        if self.after:
            facts.append(("after", f"the exit{'s' * (len(self.after) > 1)} at {', '.join(self.after)}"))
        if self.exits:
            facts.append(("exits by", ", ".join(self.exits)))
        facts += [("equal", " = ".join(group)) for group in self.equal_sizes]
        return facts + [("runs on", self.runs_on)] * bool(self.runs_on)


def short(location: Location, home: Location | None) -> str:
    """`line 12` in the file of `home`, and `model.py:12` elsewhere."""
    if home and location.file == home.file:
        return f"line {location.line}"
    name = file_name(location.file)
    return f"line {location.line} of another cell" if name == _CELL else f"{name}:{location.line}"


def file_name(file: str) -> str:
    """A kernel keeps each cell in a file with a number for its name."""
    path = PurePath(file)
    return _CELL if path.parent.name.startswith("ipykernel_") or file.startswith("<ipython-input") else path.name
