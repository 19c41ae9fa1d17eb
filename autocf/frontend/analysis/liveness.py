"""Which variables may still be read after a statement: one backward walk over the structured tree."""

from __future__ import annotations

from typing import NamedTuple

import gast

from autocf.frontend.analysis.scopes import Facts
from autocf.frontend.unit import Function, Unit

Live = frozenset[str]
NOTHING: Live = frozenset()


class Targets(NamedTuple):
    """What is live where each exit lands."""

    on_break: Live = NOTHING
    on_continue: Live = NOTHING
    on_return: Live = NOTHING
    on_raise: Live = NOTHING


def liveness(unit: Unit) -> None:
    """Marks each compound statement with the variables that it assigns and nothing reads afterwards."""
    for function in unit.functions:
        _Walk(function).block(function.node.body, NOTHING, Targets())


class _Walk:
    def __init__(self, function: Function, marking: bool = True) -> None:
        self.function, self.marking = function, marking

    def block(self, statements: list[gast.AST], live: Live, targets: Targets) -> Live:
        for statement in reversed(statements):
            if hasattr(statement, "facts"):
                live = self.statement(statement, live, targets) | statement.facts.reads | targets.on_raise
        return live

    def statement(self, node: gast.AST, after: Live, targets: Targets) -> Live:
        facts: Facts = node.facts
        match type(node):
            case gast.Break:
                return targets.on_break
            case gast.Continue:
                return targets.on_continue
            case gast.Return:
                return targets.on_return
            case gast.Raise:
                return NOTHING
            case gast.If:
                self.mark(node, after, targets)
                taken = self.block(node.body, after, targets) - facts.binds_if_true
                return (taken | self.block(node.orelse, after, targets)) - facts.binds
            case gast.While | gast.For:
                return self.loop(node, after, targets)
            case gast.With:
                self.mark(node, after, targets)
                # The manager may swallow an exception, and then the code after it runs.
                inside = self.block(node.body, after, targets._replace(on_raise=targets.on_raise | after))
                return inside - facts.binds
            case gast.Try:
                self.mark(node, after, targets)
                return self.try_statement(node, after, targets)
        return after - facts.binds

    def loop(self, node: gast.AST, after: Live, targets: Targets) -> Live:
        if not hasattr(node, "reads_at_head"):
            # Found once, apart from what follows, so that nested loops do not cost 2^depth walks.
            reads = _Walk(self.function, marking=False).block(node.body, NOTHING, Targets())
            if type(node) is gast.For:
                node.reads_at_head = reads - {node.target.id}
            else:
                node.reads_at_head = reads | node.facts.reads
        head: Live = self.block(node.orelse, after, targets) | after | node.reads_at_head | targets.on_return
        if self.marking:
            self.mark(node, head, targets)
            self.block(node.body, head, targets._replace(on_break=after, on_continue=head))
        return head.difference(node.facts.binds)

    def try_statement(self, node: gast.AST, after: Live, targets: Targets) -> Live:
        if node.finalbody:
            final = self.block(node.finalbody, after.union(*targets), targets)
            after, targets = final, Targets(*[final] * 4)
        caught = targets.on_raise.union(node.facts.reads)
        for handler in node.handlers:
            caught |= self.block(handler.body, after, targets) - {handler.name and handler.name.id}
        ended = self.block(node.orelse, after, targets)
        if self.marking:
            # Staging joins all exits of the body before a handler or `finally` runs.
            node.dead -= caught | ended
        return self.block(node.body, ended, targets._replace(on_raise=caught))

    def mark(self, node: gast.AST, after: Live, targets: Targets) -> None:
        if self.marking:
            live = after.union(targets.on_raise, *(getattr(targets, f"on_{kind}") for kind in node.effects.exits))
            node.dead = (node.effects.writes & self.function.locals) - self.function.captured - live
