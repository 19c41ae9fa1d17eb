"""The source of the functions that a report is about."""

from __future__ import annotations

import ast
import functools
import linecache
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from autocf.errors import AutocfError, Location
from autocf.frontend.module import convert_text
from autocf.frontend.printing import first_line
from autocf.inspection.sites import Site, Verdict, file_name
from autocf.loader.finding import parsed

FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
_STATEMENTS = {ast.If: "if", ast.While: "while", ast.For: "for"}


@dataclass(frozen=True)
class Listing:
    """The text of one function, at the margin."""

    name: str
    start: Location
    source: str

    @property
    def title(self) -> str:
        return f"{self.name}, in {file_name(self.start.file)}"

    def holds(self, location: Location) -> bool:
        return location.file == self.start.file and 0 <= location.line - self.start.line < self.source.count("\n")

    @functools.cached_property
    def converted(self) -> str:
        try:
            return convert_text(self.source, whole=False)
        except (AutocfError, SyntaxError):
            return self.source


def tree_of(file: str) -> ast.Module:
    return parsed("".join(linecache.getlines(file)))[0]


def names_in(file: str) -> frozenset[str]:
    return _names(tree_of(file))


@functools.lru_cache(maxsize=16)
def _names(tree: ast.Module) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def listings_of(locations: Iterable[Location]) -> list[Listing]:
    """The functions around these lines, in order of first mention. One inside another is shown with it."""
    found = list(dict.fromkeys(filter(None, map(_listing, dict.fromkeys(locations)))))
    return [one for one in found if not any(_encloses(other, one) for other in found)]


def _encloses(outer: Listing, inner: Listing) -> bool:
    return outer.holds(inner.start) and len(outer.source) > len(inner.source)


def _listing(location: Location) -> Listing | None:
    around = [
        node for node in _statements(location.file) if first_line(node) <= location.line <= (node.end_lineno or 0)
    ]
    # A lambda outside any function is shown with its statement.
    candidates = [node for node in around if isinstance(node, FUNCTIONS)] or around
    if not candidates:
        return None
    node = max(candidates, key=first_line)
    lines = linecache.getlines(location.file)[first_line(node) - 1 : node.end_lineno]
    margin = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
    source = "".join(line.removeprefix(margin).rstrip("\n") + "\n" for line in lines)
    classes = [
        each.name for each in sorted(around, key=first_line) if isinstance(each, ast.ClassDef) and each is not node
    ]
    return Listing(
        ".".join([*classes, getattr(node, "name", "lambda")]), Location(location.file, first_line(node)), source
    )


def _statements(file: str) -> Iterator[ast.stmt]:
    return (node for node in ast.walk(tree_of(file)) if isinstance(node, ast.stmt))


def untraced(listing: Listing, sites: Iterable[Site]) -> Iterator[Site]:
    """The `if`s and loops of which staging said nothing."""
    heard = {site.location.line for site in sites if listing.holds(site.location)}
    for node in _statements(listing.start.file):
        location = Location(listing.start.file, node.lineno)
        if isinstance(node, (ast.If, ast.While, ast.For)) and listing.holds(location):
            header = node.iter if isinstance(node, ast.For) else node.test
            if heard.isdisjoint(range(node.lineno, (header.end_lineno or node.lineno) + 1)):
                why = "this trace did not reach it" + ("" if isinstance(node, ast.If) else ", or it made no trip")
                yield Site(location, _STATEMENTS[type(node)], Verdict.UNREACHED, why)


def traced_earlier(in_graph: Iterable[Location | None], sites: list[Site]) -> list[Site]:
    """The branches and loops of callees that already had a graph, so that staging said nothing of them now."""
    lines = dict.fromkeys(filter(None, in_graph))
    silent = (each for each in listings_of(lines) if not any(each.holds(site.location) for site in sites))
    why = "its function was traced before; explain that function for the rest"
    found = (site for listing in silent for site in untraced(listing, ()) if site.location in lines)
    return [replace(site, verdict=Verdict.STAGED, why=why) for site in found]
