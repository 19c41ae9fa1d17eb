"""Fills the HTML templates, which escape all that they are given. The pages need no script and no network."""

from __future__ import annotations

import re

import jinja2
from markupsafe import Markup, escape


def _with_code(words: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r'<span class="mono">\1</span>', str(escape(words))))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters["with_code"] = _with_code


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def document(title: str, body: str) -> str:
    """A whole page around a body that is HTML already."""
    return render("page.html", title=title, body=Markup(body))
