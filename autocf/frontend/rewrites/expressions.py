"""Expressions as calls of the runtime, where staging needs a say in them."""

from __future__ import annotations

from collections.abc import Callable

import gast

from autocf.frontend import nodes
from autocf.frontend.analysis.scopes import Effects
from autocf.frontend.nodes import LOAD
from autocf.frontend.unit import Function, Unit

_COMPARISONS = {gast.Is: "is_", gast.IsNot: "is_", gast.In: "in_", gast.NotIn: "in_", gast.Eq: "eq", gast.NotEq: "ne"}
_RUN_TIME_ATTRIBUTES = {"shape", "ndim", "numpy"}
_CATCH_A_MISSING_ATTRIBUTE = {"AttributeError", "Exception", "BaseException"}


def expressions(unit: Unit) -> None:
    """Rewrites boolean operators, comparisons, calls, subscripts, unpacking and formatting."""
    for function in unit.functions:
        rewriter = _Rewriter(unit, function)
        if not function.helper and not function.is_generator:
            _mark_tail_calls(function.node.body, function.node.name)
        nodes.rewrite_block(function.node.body, rewriter.statement)
        function.changed |= rewriter.changes > 0


def _mark_tail_calls(block: list[gast.AST], name: str) -> None:
    """Marks each `return name(...)` that no `try` or `with` encloses."""
    for statement in block:
        results = [statement.value] if type(statement) is gast.Return else []
        for result in results:
            if type(result) is gast.IfExp:
                results += [result.body, result.orelse]
            elif type(result) is gast.Call:
                result.is_tail = name == nodes.last_name(result.func)
        if type(statement) not in (gast.Try, gast.With):
            for inner in nodes.blocks(statement):
                _mark_tail_calls(inner, name)


def _mark_probes(catchers: list[gast.AST | None], block: list[gast.AST]) -> None:
    """Where `AttributeError` may be caught, an attribute that some paths lack must raise as it is read."""
    named = (getattr(node, "id", None) for catcher in catchers if catcher for node in gast.walk(catcher))
    if None in catchers or not _CATCH_A_MISSING_ATTRIBUTE.isdisjoint(named):
        for node in (node for statement in block for node in gast.walk(statement)):
            # To call it, or to look into it, raises anyway.
            used = node.func if type(node) is gast.Call else node.value if type(node) is gast.Attribute else None
            for child in nodes.children(node):
                if type(child) is gast.Attribute and child is not used:
                    child.is_probed = True


def _needs_staging(attribute: gast.AST) -> bool:
    """A staged value has special attributes of its own, which would hide those of what it stands for."""
    if type(attribute.value) is gast.Call and nodes.last_name(attribute.value.func) == "super":
        return False
    is_special = attribute.attr.startswith("__") and attribute.attr.endswith("__")
    return is_special or attribute.attr in _RUN_TIME_ATTRIBUTES or hasattr(attribute, "is_probed")


def _may_walk_operand(update: gast.AST) -> bool:
    """Whether this `+=` or `|=` may extend a container by an iterator that exists already."""
    is_new = type(update.value) in (gast.BinOp, gast.List, gast.Tuple, gast.JoinedStr)
    return type(update.op) in (gast.Add, gast.BitOr) and not is_new and nodes.may_be_container(update.value)


def _effects(node: gast.AST) -> Effects:
    """The walruses and yields of an expression, which a lambda cannot hold for it."""
    effects = Effects(yields=type(node) in (gast.Yield, gast.YieldFrom))
    if type(node) is gast.NamedExpr:
        effects.writes.add(node.target.id)
    for child in nodes.children(node.args if type(node) is gast.Lambda else node):
        effects.add(_effects(child))
    return effects


def _names_read(node: gast.AST) -> set[str]:
    """Outside the bodies of the functions that it defines."""
    if type(node) in (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda):
        return _names_read(node.args)
    own = {node.id} if type(node) is gast.Name and type(node.ctx) is gast.Load else set()
    return own.union(*map(_names_read, nodes.children(node)))


