import pytest

from tests.random_programs.judge import judge
from tests.random_programs.planted import FAULTS, ROOT
from tests.random_programs.search import BATCHES, Tally, search
from tests.random_programs.settings import SETTINGS

# For the kinds that are slow: how many programs to draw, and of how many statements.
_SMALLER = {"data": (6, 4), "data-convert": (6, 4), "xla": (12, 6), **dict.fromkeys(SETTINGS, (12, 9))}


@pytest.mark.parametrize("batch", BATCHES)
def test_random_programs_answer_as_eager(batch):
    count, statements = _SMALLER.get(batch, (20, 9))
    search(list(BATCHES).index(batch), count, batch, tally := Tally(), statements=statements)
    assert len(tally.sources) >= count // 4
    assert len(tally.refusals) <= 1, tally.refusals


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_still_fits_the_code(name):
    _, file, text, fault = FAULTS[name]
    source = (ROOT / "autocf" / file).read_text()
    assert source.count(text) == 1
    compile(source.replace(text, fault), file, "exec")


def test_the_sides_of_a_branch_may_keep_different_types_for_the_gradient():
    source = """\
def program(x, n, xs, flag):
    b, k, maybe = x * 0.5 + 1, 1, None
    if flag:
        maybe = weight * x
    elif tf.maximum(x + 0.0, x) <= 1:
        if n % 2 == 0:
            b -= x
        else:
            b, k = x, 0
        weight.assign(tf.stop_gradient(x))
    return b * 3 + k * 4 + (7 if maybe is None else maybe), n, k, xs
"""
    assert judge(source, "xla", gradients=True) is None


@pytest.mark.parametrize("mode", ["convert", "function"])
def test_the_gradients_of_a_list_that_several_branches_read_add_up(mode):
    source = """\
def program(x, n, xs, flag):
    a = x
    b = x * 0.5 + 1
    k = 1
    v = xs
    items = [x]
    box = Box(x)
    ref = box
    try:
        items += [x + each for each in xs if each > 0]
        try:
            a = items[len(v)] + 6 // sum(1 for each in xs if each < (weight * x))
        except (IndexError, ZeroDivisionError):
            pass
        if 0 < (tally + 0) <= k:
            if items:
                items[0] = (items[-1] if items else (weight * x))
        else:
            a += b
        assert x > 0 or bool(items)
    except Exception:
        ref = Box((tf.reduce_sum(v) + ref.capped))
    return x + a * 2 + b * 3, n
"""
    assert judge(source, mode, gradients=True) is None
