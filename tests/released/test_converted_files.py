"""Files that release 0.1.0 converted must run for ever. Never convert them again, and never edit them."""

import re
import runpy
from pathlib import Path

import pytest
import tensorflow as tf

from tests.support import assert_same, attempt, traced

CONVERTED = sorted(Path(__file__).parent.glob("*.converted"))
CASES = [(path, name) for path in CONVERTED for name in re.findall(r"(?m)^def (\w+)", path.read_text())]
NUMBERS = -1, 0, 1, 2, 3
RUNTIME_NAMES = """
    BREAK CONTINUE Return run if_ while_ for_ try_ with_ if_exp and_ or_ both either not_ is_ in_ eq ne bound check
    call tail at attr into into_attr into_item key iter_ unpack spread text shown raised merge used
    match_class match_mapping match_sequence matched
    yielding.run yielding.if_ yielding.while_ yielding.for_ yielding.try_ yielding.with_ yielding.delegate
"""


def outcome(function, value):
    try:
        return int(function(value))
    except Exception as error:
        return type(error)


def test_together_they_use_all_of_that_releases_runtime():
    text = "".join(path.read_text() for path in CONVERTED)
    assert set(re.findall(r"\bcf\.((?:yielding\.)?\w+)", text)) == set(RUNTIME_NAMES.split())
    assert all(f"{word}=" in text for word in "dead captured recursive elifs orelse handlers final".split())


@pytest.mark.parametrize(("path", "name"), CASES, ids=[name for _, name in CASES])
def test_plainly_and_under_a_trace(path, name):
    original, converted = (runpy.run_path(str(file))[name] for file in (path.with_suffix(".py"), path))
    for value in (*NUMBERS, *map(tf.constant, NUMBERS)):
        assert outcome(converted, value) == outcome(original, value)
    inputs = [(number,) for number in NUMBERS]
    assert_same(traced(converted, inputs, "source"), inputs, [attempt(original, each) for each in inputs])
