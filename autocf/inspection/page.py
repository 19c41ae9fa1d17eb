"""A report as HTML that needs no script and no network. The templates escape all that they are given."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

import jinja2
import pygments
from markupsafe import Markup, escape
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from autocf.inspection import text
from autocf.inspection.findings import Findings
from autocf.inspection.listings import Listing
from autocf.inspection.sites import Verdict, short


class Row(NamedTuple):
    code: Markup
    number: int | None
    verdict: Verdict | None


def _with_code(words: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r'<span class="mono">\1</span>', str(escape(words))))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters["with_code"] = _with_code


def fragment(report: Findings, drawing: str) -> str:
    width = re.search(r'width="(\d+)', drawing)
    return _TEMPLATES.get_template("report.html").render(
        report=report,
        short=short,
        passes=text.passes_in_words(report),
        plan=text.plan_in_words(report),
        listings=[_pair(listing, report) for listing in report.listings],
        drawing=Markup(drawing),
        width=width and width[1],
    )


def document(title: str, body: str) -> str:
    return _TEMPLATES.get_template("page.html").render(title=title, body=Markup(body))


def for_notebook(rich: str, plain: str) -> str:
    """Jupyter strips style sheets and drawings from a notebook that is not yet trusted. Then the plain text shows."""
    return _TEMPLATES.get_template("notebook.html").render(rich=Markup(rich), plain=plain)


def conversion(source: str, converted: str, first_line: int) -> str:
    return _TEMPLATES.get_template("conversion.html").render(
        source=_rows(source, first_line, {}), converted=_rows(converted, None, {})
    )


def _pair(listing: Listing, report: Findings) -> tuple[str, list[Row], list[Row]]:
    # Of several verdicts on one line, the first in `Verdict` colours it.
    sites = sorted(report.sites, key=lambda site: list(Verdict).index(site.verdict), reverse=True)
    verdicts = {site.location.line: site.verdict for site in sites if listing.holds(site.location)}
    return listing.title, _rows(listing.source, listing.start.line, verdicts), _rows(listing.converted, None, {})


def _rows(source: str, first: int | None, verdicts: Mapping[int, Verdict]) -> list[Row]:
    coloured = pygments.highlight(source, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True, classprefix="cf-"))
    lines = enumerate(coloured.rstrip("\n").split("\n"), start=first or 1)
    return [Row(Markup(code), first and number, verdicts.get(number)) for number, code in lines]
