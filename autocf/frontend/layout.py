"""Breaks a long statement into rows, one for each argument of a call or item of a tuple."""

from __future__ import annotations

from collections.abc import Sequence

import gast

from autocf.frontend.unparser import unparse

# With less room than this, more rows are no easier to read.
_NARROWEST = 40
_WRAPPERS = {gast.Expr, gast.Return, gast.Assign, gast.AugAssign, gast.keyword, gast.YieldFrom}


def rows_of(node: gast.AST, lines: Sequence[str], room: int) -> list[str]:
    """`lines` is the source that the tree came from."""
    text = unparse(node, lines)
    if len(text) <= max(room, _NARROWEST):
        return [text]
    last = node
    while type(last) in _WRAPPERS or type(last) is gast.Lambda:
        last = last.body if type(last) is gast.Lambda else last.value
    parts = [*last.args, *last.keywords] if type(last) is gast.Call else getattr(last, "elts", [])
    pieces = ", ".join(unparse(part, lines) for part in parts)
    head, found, tail = text.rpartition(pieces) if pieces else ("", "", "")
    tail = tail.removeprefix(",")
    # The printer leaves out some tuples' brackets, and puts others around a part, so check what it wrote.
    if not (found and head.endswith(("(", "[")) and tail and not tail.strip(")]")):
        return [text]
    rows = [head]
    for part in parts:
        *above, end = rows_of(part, lines, room - 4)
        rows += [f"    {row}" for row in (*above, f"{end},")]
    return [*rows, tail]
