"""Which functions can be rewritten."""

from __future__ import annotations

from collections.abc import Callable

import gast

from autocf.frontend import nodes
from autocf.frontend.nodes import last_name
from autocf.frontend.unit import Function, Unit

# The number of arguments up to which a builtin looks at its caller's variables.
_SEES_LOCALS = {"locals": 0, "vars": 0, "dir": 0, "eval": 1, "exec": 1}
_SEES_FRAMES = {"_getframe", "currentframe"}


def survey(unit: Unit) -> None:
    """Lists the functions whose statements can move: not async, with no `except*`, `eval` or `locals()`."""
    unit.obstacle = _survey_function(unit, unit.tree, unit.class_name)


def _survey_function(unit: Unit, node: gast.AST, class_name: str | None) -> str | None:
    """Gives the reason why the function stays as it is, if it does."""
    if "do_not_convert" in map(last_name, node.decorator_list):
        return "it is marked `do_not_convert`"
    function = Function(node, class_name)
    obstacle = None if type(node) is gast.FunctionDef else "it is `async`"
    # Each entry says whose code it is: the function's own, that of a lambda in it, or that of a class body.
    waiting = [(statement, class_name, "own") for statement in node.body]
    while waiting:
        inner, owner, place = waiting.pop()
        kind = type(inner)
        if kind is gast.Name or kind is gast.Constant:
            function.calls_super |= kind is gast.Name and inner.id == "super"
            continue
        if kind in nodes.FUNCTIONS:
            _survey_function(unit, inner, owner)
            waiting += [(part, owner, place) for part in (inner.args, *inner.decorator_list)]
            continue
        if place == "own" or (place == "lambda" and kind not in (gast.Yield, gast.YieldFrom)):
            function.kinds.add(kind)
        if kind is gast.Call and place == "own" and unit.is_operator(inner.func):
            return "it is converted already"
        if kind is gast.Call and _may_name(inner.func, function):
            function.calls_itself = True
        if kind in _OBSTACLES and place != "class":
            obstacle = obstacle or _OBSTACLES[kind](inner)
        if kind is gast.ClassDef:
            waiting += [(part, owner, place) for part in (*inner.bases, *inner.keywords, *inner.decorator_list)]
            waiting += [(statement, inner.name, "class") for statement in inner.body]
        else:
            place = "lambda" if kind is gast.Lambda and place == "own" else place
            waiting += [(child, owner, place) for child in nodes.children(inner)]
    if not obstacle:
        unit.functions.append(function)
    return obstacle


def _may_name(callee: gast.AST, function: Function) -> bool:
    """`f` in a function; `self.f` or `child.f` in a method, but not `super().f`."""
    if last_name(callee) != function.node.name:
        return False
    return type(callee) is gast.Name or bool(function.class_name and type(callee.value) is not gast.Call)


def _inspects_frame(call: gast.AST) -> str | None:
    name = last_name(call.func)
    is_builtin = type(call.func) is gast.Name or last_name(getattr(call.func, "value", None)) == "builtins"
    given = [each for each in call.args if type(each) is not gast.Starred and getattr(each, "value", 0) is not None]
    if name in _SEES_FRAMES or (is_builtin and len(given) <= _SEES_LOCALS.get(name or "", -1)):
        return f"`{name}` on line {call.lineno} looks at its frame"
    return None


def _outlives_closing(statement: gast.AST) -> str | None:
    """`close()` ends each delegating generator in turn, so what follows such a handler would never run."""
    for handler in statement.handlers:
        classes = {last_name(each) for each in getattr(handler.type, "elts", [handler.type])}
        catches = handler.type is None or classes & {"GeneratorExit", "BaseException"}
        if catches and type(handler.body[-1]) is not gast.Raise and any(map(_yields, statement.body)):
            return f"the handler on line {handler.lineno} can swallow the `GeneratorExit` of `close()`"
    return None


def _yields(node: gast.AST) -> bool:
    if type(node) in (*nodes.FUNCTIONS, gast.Lambda):
        return False
    return type(node) in (gast.Yield, gast.YieldFrom) or any(map(_yields, nodes.children(node)))


# For each kind of node, why one of them keeps its function as it is written.
_OBSTACLES: dict[type, Callable[[gast.AST], str | None]] = {
    gast.Call: _inspects_frame,
    gast.Try: _outlives_closing,
    gast.TryStar: lambda statement: f"the `try` on line {statement.lineno} has an `except*`",
}
