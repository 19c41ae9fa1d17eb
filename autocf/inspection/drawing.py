"""Draws a program as a flow chart: one box for each line of source, inside the regions that hold it."""

from __future__ import annotations

import collections
import functools
import html
import itertools
import re
import textwrap
import zlib
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources

import pygraphviz

from autocf.errors import Location
from autocf.inspection.quiet import without_stderr
from autocf.inspection.sites import short
from autocf.program import Operation, Region

# Beyond these, the rest is summed up in one box.
_MOST_BOXES, _DEEPEST = 120, 12
_LINE_WIDTH, _MOST_KINDS = 54, 6
# Graphviz knows its metrics with no font installed, and other monospaced fonts share them.
_FONT = "Courier"
_PLUMBING = {"Identity", "NoOp", "Const"}
_ROLES = {"continuation": "after an exit", "merge": "which exit?"}
# Where the chart goes on from: a node, and the label of the edge.
Ends = list[tuple[str, str]]


def draw(title: str, body: Region, home: Location | None, compiled: Mapping[Location | None, str]) -> str:
    """`compiled` names the compiler of the loop at each line, and under None that of the whole function."""
    _load_fonts()
    chart = _Chart(home, compiled)
    graph = chart.graph
    start = chart.node(graph, "end", _label(title))
    inner = chart.cluster(graph, "xla", compiled[None]) if None in compiled else graph
    chart.link(chart.region(inner, body, [(start, "")], 0), chart.node(graph, "end", _label("result")))
    svg = graph.draw(format="svg", prog="dot").decode()
    svg = re.sub(r"<!--.*?-->\n?|<title>.*?</title>\n?", "", svg[svg.index("<svg") :], flags=re.S)
    # Several drawings may share a page.
    svg = re.sub(r'(<g id=")', rf"\1d{zlib.crc32(svg.encode()):x}-", svg)
    style = resources.files(__package__).joinpath("templates/drawing.css").read_text()
    opening, rest = svg.removeprefix("<svg").split(">", 1)
    described = f'role="img" aria-label="{html.escape(_printable(title))}, as a graph"'
    return f'<svg class="autocf-graph" {described}{opening}><style>{style}</style>{rest}'


@functools.cache
def _load_fonts() -> None:
    """The Fontconfig in pygraphviz's wheel warns, once and from C, of settings that are newer than itself."""
    with without_stderr():
        pygraphviz.AGraph(string="digraph { a }").layout("dot")


