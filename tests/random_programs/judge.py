"""Compares one program with eager: values, dtypes, error classes, final variables and gradients."""

import itertools
import linecache
import sys
import traceback
import types

import numpy as np
import tensorflow as tf

import autocf
from tests.random_programs.grammar import HEADER
from tests.random_programs.settings import SETTINGS
from tests.support import STAGERS, agrees, attempt, traced

MODES = [*STAGERS, *SETTINGS]
INPUTS = [
    (np.float32(x), np.int32(n), np.array(xs, np.float32), np.bool_(flag))
    for x, n, xs, flag in [
        (0.5, 3, [1, -2, 0.5], True),
        (-1, 2, [-1, 3, 2], False),
        (2, 0, [], False),
        (1, 1, [0.25], True),
        (-2, 4, [4, 0, -0.5], True),
        (0, 2, [2], False),
    ]
]
_numbers = itertools.count()


def load(text):
    name = f"random_{next(_numbers)}"
    module = sys.modules[name] = types.ModuleType(name)
    linecache.cache[f"{name}.py"] = len(text), None, text.splitlines(keepends=True), f"{name}.py"
    try:
        exec(compile(text, f"{name}.py", "exec"), vars(module))
    finally:
        del sys.modules[name]
    return module


def observed(function, module, values, run=attempt):
    module.weight.assign(0.5)
    module.tally.assign(0)
    return run(function, values), module.weight.value(), module.tally.value()


def with_gradients(function, module):
    def differentiated(x, n, xs, flag):
        with tf.GradientTape() as tape:
            tape.watch([x, xs])
            result = function(x, n, xs, flag)
        if result is None:
            # In someone else's graph, this is the result of a program that raises on every path.
            return x
        found = tape.gradient(result[0], [x, xs, module.weight], unconnected_gradients="zero")
        return result, tuple(map(tf.convert_to_tensor, found))

    return differentiated


def on_plain_values(function, values):
    x, n, xs, flag = values
    try:
        return function(float(x), int(n), xs, bool(flag))
    except Exception as error:
        return error


def compare(want, got, context):
    assert agrees(want, got), f"{context}: eager gives {want!r}, autocf {got!r} {getattr(got[0], 'message', '')[-600:]}"


def judge(source, mode, gradients=False):
    """Gives None if the program answers as in eager, and the reason if it is refused. Anything else is raised."""
    eager, converted = load(HEADER + source), load(autocf.to_source(HEADER + source))
    for values in INPUTS:
        want, got = (observed(each.program, each, values, on_plain_values) for each in (eager, converted))
        compare(want, got, f"on plain values {values}")

    def variant(function, module):
        return with_gradients(function, module) if gradients or mode in SETTINGS else function

    wanted = [observed(variant(eager.program, eager), eager, values) for values in INPUTS]
    module = converted if mode == "source" else load(HEADER + source)
    # The optimiser sees a gradient only if the tape is inside the function. The others have theirs outside.
    tape_is_inside = mode in ("xla", "function")
    function = variant(module.program, module) if tape_is_inside else module.program
    try:
        staged = traced(function, INPUTS, "function" if mode in SETTINGS else mode)
    except autocf.AutocfError as refusal:
        assert f"{module.__name__}.py:" in str(refusal), f"the refusal has no location: {refusal}"
        return str(refusal)
    except Exception as error:
        if all(agrees(want[0], error) for want in wanted):
            return None
        if not is_the_programs_own(error):
            raise
        return f"raised while tracing: {error!r}"
    if mode in SETTINGS:
        staged = SETTINGS[mode](staged, lambda function: with_gradients(function, module), module)
    elif not tape_is_inside:
        staged = variant(staged, module)
    for values, want in zip(INPUTS, wanted, strict=True):
        got = observed(staged, module, values)
        if isinstance(got[0], autocf.AutocfError):
            return f"at run time: {got[0]}"
        compare(want, got, f"{mode} on {values}")
    return None


def is_the_programs_own(error):
    """Whether Python raised it at the program's line on plain values, in a branch that no input need reach."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return last.filename.startswith("random_") and isinstance(error, IndexError | ZeroDivisionError)
