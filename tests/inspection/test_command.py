"""`autocf explain`."""

import sys

import pytest

import autocf
from autocf import cli

MODEL = """\
import tensorflow as tf

print("imported")


def clip(x, limit=1.0):
    return limit if tf.reduce_max(x) > limit else 0.0


def refused(x):
    return x.numpy()


def broken(x):
    return {}["missing"]


class Model:
    @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
    def step(self, n):
        while n > 1:
            n //= 2
        return n


model = Model()
"""


@pytest.fixture
def explain(tmp_path, monkeypatch, capsys):
    """Gives the status, the output and the complaints."""
    (tmp_path / "my model.py").write_text(MODEL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(name, *words, file="my model.py"):
        try:
            status = cli.main(["explain", f"{file}:{name}", *words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_types_and_literals_are_arguments(explain):
    status, out, err = explain("clip", "float32[?, 3]", "limit=2.5")
    assert status == 0 and out.startswith("clip(float32[None, 3], 2.5): 1 staged") and "imported" in err


def test_a_method_with_a_signature_written_to_files(explain, tmp_path):
    assert explain("model.step", "-o", "report.html", "--tensorboard", "logs")[:2] == (0, "")
    assert "while n &gt; 1:" in (tmp_path / "report.html").read_text()
    assert list((tmp_path / "logs").glob("events.*"))


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["clpi"], 2, "did you mean 'clip'?"),
        (["Model"], 2, "is not a function"),
        (["clip"], 2, "missing a required argument: 'x'"),
        (["clip", "float32[a]"], 2, "neither a tensor's type"),
        (["clip", "float32", "-o", "a.pdf"], 2, "must end in"),
        (["clip", "float32", "-o", "gone/a.html"], 1, "No such file"),
        (["refused", "float32"], 1, "my model.py:11"),
        (["broken", "float32"], 1, "KeyError: 'missing'"),
    ],
)
def test_failures_name_their_cause(explain, words, status, message):
    found, out, err = explain(*words)
    assert (found, out) == (status, "") and message in err and "site-packages" not in err


def test_a_missing_or_broken_file(explain, tmp_path):
    (tmp_path / "unfinished.py").write_text("def f(:\n")
    assert "there is no file gone.py" in explain("f", file="gone.py")[2]
    assert "SyntaxError" in explain("f", file="unfinished.py")[2]


def test_a_missing_tensorflow_is_named(explain, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    monkeypatch.delitem(vars(autocf), "verify", raising=False)
    assert "pip install tensorflow" in explain("clip", "float32")[2]
    with pytest.raises(ModuleNotFoundError, match="pip install tensorflow"):
        autocf.verify(abs, 1)
