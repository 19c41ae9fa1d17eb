"""Seeded random programs, which mix the constructs in ways that written examples do not."""

import random
import textwrap

import pytest

import autocf

PRELUDE = """
import contextlib, sys

@contextlib.contextmanager
def managed(log):
    try:
        yield log(1)
    finally:
        log("left")
"""
# Each $ stands for a part: V a variable, N a number, E an expression, B a block and L a loop's block.
EXPRESSIONS = [
    *("$V", "log($V)", "log($N)", "($E + $E)", "(6 // $E)", "($E and $E)", "($E or $E)", "(not $E)", "($E == $E)"),
    *("($E if $E else $E)", "($E < $E <= $E)", "($E in ($E, $E))", "($V := $E)", "[$E, $E][$N]"),
    "(lambda: $V or $N)()",
    *("sum([log(i) + $V for i in range(3) if i != $N])", "max(i * $V for i in range($N + 1))", "len(f'{$V}')"),
]
SIMPLE = [
    *("$V = $E", "$V = $E", "$V += $E", "$V, $V = $E, $E", "log($E)", "del $V", "assert $E, $E", "return $E"),
    *("raise KeyError($E)", "next(iter(()))", "log(repr(sys.exc_info()[0]).replace('UnboundLocal', 'Name'))"),
]
COMPOUND = [
    *("if $E:$B", "if $E:$B\nelse:$B", "if $E:$B\nelif $E:$B\nelse:$B", "with managed(log) as $V:$B"),
    *("for $V in range($N):$L", "for $V, $V in [($E, $E)] * 2:$L\nelse:$B", "while next(fuel, 0) and $E:$L\nelse:$B"),
    *("try:$B\nexcept Exception:$B", "try:$B\nfinally:$B", "with contextlib.suppress(ArithmeticError):$B"),
    "try:$B\nexcept KeyError as error:$B\nexcept (NameError, StopIteration):$B\nelse:$B\nfinally:$B",
    "match $E, $E:\n  case 0, $V if $E:$B\n  case (1 | 2) as $V, _:$B\n  case _:$B",
]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.simple = SIMPLE + ["yield $E", "$V = yield $E", "yield from (i for i in [$N, $N])"] * (seed % 2 * 2)

    def fill(self, template, depth, in_loop=False):
        first, *rest = template.split("$")
        return first + "".join(self.part(piece[0], depth, in_loop) + piece[1:] for piece in rest)

    def part(self, kind, depth, in_loop):
        choose = self.random.choice
        if kind in "VN":
            return choose("abc" if kind == "V" else "012")
        if kind == "E":
            forms = EXPRESSIONS if self.random.random() < 0.35 else ["$V", "log($N)"]
            return self.fill(choose(forms), depth)
        in_loop |= kind == "L"
        forms = self.simple + ["break", "continue"] * in_loop + COMPOUND * (depth > 0)
        statements = [self.fill(choose(forms), depth - 1, in_loop) for _ in range(choose((1, 1, 2)))]
        return "\n" + textwrap.indent("\n".join(statements), "    ")


def program(seed):
    header = "def f(log, a):\n    b = c = 1\n    fuel = iter([1] * 5)"
    return PRELUDE + Writer(seed).fill(f"{header}$B$B\n    return a, b, c\n", 2)


def observed(function, argument):
    events = []

    def log(value):
        events.append(value)
        return value

    try:
        result = function(log, argument)
        if not hasattr(result, "send"):
            return result, events
        log(next(result))
        for step in range(20):
            log(result.throw(KeyError()) if step == 2 + argument else result.send(step % 3))
        result.close()
    except Exception as error:
        chain = []
        while error is not None:
            # Inside a comprehension the class depends on the version of Python.
            chain.append(NameError if isinstance(error, NameError) else repr(error))
            error = error.__context__
        return chain, events
    return None, events


@pytest.mark.parametrize("seed", range(100))
def test_random_program(load, seed):
    source = program(seed)
    original = load(source).f
    for converted in autocf.convert(original), load(autocf.to_source(source)).f:
        for argument in range(3):
            assert observed(converted, argument) == observed(original, argument), source
