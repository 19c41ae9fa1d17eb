"""Watches eager runs of the user's code, and finds the arms that none of them took."""

from __future__ import annotations

import ast
import collections
import contextlib
import functools
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import NamedTuple

from autocf.errors import Location
from autocf.inspection.listings import tree_of
from autocf.staging.trace import is_users

# First line and column, last line and column. Python 3.10 gives no columns.
Span = tuple[int, int | None, int, int | None]
Tracer = Callable[[FrameType, str, object], "Tracer | None"]
_HAS_COLUMNS = sys.version_info >= (3, 11)


class Untaken(NamedTuple):
    """An arm that no example took. `what` says which, such as `never true`."""

    location: Location
    what: str


class Coverage:
    def __init__(self, home: Location | None, on_library_call: Callable[[FrameType], None]) -> None:
        self._package = _installed_package(home.file) if home else None
        self._on_library_call = on_library_call
        # For each file, how often Python went from one span to another, in order of first time.
        self._steps: dict[str, collections.Counter[tuple[Span | None, Span]]] = collections.defaultdict(
            collections.Counter
        )

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        earlier = sys.gettrace()
        # Python 3.12 reports instructions only if some frame asked before tracing began.
        sys._getframe().f_trace_opcodes = True
        sys.settrace(self._enter)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def _enter(self, frame: FrameType, event: str, argument: object) -> Tracer | None:
        if not is_users(frame) or self._is_foreign(frame.f_code.co_filename):
            self._on_library_call(frame)
            return None
        if frame.f_trace is not None:
            # A generator that resumes goes on from its last span.
            return frame.f_trace
        steps, spans, last = self._steps[frame.f_code.co_filename], _spans(frame.f_code), None

        def step(frame: FrameType, event: str, argument: object) -> Tracer | None:
            nonlocal last
            if event == ("opcode" if _HAS_COLUMNS else "line"):
                span = spans[frame.f_lasti // 2] if _HAS_COLUMNS else (frame.f_lineno, None, frame.f_lineno, None)
                if span and span != last:
                    steps[last, span] += 1
                    last = span
            return step

        frame.f_trace, frame.f_trace_opcodes = step, _HAS_COLUMNS
        return step

    def _is_foreign(self, file: str) -> bool:
        """The arms of someone else's package are not for the user's examples to take."""
        return _installed_package(file) not in (None, self._package)

    def untaken(self) -> list[Untaken]:
        """An arm inside one that was not taken is left out."""
        found = []
        for file, steps in self._steps.items():
            entries = functools.partial(_entries, steps)
            arms = (arm for node in ast.walk(tree_of(file)) for arm in _untaken(node, entries))
            found += sorted({Untaken(Location(file, line), what) for line, what in arms})
        return found


@functools.cache
def _installed_package(file: str) -> str | None:
    found = re.search(r"(?:site|dist)-packages[/\\]([^/\\]+)", file)
    return found[1] if found else None


@functools.lru_cache(maxsize=256)
def _positions(code: CodeType, first_line: int) -> list[Span | None]:
    return [None if None in each else (each[0], each[2], each[1], each[3]) for each in code.co_positions()]  # type: ignore


def _spans(code: CodeType) -> list[Span | None]:
    return _positions(code, code.co_firstlineno) if _HAS_COLUMNS else []


def _entries(steps: collections.Counter[tuple[Span | None, Span]], *nodes: ast.stmt | ast.expr) -> int:
    """How often Python began to run these nodes."""
    start, end = (nodes[0].lineno, nodes[0].col_offset), (nodes[-1].end_lineno or 0, nodes[-1].end_col_offset or 0)

    def is_inside(span: Span | None) -> bool:
        if span is None or span[1] is None:
            return span is not None and start[0] <= span[0] <= end[0]
        return start <= (span[0], span[1]) and (span[2], span[3] or 0) <= end

    first = next((span for _, span in steps if is_inside(span)), None)
    return first and sum(n for (last, span), n in steps.items() if span == first and not is_inside(last)) or 0


def _untaken(node: ast.AST, entries: Callable[..., int]) -> Iterator[tuple[int, str]]:
    if isinstance(node, (ast.If, ast.IfExp)) and (tests := entries(node.test)):
        body, orelse = (node.body, node.orelse) if isinstance(node, ast.If) else ([node.body], [node.orelse])
        if not _HAS_COLUMNS and body[0].lineno == node.test.end_lineno:
            return
        if not (taken := entries(*body)):
            yield node.test.lineno, "never true"
        elif not (entries(*orelse) if orelse else tests > taken):
            yield node.test.lineno, "never false"
    elif isinstance(node, (ast.While, ast.For)):
        if entries(node.test if isinstance(node, ast.While) else node.iter):
            if not entries(*node.body):
                yield node.lineno, "never made a trip"
            elif node.orelse and not entries(*node.orelse):
                yield node.lineno, "never reached its `else`"
    elif isinstance(node, ast.Try) and entries(*node.body):
        yield from ((each.lineno, "never caught anything") for each in node.handlers if not entries(*each.body))
    elif isinstance(node, ast.Match) and entries(node.subject):
        yield from ((each.pattern.lineno, "never matched") for each in node.cases if not entries(*each.body))
