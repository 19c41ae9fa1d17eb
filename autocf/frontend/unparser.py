"""`gast`'s printer, with literals spelt as the user wrote them and f-strings that Python 3.10 can read."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

import gast
from gast.unparser import _Unparser

from autocf.frontend import nodes

_QUOTES = ('"', "'", '"""', "'''")
# Doubling a brace does not escape it in a format specification.
_DOUBLED_BRACES, _CODED_BRACES = ("{{", "}}"), (r"\x7b", r"\x7d")


def column(line: str, offset: int) -> int:
    """The tree counts columns in bytes of UTF-8."""
    return offset if line.isascii() else len(line.encode()[:offset].decode())


def unparse(node: gast.AST, lines: Sequence[str]) -> str:
    """`lines` is the source that the tree came from. No literal in the result holds a line break."""
    return str(_SourceUnparser(lines).visit(node))


class _SourceUnparser(_Unparser):
    def __init__(self, lines: Sequence[str] = ()) -> None:
        super().__init__()
        # Empty inside an f-string, where quotes are scarce and older parsers give no true positions.
        self.lines = lines

    def visit_Constant(self, node: gast.AST) -> None:
        if written := self.as_written(node):
            self.write(written)
        elif self.lines and type(node.value) is str and '"' not in node.value:
            self.write(f'"{repr(node.value)[1:-1]}"')
        else:
            super().visit_Constant(node)

    def as_written(self, node: gast.AST) -> str | None:
        if not 0 < getattr(node, "lineno", 0) <= len(self.lines) or node.lineno != node.end_lineno:
            return None
        line = self.lines[node.lineno - 1]
        text = line[column(line, node.col_offset) : column(line, node.end_col_offset)]
        try:
            value = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            return None
        # A pass of the user's may have changed the value.
        return text if type(value) is type(node.value) and value == node.value else None

    def visit_JoinedStr(self, node: gast.AST) -> None:
        fields = {id(field): self._unparse_interpolation_value(field.value) for field in _fields(node)}
        code = " ".join(fields.values())
        quote = next((quote for quote in _QUOTES if quote not in code), None)
        if quote is None or "\\" in code:
            self.traverse(_as_calls(node))
        else:
            self.write(f"f{quote}{_template(node, fields, quote[0], _DOUBLED_BRACES)}{quote}")


def _fields(joined: gast.AST) -> Iterator[gast.AST]:
    for part in _parts(joined):
        if type(part) is gast.FormattedValue:
            yield part
            yield from _fields(part.format_spec)


def _parts(joined: gast.AST | None) -> list[gast.AST]:
    return [] if joined is None else getattr(joined, "values", [joined])


def _template(joined: gast.AST, fields: dict[int, str], quote: str, braces: tuple[str, str]) -> str:
    escapes, pieces = {quote: f"\\{quote}", "{": braces[0], "}": braces[1]}, []
    for part in _parts(joined):
        if type(part) is gast.Constant:
            pieces += [escapes.get(character) or repr(character)[1:-1] for character in part.value]
            continue
        code = fields[id(part)]
        spec = f":{_template(part.format_spec, fields, quote, _CODED_BRACES)}" if part.format_spec else ""
        pieces += ["{ " if code.startswith("{") else "{", code, _conversion(part), spec, "}"]
    return "".join(pieces)


def _conversion(field: gast.AST) -> str:
    return "" if field.conversion == -1 else f"!{chr(field.conversion)}"


def _as_calls(joined: gast.AST) -> gast.AST:
    """The same steps in the same order, for fields that no f-string can hold before Python 3.12."""

    def method(text: str, name: str, *arguments: gast.AST) -> gast.AST:
        return nodes.call(gast.Attribute(nodes.literal(text), name, nodes.LOAD), *arguments)

    def piece(part: gast.AST) -> gast.AST:
        if type(part) is gast.Constant:
            return nodes.literal(part.value)
        spec = [_as_calls(part.format_spec)] if part.format_spec else []
        return method("{" + _conversion(part) + ":{}" * len(spec) + "}", "format", part.value, *spec)

    pieces = [piece(part) for part in _parts(joined)]
    return pieces[0] if len(pieces) == 1 else method("", "join", nodes.tuple_of(pieces))
