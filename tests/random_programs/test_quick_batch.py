import pytest

from tests.random_programs.judge import MODES
from tests.random_programs.planted import FAULTS, ROOT
from tests.random_programs.search import Tally, search


@pytest.mark.parametrize("mode", MODES)
def test_random_programs_answer_as_eager(mode):
    search(MODES.index(mode), 50, mode, tally := Tally())
    assert len(tally.sources) >= 10
    assert len(tally.refusals) <= 1, tally.refusals


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_still_fits_the_code(name):
    _, file, text, fault = FAULTS[name]
    source = (ROOT / "autocf" / file).read_text()
    assert source.count(text) == 1
    compile(source.replace(text, fault), file, "exec")
