"""Blocks as branch functions, which share the function's variables through `nonlocal`."""

from __future__ import annotations

import gast

from autocf.frontend import nodes
from autocf.frontend.analysis.scopes import effects_of
from autocf.frontend.nodes import STORE
from autocf.frontend.unit import EMBEDDED, Function, Unit

_COMPOUND = {gast.If, gast.While, gast.For, gast.Try, gast.With}


def control_flow(unit: Unit) -> None:
    """Turns `if`, `while`, `for`, `try` and `with` into branch functions and a call of the runtime."""
    for function in unit.functions:
        function.changed |= any(type(statement) in _COMPOUND for statement in function.node.body)
        # A trace learns what a live function names when its body begins, so each one has a body.
        function.changed |= unit.runtime == EMBEDDED and function.node is unit.tree and not unit.obstacle
        if function.changed:
            _Rewriter(unit, function).whole()


class _Rewriter:
    def __init__(self, unit: Unit, function: Function) -> None:
        self.unit, self.function = unit, function
        # The variables that branch functions took from the function's own scope.
        self.shared: set[str] = set()
        # The targets of enclosing statements that became parameters of branch functions.
        self.private: frozenset[str] = frozenset()

    def whole(self) -> None:
        function, node = self.function, self.function.node
        start = int(nodes.has_docstring(node))
        statements = node.body[start:]
        writes = effects_of(statements).writes
        bound_here = effects_of(each for each in statements if type(each) not in _COMPOUND).writes
        bound_here -= set().union(*(getattr(each, "shares", ()) for each in statements))
        body = self.block(statements, in_branch=False)
        # An annotation makes a variable local without binding it.
        unbound = function.locals - function.parameters - bound_here - (writes - self.shared - function.captured)
        body[:0] = [gast.AnnAssign(nodes.name(name, STORE), nodes.name("object"), None, 1) for name in sorted(unbound)]
        if function.helper and not function.is_generator:
            node.body[start:] = self.declare(writes - function.locals) + body
            return
        name = self.unit.names.shared("body")
        if function.is_generator:
            result = gast.YieldFrom(self.unit.call("yielding.run", nodes.name(name)))
        else:
            lasting = tuple(map(function.mangle, sorted(function.lasting_parameters)))
            options = {"captured": lasting, "recursive": function.calls_itself}
            keywords = {key: nodes.literal(value) for key, value in options.items() if value}
            result = self.unit.call("run", nodes.name(name), **keywords)
        definition = nodes.define(name, [], self.declare(writes - (function.locals - function.parameters), True) + body)
        node.body[start:] = [nodes.placed(definition, node), nodes.placed(gast.Return(result), node)]

    def declare(self, names: set[str], all_declared: bool = False) -> list[gast.AST]:
        """The `global` and `nonlocal` statements that let an inner function assign these names."""
        if all_declared or self.function.helper:
            names = names | self.function.globals | self.function.nonlocals
        groups = (gast.Global, names & self.function.globals), (gast.Nonlocal, names - self.function.globals)
        return [kind(sorted(group)) for kind, group in groups if group]

    def share(self, names: set[str]) -> list[gast.AST]:
        self.shared |= names - self.private
        return self.declare(names)

    def block(self, statements: list[gast.AST], in_branch: bool) -> list[gast.AST]:
        result: list[gast.AST] = []
        for node in statements:
            kind = type(node)
            if kind in _COMPOUND:
                result += _Statement(self, node).rewritten(is_last=node is statements[-1])
            elif kind is gast.Return and in_branch:
                result.append(self.leave(self.unit.call("Return", *[node.value] * bool(node.value)), node))
            elif kind in (gast.Break, gast.Continue):
                result.append(self.leave(self.unit.operator(kind.__name__.upper()), node))
            elif kind is gast.AnnAssign and node.simple and (in_branch or node.target.id in self.function.parameters):
                # Python allows no annotation on a `nonlocal`, and never evaluates that of a local.
                result += [nodes.placed(nodes.assign(node.target, node.value), node)] * bool(node.value)
            elif kind not in (gast.Global, gast.Nonlocal):
                self.share_with_thunks(node)
                result.append(node)
        return result or [gast.Pass()]

    def share_with_thunks(self, node: gast.AST) -> None:
        """A thunk that holds a `:=` assigns the function's variable, so it needs `nonlocal` too."""
        if hasattr(node, "shares"):
            for inner in node.body:
                self.share_with_thunks(inner)
            node.body[:0] = self.share(node.shares)

    def leave(self, signal: gast.AST, model: gast.AST) -> gast.AST:
        return nodes.placed(gast.Return(signal), model)


