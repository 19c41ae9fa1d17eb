"""Short ways to build and walk `gast` trees."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterable, Iterator

import gast

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
LOAD, STORE, PARAM = gast.Load(), gast.Store(), gast.Param()
FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef)
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)
_LEAVES = (gast.expr_context, gast.operator, gast.cmpop, gast.boolop, gast.unaryop)
_BLOCK_FIELDS = ("body", "orelse", "finalbody")
_GIVE_NUMBERS = {"len", "abs", "int", "float"}


def parse(source: str, filename: str = "<text>") -> ast.Module:
    """Python's own tree. It gives no warnings: the interpreter gives those when it runs the user's code."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source, filename)


def name(identifier: str, context: gast.AST = LOAD) -> gast.AST:
    return gast.Name(identifier, context, None, None)


def literal(value: object) -> gast.AST:
    if isinstance(value, tuple):
        return tuple_of(map(literal, value))
    return gast.Constant(value, None)


def tuple_of(items: Iterable[gast.AST]) -> gast.AST:
    return gast.Tuple(list(items), LOAD)


def call(function: gast.AST, *arguments: gast.AST, **keywords: gast.AST) -> gast.AST:
    return gast.Call(function, list(arguments), [gast.keyword(key, value) for key, value in keywords.items()])


def assign(target: gast.AST, value: gast.AST) -> gast.AST:
    return gast.Assign([target], value, None)


def parameters(*names: str) -> gast.AST:
    return gast.arguments([name(each, PARAM) for each in names], [], None, [], [], None, [])


def parameter_names(arguments: gast.AST) -> list[str]:
    every = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg)
    return [each.id for each in every if each]


def define(identifier: str, names: Iterable[str], body: list[gast.AST]) -> gast.AST:
    return gast.FunctionDef(identifier, parameters(*names), body, [], None, None, [])


def thunk(body: gast.AST) -> gast.AST:
    return gast.Lambda(parameters(), body)


def as_definition(function: gast.AST) -> gast.AST:
    """A lambda as a `def`, which is what the passes take."""
    if type(function) is not gast.Lambda:
        return function
    result = placed(gast.Return(function.body), function.body)
    return placed(gast.FunctionDef("<lambda>", function.args, [result], [], None, None, []), function)


def last_name(node: gast.AST) -> str | None:
    """The `c` of `a.b.c`, or of `c`."""
    return getattr(node, "attr", None) or getattr(node, "id", None)


def may_be_container(node: gast.AST) -> bool:
    """Whether the expression may give a list, tuple or dict. Their operators would misread a staged item."""
    if type(node) is gast.BinOp:
        sides = [may_be_container(node.left), may_be_container(node.right)]
        return any(sides) if type(node.op) is gast.Mult else type(node.op) in (gast.Add, gast.BitOr) and all(sides)
    if type(node) is gast.Call:
        return getattr(node.func, "id", None) not in _GIVE_NUMBERS
    return type(node) not in (gast.Constant, gast.UnaryOp, gast.Compare, gast.Set)


def placed(node: gast.AST, model: gast.AST) -> gast.AST:
    """Gives a new node the position of the one it stands for, so that tracebacks show the user's line."""
    node.generated = True
    if hasattr(model, "lineno"):
        node.lineno, node.col_offset = model.lineno, model.col_offset
        node.end_lineno = model.lineno
        node.end_col_offset = model.end_col_offset if model.end_lineno == model.lineno else model.col_offset
    return node


def children(node: gast.AST) -> Iterator[gast.AST]:
    for field in node._fields:
        value = getattr(node, field, None)
        if type(value) is list:
            yield from (item for item in value if isinstance(item, gast.AST) and not isinstance(item, _LEAVES))
        elif isinstance(value, gast.AST) and not isinstance(value, _LEAVES):
            yield value


def replace_children(node: gast.AST, replace: Callable[[gast.AST], gast.AST]) -> gast.AST:
    """Replaces the expressions directly under a node; nested statements and handlers are left alone."""
    for field in node._fields:
        value = getattr(node, field, None)
        if type(value) is list:
            if value and not isinstance(value[0], (gast.stmt, gast.ExceptHandler, str, gast.cmpop)):
                value[:] = [item and replace(item) for item in value]
        elif isinstance(value, gast.AST) and not isinstance(value, _LEAVES):
            setattr(node, field, replace(value))
    return node


def blocks(statement: gast.AST) -> list[list[gast.AST]]:
    """The lists of statements directly under a compound statement, in the same scope."""
    if isinstance(statement, (*FUNCTIONS, gast.ClassDef)):
        return []
    clauses = getattr(statement, "handlers", None) or getattr(statement, "cases", ())
    own = (getattr(statement, field, None) for field in _BLOCK_FIELDS)
    return [block for block in (*own, *(clause.body for clause in clauses)) if block]


def elif_of(statement: gast.AST) -> gast.AST | None:
    orelse = statement.orelse if type(statement) is gast.If else []
    return orelse[0] if len(orelse) == 1 and type(orelse[0]) is gast.If else None


def rewrite_block(block: list[gast.AST], rewrite: Callable[[gast.AST, list[gast.AST]], gast.AST | None]) -> None:
    """Calls `rewrite(statement, hoisted)` at every depth; what it adds to `hoisted` goes before the statement.

    What an `elif` hoists goes before its `if`, so that the chain stays flat. A statement that `rewrite` returns
    takes the place of the one it was given.
    """
    result: list[gast.AST] = []
    for statement in block:
        link: gast.AST | None = statement
        while link is not None:
            statement = rewrite(link, result) or statement
            following = elif_of(link)
            for inner in [link.body] if following else blocks(link):
                rewrite_block(inner, rewrite)
            link = following
        result.append(statement)
    block[:] = result


def has_docstring(definition: gast.AST) -> bool:
    """It takes a node of `gast` or of `ast`."""
    match definition.body:
        case [gast.Expr(value=gast.Constant(value=str())) | ast.Expr(value=ast.Constant(value=str())), *_]:
            return True
    return False
