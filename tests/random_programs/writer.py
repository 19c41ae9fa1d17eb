"""A Hypothesis strategy for the source of a program, drawn from the grammar."""

import re
import textwrap
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from tests.random_programs import grammar

HOLE = re.compile(r"^( *)<(block|loop|function|generator|risk)>$|<([a-z]+)>", re.MULTILINE)
RESULT = "<float>, <int>, <number>, v"


@dataclass(frozen=True)
class Place:
    """Where a statement stands, which decides how it may leave."""

    depth: int = 0
    in_loop: bool = False
    returns: str = f"return {RESULT}"
    yields: bool = False


class Writer:
    def __init__(self, draw, statements, resizes):
        self.draw, self.statements_left, self.names = draw, statements, 0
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
            if hole[3] in grammar.PIECES:
                return self.filled(self.pick(grammar.PIECES[hole[3]]), place, nesting + 1)
            leaves, branches = grammar.EXPRESSIONS[hole[3]]
            is_nested = nesting < 2 and self.below(3 + 2 * nesting) == 2
            return self.filled(self.pick(branches if is_nested else leaves), place, nesting + 1)

        return HOLE.sub(fill, piece.replace("<id>", str(self.names)))

    def statement(self, place):
        self.statements_left -= 1
        kind = self.below(10)
        if kind >= 4 + place.depth * 3 // 2 and self.statements_left > 0:
            return self.filled(self.pick(grammar.COMPOUND), place)
        if kind == 3:
            return self.filled(f"if <test>:\n    {self.exit(place)}", place)
        return self.filled("yield <float>" if kind == 2 and place.yields else self.pick(self.simple), place)

    def exit(self, place):
        return self.pick([place.returns, *["break", "continue"] * 2 * place.in_loop, place.returns, "raise Failure()"])

    def risk(self, place):
        return self.filled(self.pick(grammar.PIECES["risk"]), place)

    def block(self, place):
        lines = [self.statement(place)]
        while self.statements_left > 0 and self.below(2 if place.depth else 12):
            lines.append(self.statement(place))
        return "\n".join(lines)

    def loop(self, place):
        return self.block(replace(place, in_loop=True))

    def function(self, place):
        body = self.block(Place(place.depth, returns="return <float>")) + self.filled("\nreturn <float>", place)
        return with_nonlocals(body)

    def generator(self, place):
        inner = Place(place.depth, returns="return", yields=True)
        last = self.pick(["yield <float>", "for <walk>:\n    if <test>:\n        yield <float>\n    <loop>"])
        return with_nonlocals(f"{self.block(inner)}\n{self.filled(last, inner)}")


def used_in(text):
    return [name for name in grammar.VARIABLES if re.search(rf"(?<![\w.']){name}\b", text)]


def with_nonlocals(body):
    """`a` and `b` are left to `program`, for one of them is a parameter."""
    return f"nonlocal {', '.join([*(name for name in used_in(body) if name not in ('a', 'b')), '?'])}\n{body}"


def shared_parameter(header):
    """Of `a` and `b`, a helper shares the one that it does not take."""
    return header[0].replace("?", "b" if header[1] == "a" else "a")


@st.composite
def programs(draw, statements=9, resizes=True):
    """With `resizes`, a tensor may change its length, which XLA cannot follow."""
    writer = Writer(draw, statements, resizes)
    body = re.sub(r"\((a|b)\):\n *nonlocal [^?]*\?", shared_parameter, writer.block(Place()))
    # What the result does not read is dead after its last use, which puts liveness to the test.
    share = writer.pick([5, 5, 1, 3])
    read = [grammar.READINGS[name] for name in used_in(body) if name in grammar.READINGS and writer.below(5) < share]
    total = " + ".join(["x", *(f"({reading}) * {weight}" for weight, reading in enumerate(read, start=2))])
    body += "\nreturn " + writer.filled(RESULT.replace("<float>", total), Place(), nesting=2)
    for name in reversed(grammar.VARIABLES):
        if name in used_in(body):
            body = f"{grammar.VARIABLES[name]}\n{body}"
    return f"def program(x, n, xs, flag):\n{textwrap.indent(body, '    ')}\n"
