"""What each statement reads, binds and leaves by, and which variables closures capture."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import gast

from autocf.frontend import nodes
from autocf.frontend.unit import Function, Unit

_EXITS = {gast.Break: "break", gast.Continue: "continue", gast.Return: "return"}
_SCOPES = {*nodes.FUNCTIONS, gast.Lambda, gast.ClassDef, *nodes.COMPREHENSIONS}


@dataclass
class Facts:
    """Of a simple statement, or of the head of a compound one. Stored as `statement.facts`."""

    # The `Name` nodes that may see a value from before the statement, and the names that it reads in any way.
    loads: list[gast.AST] = field(default_factory=list)
    reads: set[str] = field(default_factory=set)
    # Bound whenever the statement ends normally; bound if its test is true; unbound by it.
    binds: set[str] = field(default_factory=set)
    binds_if_true: set[str] = field(default_factory=set)
    deletes: set[str] = field(default_factory=set)


@dataclass
class Effects:
    """Of a statement with all that is nested in it, or of a block. Stored as `statement.effects`."""

    writes: set[str] = field(default_factory=set)
    deletes: set[str] = field(default_factory=set)
    exits: set[str] = field(default_factory=set)
    yields: bool = False

    def add(self, other: Effects) -> None:
        self.writes |= other.writes
        self.deletes |= other.deletes
        self.exits |= other.exits
        self.yields |= other.yields


def effects_of(statements: Iterable[gast.AST]) -> Effects:
    total = Effects()
    for statement in statements:
        if hasattr(statement, "effects"):
            total.add(statement.effects)
    return total


def scopes(unit: Unit) -> None:
    """Finds what each statement reads and binds, and which variables closures capture."""
    for function in unit.functions:
        function.parameters = set(nodes.parameter_names(function.node.args))
        effects = _Scanner(function).block(function.node.body)
        function.locals |= effects.writes | function.parameters
        function.locals -= function.globals | function.nonlocals
        function.captured |= function.escaping
        if kept := function.parameters & function.escaping:
            function.lasting_parameters = kept & (effects.writes | _assigned_indirectly(function.node))


def _assigned_indirectly(definition: gast.AST) -> set[str]:
    """The names that an inner function may assign, or that `name[i] = v` may bind to a new tensor."""
    names: set[str] = set()
    for node in gast.walk(definition):
        if type(node) is gast.Nonlocal:
            names.update(node.names)
        elif type(node) is gast.Subscript and type(node.ctx) is gast.Store:
            while type(node) is gast.Subscript:
                node = node.value
            names.update([node.id] if type(node) is gast.Name else [])
    return names


def _escaping_names(node: gast.AST) -> set[str]:
    """What the closures made inside a comprehension take from outside: they may outlive it."""
    if type(node) in _SCOPES and not getattr(node, "immediate", False):
        return _free_names(node)
    return set().union(*map(_escaping_names, nodes.children(node)))


def _free_names(scope: gast.AST) -> set[str]:
    """The names that a nested scope may take from outside. Too many is safe."""
    mentioned: set[str] = set()
    bound = set(nodes.parameter_names(scope.args)) if hasattr(scope, "args") else set()
    declared: set[str] = set()
    if hasattr(scope, "args"):
        # Defaults, annotations and decorators are evaluated outside.
        outside = (scope.args, getattr(scope, "returns", None), *getattr(scope, "decorator_list", ()))
        names = (node for part in outside if part for node in gast.walk(part) if type(node) is gast.Name)
        declared.update(node.id for node in names if type(node.ctx) is gast.Load)
    waiting = list(nodes.children(scope))
    while waiting:
        node = waiting.pop()
        kind = type(node)
        if kind is gast.Name:
            (bound if type(node.ctx) is gast.Store else mentioned).add(node.id)
        elif kind is gast.Nonlocal:
            declared.update(node.names)
        elif kind in _SCOPES:
            mentioned |= _free_names(node)
        else:
            waiting += nodes.children(node)
    return (mentioned - bound if hasattr(scope, "args") else mentioned) | declared


class _Scanner:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.facts, self.effects = Facts(), Effects()

    def block(self, statements: list[gast.AST]) -> Effects:
        for statement in statements:
            if not hasattr(statement, "immediate"):
                self.statement(statement)
        return effects_of(statements)

    def statement(self, node: gast.AST) -> None:
        self.facts, self.effects = node.facts, node.effects = Facts(), Effects()
        kind, effects = type(node), node.effects
        self.head(node)
        for handler in getattr(node, "handlers", ()):
            if handler.name:
                effects.writes.add(handler.name.id)
                effects.deletes.add(handler.name.id)
        for block in nodes.blocks(node):
            inner = self.block(block)
            if kind in (gast.For, gast.While) and block is node.body:
                inner.exits -= {"break", "continue"}
            effects.add(inner)
        if kind in _EXITS:
            effects.exits.add(_EXITS[kind])

    def head(self, node: gast.AST) -> None:
        match type(node):
            case gast.If | gast.While:
                self.facts.binds_if_true = self.visit(node.test)
            case gast.For:
                self.visit(node.iter)
                self.effects.writes.add(node.target.id)
            case gast.With:
                self.visit_all([node.items[0].context_expr])
                if target := node.items[0].optional_vars:
                    self.effects.writes.add(target.id)
            case gast.Try:
                self.sometimes(handler.type for handler in node.handlers)
            case gast.Assign:
                self.visit_all([node.value, *node.targets])
            case gast.AnnAssign if node.value is None and node.simple:
                self.function.locals.add(node.target.id)
            case gast.AnnAssign:
                self.visit_all([node.value, node.target])
            case gast.AugAssign:
                if type(node.target) is gast.Name:
                    self.read(node.target)
                self.visit_all([node.value, node.target])
            case gast.Assert:
                self.sometimes([node.test, node.msg])
            case gast.Global:
                self.function.globals.update(node.names)
            case gast.Nonlocal:
                self.function.nonlocals.update(node.names)
            case gast.Import | gast.ImportFrom:
                for alias in node.names:
                    self.bind(alias.asname or alias.name.partition(".")[0])
            case gast.FunctionDef | gast.AsyncFunctionDef | gast.ClassDef:
                self.visit_all(node.decorator_list)
                self.nested(node)
                self.bind(node.name)
            case gast.TypeAlias:
                self.function.escaping |= _free_names(node)
                self.bind(node.name.id)
            case _:
                self.visit_all(nodes.children(node))

    def visit_all(self, expressions: Iterable[gast.AST]) -> None:
        for expression in expressions:
            if expression is not None:
                self.visit(expression)

    def sometimes(self, expressions: Iterable[gast.AST]) -> set[str]:
        """Visits expressions that may be skipped, and gives the names bound if none is."""
        before = set(self.facts.binds)
        for expression in filter(None, expressions):
            self.facts.binds |= self.visit(expression)
        after, self.facts.binds = self.facts.binds, before
        return after

    def visit(self, node: gast.AST) -> set[str]:
        """Gives further names that are bound if the expression is true."""
        kind = type(node)
        if kind is gast.Name:
            self.name(node)
        elif kind is gast.NamedExpr:
            self.visit_all([node.value, node.target])
        elif kind is gast.BoolOp and type(node.op) is gast.And:
            first = self.visit(node.values[0])
            return first | self.sometimes(node.values[1:])
        elif kind is gast.BoolOp:
            first = self.visit(node.values[0]) | self.facts.binds
            return first.intersection(*(self.sometimes([value]) for value in node.values[1:]))
        elif kind is gast.IfExp:
            self.visit(node.test)
            self.sometimes([node.body])
            self.sometimes([node.orelse])
        elif kind is gast.Compare:
            self.visit_all([node.left, node.comparators[0]])
            return self.sometimes(node.comparators[1:]) if len(node.ops) > 1 else set()
        elif kind is gast.Lambda or kind in nodes.COMPREHENSIONS:
            self.nested(node)
        elif kind is gast.Dict:
            self.visit_all(part for pair in zip(node.keys, node.values, strict=True) for part in pair)
        elif kind is not gast.Constant:
            self.effects.yields |= kind is gast.Yield or kind is gast.YieldFrom
            self.visit_all(nodes.children(node))
        return set()

    def name(self, node: gast.AST) -> None:
        if helper := getattr(node, "helper", None):
            free = _free_names(helper)
            # Its walrus targets are the enclosing function's variables.
            self.function.locals |= helper.assigns
            self.function.captured |= helper.assigns
            self.function.escaping |= free & _escaping_names(helper)
            self.facts.reads |= free - self.facts.binds
        elif type(node.ctx) is gast.Store:
            self.bind(node.id)
        else:
            self.read(node)
            if type(node.ctx) is gast.Del:
                self.effects.writes.add(node.id)
                self.effects.deletes.add(node.id)
                self.facts.deletes.add(node.id)

    def nested(self, scope: gast.AST) -> None:
        self.function.escaping |= _free_names(scope)
        if arguments := getattr(scope, "args", None):
            self.visit_all([*arguments.defaults, *arguments.kw_defaults])
        else:
            self.visit_all([*getattr(scope, "bases", ()), *getattr(scope, "keywords", ())])

    def read(self, node: gast.AST) -> None:
        if node.id not in self.facts.binds:
            self.facts.loads.append(node)
            self.facts.reads.add(node.id)

    def bind(self, name: str) -> None:
        self.facts.binds.add(name)
        self.effects.writes.add(name)
