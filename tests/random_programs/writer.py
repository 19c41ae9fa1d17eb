"""A Hypothesis strategy for the source of a program, drawn from a grammar."""

import re
import textwrap
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from tests.random_programs import grammar

HOLE = re.compile(r"^( *)<(block|loop|function|generator|risk)>$|<([a-z]+)>", re.MULTILINE)


@dataclass(frozen=True)
class Place:
    """Where a statement stands, which decides how it may leave."""

    returns: str
    depth: int = 0
    in_loop: bool = False
    yields: bool = False


class Writer:
    def __init__(self, draw, grammar, statements, resizes):
        self.draw, self.grammar, self.statements_left, self.names = draw, grammar, statements, 0
        self.simple = grammar.SIMPLE + grammar.RESIZING * resizes

    def below(self, limit):
        return self.draw(st.sampled_from(range(limit)))

    def pick(self, pieces):
        return pieces[self.below(len(pieces))]

    def filled(self, piece, place, nesting=0):
        self.names += "<id>" in piece

        def fill(hole):
            if hole[2]:
                return textwrap.indent(getattr(self, hole[2])(replace(place, depth=place.depth + 1)), hole[1])
            if hole[3] in self.grammar.PIECES:
                return self.filled(self.pick(self.grammar.PIECES[hole[3]]), place, nesting + 1)
            leaves, branches = self.grammar.EXPRESSIONS[hole[3]]
            is_nested = nesting < 2 and self.below(3 + 2 * nesting) == 2
            return self.filled(self.pick(branches if is_nested else leaves), place, nesting + 1)

        return HOLE.sub(fill, piece.replace("<id>", str(self.names)))

    def statement(self, place):
        self.statements_left -= 1
        kind = self.below(10)
        if kind >= 4 + place.depth * 3 // 2 and self.statements_left > 0:
            return self.filled(self.pick(self.grammar.COMPOUND), place)
        if kind == 3:
            return self.filled(f"if <test>:\n    {self.exit(place)}", place)
        return self.filled("yield <float>" if kind == 2 and place.yields else self.pick(self.simple), place)

    def exit(self, place):
        return self.pick([place.returns, *["break", "continue"] * 2 * place.in_loop, place.returns, "raise Failure()"])

    def risk(self, place):
        return self.filled(self.pick(self.grammar.PIECES["risk"]), place)

    def block(self, place):
        lines = [self.statement(place)]
        while self.statements_left > 0 and self.below(2 if place.depth else 12):
            lines.append(self.statement(place))
        return "\n".join(lines)

    def loop(self, place):
        return self.block(replace(place, in_loop=True))

    def function(self, place):
        body = self.block(Place("return <float>", place.depth)) + self.filled("\nreturn <float>", place)
        return with_nonlocals(body)

    def generator(self, place):
        inner = Place("return", place.depth, yields=True)
        last = self.pick(["yield <float>", "for <walk>:\n    if <test>:\n        yield <float>\n    <loop>"])
        return with_nonlocals(f"{self.block(inner)}\n{self.filled(last, inner)}")


def used_in(text, grammar=grammar):
    return [name for name in grammar.VARIABLES if re.search(rf"(?<![\w.']){name}\b", text)]


def with_nonlocals(body):
    """`a` and `b` are left to `program`, for one of them is a parameter."""
    return f"nonlocal {', '.join([*(name for name in used_in(body) if name not in ('a', 'b')), '?'])}\n{body}"


def shared_parameter(header):
    """Of `a` and `b`, a helper shares the one that it does not take."""
    return header[0].replace("?", "b" if header[1] == "a" else "a")


@st.composite
def programs(draw, statements=9, resizes=True, grammar=grammar):
    """With `resizes`, a tensor may change its length, which XLA cannot follow."""
    writer, top = Writer(draw, grammar, statements, resizes), Place(f"return {grammar.RESULT}")
    body = re.sub(r"\((a|b)\):\n *nonlocal [^?]*\?", shared_parameter, writer.block(top))
    # What the result does not read is dead after its last use, which puts liveness to the test.
    share = writer.pick([5, 5, 1, 3])
    readable = [name for name in used_in(body, grammar) if name in grammar.READINGS]
    read = [grammar.READINGS[name] for name in readable if writer.below(5) < share]
    total = " + ".join(["x", *(f"({reading}) * {weight}" for weight, reading in enumerate(read, start=2))])
    body += "\nreturn " + writer.filled(grammar.RESULT.replace("<float>", total), top, nesting=2)
    for name in reversed(grammar.VARIABLES):
        if name in used_in(body, grammar):
            body = f"{grammar.VARIABLES[name]}\n{body}"
    return f"def program(x, n, xs, flag):\n{textwrap.indent(body, '    ')}\n"
