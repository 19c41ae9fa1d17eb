"""Which reads may find their variable unbound: one forward walk."""

from __future__ import annotations

import gast

from autocf.frontend.analysis.scopes import effects_of
from autocf.frontend.nodes import FUNCTIONS, last_name
from autocf.frontend.unit import Function, Unit

Bound = frozenset[str]


def bindings(unit: Unit) -> None:
    """Marks the reads of variables that not every path has bound."""
    for function in unit.functions:
        _Walk(function).block(function.node.body, frozenset(function.parameters))


def _mark_in_closures(statement: gast.AST, unsure: Bound) -> None:
    """Marks the reads of `unsure` variables inside the functions and lambdas that the statement makes."""
    for closure in (node for node in gast.walk(statement) if type(node) in (*FUNCTIONS, gast.Lambda)):
        for part in closure.body if type(closure.body) is list else [closure.body]:
            for node in gast.walk(part):
                if type(node) is gast.Name and node.id in unsure and getattr(node, "is_free", True):
                    node.maybe_unbound = node.is_free = True


class _Walk:
    def __init__(self, function: Function) -> None:
        self.locals = frozenset(function.locals)
        self.captured, self.deleted = self.locals & function.captured, effects_of(function.node.body).deletes

    def block(self, statements: list[gast.AST], bound: Bound) -> Bound:
        """What is surely bound at the end: everything, if the end is never reached."""
        for statement in statements:
            if hasattr(statement, "facts"):
                bound = self.statement(statement, bound)
        return bound

    def statement(self, node: gast.AST, bound: Bound) -> Bound:
        kind = type(node)
        if kind is gast.While:
            bound -= node.effects.deletes
        for name in node.facts.loads:
            if name.id in self.locals:
                name.maybe_unbound, name.is_free = name.id not in bound, False
        bound = (bound | node.facts.binds) - node.facts.deletes
        if (unsure := self.captured - (bound - self.deleted)) and (kind in FUNCTIONS or not hasattr(node, "body")):
            _mark_in_closures(node, unsure)
        if kind in (gast.Return, gast.Raise, gast.Break, gast.Continue):
            return self.locals
        if kind is gast.If:
            return self.block(node.body, bound) & self.block(node.orelse, bound)
        if kind in (gast.While, gast.For):
            bound -= node.effects.deletes
            self.block(node.body, bound | {node.target.id} if kind is gast.For else bound)
            ended = self.block(node.orelse, bound)
            return bound & ended if "break" in effects_of(node.body).exits else ended
        if kind is gast.With:
            manager, target = node.items[0].context_expr, node.items[0].optional_vars
            bound = bound | {target.id} if target else bound
            ended = self.block(node.body, bound)
            # Few other managers swallow an exception; a read after one that did fails as a NameError.
            swallows = type(manager) is gast.Call and last_name(manager.func) == "suppress"
            return bound - node.effects.deletes if swallows else ended
        return self.try_statement(node, bound) if kind is gast.Try else bound

    def try_statement(self, node: gast.AST, bound: Bound) -> Bound:
        ended = self.block(node.orelse, self.block(node.body, bound))
        bound -= node.effects.deletes
        for handler in node.handlers:
            name = {handler.name.id} if handler.name else set()
            ended &= self.block(handler.body, bound | name) - name
        return (ended - effects_of(node.finalbody).deletes) | self.block(node.finalbody, bound)
