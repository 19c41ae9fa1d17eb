"""The text that the converter writes."""

import ast
from pathlib import Path

import gast
import pytest

import autocf
from autocf.frontend.module import convert_text

SNAPSHOTS = sorted((Path(__file__).parent / "snapshots").glob("*.py"))


def keywords(source, name):
    """The values that calls in the converted source give that keyword."""
    nodes = ast.walk(ast.parse(autocf.to_source(source)))
    return [ast.literal_eval(node.value) for node in nodes if isinstance(node, ast.keyword) and node.arg == name]


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.stem)
def test_snapshot(path):
    """To renew one: autocf convert NAME.py -o NAME.converted, and review the difference."""
    source, expected = path.read_text("utf-8"), path.with_suffix(".converted").read_text("utf-8")
    assert autocf.to_source(source) == expected
    assert autocf.to_source(expected) == expected
    assert expected.count("\n") <= 3 * source.count("\n")


@pytest.mark.parametrize(
    "source",
    [
        "",
        "x=1 if y   else 2 # at the top level",
        "key = lambda row: abs(row[0])",
        "f = lambda x: [y for y in x or ()]",
        "def f( a,b ):\n\treturn a+b\n",
        "@autocf.do_not_convert\ndef f(x):\n    return x or g(x)\n",
    ],
)
def test_what_needs_no_rewriting_is_untouched(source):
    assert autocf.to_source(source) == source


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return x or 5",
        "def f(x):\n\tif x:\n\t\treturn x\n\treturn 5\n",
        "\ufeffdef f(x):\r\n  if x: return x\r\n  return 5\r\n",
        "def f(x,\n      é='é'): 'Doc.'; ﬁve = 5; return x or five\n",
        "'Doc.'; cf = 5\ndef f(x):\n    return x \\\n        or cf\n",
        "def f(x):\n    table = [\n  5,  # five\n    ]\n    return x or table[0]\n",
    ],
)
def test_any_layout(load, source):
    converted = autocf.to_source(source)
    assert ".run(body)" in converted
    assert (load(converted).f(0), load(converted).f(2)) == (5, 2)


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda x: x or 5",
        "é, f = lambda x: not x, lambda x, y=5: (x if x\n  else y)",
        "class A:\n    __five = 5\n    g = lambda self, x: x or self.__five\nf = A().g",
        "f = [lambda x: x if 0 < x < n else n for n in (5,)][0]",
    ],
)
def test_a_lambda_outside_any_function(load, source):
    converted = autocf.to_source(source)
    assert "cf.run(lambda: " in converted
    assert (load(converted).f(0), load(converted).f(2)) == (5, 2)
    assert autocf.to_source(converted) == converted


def test_long_calls_are_wrapped(load):
    terms = " and ".join(f"len(x) + x[0] != x[-1] * {n}" for n in range(5, 12))
    source = f"def f(x):\n    while {terms}:\n        return max(({terms}, 0))\n"
    converted = autocf.to_source(source)
    assert max(map(len, converted.splitlines())) <= 120
    assert load(converted).f([1]) is load(source).f([1]) is True


def test_only():
    source = "def f(): g()\nclass A:\n    def f(self): g()\n    def h(self): g()\n"
    counts = [convert_text(source, only=[name]).count("cf.run(") for name in ("A.f", "f", "A", "h")]
    assert counts == [1, 2, 2, 1]


def test_long_chains_stay_flat(load):
    cases = "".join(f"    elif x == {n}:\n        return {-n}\n" for n in range(1, 500))
    module = load(f"def f(x):\n    if x == 0:\n        return 0\n{cases}")
    assert autocf.convert(module.f)(499) == load(autocf.to_source(module.f)).f(499) == -499


def test_a_nested_function_is_shown_by_itself():
    total = 0

    def add(x):
        nonlocal total
        if x:
            total += len("""a
            b""")

    shown = autocf.to_source(add)
    assert "\ndef add(x):\n" in shown
    assert r'"a\n            b"' in shown


def test_stopping_after_a_pass():
    shown = autocf.to_source("def f(x):\n    match x:\n        case 1:\n            return 2\n", passes="@match")
    assert "if subject == 1:" in shown


def test_a_pass_of_the_users_can_change_any_statement(load):
    def double_numbers(unit):
        for node in gast.walk(unit.tree):
            if isinstance(node, gast.Constant) and type(node.value) is int:
                node.value *= 2

    source = "def f():\n    return 21\n"
    assert load(autocf.to_source(source, passes=double_numbers)).f() == 42
    assert autocf.convert(load(source).f, passes=double_numbers)() == 42


@pytest.mark.parametrize(
    ("after", "dead"),
    [
        ("return a", [("b",)]),
        ("return a, b", []),
        ("b = 0; return b", [("a", "b")]),
        ("return [a for _ in x]", [("b",)]),
        ("return readers", [("a", "b")]),
    ],
)
def test_dead_variables(after, dead):
    assert keywords(f"def f(x):\n    if x:\n        a = b = 1\n    {after}\n", "dead") == dead


@pytest.mark.parametrize("closure", ["lambda: a", "[lambda: a for _ in x]", "(a for _ in x)"])
def test_a_captured_variable_is_never_dead(closure):
    assert keywords(f"def f(x):\n    kept = {closure}\n    if x:\n        a = 1\n    return kept\n", "dead") == []


@pytest.mark.parametrize(
    ("body", "captured"),
    [
        ("x += 1; return lambda: g(x)", [("x",)]),
        ("x[0] = 1; return (x for _ in y)", [("x",)]),
        ("__z = 1; return [lambda: __z for _ in y]", [("_A__z",)]),
        ("return g(lambda: x)", []),
        ("x += 1; return [x for _ in y], sum(x for _ in y)", []),
    ],
)
def test_parameters_that_outlive_the_call(body, captured):
    assert keywords(f"class A:\n    def f(x, y, __z):\n        {body}\n", "captured") == captured
