import pytest

from tests.random_programs.judge import MODES
from tests.random_programs.search import Tally, search


@pytest.mark.parametrize("mode", MODES)
def test_random_programs_answer_as_eager(mode):
    search(MODES.index(mode), 20, mode, tally := Tally())
    assert len(tally.sources) >= 15
    assert len(tally.refusals) <= 1, tally.refusals
