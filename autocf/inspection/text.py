"""A report as text for a terminal."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterator

from autocf.errors.printable import printable
from autocf.inspection.findings import Findings
from autocf.inspection.sites import Site, file_name, short

_WIDTH = 100
_BACKENDS = {"native": "is compiled to native code", "XLA": "is compiled by XLA", "executor": "stays on the executor"}


def render(report: Findings) -> str:
    lines = [f"{report.call}: {report.summary}"]
    for title, sites in itertools.groupby(report.sites, lambda site: _title(site, report)):
        lines += ["", title, *(line for site in sites for line in _site(site))]
    lines += ["", *_labelled("Passes", passes_in_words(report), "")]
    lines += _block("Runs", plan_in_words(report))
    lines += (line for heading, rows in report.state_in_brief() for line in _block(heading, rows))
    lines += _block("Caution", [caution.describe(report.location) for caution in report.cautions])
    return printable("\n".join(lines))


def _title(site: Site, report: Findings) -> str:
    return next((x.title for x in report.listings if x.holds(site.location)), file_name(site.location.file))


def passes_in_words(report: Findings) -> str:
    return ", ".join(f"{name} ({n})" if n > 1 else name for name, n in report.passes.items()) or "none fired"


def plan_in_words(report: Findings) -> list[str]:
    rows = (
        (f"{short(each.location, report.location)}: " if each.location else "")
        + f"the {each.what} {_BACKENDS[each.backend]}: {each.reason}"
        for each in report.decisions
    )
    return list(dict.fromkeys(rows)) or [f"nothing is compiled: {report.why_uncompiled}"]


def _site(site: Site) -> Iterator[str]:
    margin = " " * 8
    yield f"{site.location.line:6}  {site.location.text}"
    yield from _labelled(str(site.verdict), site.why, margin, 11)
    width = max((len(each.name) for each in site.carried), default=0)
    carried = [f"{x.name:{width}}  {x.type}" + f"  ({'; '.join(x.actions)})" * bool(x.actions) for x in site.carried]
    facts = [*(("carries", line) for line in carried), *site.facts]
    for label, group in itertools.groupby(facts, lambda fact: fact[0]):
        yield from _block(label, [words for _, words in group], margin, 11)


def _block(label: str, rows: list[str], margin: str = "", width: int = 8) -> Iterator[str]:
    for number, row in enumerate(rows):
        yield from _labelled("" if number else label, row, margin, width)


def _labelled(label: str, words: str, margin: str, width: int = 8) -> list[str]:
    lead = f"{margin}{label:{width}}"
    return textwrap.wrap(
        words, _WIDTH, initial_indent=lead, subsequent_indent=" " * (len(lead) + 2), break_on_hyphens=False
    )