def _pattern(target: gast.AST) -> object:
    """The shape of an assignment's target, as `runtime.unpack` takes it."""
    if type(target) is gast.Starred:
        return "*"
    if not hasattr(target, "elts"):
        return None
    parts = tuple(map(_pattern, target.elts))
    return len(parts) if all(part is None for part in parts) else parts


def _is_literal(node: gast.AST, *kinds: type) -> bool:
    return type(node) is gast.Constant and type(node.value) in kinds


def _is_constant(node: gast.AST) -> bool:
    """Whether Python's compiler folds it."""
    parts = (part for part in gast.walk(node) if isinstance(part, gast.expr))
    return all(type(part) in (gast.Constant, gast.Tuple, gast.UnaryOp, gast.BinOp) for part in parts)


class _Rewriter:
    def __init__(self, unit: Unit, function: Function) -> None:
        self.unit, self.function = unit, function
        self.hoisted: list[gast.AST] = []
        self.changes = 0
        # True inside `print`, `raise` or the message of an `assert`, where text may be formatted at run time.
        self.showing = False

    def operator(self, name: str, model: gast.AST, *arguments: gast.AST) -> gast.AST:
        self.changes += 1
        return nodes.placed(self.unit.call(name, *arguments), model)

    def effects(self, node: gast.AST) -> Effects:
        return _effects(node) if self.function.is_generator or gast.NamedExpr in self.function.kinds else Effects()

    def yields(self, *parts: gast.AST) -> bool:
        return self.function.is_generator and any(_effects(part).yields for part in parts if part)

    def thunk(self, node: gast.AST, visit: Callable[[gast.AST], gast.AST] | None = None) -> gast.AST:
        """The expression as a thunk: a lambda, or a hoisted `def` if it assigns or yields."""
        effects = self.effects(node)
        value = (visit or self.visit)(node)
        if not effects.writes and not effects.yields:
            return nodes.placed(nodes.thunk(value), node)
        name = self.unit.names.unique("operand")
        definition = nodes.placed(nodes.define(name, [], [gast.Return(value)]), node)
        definition.shares = effects.writes
        self.hoisted.append(definition)
        return nodes.name(name)

    def statement(self, node: gast.AST, hoisted: list[gast.AST]) -> None:
        self.hoisted, self.showing = hoisted, False
        if type(node) in (gast.Return, gast.Assign, gast.Expr) and type(node.value) is gast.Attribute:
            # Nothing may use the value, so an attribute that some paths lack must raise here.
            node.value.is_probed = True
        match type(node):
            case gast.If:
                lazy = getattr(node, "is_elif", False)
                node.test = self.thunk(node.test, self.truth) if lazy else self.truth(node.test)
                if following := nodes.elif_of(node):
                    following.is_elif = True
            case gast.While:
                node.test = self.thunk(node.test, self.truth)
            case gast.With:
                _mark_probes(node.items, node.body)
                nodes.replace_children(node, self.visit)
            case gast.Try:
                _mark_probes([handler.type for handler in node.handlers], node.body)
                for handler in node.handlers:
                    handler.type = handler.type and self.thunk(handler.type)
            case gast.Assert if not self.yields(node.msg):
                test = self.truth(node.test)
                self.showing = True
                message = [self.thunk(node.msg)] if node.msg else []
                node.test, node.msg = self.operator("check", node, test, *message), None
            case gast.Assign:
                self.assignment(node)
            case gast.AnnAssign:
                node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
            case gast.FunctionDef | gast.AsyncFunctionDef:
                nodes.replace_children(node.args, self.visit)
                node.decorator_list[:] = map(self.visit, node.decorator_list)
            case gast.ClassDef:
                self.class_body(node)
            case gast.TypeAlias:
                pass
            case gast.Raise:
                self.raising(node)
            case _:
                for target in getattr(node, "targets", [getattr(node, "target", None)]):
                    if getattr(target, "maybe_unbound", False):
                        hoisted.append(nodes.placed(gast.Expr(self.bound(target)), node))
                may_walk = type(node) is gast.AugAssign and _may_walk_operand(node)
                nodes.replace_children(node, self.visit)
                if may_walk:
                    node.value = self.operator("used", node.value, node.value)

    def assignment(self, node: gast.AST) -> None:
        pattern, value = _pattern(node.targets[0]), node.value
        written_out = hasattr(value, "elts") and pattern == len(value.elts) and "*" not in map(_pattern, value.elts)
        nodes.replace_children(node, self.visit)
        if pattern is not None and not written_out:
            node.value = self.operator("unpack", value, node.value, nodes.literal(pattern))

    def class_body(self, node: gast.AST) -> None:
        """It runs as written, so staging first looks at the function's variables that it reads."""
        read = sorted({name for statement in node.body for name in _names_read(statement)} & self.function.locals)
        if read:
            names = gast.Tuple([nodes.name(name) for name in read], LOAD)
            self.hoisted.append(nodes.placed(gast.Expr(self.operator("class_body", node, nodes.thunk(names))), node))

    def raising(self, node: gast.AST) -> None:
        """A tensor may pick the exception or its cause, unless the statement names a class and has no cause."""
        name = node.exc and nodes.last_name(node.exc.func if type(node.exc) is gast.Call else node.exc)
        cause = [nodes.name(node.cause.id)] if type(node.cause) is gast.Name else []
        self.showing = True
        nodes.replace_children(node, self.visit)
        if node.exc and (cause or not (name or "")[:1].isupper()):
            node.exc = self.operator("raised", node.exc, node.exc, *cause)

    def visit(self, node: gast.AST) -> gast.AST:
        method = _METHODS.get(type(node))
        return method(self, node) if method else nodes.replace_children(node, self.visit)

    def truth(self, node: gast.AST) -> gast.AST:
        """An expression of which only the truth is used."""
        if type(node) is gast.BoolOp:
            return self.visit_BoolOp(node, tested=True)
        return self.visit_Compare(node, tested=True) if type(node) is gast.Compare else self.visit(node)

    def bound(self, name: gast.AST) -> gast.AST:
        free = [nodes.literal(True)] * getattr(name, "is_free", False)
        return self.operator("bound", name, nodes.thunk(nodes.name(name.id)), *free)

    def visit_Constant(self, node: gast.AST) -> gast.AST:
        return node

    def visit_Name(self, node: gast.AST) -> gast.AST:
        return self.bound(node) if getattr(node, "maybe_unbound", False) and type(node.ctx) is gast.Load else node

    def visit_BoolOp(self, node: gast.AST, tested: bool = False) -> gast.AST:
        first, *rest = node.values
        if self.yields(*rest):
            return nodes.replace_children(node, self.visit)
        names, visit = (("both", "either"), self.truth) if tested else (("and_", "or_"), self.visit)
        operands = [visit(first), *(self.thunk(operand, visit) for operand in rest)]
        return self.operator(names[type(node.op) is gast.Or], node, *operands)

    def visit_IfExp(self, node: gast.AST) -> gast.AST:
        if self.yields(node.body, node.orelse):
            return nodes.replace_children(node, self.visit)
        return self.operator("if_exp", node, self.truth(node.test), self.thunk(node.body), self.thunk(node.orelse))

    def visit_UnaryOp(self, node: gast.AST) -> gast.AST:
        if type(node.op) is gast.Not:
            return self.operator("not_", node, self.truth(node.operand))
        return nodes.replace_children(node, self.visit)

    def visit_Compare(self, node: gast.AST, tested: bool = False) -> gast.AST:
        if len(node.ops) > 1:
            return nodes.replace_children(node, self.visit) if self.yields(node) else self.chain(node, tested)
        of_containers = nodes.may_be_container(node.left) and nodes.may_be_container(node.comparators[0])
        kind, left, right = type(node.ops[0]), self.visit(node.left), node.comparators[0]
        right = right if type(right) is gast.Set and all(map(_is_constant, right.elts)) else self.visit(right)
        by_literal = kind in (gast.Eq, gast.NotEq) and any(_is_literal(x, int, float, str) for x in (left, right))
        if kind not in _COMPARISONS and of_containers:
            left = self.operator("at", left, left)
        if kind not in _COMPARISONS or by_literal:
            node.left, node.comparators = left, [right]
            return node
        result = self.operator(_COMPARISONS[kind], node, left, right)
        return self.operator("not_", node, result) if kind in (gast.IsNot, gast.NotIn) else result

    def chain(self, node: gast.AST, tested: bool) -> gast.AST:
        """`a < b < c` as `a < b and b < c`. A `b` that is more than a name is evaluated once, as an argument."""
        left, middle = node.left, node.comparators[0]

        def links(left: gast.AST, middle: gast.AST) -> gast.AST:
            first = nodes.placed(gast.Compare(left, node.ops[:1], [middle]), node)
            rest = nodes.placed(gast.Compare(middle, node.ops[1:], node.comparators[1:]), node)
            return self.visit_BoolOp(nodes.placed(gast.BoolOp(gast.And(), [first, rest]), node), tested)

        if type(middle) in (gast.Name, gast.Constant) and not self.effects(node).writes:
            return links(left, middle)
        names = [self.unit.names.unique(stem) for stem in ("left", "middle")]
        arguments, outer = [self.visit(left), self.visit(middle)], self.hoisted
        writes = set().union(*(self.effects(part).writes for part in node.comparators[1:]))
        inner: list[gast.AST] = []
        self.hoisted = inner
        result = links(*map(nodes.name, names))
        self.hoisted = outer
        if not writes:
            return nodes.call(gast.Lambda(nodes.parameters(*names), result), *arguments)
        definition = nodes.define(self.unit.names.unique("compare"), names, [*inner, gast.Return(result)])
        definition.shares = writes
        outer.append(nodes.placed(definition, node))
        return nodes.call(nodes.name(definition.name), *arguments)

    def visit_Call(self, node: gast.AST) -> gast.AST:
        callee, was_showing = getattr(node.func, "id", None), self.showing
        if callee == "super" and self.function.class_name:
            return nodes.replace_children(node, self.visit)
        own = hasattr(node.func, "helper") or (
            self.unit.is_operator(node.func) and not hasattr(node, "is_foreign_call")
        )
        formats = getattr(node.func, "attr", None) == "format" and _is_literal(node.func.value, str)
        self.showing |= callee == "print"
        if (has_star := gast.Starred in map(type, node.args)) and callee in ("min", "max"):
            # These can take their arguments as one list, of any length.
            whole = nodes.placed(gast.List(node.args[:], LOAD), node)
            node.args[:] = [nodes.placed(gast.Starred(whole, LOAD), node)]
        nodes.replace_children(node, self.visit)
        self.showing = was_showing
        if self.showing and (formats or callee in ("str", "repr")):
            node.args[:] = [x if type(x) is gast.Starred else self.operator("shown", x, x) for x in node.args]
        # `zip(*rows)` can be staged without knowing how many rows there are, so `spread` is told its callee.
        if type(node.func) is gast.Name and node.func.id == "zip" and list(map(type, node.args)) == [gast.Starred]:
            node.args[0].value.args.append(nodes.name("zip"))
        if has_star and callee in ("min", "max"):
            node.args[0].value.args.append(nodes.name(callee))
        if own:
            self.changes += 1
        else:
            node.func = self.operator("tail" if getattr(node, "is_tail", False) else "call", node, node.func)
        return node

    def visit_keyword(self, node: gast.AST) -> gast.AST:
        node.value = self.visit(node.value)
        if node.arg is None:
            node.value = self.operator("spread", node.value, node.value)
        return node

    def visit_Starred(self, node: gast.AST) -> gast.AST:
        node.value = self.visit(node.value)
        if type(node.ctx) is gast.Load:
            node.value = self.operator("spread", node, node.value)
        return node

    def visit_List(self, node: gast.AST) -> gast.AST:
        nodes.replace_children(node, self.visit)
        for part in node.elts:
            if type(part) is gast.Starred and type(part.ctx) is gast.Load:
                part.value.args.append(nodes.literal(()))
        return node

    visit_Tuple = visit_List

    def visit_Dict(self, node: gast.AST) -> gast.AST:
        is_known = all(key is not None and _is_constant(key) for key in node.keys)
        nodes.replace_children(node, self.visit)
        if is_known:
            return node
        parts = (
            self.operator("entries", value, value) if key is None else nodes.placed(gast.Tuple([key, value], LOAD), key)
            for key, value in zip(node.keys, node.values, strict=True)
        )
        return self.operator("dict_of", node, *parts)

    def visit_Set(self, node: gast.AST) -> gast.AST:
        """Python builds a display of constants in another way, which shows in the order of the set."""
        is_known = all(map(_is_constant, node.elts))
        nodes.replace_children(node, self.visit)
        if gast.Starred in map(type, node.elts):
            return node
        return self.operator("set_of", node, node if is_known else nodes.placed(gast.List(node.elts, LOAD), node))

    def visit_JoinedStr(self, node: gast.AST) -> gast.AST:
        fields = [part for part in node.values if type(part) is gast.FormattedValue]
        for field in fields:
            field.value = self.operator("shown", field.value, self.visit(field.value))
            if field.format_spec:
                nodes.replace_children(field.format_spec, self.visit)
        return self.operator("formatted", node, node) if fields and not self.showing else node

    def visit_Attribute(self, node: gast.AST) -> gast.AST:
        is_staged = type(node.ctx) is gast.Load and _needs_staging(node)
        node.value = self.visit(node.value)
        if is_staged:
            return self.operator("attr", node, node.value, nodes.literal(self.function.mangle(node.attr)))
        if type(node.ctx) is gast.Del:
            node.value = self.operator("at", node, node.value)
        return node

    def visit_Subscript(self, node: gast.AST) -> gast.AST:
        loads = type(node.ctx) is gast.Load
        node.value = self.operator("at", node, self.visit(node.value)) if loads else self.place(node.value)
        node.slice = self.visit(node.slice)
        return node

    def place(self, node: gast.AST) -> gast.AST:
        """A container that is stored into. If it is a tensor, the place that holds it gets a new one."""
        if type(node) is gast.Name:
            unsure = [nodes.literal(True)] * getattr(node, "maybe_unbound", False)
            return self.operator("into", node, nodes.thunk(node), *unsure)
        if type(node) is gast.Attribute:
            name = nodes.literal(self.function.mangle(node.attr))
            return self.operator("into_attr", node, self.visit(node.value), name)
        if type(node) is gast.Subscript:
            outer, index = self.place(node.value), self.visit(node.slice)
            if type(index) in (gast.Slice, gast.Tuple):
                index = gast.Subscript(self.unit.operator("key"), index, LOAD)
            return self.operator("into_item", node, outer, index)
        return self.operator("at", node, self.visit(node))

    def visit_FormattedValue(self, node: gast.AST) -> gast.AST:
        nodes.replace_children(node, self.visit)
        node.value = self.formatted(node.value)
        return node

    def visit_BinOp(self, node: gast.AST) -> gast.AST:
        may_merge = type(node.op) is gast.BitOr and nodes.may_be_container(node)
        nodes.replace_children(node, self.visit)
        if may_merge:
            node.left = self.operator("at", node.left, node.left)
        if type(node.op) is gast.Mod and _is_literal(node.left, str):
            marked = self.operator("percent", node, node.left, node.right)
            return marked if self.showing else self.operator("formatted", node, marked)
        return node

    def formatted(self, value: gast.AST) -> gast.AST:
        return self.operator("shown" if self.showing else "text", value, value)

    def visit_YieldFrom(self, node: gast.AST) -> gast.AST:
        node.value = self.operator("yielding.delegate", node, self.visit(node.value))
        return node

    def visit_Lambda(self, node: gast.AST) -> gast.AST:
        nodes.replace_children(node.args, self.visit)
        effects, before = _effects(node.body), self.changes
        if not effects.yields and not effects.writes:
            body = self.visit(node.body)
            node.body = self.operator("run", node, nodes.thunk(body)) if self.changes > before else body
        return node

    # The comprehension pass has rewritten all but the asynchronous ones, which stay as they are.
    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_Constant


_METHODS = {getattr(gast, name[6:]): method for name, method in vars(_Rewriter).items() if name.startswith("visit_")}
