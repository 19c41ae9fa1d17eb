"""Finds the definition that a code object came from, and believes it only if it compiles to the same code."""

from __future__ import annotations
import __future__

import ast
import bisect
import contextlib
import copy
import functools
import inspect
import linecache
import symtable
import sys
import warnings
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

import gast

from autocf.errors import Location
from autocf.errors.source import NO_SOURCE
from autocf.frontend import nodes
from autocf.frontend.nodes import FunctionNode
from autocf.frontend.printing import first_line
from autocf.frontend.unit import Names

FACTORY = "<factory>"
_COMPARED = "co_code co_exceptiontable co_names co_varnames co_argcount co_kwonlyargcount co_posonlyargcount".split()


class Definition(NamedTuple):
    node: FunctionNode
    class_name: str | None
    source: str
    names: frozenset[str]


def find_definition(function: FunctionType) -> Definition:
    code = function.__code__
    location = Location(code.co_filename, code.co_firstlineno)
    source = _source_of(function)
    if not source:
        raise NO_SOURCE(f"Python has kept no source for {code.co_name}", location)
    module, names = parsed(source)
    for node, class_name in _candidates(module, code, None):
        for unit in _compilation_units(source, module, node):
            if _same(code, compile_like(code, node, class_name, _prelude(unit))):
                return Definition(node, class_name, source, names)
    raise NO_SOURCE(f"the source of {code.co_name} has changed since it was loaded", location)


def compile_like(model: CodeType, node: gast.AST, class_name: str | None, prelude: str = "") -> CodeType:
    """Compiles a definition with the file, free variables and private names of the model. Nothing is run."""
    inner = copy.copy(node)
    inner.args = copy.copy(node.args)
    inner.args.defaults, inner.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.Lambda):
        inner = ast.copy_location(ast.Expr(inner), node)
    else:
        # Under its own name it would hide a global of that name from its body.
        inner.name, inner.decorator_list, inner.type_params, inner.lineno = FACTORY, [], [], model.co_firstlineno
    outer = "class _" if class_name else "def _()"
    shell: gast.AST = ast.parse(f"{outer}:\n def _({', '.join(model.co_freevars)}): pass\n{prelude}")
    factory = shell.body[0].body[0]
    shell.body[0].name, factory.name, factory.body = class_name or "_", FACTORY, [inner]
    flags = model.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        code: CodeType = compile(shell, model.co_filename, "exec", flags, dont_inherit=True)
    # The definition's code lies inside that of the module, the class or outer function, and the factory.
    for _ in range(3):
        code = [constant for constant in code.co_consts if isinstance(constant, CodeType)][-1]
    return code


def _compilation_units(source: str, module: ast.Module, node: FunctionNode) -> Iterator[str]:
    """A file is compiled whole, but a notebook's cell one statement at a time."""
    yield source
    yield next(ast.unparse(each) for each in module.body if node in ast.walk(each))


@functools.lru_cache(maxsize=16)
def _prelude(unit: str) -> str:
    """What the compiler knew of the top level: a method call compiles differently on an import and on `super`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            symbols = symtable.symtable(unit, "<unit>", "exec").get_symbols()
    except SyntaxError:
        return ""
    imports = [f"import {symbol.get_name()}" for symbol in symbols if symbol.is_imported()]
    return "\n".join(imports + [symbol.get_name() for symbol in symbols if symbol.get_name() == "super"])


def _source_of(function: FunctionType) -> str:
    """All the text of the file, cell or prompt in which the function was defined."""
    filename = function.__code__.co_filename
    if filename == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)].removeprefix("-c")
    linecache.checkcache(filename)
    lines = linecache.getlines(filename, function.__globals__)
    if not lines and filename.startswith("<"):
        # Newer Pythons keep what was typed at the prompt where only `inspect` looks.
        with contextlib.suppress(OSError):
            lines = inspect.findsource(function)[0]
    return "".join(lines)


@functools.lru_cache(maxsize=16)
def parsed(source: str) -> tuple[ast.Module, frozenset[str]]:
    """A file's tree and the words in it. Both are empty if the file no longer parses."""
    try:
        return nodes.parse(source), Names.in_source(source)
    except (SyntaxError, ValueError):
        return ast.Module([], []), frozenset()


def _candidates(parent: ast.AST, code: CodeType, class_name: str | None) -> Iterator[tuple[FunctionNode, str | None]]:
    """The definitions with the code's name and first line, each with the class that mangles its private names."""
    line = code.co_firstlineno
    for node in _children_near(parent, line):
        first = first_line(node) if hasattr(node, "lineno") else 0
        if first <= line <= getattr(node, "end_lineno", line):
            owner = parent.name if isinstance(parent, ast.ClassDef) and isinstance(node, ast.stmt) else class_name
            if isinstance(node, FunctionNode) and first == line and getattr(node, "name", "<lambda>") == code.co_name:
                yield node, owner
            yield from _candidates(node, code, owner)


def _children_near(parent: ast.AST, line: int) -> Iterable[ast.AST]:
    """A module's statements are bisected, or finding each of its functions would take quadratic time."""
    if not isinstance(parent, ast.Module):
        return ast.iter_child_nodes(parent)
    start = bisect.bisect_left(parent.body, line, key=lambda statement: statement.end_lineno or 0)
    return parent.body[start : bisect.bisect_right(parent.body, line, key=first_line)]


def _same(live: CodeType, fresh: CodeType) -> bool:
    arguments = slice(live.co_argcount + live.co_kwonlyargcount)
    if "@pytest_ar" in live.co_names:  # pytest has rewritten its asserts.
        return live.co_varnames[arguments] == fresh.co_varnames[arguments]
    return (
        all(getattr(live, part, None) == getattr(fresh, part, None) for part in _COMPARED)
        and len(live.co_consts) == len(fresh.co_consts)
        and all(map(_same_constant, live.co_consts, fresh.co_consts))
    )


def _same_constant(live: object, fresh: object) -> bool:
    if isinstance(live, CodeType) and isinstance(fresh, CodeType):
        return _same(live, fresh)
    is_qualified_name = isinstance(fresh, str) and FACTORY in fresh
    return is_qualified_name or (type(live) is type(fresh) and (live == fresh or repr(live) == repr(fresh)))
