"""`super()` with its arguments written out, because a branch function does not have the method's first parameter."""

from __future__ import annotations

import gast

from autocf.frontend import nodes
from autocf.frontend.unit import Unit


def super_calls(unit: Unit) -> None:
    """Turns `super()` into `super(__class__, self)`."""
    for function in unit.functions:
        if function.class_name and function.calls_super:
            for statement in function.node.body:
                _rewrite(statement, _first_parameter(function.node))


def _first_parameter(function: gast.AST) -> str | None:
    return next((each.id for each in (*function.args.posonlyargs, *function.args.args)), None)


def _rewrite(node: gast.AST, instance: str | None) -> None:
    """`instance` is the first parameter of the function that evaluates this node."""
    if instance and type(node) is gast.Call and getattr(node.func, "id", None) == "super" and not node.args:
        node.args = [nodes.name("__class__"), nodes.name(instance)]
    is_definition = isinstance(node, (*nodes.FUNCTIONS, gast.ClassDef))
    for child in nodes.children(node):
        if type(node) is gast.Lambda and child is node.body:
            _rewrite(child, _first_parameter(node))
        # A definition's body is another scope, but its decorators, defaults and bases are evaluated in this one.
        elif not (is_definition and isinstance(child, gast.stmt)):
            _rewrite(child, instance)
