"""`match` as `if` and `elif`."""

from __future__ import annotations

import gast

from autocf.frontend import nodes
from autocf.frontend.nodes import STORE
from autocf.frontend.unit import Unit


def match(unit: Unit) -> None:
    """Turns each `match` into a chain of `if` and `elif`."""
    for function in unit.functions:
        if gast.Match in function.kinds:
            function.kinds.add(gast.NamedExpr)
            _Patterns(unit).block(function.node.body)


def _all(tests: list[gast.AST]) -> gast.AST:
    return gast.BoolOp(gast.And(), tests) if len(tests) > 1 else tests[0] if tests else nodes.literal(True)


class _Patterns:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit

    def block(self, statements: list[gast.AST]) -> None:
        for statement in statements:
            for inner in nodes.blocks(statement):
                self.block(inner)
        statements[:] = [new for old in statements for new in (self.chain(old) if type(old) is gast.Match else [old])]

    def chain(self, statement: gast.AST) -> list[gast.AST]:
        subject = self.unit.names.unique("subject")
        rest: list[gast.AST] = []
        for case in reversed(statement.cases):
            tests = self.whole(case.pattern, (subject,)) + [case.guard] * bool(case.guard)
            test = tests and nodes.placed(_all(tests), case.pattern)
            rest = [nodes.placed(gast.If(test, case.body, rest), case.pattern)] if tests else case.body
        return [nodes.placed(nodes.assign(nodes.name(subject, STORE), statement.subject), statement), *rest]

    def whole(self, pattern: gast.AST, path: tuple[str | int, ...]) -> list[gast.AST]:
        """Python binds the captures only once all of the pattern has matched."""
        captures: list[gast.AST] = []
        tests = self.tests(pattern, path, captures)
        return tests + [self.unit.call("matched", *captures)] * bool(captures)

    def tests(self, pattern: gast.AST, path: tuple[str | int, ...], captures: list[gast.AST]) -> list[gast.AST]:
        """`path` is a variable, and maybe a position in the parts that it holds."""

        def subject() -> gast.AST:
            variable = nodes.name(str(path[0]))
            return gast.Subscript(variable, nodes.literal(path[1]), nodes.LOAD) if path[1:] else variable

        def parts(step: str, arguments: list[gast.AST], patterns: list[gast.AST]) -> list[gast.AST]:
            name = self.unit.names.unique("parts")
            taken = nodes.call(self.unit.operator(step), subject(), *arguments)
            taken.is_foreign_call = True
            found = gast.NamedExpr(nodes.name(name, STORE), taken)
            inner = [test for i, part in enumerate(patterns) for test in self.tests(part, (name, i), captures)]
            return [gast.Compare(found, [gast.IsNot()], [nodes.literal(None)]), *inner]

        match type(pattern):
            case gast.MatchValue:
                return [gast.Compare(subject(), [gast.Eq()], [pattern.value])]
            case gast.MatchSingleton:
                return [gast.Compare(subject(), [gast.Is()], [nodes.literal(pattern.value)])]
            case gast.MatchOr:
                return [gast.BoolOp(gast.Or(), [_all(self.whole(option, path)) for option in pattern.patterns])]
            case gast.MatchSequence:
                star = []
                for position, part in enumerate(pattern.patterns):
                    if type(part) is gast.MatchStar:
                        star = [nodes.literal(position)] + [nodes.literal(False)] * (not part.name)
                return parts("match_sequence", [nodes.literal(len(pattern.patterns)), *star], pattern.patterns)
            case gast.MatchMapping:
                rest = [gast.MatchAs(None, pattern.rest)] * bool(pattern.rest)
                arguments = [nodes.tuple_of(pattern.keys), nodes.literal(bool(rest))]
                return parts("match_mapping", arguments, pattern.patterns + rest)
            case gast.MatchClass:
                arguments = [pattern.cls, nodes.literal(len(pattern.patterns)), nodes.literal(tuple(pattern.kwd_attrs))]
                return parts("match_class", arguments, pattern.patterns + pattern.kwd_patterns)
        tests = self.tests(pattern.pattern, path, captures) if getattr(pattern, "pattern", None) else []
        if pattern.name:
            captures.append(gast.NamedExpr(nodes.name(pattern.name, STORE), subject()))
        return tests
