"""What `explain` found, apart from how it is shown."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from autocf.backends import Decision
from autocf.errors import Location
from autocf.inspection.cautions import Caution
from autocf.inspection.listings import Listing
from autocf.inspection.sites import Site, Verdict
from autocf.program import Program

_MOST_ROWS = 12


@dataclass(repr=False, eq=False)
class Findings:
    """`Explanation`, which adds the views, describes the fields."""

    call: str
    location: Location | None
    listings: list[Listing]
    sites: list[Site]
    passes: dict[str, int]
    decisions: list[Decision]
    why_uncompiled: str
    cautions: list[Caution]
    program: Program | None
    state: dict[str, list[str]]

    def state_in_brief(self) -> Iterator[tuple[str, list[str]]]:
        for heading, rows in self.state.items():
            yield heading, rows[:_MOST_ROWS] + [f"and {len(rows) - _MOST_ROWS} more"] * (len(rows) > _MOST_ROWS)

    @property
    def summary(self) -> str:
        lines = {(site.location, site.construct, site.verdict) for site in self.sites}
        counts = {verdict: sum(line[2] is verdict for line in lines) for verdict in Verdict}
        words = (f"{n} {'left to Python' if x is Verdict.PYTHON else x}" for x, n in counts.items() if n)
        return ", ".join(words) or "no branches or loops"
