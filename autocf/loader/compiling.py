"""From a function to its converted code object, cached."""

from __future__ import annotations

import ast
import re
import sys
import weakref
from types import CodeType, FunctionType
from typing import NamedTuple

import gast

from autocf import frontend, runtime
from autocf.errors import AutocfError, Location
from autocf.errors.source import NOT_CONVERTIBLE
from autocf.frontend import nodes
from autocf.frontend.unit import EMBEDDED, Names, Unit
from autocf.loader.finding import FACTORY, Definition, compile_like, find_definition
from autocf.passes import Database, PassError, Passes, Query


class Conversion(NamedTuple):
    """`code` fits the function's own closure, and is None where the function can stay as it is.

    `obstacle` is what to tell the user if the function, which could not be converted, meets a tensor condition.
    """

    code: CodeType | None
    obstacle: AutocfError | None = None


_UNCHANGED = Conversion(None)
# By identity: equal code objects may come from different files.
_cache: dict[int, dict[tuple[int, Query | None], Conversion]] = {}


def conversion_of(function: FunctionType, passes: Passes = None) -> Conversion:
    code = function.__code__
    if (known := _cache.get(id(code))) is None:
        known = _cache[id(code)] = {}
        weakref.finalize(code, _cache.pop, id(code), None)
    key = Database.revision, Query.of(passes) if passes else None
    if key not in known:
        try:
            is_done = _uses_runtime(code, function.__globals__)
            known[key] = _UNCHANGED if is_done else Conversion(_convert(function, passes))
        except AutocfError as obstacle:
            known[key] = Conversion(None, obstacle.with_traceback(None))
    return known[key]


def _uses_runtime(code: CodeType, names: dict[str, object]) -> bool:
    """Whether the code is converted already. Inner functions count: a branch function must not be converted twice."""
    if any(each is runtime for each in (*code.co_consts, *map(names.get, code.co_names))):
        return True
    return any(_uses_runtime(inner, names) for inner in code.co_consts if isinstance(inner, CodeType))


def _convert(function: FunctionType, passes: Passes) -> CodeType | None:
    original, plan = function.__code__, frontend.DATABASE.select(passes)
    if not set(frontend.BUILT_IN) <= set(plan.names()):
        raise PassError("half-converted code cannot run; `autocf.to_source` shows the code after any pass")
    location = Location(original.co_filename, original.co_firstlineno)
    with frontend.within_limits(location):
        definition = find_definition(function)
        tree = nodes.as_definition(gast.ast_to_gast(definition.node))
        unit = plan.run(Unit(tree, definition.class_name, Names(definition.names), EMBEDDED))
        if unit.obstacle:
            raise NOT_CONVERTIBLE(f"{original.co_name} cannot be converted, because {unit.obstacle}", location)
        return _compile(original, unit, definition) if unit.changed or plan.names() != frontend.BUILT_IN else None


def _compile(original: CodeType, unit: Unit, definition: Definition) -> CodeType:
    if original.co_freevars:
        # Keeps each of them free, so that the function's own closure fits.
        unit.tree.body.insert(0, gast.Nonlocal(list(original.co_freevars)))
    tree = ast.fix_missing_locations(gast.gast_to_ast(unit.tree))
    own_name = getattr(original, "co_qualname", original.co_name)

    def rename(qualified: str) -> str:
        """As if no function had been put around the user's."""
        inner = qualified.rpartition(FACTORY)[2]
        return own_name + re.sub(r"\.<locals>\.(\w+)(?=\.<locals>)", lambda m: m[0] * (m[1] in definition.names), inner)

    def embed_constant(constant: object, owner: str) -> object:
        if isinstance(constant, str):
            return runtime if constant == EMBEDDED else rename(constant) if FACTORY in constant else constant
        return embed(constant, owner) if isinstance(constant, CodeType) else constant

    def embed(code: CodeType, owner: str) -> CodeType:
        """Tracebacks, pdb and `logging` name a branch function after `owner`, the user's function around it."""
        name = code.co_name
        if name == FACTORY or (name.isidentifier() and name not in definition.names):
            name = owner
        code = code.replace(co_name=name, co_consts=tuple(embed_constant(each, name) for each in code.co_consts))
        if sys.version_info >= (3, 11):
            return code.replace(co_qualname=rename(code.co_qualname))
        return code

    return embed(compile_like(original, tree, definition.class_name), original.co_name)
