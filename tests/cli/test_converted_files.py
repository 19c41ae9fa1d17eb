"""What `autocf convert` writes stages with no decorator."""

import runpy

import pytest
import tensorflow as tf

from autocf.cli import main

SOURCE = """
magnitude = lambda x: x if x > 0 else -x

def halved(x):
    while magnitude(x) > 1:
        if x == 3:
            return x * 100
        x = x / 2
    return x

def countdown(x, times=3):
    if times == 0:
        return x
    return 1 + countdown(x - 1 if x > 0 else x, times - 1)
"""


@pytest.mark.parametrize("name", ["magnitude", "halved", "countdown"])
def test_one_graph_answers_as_the_original(tmp_path, name):
    source, target = tmp_path / "original.py", tmp_path / "converted.py"
    source.write_text(SOURCE)
    assert main(["convert", str(source), "-o", str(target)]) == 0
    original, converted = (runpy.run_path(str(path))[name] for path in (source, target))
    graph = tf.function(converted, autograph=False).get_concrete_function(tf.TensorSpec([]))
    for x in (-5.0, 0.5, 12.0):
        assert float(graph(tf.constant(x))) == original(x)
