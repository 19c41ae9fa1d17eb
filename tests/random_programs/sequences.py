"""Programs that keep state in Python, and sequences of calls between which that state is changed."""

import random

from hypothesis import strategies as st

import autocf
from tests.random_programs import grammar
from tests.random_programs.grammar import PIECES, READINGS, RESIZING, RESULT
from tests.random_programs.judge import INPUTS, is_the_programs_own, load
from tests.support import agrees, attempt

__all__ = ["COMPOUND", "EXPRESSIONS", "PIECES", "READINGS", "RESIZING", "RESULT", "SIMPLE", "VARIABLES"]

HEADER = """\
import copy
import random

import numpy as np

SCALE = 1
SETTINGS = {'rate': 0.5}


class Model:
    offset = 1

    def __init__(self):
        self.steps, self.training, self.best, self.history = 0, True, None, []
        self.box, self.other, self.items = Box(tf.constant(1.0)), Box(tf.constant(-1.0)), [tf.constant(2.0)]
        self.table = {'p': tf.constant(0.5), 'q': 0}
        self.log, self.scales = {}, np.ones(2, np.float32)


def rescale(value):
    global SCALE
    SCALE = value


def counter(count=0):
    def tick():
        nonlocal count
        count += 1
        return count

    return tick


def activation(value):
    return value * 0.5


def state():
    boxes = [vars(each) for each in (model.box, model.other)]
    fields = {name: value for name, value in vars(model).items() if type(value) is not Box}
    return [fields, boxes, SCALE, SETTINGS, tick.__closure__[0].cell_contents, generator.getstate()[1][-1]]


model, tick, generator = Model(), counter(), random.Random(0)


"""

VARIABLES = grammar.VARIABLES | {
    "k": "k = SCALE + generator.randrange(3)",
    "total": "total = SETTINGS['rate']",
    "maybe": "maybe = model.best",
    "items": "items = model.items",
    "box": "box = model.box",
    "other": "other = model.other",
    "table": "table = model.table",
}
_READS = {
    "float": ["activation(x)", "(x * SETTINGS['rate'])", "(x * model.scales[0])"],
    "number": ["SCALE", "model.steps", "model.offset", "tick()", "len(model.log)", "model.log.get(2, 1)"],
    "test": ["model.training", "model.steps % 2 == 0", "box is other"],
}
EXPRESSIONS = {
    kind: (leaves + _READS.get(kind, []), branches) for kind, (leaves, branches) in grammar.EXPRESSIONS.items()
}
SIMPLE = grammar.SIMPLE + 3 * [
    "model.steps += 1",
    "model.history.append(<float>)",
    "model.best = <float>",
    "model.training = not model.training",
    "rescale(<number> % 5)",
    "SETTINGS['rate'] += 0.5",
    "table.pop('r', None)",
    "box.value += <float>",
    "model.log[len(model.log)] = model.steps",
]
COMPOUND = grammar.COMPOUND

# What the caller does between two calls. `number` is a small int.
CHANGES = [
    "SCALE = number",
    "SETTINGS['rate'] = number * 0.5",
    "SETTINGS = {'rate': 2.0}",
    "model.steps = number",
    "Model.offset = number",
    "model.offset = number",
    "model.training = not model.training",
    "model.best = None",
    "model.best = tf.constant(number * 0.5)",
    "model.history.clear()",
    "model.items.append(tf.constant(number * 0.5))",
    "model.items = [tf.constant(1.0)]",
    "model.box.value = tf.constant(number * 0.5)",
    "model.box.count = number",
    "model.other = model.box",
    "model.box, model.other = model.other, Box(tf.constant(1.0))",
    "model.table['r'] = tf.constant(1.0)",
    "model.table['q'] = number",
    "model.log[number] = number",
    "model.scales[0] = number * 0.5",
    "model = Model()",
    "tick = counter(number)",
    "activation = abs",
    "generator.seed(number)",
]
# Two equal objects become one, so that only a check of aliases can tell.
_SPLIT_OR_MERGE = "model.other = copy.copy(model.box) if model.other is model.box else model.box"
_ALIKE = [values for values in INPUTS if len(values[2]) == 3]


@st.composite
def calls(draw, count=5):
    """For each call: the statements that precede it, and its arguments."""
    chance = random.Random(draw(st.integers(0, 2**32)))
    # A value is promoted only if it keeps changing.
    habits = chance.sample(CHANGES, chance.choice([0, 3])) + chance.choice([[], [_SPLIT_OR_MERGE]])
    return [
        (
            [
                f"number = {chance.randrange(5)}; {each}"
                for each in habits + chance.sample(CHANGES, chance.choice([0, 0, 2, 5]))
            ],
            chance.choice(_ALIKE * 3 + INPUTS),
        )
        for _ in range(count)
    ]


def is_same_state(want, got):
    """Unlike a result, state keeps its Python types and the order of its keys."""
    if type(want) is not type(got):
        return False
    if isinstance(want, dict):
        return list(want) == list(got) and is_same_state([*want.values()], [*got.values()])
    if isinstance(want, list):
        return len(want) == len(got) and all(map(is_same_state, want, got))
    return agrees(want, got)


def judge(source, sequence, optimises=True):
    """Gives None if every call answers, and leaves the state, as in eager. Gives the reason if one is refused."""
    eager, staged = (load(grammar.HEADER + HEADER + source) for _ in range(2))
    function = autocf.function(staged.program, passes=None if optimises else "-optimize")
    for number, (changes, values) in enumerate(sequence):
        for module in (eager, staged):
            exec("\n".join(changes), vars(module))
        want, got = attempt(eager.program, values), attempt(function, values)
        if isinstance(got, autocf.AutocfError):
            assert f"{staged.__name__}.py:" in str(got), f"the refusal has no location: {got}"
            return str(got)
        if isinstance(got, Exception) and not agrees(want, got) and is_the_programs_own(got):
            return f"raised while tracing: {got!r}"
        context = f"call {number} of {sequence}"
        assert agrees(want, got), f"{context}: eager gives {want!r}, autocf {got!r}"
        left, right = ([*each.state(), each.weight.value(), each.tally.value()] for each in (eager, staged))
        assert is_same_state(left, right), f"{context}: eager leaves {left!r}, autocf {right!r}"
    return None
