"""Prints rewritten statements, keeping the user's comments and the text of what did not change."""

from __future__ import annotations

import io
import re
import tokenize

import gast

from autocf.frontend import nodes
from autocf.frontend.layout import rows_of
from autocf.frontend.unparser import column, unparse

# Source holds no NUL, so these can mark line breaks in the user's own text: one inside a string, one to indent.
_KEPT_BREAK, _INDENTED_BREAK = "\0k", "\0i"
_WIDTH = 120


def first_line(statement: gast.AST) -> int:
    """A definition starts at its first decorator."""
    return int(min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ()))))


def _verbatim(text: str) -> gast.AST:
    """The printer writes a name as it is, whatever it holds."""
    return gast.Expr(nodes.name(text))


def _tests_signal(test: gast.AST) -> bool:
    """Whether it has the shape of `exit_ := cf.if_(...)`, whose long call should be wrapped."""
    return type(test) is gast.NamedExpr and type(test.value) is gast.Call


def remember_statements(node: gast.AST) -> None:
    """Records what each simple statement consists of, so that the printer can tell whether any pass changed it."""
    if isinstance(node, gast.stmt) and not _is_compound(node):
        node.original_parts = _parts(node)
    elif not isinstance(node, gast.expr):
        for child in nodes.children(node):
            remember_statements(child)


def _is_compound(statement: gast.AST) -> bool:
    return hasattr(statement, "body") or type(statement) is gast.Match


def _parts(statement: gast.AST) -> list[object]:
    """Every node, name and constant in it."""
    parts: list[object] = [statement]
    for part in parts:
        if type(part) is list:
            parts += part
        elif isinstance(part, gast.AST):
            parts += [getattr(part, field, None) for field in part._fields]
    # With its type, since `1 == 1.0 == True`.
    return [len(part) if type(part) is list else (type(part), part) for part in parts]


def _is_unchanged(statement: gast.AST) -> bool:
    return not hasattr(statement, "generated") and getattr(statement, "original_parts", None) == _parts(statement)


class Printer:
    """Prints the statements that replace the lines `first` to `last`."""

    def __init__(self, lines: list[str], first: int, last: int) -> None:
        self.lines = lines
        # How many blocks enclose the statement being printed.
        self.depth = 0
        self.comments: list[tuple[int, str]] = []
        text = "\n".join(line.lstrip() for line in lines[first - 1 : last])
        if "#" in text:
            tokens = tokenize.generate_tokens(io.StringIO(text + "\n").readline)
            self.comments = [(first - 1 + t.start[0], t.string) for t in tokens if t.type == tokenize.COMMENT][::-1]

    def print(self, statements: list[gast.AST], indent: str) -> list[str]:
        self.depth = len(indent.expandtabs(4)) // 4
        body = self.block(statements) + [_verbatim(comment) for _, comment in reversed(self.comments)]
        printed = unparse(gast.Module(body, []), self.lines)
        # The blank line before a definition goes above its comments, and not at the top of a block.
        printed = re.sub(r"(?m)((?:^ *#.*\n)+)\n", r"\n\1", printed).replace(":\n\n", ":\n").lstrip("\n")
        step, result = "\t" if indent.startswith("\t") else "    ", []
        for line in printed.split("\n"):
            code = line.lstrip(" ")
            margin = indent + step * ((len(line) - len(code)) // 4)
            result.append(code and margin + code.replace(_INDENTED_BREAK, "\n" + margin).replace(_KEPT_BREAK, "\n"))
        return result

    def block(self, statements: list[gast.AST]) -> list[gast.AST]:
        result: list[gast.AST] = []
        for previous, node in zip([None, *statements], statements, strict=False):
            if not hasattr(node, "lineno"):
                node.lineno, node.end_lineno, node.generated = 0, 0, True
            comments = self.comments_before(first_line(node))
            if previous and not isinstance(node, (*nodes.FUNCTIONS, gast.ClassDef)):
                above = first_line(node) - len(comments) - 2
                spaced = not hasattr(node, "generated") and not self.lines[above].strip()
                result += [_verbatim("")] * (spaced or isinstance(previous, nodes.FUNCTIONS))
            result += map(_verbatim, comments)
            if _is_compound(node):
                self.depth += 1
                for block in nodes.blocks(node) or [node.body]:
                    block[:] = self.block(block)
                self.depth -= 1
                if type(node) is gast.If and _tests_signal(test := node.test):
                    node.test = nodes.name(f"{test.target.id} := {self.wrapped(gast.Expr(test.value), 10)}")
                result.append(node)
            else:
                result += self.simple(node)
        return result

    def comments_before(self, line: int) -> list[str]:
        found = []
        while self.comments and self.comments[-1][0] < line:
            found.append(self.comments.pop()[1])
        return found

    def simple(self, node: gast.AST) -> list[gast.AST]:
        if _is_unchanged(node):
            self.comments_before(node.end_lineno)
            text, above = self.as_written(node), []
        else:
            above = [] if hasattr(node, "generated") else self.comments_before(node.end_lineno)
            text = self.wrapped(node)
        beside = self.comments_before(node.end_lineno + 1)
        return [*map(_verbatim, above), _verbatim("  ".join([text, *beside]))]

    def as_written(self, node: gast.AST) -> str:
        lines = self.lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: column(lines[-1], node.end_col_offset)]
        start = column(lines[0], node.col_offset)
        margin, lines[0] = lines[0][:start], lines[0][start:]
        in_string = any(mark in line for line in lines for mark in ('"""', "'''")) or any(x[-1:] == "\\" for x in lines)
        if in_string:
            return _KEPT_BREAK.join(lines)
        return _INDENTED_BREAK.join([lines[0], *(line.removeprefix(margin) for line in lines[1:])])

    def wrapped(self, statement: gast.AST, lead: int = 0) -> str:
        """`lead` is the width of what will be put before it."""
        return _INDENTED_BREAK.join(rows_of(statement, self.lines, _WIDTH - 4 * self.depth - lead))
