"""The programs of examples/, run small."""

import re
import runpy

import tensorflow as tf

from tests.dropin.comparing import ROOT, assert_same, python


def load(name):
    return runpy.run_path(ROOT / "examples" / f"{name}.py")


def test_adaptive_depth():
    example = load("adaptive_depth")
    model, scores = example["main"](["--epochs", "3"])
    assert scores["accuracy"] > 0.9
    points, _ = example["spirals"](16, 2)
    assert_same(model(points), model.predict(points, verbose=0), 1e-4)


def test_beam_search(capsys):
    example = load("beam_search")
    decoder, loaded = example["main"]([])
    assert "wh -> while" in capsys.readouterr().out
    for prefix, most in (("", 12), ("la", 12), ("la", 2), ("q", 1)):
        arguments = tf.constant(example["encode"](prefix)), tf.constant(most)
        wanted = decoder.complete.python_function(*arguments)
        assert_same([wanted] * 2, [loaded.complete(*arguments), decoder.complete(*arguments)])


def test_early_stopping():
    eager, staged = (python("examples/early_stopping.py", *flags) for flags in (["--eager"], []))
    assert staged == eager and int(re.search(r"stopped after (\d+) of 200", staged)[1]) < 200
