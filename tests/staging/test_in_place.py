"""`+=` and its kin change the object itself, whichever operand a tensor picks."""

import textwrap

import numpy as np
import pytest

import autocf
from tests.random_programs.judge import load
from tests.support import assert_same, attempt, traced

HEADER = """\
import collections, operator

class Total:
    def __init__(self):
        self.items = []
    def __iadd__(self, more):
        self.items.extend(more)
        return self
    def __len__(self):
        return len(self.items)

def extend(items, more):
    items += more

def program(n):
"""
# What both names start as, and what is done to one of them.
UPDATES = (
    ("[1]", "a += [2] if n > 0 else [3, 4]"),
    ("[1]", "p, q = [2], [3, 4]\na += p if n > 0 else q"),
    ("[1]", "p, q = [2], [3, 4]\nextend(a, p if n > 0 else q)"),
    ("[1]", "p, q = [2], [3, 4]\noperator.iadd(a, p if n > 0 else q)"),
    ("[1]", "p, q = [2], [3, 4]\nholder = [a]\nholder[0] += p if n > 0 else q"),
    ("[1]", "p, q = [2], [3, 4]\na = a + (p if n > 0 else q)"),
    ("[1]", "a += (2,) if n > 0 else (3, 4)"),
    ("[1]", "a *= 2 if n > 0 else 3"),
    ("[1]", "operator.imul(a, 2 if n > 0 else 3)"),
    ("[1]", "a = a * (2 if n > 0 else 3)"),
    ("[1]", "other = []\npicked = a if n > 0 else other\npicked += [2, 3]"),
    ("[1]", "other = []\npicked = a if n > 0 else other\npicked *= 2 if n > 1 else 3"),
    ("(1,)", "a += (2,) if n > 0 else (3, 4)"),
    ("collections.deque([1])", "p, q = [2], [3, 4]\na += p if n > 0 else q"),
    ("Total()", "p, q = [2], [3, 4]\na += p if n > 0 else q"),
    ("{1, 2, 3}", "p, q = {1}, {2, 3}\na -= p if n > 0 else q"),
)
REFUSED = (
    ("[1]", "other = []\npicked = a if n > 0 else other\npicked += reversed([2, 3])"),
    ("{1: 1}", "other = {}\npicked = a if n > 0 else other\npicked.update(zip([2], [3]))"),
)
INPUTS = [(np.int32(n),) for n in (0, 1, 2)]


def program_of(start, update):
    body = f"a = alias = {start}\n{update}\nreturn len(a), len(alias), a is alias\n"
    return load(HEADER + textwrap.indent(body, "    ")).program


@pytest.mark.parametrize(("start", "update"), UPDATES)
def test_an_alias_sees_what_it_sees_in_eager(start, update):
    program = program_of(start, update)
    assert_same(traced(program, INPUTS), INPUTS, [attempt(program, values) for values in INPUTS])


@pytest.mark.parametrize(("start", "update"), REFUSED)
def test_a_change_that_no_graph_can_carry_is_refused(start, update):
    with pytest.raises(autocf.AutocfError, match=r"random_\d+\.py:\d+.*hidden-state"):
        traced(program_of(start, update), INPUTS)
