"""The entries of the catalogue that are about source code."""

import pytest

import autocf
from autocf import loader
from autocf.frontend.module import MAX_CHARACTERS


def nested(depth):
    blocks = "".join(f"{' ' * level}if x:\n" for level in range(1, depth + 1))
    return f"def f(x):\n{blocks}{' ' * (depth + 1)}return x\n"


def test_a_function_with_no_source_still_runs():
    made = {}
    exec(compile("def f(x):\n    return x or 1", "<made>", "exec"), made)
    assert autocf.convert(made["f"])(0) == 1
    assert loader.conversion_of(made["f"]).obstacle.name == "no-source"
    with pytest.raises(autocf.AutocfError, match=r"(?s)<made>:1: Python has kept no source for f.*Instead: "):
        autocf.to_source(made["f"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("async def f(x):\n    return x or 1", "it is `async`"),
        ("def f(x):\n    return x or locals()", "`locals` on line 2"),
        ("def f(x):\n    return x or builtins.eval(*x, *x)", "`eval` on line 2"),
        ("def f(x):\n    try:\n        yield\n    except:\n        pass", "the handler on line 4"),
    ],
)
def test_not_convertible(load, source, cause):
    module = load(source)
    obstacle = loader.conversion_of(module.f).obstacle
    assert (obstacle.name, obstacle.location) == ("not-convertible", (module.__file__, 1))
    assert cause in str(obstacle)
    assert source.partition("\n")[0] in str(obstacle)


@pytest.mark.parametrize(
    "source",
    ["#" * (MAX_CHARACTERS + 1), nested(98), "def f(x): return x" + ".g()" * 300, "def f(x): return x" + "+x" * 9000],
    ids=["size", "blocks", "calls", "operators"],
)
def test_too_large(source):
    with pytest.raises(autocf.AutocfError) as caught:
        autocf.to_source(source)
    assert caught.value.name == "too-large"


@pytest.mark.parametrize(
    "source",
    [nested(90), "def f(x): return x" + ".conjugate()" * 150, "def f(x): return abs(x)" + "*x" * 400],
    ids=["blocks", "calls", "operators"],
)
def test_within_the_stated_limits(load, source):
    assert load(autocf.to_source(source)).f(1) == autocf.convert(load(source).f)(1) == 1
