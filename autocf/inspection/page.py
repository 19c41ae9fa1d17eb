"""A report as HTML."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

import pygments
from markupsafe import Markup
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from autocf.inspection import NEEDS_GRAPHVIZ, text
from autocf.inspection.findings import Findings
from autocf.inspection.listings import Listing
from autocf.inspection.sites import Verdict, short
from autocf.inspection.templating import render


class Row(NamedTuple):
    code: Markup
    number: int | None
    verdict: Verdict | None


def fragment(report: Findings, drawing: str) -> str:
    width = re.search(r'width="(\d+)', drawing)
    return render(
        "report.html",
        report=report,
        short=short,
        passes=text.passes_in_words(report),
        plan=text.plan_in_words(report),
        listings=[_pair(listing, report) for listing in report.listings],
        drawing=Markup(drawing),
        needs_graphviz=NEEDS_GRAPHVIZ,
        width=width and width[1],
    )


def for_notebook(rich: str, plain: str) -> str:
    """Jupyter strips style sheets and drawings from a notebook that is not yet trusted. Then the plain text shows."""
    return render("notebook.html", rich=Markup(rich), plain=plain)


def conversion(source: str, converted: str, first_line: int) -> str:
    return render("conversion.html", source=_rows(source, first_line, {}), converted=_rows(converted, None, {}))


def _pair(listing: Listing, report: Findings) -> tuple[str, list[Row], list[Row]]:
    # Of several verdicts on one line, the first in `Verdict` colours it.
    sites = sorted(report.sites, key=lambda site: list(Verdict).index(site.verdict), reverse=True)
    verdicts = {site.location.line: site.verdict for site in sites if listing.holds(site.location)}
    return listing.title, _rows(listing.source, listing.start.line, verdicts), _rows(listing.converted, None, {})


def _rows(source: str, first: int | None, verdicts: Mapping[int, Verdict]) -> list[Row]:
    coloured = pygments.highlight(source, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True, classprefix="cf-"))
    lines = enumerate(coloured.rstrip("\n").split("\n"), start=first or 1)
    return [Row(Markup(code), first and number, verdicts.get(number)) for number, code in lines]
