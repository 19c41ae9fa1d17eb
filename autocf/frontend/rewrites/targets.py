"""Leaves each `for` and `with` one plain name to bind, and each unpacking and `|=` a plain assignment."""

from __future__ import annotations

import gast

from autocf.frontend import nodes
from autocf.frontend.nodes import LOAD, STORE
from autocf.frontend.unit import Unit


def targets(unit: Unit) -> None:
    """Moves compound targets of `for` and `with` into their bodies, and gives each `with` one manager."""

    def plain(target: gast.AST, body: list[gast.AST], stem: str) -> gast.AST:
        if target is None or type(target) is gast.Name:
            return target
        name = unit.names.unique(stem)
        body.insert(0, nodes.placed(nodes.assign(target, nodes.name(name)), target))
        return nodes.name(name, STORE)

    def rewrite(node: gast.AST, before: list[gast.AST]) -> gast.AST | None:
        if type(node) is gast.For:
            node.target = plain(node.target, node.body, "item")
        elif type(node) is gast.With:
            first, *rest = node.items
            if rest:
                node.items, node.body = [first], [nodes.placed(gast.With(rest, node.body, None), rest[0].context_expr)]
            first.optional_vars = plain(first.optional_vars, node.body, "entered")
        elif type(node) is gast.Assign and node.targets[1:] and any(hasattr(t, "elts") for t in node.targets):
            name = unit.names.unique("assigned")
            before.append(nodes.placed(nodes.assign(nodes.name(name, STORE), node.value), node))
            before += [nodes.placed(nodes.assign(target, nodes.name(name)), node) for target in node.targets[:-1]]
            node.targets, node.value = node.targets[-1:], nodes.name(name)
            node.generated = True
        elif type(node) is gast.AugAssign and type(node.op) is gast.BitOr and nodes.may_be_container(node.value):
            if type(target := node.target) is gast.Name:
                read = nodes.name(target.id)
            elif type(target) is gast.Attribute:
                name = unit.names.unique("owner")
                before.append(nodes.placed(nodes.assign(nodes.name(name, STORE), target.value), node))
                target.value, read = nodes.name(name), gast.Attribute(nodes.name(name), target.attr, LOAD)
            else:
                return None
            return nodes.placed(nodes.assign(target, unit.call("merge", nodes.placed(read, target), node.value)), node)
        return None

    for function in unit.functions:
        nodes.rewrite_block(function.node.body, rewrite)
