"""Source text to source text. Only the bodies of functions that need rewriting change."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from typing import Any

import astunparse
import gast

from autocf import frontend
from autocf.errors import Location
from autocf.errors.source import NO_SUCH_FUNCTION, TOO_LARGE
from autocf.frontend import nodes
from autocf.frontend.printing import Printer, column, first_line
from autocf.frontend.unit import Names, Unit
from autocf.passes import Passes

MAX_CHARACTERS = 5_000_000
_RUNTIME = "autocf.runtime"


def convert_text(
    source: str, filename: str = "<text>", passes: Passes = None, only: Collection[str] = (), as_tree: bool = False
) -> str:
    """The converted module. `only` limits it to some functions or classes, by name or as `Class.method`."""
    if len(source) > MAX_CHARACTERS:
        raise TOO_LARGE(f"{filename} has more than {MAX_CHARACTERS:,} characters")
    source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        with frontend.deep_stack():
            converted = _convert(source, filename, passes, only)
            # Branch functions nest deeper than the blocks they replace, and Python has a limit.
            tree = (
                _parse_output(converted, filename) if as_tree or "\t" * 30 in converted.replace("    ", "\t") else None
            )
            return astunparse.dump(gast.ast_to_gast(tree)) + "\n" if as_tree else converted
    except (RecursionError, MemoryError):
        raise TOO_LARGE(f"{filename} nests too deeply") from None


def _parse_output(converted: str, filename: str) -> ast.Module:
    try:
        return ast.parse(converted, filename)
    except IndentationError:
        raise RecursionError from None


def _convert(source: str, filename: str, passes: Passes, only: Collection[str]) -> str:
    module, lines, plan = ast.parse(source, filename), source.split("\n"), frontend.DATABASE.select(passes)
    # Errors such as a stray `break` show only when compiling.
    compile(source, filename, "exec", dont_inherit=True)
    taken, alias = Names.in_source(source), _runtime_alias(module)
    runtime = alias or Names(taken).shared("cf")
    unused, changed = set(only), False
    for definition, path in reversed(list(_outermost_functions(module.body, ()))):
        spellings = {".".join((*path, definition.name)), definition.name, *path}
        if only and spellings.isdisjoint(only):
            continue
        unused -= spellings
        unit = plan.run(Unit(gast.ast_to_gast(definition), path[-1] if path else None, Names(taken), runtime))
        # A plan that stops early, or has passes of the user's, does not say what it changed.
        if unit.changed or (passes and not unit.native):
            _splice(lines, definition, unit.tree)
            changed = True
    if unused:
        raise NO_SUCH_FUNCTION(f"there is no function named {min(unused)!r}", Location(filename, 1))
    if changed and not alias:
        _add_import(lines, module, runtime)
    return "\n".join(lines)


def _outermost_functions(statements: list[Any], path: tuple[str, ...]) -> Iterator[tuple[Any, tuple[str, ...]]]:
    for node in statements:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield node, path
        elif not isinstance(node, ast.expr):
            inner = (*path, node.name) if isinstance(node, ast.ClassDef) else path
            yield from _outermost_functions(list(ast.iter_child_nodes(node)), inner)


def _runtime_alias(module: ast.Module) -> str | None:
    imports = (alias for node in module.body if isinstance(node, ast.Import) for alias in node.names)
    return next((alias.asname for alias in imports if alias.name == _RUNTIME), None)


def _before(lines: list[str], statement: Any) -> str:
    """The text on a statement's first line that comes before it."""
    line = lines[first_line(statement) - 1]
    return line[: column(line, statement.col_offset)]


def _splice(lines: list[str], original: Any, rewritten: Any) -> None:
    start = int(nodes.has_docstring(original) and len(original.body) > 1)
    start *= not _before(lines, original.body[start]).strip()
    before, first = _before(lines, original.body[start]), first_line(original.body[start])
    header, indent = [], before
    if before.strip():
        header, indent = [before.rstrip()], _before(lines, original) + "    "
        # What precedes the body may end a bracket or string that began on an earlier line.
        lines[first - 1] = " " * len(before.encode()) + lines[first - 1][len(before) :]
    printed = Printer(lines, first, original.end_lineno).print(rewritten.body[start:], indent)
    lines[first - 1 : original.end_lineno] = header + printed


def _add_import(lines: list[str], module: ast.Module, alias: str) -> None:
    """Below the licence, the docstring and the imports from `__future__`."""
    count = int(nodes.has_docstring(module))
    while getattr(module.body[count], "module", None) == "__future__":
        count += 1
    statement, following = f"import {_RUNTIME} as {alias}", module.body[count]
    while count and following.lineno == module.body[count - 1].end_lineno:
        count += 1
        following = module.body[count]
    if count:
        end = module.body[count - 1].end_lineno
        lines[end:end] = ["", statement]
    else:
        top = first_line(following) - 1
        lines[top:top] = [statement] + [""] * (0 if isinstance(following, (ast.Import, ast.ImportFrom)) else 2)
