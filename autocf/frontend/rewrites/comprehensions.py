"""Comprehensions as functions that loop."""

from __future__ import annotations

import gast

from autocf.frontend import nodes
from autocf.frontend.nodes import LOAD, STORE
from autocf.frontend.unit import Function, Unit

_STEMS = {gast.ListComp: "make_list", gast.SetComp: "make_set", gast.DictComp: "make_dict"}
# Builtins that have finished with a generator by the time they return.
_CONSUMERS = {"sum", "min", "max", "any", "all", "list", "tuple", "set", "dict", "sorted", "next"}
_NEED_STATEMENTS = {*nodes.COMPREHENSIONS, gast.NamedExpr}


def comprehensions(unit: Unit) -> None:
    """Turns comprehensions into loops that append, and generator expressions into generators."""
    # The list grows: a comprehension may hold others.
    for function in unit.functions:
        if function.kinds & _NEED_STATEMENTS:
            nodes.rewrite_block(function.node.body, _Hoister(unit, function).statement)


def _kinds(node: gast.AST) -> set[type]:
    return {type(inner) for inner in gast.walk(node)}


def _walrus_targets(node: gast.AST) -> set[str]:
    own = {node.target.id} if type(node) is gast.NamedExpr else set()
    return own.union(*(_walrus_targets(child) for child in nodes.children(node) if type(child) is not gast.Lambda))


class _Hoister:
    def __init__(self, unit: Unit, function: Function) -> None:
        self.unit, self.function = unit, function
        self.hoisted: list[gast.AST] = []

    def statement(self, node: gast.AST, hoisted: list[gast.AST]) -> None:
        self.hoisted = hoisted
        if type(node) is not gast.TypeAlias:
            nodes.replace_children(node, self.visit)

    def visit(self, node: gast.AST, consumed: bool = False) -> gast.AST:
        kind = type(node)
        if kind in nodes.COMPREHENSIONS:
            suspends = {gast.Await} & _kinds(node) or any(clause.is_async for clause in node.generators)
            return node if suspends else self.comprehension(node, consumed)
        if kind is gast.Lambda:
            return self.lambda_(node)
        if kind is gast.Call and getattr(node.func, "id", None) in _CONSUMERS and node.args:
            node.args[0] = self.visit(node.args[0], consumed=True)
        return node if kind is gast.Name else nodes.replace_children(node, self.visit)

    def comprehension(self, node: gast.AST, consumed: bool) -> gast.AST:
        kind, names = type(node), self.unit.names
        items, result = names.shared("items"), names.shared("result")
        first = self.visit(node.generators[0].iter)
        node.generators[0].iter = nodes.name(items)
        assigns = _walrus_targets(node)
        body = [self.innermost(node, result)]
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                body = [nodes.placed(gast.If(test, body, []), test)]
            body = [nodes.placed(gast.For(clause.target, clause.iter, body, [], None), node)]
        if kind is gast.GeneratorExp:
            helper = self.hoist("generate", [items], body, node, assigns, immediate=consumed)
            return nodes.placed(nodes.call(helper, self.unit.call("iter_", first)), node)
        empty = {gast.ListComp: gast.List([], LOAD), gast.SetComp: gast.Set([]), gast.DictComp: gast.Dict([], [])}
        body = [nodes.assign(nodes.name(result, STORE), empty[kind]), *body, gast.Return(nodes.name(result))]
        helper = self.hoist(_STEMS[kind], [items], body, node, assigns, immediate=True)
        return nodes.placed(nodes.call(helper, first), node)

    def innermost(self, node: gast.AST, result: str) -> gast.AST:
        if type(node) is gast.GeneratorExp:
            return gast.Expr(gast.Yield(node.elt))
        if type(node) is gast.DictComp:
            method, arguments = "__setitem__", [node.key, node.value]
        else:
            method, arguments = "append" if type(node) is gast.ListComp else "add", [node.elt]
        return gast.Expr(nodes.call(gast.Attribute(nodes.name(result), method, LOAD), *arguments))

    def lambda_(self, node: gast.AST) -> gast.AST:
        """A lambda has no room for a definition, so one that needs any hands its arguments to a function."""
        nodes.replace_children(node.args, self.visit)
        kinds = _kinds(node.body)
        if kinds & _NEED_STATEMENTS and not kinds & {gast.Yield, gast.YieldFrom}:
            names = nodes.parameter_names(node.args)
            helper = self.hoist("evaluate", names, [gast.Return(node.body)], node, set(), immediate=False)
            node.body = nodes.placed(nodes.call(helper, *map(nodes.name, names)), node)
        return node

    def hoist(
        self, stem: str, names: list[str], body: list[gast.AST], model: gast.AST, assigns: set[str], immediate: bool
    ) -> gast.AST:
        """Defines a helper before the statement. An `immediate` one is done before the statement is."""
        outer = self.function
        if assigns:
            declared = {name for n in gast.walk(outer.node) if type(n) is gast.Global for name in n.names}
            for kind, group in ((gast.Global, assigns & declared), (gast.Nonlocal, assigns - declared)):
                body = [kind(sorted(group))] * bool(group) + body
        definition = nodes.placed(nodes.define(self.unit.names.unique(stem), names, body), model)
        definition.immediate, definition.assigns = immediate, assigns
        self.hoisted.append(definition)
        helper = Function(definition, outer.class_name, helper=True)
        helper.kinds = _kinds(definition) - ({gast.Yield} if stem != "generate" else set())
        self.unit.functions.append(helper)
        outer.changed = True
        reference = nodes.name(definition.name)
        reference.helper = definition
        return reference
