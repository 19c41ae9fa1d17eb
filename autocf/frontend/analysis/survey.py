"""Which functions can be rewritten."""

from __future__ import annotations

import gast

from autocf.frontend import nodes
from autocf.frontend.nodes import Node
from autocf.frontend.unit import Function, Unit

# The number of arguments up to which a builtin looks at its caller's variables.
_SEES_LOCALS = {"locals": 0, "vars": 0, "dir": 0, "eval": 1, "exec": 1}
_SEES_FRAMES = {"_getframe", "currentframe"}


def survey(unit: Unit) -> None:
    """Lists the functions whose statements can move: not async, with no `except*`, `eval` or `locals()`."""
    _survey_function(unit, unit.tree, unit.class_name)
    unit.native = not any(function.node is unit.tree for function in unit.functions)


def _survey_function(unit: Unit, node: Node, class_name: str | None) -> None:
    positional = node.args.posonlyargs + node.args.args
    function = Function(node, class_name, positional[0].id if class_name and positional else None)
    movable = type(node) is gast.FunctionDef
    # Each entry says whose code it is: the function's own, that of a lambda in it, or that of a class body.
    waiting = [(statement, class_name, "own") for statement in node.body]
    while waiting:
        inner, owner, place = waiting.pop()
        kind = type(inner)
        if kind is gast.Name or kind is gast.Constant:
            continue
        if kind in nodes.FUNCTIONS:
            _survey_function(unit, inner, owner)
            waiting += [(part, owner, place) for part in (inner.args, *inner.decorator_list)]
            continue
        if place == "own" or (place == "lambda" and kind not in (gast.Yield, gast.YieldFrom)):
            function.kinds.add(kind)
        if kind is gast.Call and place != "class":
            if place == "own" and unit.is_operator(inner.func):
                return  # Already converted, with all that is inside it.
            movable = movable and not _inspects_frame(inner)
        if kind is gast.ClassDef:
            waiting += [(part, owner, place) for part in (*inner.bases, *inner.keywords, *inner.decorator_list)]
            waiting += [(statement, inner.name, "class") for statement in inner.body]
        else:
            place = "lambda" if kind is gast.Lambda and place == "own" else place
            waiting += [(child, owner, place) for child in nodes.children(inner)]
    if movable and gast.TryStar not in function.kinds:
        unit.functions.append(function)


def _inspects_frame(call: Node) -> bool:
    if type(call.func) is gast.Name and call.func.id in _SEES_LOCALS:
        given = [argument for argument in call.args if getattr(argument, "value", 0) is not None]
        return len(given) <= _SEES_LOCALS[call.func.id]
    return getattr(call.func, "attr", None) in _SEES_FRAMES or getattr(call.func, "id", None) in _SEES_FRAMES