class _Statement:
    """Rewrites one compound statement as the definitions of its branch functions and a call of the runtime."""

    def __init__(self, rewriter: _Rewriter, node: gast.AST) -> None:
        self.rewriter, self.node, self.unit = rewriter, node, rewriter.unit
        self.definitions: list[gast.AST] = []
        self.dead: set[str] = set(node.dead)

    def rewritten(self, is_last: bool) -> list[gast.AST]:
        node, rewriter = self.node, self.rewriter
        operator = f"{type(node).__name__.lower()}_"
        outside, rewriter.shared = rewriter.shared, set()
        arguments, keywords = getattr(self, operator)()
        if dead := sorted(self.dead & (rewriter.shared | rewriter.private)):
            keywords["dead"] = nodes.literal(tuple(map(rewriter.function.mangle, dead)))
        rewriter.shared |= outside
        keywords = {key: value for key, value in keywords.items() if value is not None}
        path = f"yielding.{operator}" if node.effects.yields else operator
        call = nodes.placed(self.unit.call(path, *arguments, **keywords), node)
        call = gast.YieldFrom(call) if node.effects.yields else call
        if not node.effects.exits:
            statement = gast.Expr(call)
        elif is_last:
            statement = gast.Return(call)
        else:
            signal = self.unit.names.shared("exit_")
            statement = gast.If(gast.NamedExpr(nodes.name(signal, STORE), call), [gast.Return(nodes.name(signal))], [])
        return [*self.definitions, nodes.placed(statement, node)]

    def branch(
        self, stem: str, block: list[gast.AST], model: gast.AST = None, takes: str = "", target: gast.AST = None
    ) -> gast.AST:
        """Defines a branch function. If it `takes` an argument, that goes to the target."""
        if not block:
            return None
        rewriter, outer = self.rewriter, self.rewriter.private
        writes, parameter, prologue = effects_of(block).writes, takes and self.unit.names.shared(takes), []
        if target is not None and target.id in self.node.dead:
            parameter, rewriter.private = target.id, outer | {target.id}
        elif target is not None:
            writes, prologue = writes | {target.id}, [nodes.assign(target, nodes.name(parameter))]
        body = rewriter.block(block, in_branch=True)
        if prologue and takes == "error":
            forget = [nodes.assign(target, nodes.literal(None)), gast.Delete([nodes.name(target.id, gast.Del())])]
            body = [gast.Try(body, [], [], forget)]
        rewriter.private = outer
        body = rewriter.share(writes - {parameter}) + prologue + body
        name = self.unit.names.shared(stem)
        self.definitions.append(nodes.placed(nodes.define(name, [parameter] * bool(takes), body), model or block[0]))
        return nodes.name(name)

    def if_(self) -> tuple[list[gast.AST], dict[str, gast.AST]]:
        last, elifs = self.node, list[gast.AST]()
        arguments = [last.test, self.branch("if_true", last.body, last)]
        while (following := nodes.elif_of(last)) and getattr(following, "is_elif", False):
            last = following
            elifs.append(nodes.tuple_of([last.test, self.branch(f"elif_{len(elifs) + 1}", last.body, last)]))
        arguments += filter(None, [self.branch("if_false", last.orelse)])
        return arguments, {"elifs": nodes.tuple_of(elifs) if elifs else None}

    def while_(self) -> tuple[list[gast.AST], dict[str, gast.AST]]:
        node = self.node
        body = self.branch("while_body", node.body, node)
        return [node.test, body], {"orelse": self.branch("while_else", node.orelse)}

    def for_(self) -> tuple[list[gast.AST], dict[str, gast.AST]]:
        node = self.node
        body = self.branch("for_body", node.body, node, "element", node.target)
        return [node.iter, body], {"orelse": self.branch("for_else", node.orelse)}

    def with_(self) -> tuple[list[gast.AST], dict[str, gast.AST]]:
        item = self.node.items[0]
        body = self.branch("with_body", self.node.body, self.node, "managed", item.optional_vars)
        return [item.context_expr, body], {}

    def try_(self) -> tuple[list[gast.AST], dict[str, gast.AST]]:
        node, handlers = self.node, []
        body = self.branch("try_body", node.body, node)
        for number, handler in enumerate(node.handlers, 1):
            branch = self.branch(f"except_{number}", handler.body, handler, "error", handler.name)
            handlers.append(nodes.tuple_of([handler.type or nodes.literal(None), branch]))
        orelse, final = self.branch("try_else", node.orelse), self.branch("try_finally", node.finalbody)
        return [body], {"handlers": nodes.tuple_of(handlers) if handlers else None, "orelse": orelse, "final": final}
