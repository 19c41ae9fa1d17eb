"""Source text to source text. Only the bodies of functions that need rewriting change."""

from __future__ import annotations

import ast
import re
import statistics
import warnings
from collections.abc import Collection, Iterable, Iterator

import astunparse
import gast

from autocf import frontend
from autocf.errors import Location
from autocf.errors.source import NOT_CONVERTIBLE, TOO_LARGE
from autocf.frontend import nodes
from autocf.frontend.checking import check_compiles
from autocf.frontend.nodes import FunctionNode
from autocf.frontend.printing import Printer, first_line, remember_statements
from autocf.frontend.unit import Names, Unit
from autocf.frontend.unparser import column, unparse
from autocf.passes import Passes

MAX_CHARACTERS = 5_000_000
_RUNTIME = "autocf.runtime"
_LINE_END = re.compile(r"\r\n?|\n")


def convert_text(
    source: str,
    filename: str = "<text>",
    passes: Passes = None,
    only: Collection[str] = (),
    whole: bool = True,
    alias: str | None = None,
) -> str:
    """The converted module, with the source's own line endings.

    Args:
        only: limits it to the functions and classes with these names, as `selectable_names` gives them.
        whole: False for text cut out of a file, which need not compile by itself.
        alias: the name to import the runtime under, where other files or cells limit the choice.
    """
    location = Location(filename, 1)
    if len(source) > MAX_CHARACTERS:
        raise TOO_LARGE(f"the file has more than {MAX_CHARACTERS:,} characters", location)
    text = _LINE_END.sub("\n", source.removeprefix("\ufeff"))
    with frontend.within_limits(location), warnings.catch_warnings():
        # The interpreter warns about the user's code when it runs.
        warnings.simplefilter("ignore")
        module = ast.parse(text, filename)
        if whole:
            check_compiles(module, filename)
        converted = _convert(module, text, passes, only, alias or runtime_alias(text))
        if converted == text:
            return source
        if whole:
            _check_output(converted, location)
    return converted.replace("\n", statistics.mode(_LINE_END.findall(source) or ["\n"]))


def runtime_alias(source: str) -> str:
    """A name for the runtime that nothing in this source can rebind. `import *` skips names that start with `_`."""
    return Names(Names.in_source(source)).shared("_cf" if imports_unseen_names(source) else "cf")


def imports_unseen_names(source: str) -> bool:
    """Whether the module may bind globals that it does not spell out."""
    return bool(re.search(r"\bimport[\s\\]*\*|\bglobals\s*\(", source))


def selectable_names(source: str) -> set[str]:
    """The names by which `only` can pick a part of this module."""
    return set().union(*(_names_of(*found) for found in _outermost_functions(nodes.parse(source).body, ())))


def tree_of(source: str, filename: str) -> str:
    with frontend.within_limits(Location(filename, 1)):
        return f"{astunparse.dump(gast.parse(source))}\n"


def _names_of(definition: FunctionNode, path: tuple[str, ...]) -> set[str]:
    if isinstance(definition, ast.Lambda):
        return set(path)
    return {".".join((*path, definition.name)), definition.name, *path}


def _check_output(converted: str, location: Location) -> None:
    """The output nests deeper than the input, and Python has limits on both blocks and brackets."""
    try:
        module = ast.parse(converted)
    except SyntaxError as error:
        raise TOO_LARGE(f"the converted code would not parse: {error.msg}", location) from None
    try:
        check_compiles(module, "<converted>")
    except SyntaxError as error:
        raise NOT_CONVERTIBLE(f"the converted code would not compile: {error.msg}", location) from None


def _convert(module: ast.Module, source: str, passes: Passes, only: Collection[str], alias: str) -> str:
    lines, plan = source.split("\n"), frontend.DATABASE.select(passes)
    built_in = plan.names() == frontend.BUILT_IN
    taken, imported = Names.in_source(source), _imported_alias(module)
    runtime = imported or Names(taken).shared(alias)
    changed = False
    found = sorted(_outermost_functions(module.body, ()), key=lambda each: (each[0].lineno, each[0].col_offset))
    for definition, path in reversed(found):
        if only and _names_of(definition, path).isdisjoint(only):
            continue
        if isinstance(definition, ast.Lambda) and not (built_in and _decides(definition)):
            continue
        tree = nodes.as_definition(gast.ast_to_gast(definition))
        remember_statements(tree)
        unit = plan.run(Unit(tree, path[-1] if path else None, Names(taken), runtime))
        if isinstance(definition, ast.Lambda):
            changed |= unit.changed and _splice_lambda(lines, definition, unit)
        elif unit.changed or not (built_in or unit.obstacle):
            _splice(lines, definition, unit.tree)
            changed = True
    if changed and not imported:
        _add_import(lines, module, runtime)
    return "\n".join(lines)


def _outermost_functions(
    statements: Iterable[ast.AST], path: tuple[str, ...]
) -> Iterator[tuple[FunctionNode, tuple[str, ...]]]:
    for node in statements:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
            yield node, path
        elif isinstance(node, ast.ClassDef):
            yield from _outermost_functions(node.body, (*path, node.name))
        elif not isinstance(node, ast.JoinedStr):
            yield from _outermost_functions(ast.iter_child_nodes(node), path)


def _decides(function: ast.Lambda) -> bool:
    """Whether the lambda takes the truth of a value. Others, such as sort keys, stay as they are."""
    return any(
        isinstance(node, (ast.IfExp, ast.BoolOp, ast.Not)) or len(getattr(node, "ops", ())) > 1
        for node in ast.walk(function.body)
    )


def _splice_lambda(lines: list[str], original: gast.AST, unit: Unit) -> bool:
    """False if the result needs statements, which a lambda cannot hold. The loader converts that one when called."""
    match unit.tree.body:
        case [gast.FunctionDef(body=[gast.Return(value=value)]), gast.Return(value=gast.Call() as run)]:
            run.args = [nodes.thunk(value)]
        case _:
            return False
    first, last = lines[original.body.lineno - 1], lines[original.body.end_lineno - 1]
    before, after = first[: column(first, original.body.col_offset)], last[column(last, original.body.end_col_offset) :]
    lines[original.body.lineno - 1 : original.body.end_lineno] = [before + unparse(run, lines) + after]
    return True


def _imported_alias(module: ast.Module) -> str | None:
    imports = (alias for node in module.body if isinstance(node, ast.Import) for alias in node.names)
    return next((alias.asname for alias in imports if alias.name == _RUNTIME), None)


def _before(lines: list[str], statement: gast.AST) -> str:
    """The text on a statement's first line that comes before it."""
    line = lines[first_line(statement) - 1]
    return line[: column(line, statement.col_offset)]


def _splice(lines: list[str], original: gast.AST, rewritten: gast.AST) -> None:
    """Replaces the lines of a function's body. Its header stays, and its docstring if that has lines of its own."""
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
    """Imports the runtime below the licence, the docstring and the imports from `__future__`."""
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
