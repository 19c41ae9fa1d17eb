"""What a survey found, as text, HTML and JSON. It needs no TensorFlow."""

from __future__ import annotations

import dataclasses
import enum
import json
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from autocf.errors import Location
from autocf.errors.printable import printable

SUFFIXES = ".html", ".json", ".txt"
_WIDTH = 100


class Today(str, enum.Enum):
    """How the function's answer under `tf.function` compares with eager's."""

    DIFFERS = "differs"
    STALE = "stale"
    FAILS = "fails"
    CLOSE = "close"
    AGREES = "agrees"
    UNCHECKED = "not checked"


class Staging(str, enum.Enum):
    """What autocf makes of the function."""

    REFUSED = "refused"
    FAILED = "failed"
    UNCHECKED = "not checked"
    STAGED = "staged"


@dataclass
class Comparison:
    """With a difference, `call` is the input that shows it, and `eager` and `graph` are the two answers."""

    verdict: Today
    detail: str
    call: str = ""
    eager: str = ""
    graph: str = ""


@dataclass(frozen=True)
class Obstacle:
    """What kept a call from being staged. Only a refusal has a `name` and a `remedy`."""

    verdict: Staging
    location: Location | None
    cause: str
    name: str = ""
    remedy: str = ""


@dataclass
class Finding:
    """`called_by` names the traced function through which a plain helper was found."""

    name: str
    location: Location
    autograph: Comparison
    obstacles: list[Obstacle] = field(default_factory=list)
    called_by: str = ""

    @property
    def staging(self) -> Staging:
        return min((each.verdict for each in self.obstacles), key=list(Staging).index, default=Staging.STAGED)

    @property
    def urgency(self) -> tuple[bool, bool, Location]:
        """Sorts wrong answers first, and then obstacles."""
        return self.autograph.verdict not in (Today.DIFFERS, Today.STALE), not self.obstacles, self.location


@dataclass
class Report:
    """Files under `folder` are shown by their relative paths."""

    program: str
    folder: str
    findings: list[Finding]

    @property
    def summary(self) -> str:
        if not self.findings:
            return "The program traced no function of its own."
        ours = _counted([finding.staging for finding in self.findings], Staging)
        theirs = _counted([finding.autograph.verdict for finding in self.findings], Today)
        count = len(self.findings)
        return f"{count} function{'s' * (count > 1)}\nAutoGraph against eager: {theirs}\nUnder autocf: {ours}"

    def place(self, location: Location) -> str:
        path = Path(location.file)
        return f"{path.relative_to(self.folder) if path.is_relative_to(self.folder) else path}:{location.line}"

    def text(self) -> str:
        lines = [f"Survey of {self.program}", self.summary]
        for finding in self.findings:
            caller = f", called by {finding.called_by}" * bool(finding.called_by)
            lines += ["", f"{finding.name}  ({self.place(finding.location)}{caller})"]
            for label, words in self._rows(finding):
                lead = f"  {label:11}"
                lines += textwrap.wrap(
                    words,
                    _WIDTH,
                    initial_indent=lead,
                    subsequent_indent=" " * 15,
                    break_long_words=False,
                    break_on_hyphens=False,
                )
        return printable("\n".join(lines))

    def _rows(self, finding: Finding) -> Iterator[tuple[str, str]]:
        today = finding.autograph
        yield "AutoGraph", f"{today.verdict.value}: {today.detail}"
        if today.call:
            yield from (("", line) for line in (today.call, f"eager: {today.eager}", f"graph: {today.graph}"))
        if not finding.obstacles:
            yield "autocf", Staging.STAGED.value
        for obstacle in finding.obstacles:
            at = f" at {self.place(obstacle.location)}" if obstacle.location else ""
            yield (
                "autocf",
                f"{obstacle.verdict.value}{at}: {obstacle.cause}" + f" [{obstacle.name}]" * bool(obstacle.name),
            )
            yield "", obstacle.location.text if obstacle.location else ""
            yield "", obstacle.remedy and f"Instead: {obstacle.remedy}"

    def html(self) -> str:
        from autocf.inspection import templating  # Jinja is slow to import.

        return templating.document(f"Survey of {self.program}", templating.render("survey.html", report=self))

    def json(self) -> str:
        def located(location: Location | None) -> dict[str, object]:
            return dict(zip(Location._fields, location or (None, None), strict=True))

        functions = [
            {
                "name": each.name,
                **located(each.location),
                "called_by": each.called_by or None,
                "autocf": each.staging,
                "obstacles": [
                    {"name": x.name or None, **located(x.location), "cause": x.cause, "remedy": x.remedy}
                    for x in each.obstacles
                ],
                "autograph": dataclasses.asdict(each.autograph),
            }
            for each in self.findings
        ]
        return json.dumps({"program": self.program, "functions": functions}, indent=2)

    def save(self, path: Path) -> None:
        views: dict[str, Callable[[], str]] = dict(zip(SUFFIXES, (self.html, self.json, self.text), strict=True))
        path.write_text(f"{views[path.suffix.lower()]()}\n", encoding="utf-8", errors="backslashreplace")


def _counted(verdicts: Sequence[enum.Enum], kind: type[enum.Enum]) -> str:
    return ", ".join(f"{each.value} ({verdicts.count(each)})" for each in kind if each in verdicts)
