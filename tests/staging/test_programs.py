"""Each program of `tests/programs` answers as in eager, however it is staged."""

import functools
import importlib.util
import sys
from pathlib import Path

import pytest

import autocf
from tests.programs import cases
from tests.support import assert_same, attempt, traced

FILES = sorted(path for path in Path(cases.__file__).parent.glob("*.py") if path.stem != "cases")


def load(path):
    """Afresh, so that no run leaves state for the next."""
    cases.CASES.clear()
    spec = importlib.util.spec_from_file_location(f"program_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return dict(cases.CASES)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")

    @functools.cache
    def convert(path):
        (folder / path.name).write_text(autocf.to_source(path.read_text()))
        return folder / path.name

    return convert


RUNS = [
    pytest.param(path, name, mode, id=f"{path.stem}.{name}-{mode}", marks=pytest.mark.sampled)
    for path in FILES
    for name, case in load(path).items()
    for mode in ("function", "xla", "unoptimised", "source")
    if case.xla or mode != "xla"
]


@pytest.mark.parametrize(("path", "name", "mode"), RUNS)
def test_answers_as_eager(path, name, mode, converted):
    case = load(path)[name]
    wanted = [attempt(case.reference or case.function, values) for values in case.inputs]
    function = load(converted(path) if mode == "source" else path)[name].function
    try:
        staged = traced(function, case.inputs, mode)
    except autocf.AutocfError as refusal:
        assert case.may_refuse and f"{path.name}:" in str(refusal), refusal
    else:
        assert_same(staged, case.inputs, wanted, case.rtol)