class _Chart:
    def __init__(self, home: Location | None, compiled: Mapping[Location | None, str]) -> None:
        self.home, self.compiled, self.numbers = home, compiled, itertools.count()
        self.graph = pygraphviz.AGraph(
            directed=True, strict=False, bgcolor="transparent", ranksep=0.22, nodesep=0.2, fontname=_FONT, fontsize=11
        )
        self.graph.node_attr.update(shape="box", style="rounded", fontname=_FONT, fontsize=12, height=0.3)
        self.graph.node_attr.update(margin="0.1,0.04")
        self.graph.edge_attr.update(arrowsize=0.6, fontname=_FONT, fontsize=11)

    def node(self, graph: pygraphviz.AGraph, role: str, label: str, **style: object) -> str:
        graph.add_node(name := f"n{next(self.numbers)}", label=label, **{"class": role}, **style)
        return name

    def cluster(self, graph: pygraphviz.AGraph, role: str, title: str) -> pygraphviz.AGraph:
        name = f"cluster{next(self.numbers)}"
        return graph.add_subgraph(name=name, label=title, labeljust="l", style="rounded", margin=10, **{"class": role})

    def link(self, ends: Ends, node: str, **style: object) -> None:
        for end, label in ends:
            self.graph.add_edge(end, node, label=label and f" {label} ", **style)

    def region(self, graph: pygraphviz.AGraph, region: Region, ends: Ends, depth: int) -> Ends:
        steps = list(_steps(region.operations))
        for number, step in enumerate(steps):
            if len(self.graph) >= _MOST_BOXES or depth > _DEEPEST:
                rest = Region.of((), (each for later in steps[number:] for each in later), ())
                return self._box(graph, "more", _label(f"{len(list(rest.walk()))} more operations"), ends)
            if step[-1].kind == "While":
                ends = self._loop(graph, step, ends, depth + 1)
            elif step[-1].regions:
                ends = self._branch(graph, step, region, ends, depth + 1)
            else:
                ends = self._box(graph, "work", _label(self._line(step[0].location), *_kinds(step)), ends)
        return ends

    def _box(self, graph: pygraphviz.AGraph, role: str, label: str, ends: Ends) -> Ends:
        self.link(ends, node := self.node(graph, role, label))
        return [(node, "")]

    def _loop(self, graph: pygraphviz.AGraph, step: list[Operation], ends: Ends, depth: int) -> Ends:
        loop = step[-1]
        is_compiled = loop.location is not None and loop.location in self.compiled
        inner = self.cluster(
            graph, "xla" if is_compiled else "loop", f"loop, {self.compiled[loop.location]}" if is_compiled else "loop"
        )
        head = self._box(inner, "head", _label(self._line(loop.location) or "loop", *_kinds(step)), ends)
        foot = self._box(inner, "head", _label("again?"), self.region(inner, loop.regions[1], head, depth))
        self.link(head, foot[0][0], dir="back", weight=0, style="dashed")
        return foot

    def _branch(self, graph: pygraphviz.AGraph, step: list[Operation], region: Region, ends: Ends, depth: int) -> Ends:
        branch = step[-1]
        role = re.sub(r"[._]\d+", "", branch.name.rpartition("/")[2])
        names: Sequence[str] = [f"case {number}" for number in range(len(branch.regions))]
        location, test = branch.location, region.producers.get(branch.inputs[0]) if branch.inputs else None
        if branch.kind == "If":
            names = ("goes on", "has left") if role == "continuation" else ("true", "false")
        if test and test.location and test.location.text.startswith("elif"):
            location = test.location
        line = _ROLES.get(role) if len(step) == 1 else None
        label = _label(line or self._line(location) or "branch", *_kinds(step))
        if not any(any(_steps(arm.operations)) for arm in branch.regions):
            return self._box(graph, "head", label, ends)
        inner = self.cluster(graph, "branch", "")
        ((head, _),) = self._box(inner, "head", label, ends)
        arms = [self.region(inner, arm, [(head, name)], depth) for name, arm in zip(names, branch.regions, strict=True)]
        joined = self.node(inner, "join", "", shape="point", width=0.07, height=0.07, style="solid")
        self.link([end for arm in arms for end in arm], joined, arrowhead="none")
        return [(joined, "")]

    def _line(self, location: Location | None) -> str:
        if location is None:
            return ""
        return f"{short(location, self.home).removeprefix('line ').removesuffix(' of another cell')}  {location.text}"


def _kinds(operations: list[Operation]) -> list[str]:
    # A branch or loop comes last, and must not be cut off.
    ordered = sorted(operations, key=lambda each: not each.regions)
    counts = collections.Counter(re.sub(r"V\d$", "", each.kind) for each in ordered)
    kinds = [f"{kind}×{count}" if count > 1 else kind for kind, count in counts.items()]
    return textwrap.wrap(" ".join(kinds[:_MOST_KINDS] + ["…"] * (len(kinds) > _MOST_KINDS)), _LINE_WIDTH)


def _steps(operations: Sequence[Operation]) -> Iterator[list[Operation]]:
    """Operations by line, so that the copies of an unrolled body are one step. A branch or loop ends its step."""
    lines: dict[Location | None, list[Operation]] = {}
    for operation in operations:
        if operation.regions:
            is_own = bool(lines) and next(reversed(lines)) == operation.location
            test = lines.popitem()[1] if is_own else []
            yield from (*lines.values(), [*test, operation])
            lines = {}
        elif operation.kind not in _PLUMBING:
            lines.setdefault(operation.location, []).append(operation)
    yield from lines.values()


def _label(line: str, *details: str) -> str:
    line = line if len(line) <= _LINE_WIDTH else line[: _LINE_WIDTH - 1] + "…"
    rows = [_escaped(line)] * bool(line) + [f'<FONT POINT-SIZE="10">{_escaped(each)}</FONT>' for each in details]
    cells = "".join(f"<TR><TD>{row}</TD></TR>" for row in rows)
    return f'<<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="1">{cells}</TABLE>>'


def _escaped(text: str) -> str:
    """Graphviz reads markup and entities in a label, and substitutes names for `\\N` and its kin."""
    return html.escape(_printable(text)).replace("\\", "\\\\").replace("]", "&#93;")


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
