"""`autocf explain`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autocf
from autocf import cli

MODEL = """\
import tensorflow as tf

print("imported")


def clip(x, limit=1.0):
    return limit if tf.reduce_max(x) > limit else 0.0


def refused(x):
    return x.numpy().tobytes()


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
    assert status == 0 and out.startswith("clip(float32[None, 3], limit=2.5): 1 staged") and "imported" in err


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


NETS = """\
import keras
import tensorflow as tf

from ..limits import LIMIT


class Halve(keras.layers.Layer):
    def __init__(self, limit=LIMIT):
        super().__init__()
        self.limit = limit

    def call(self, x):
        while tf.reduce_max(x) > self.limit:
            x = x / 2
        return x


class Sized:
    def __init__(self, options):
        self.size = options["size"]

    def fits(self, x):
        return x if x < self.size else -x

    @staticmethod
    def sign(x):
        return 1 if x > 0 else -1


def first(batch, /, *, scale=1):
    return batch["x"][0] if tf.size(batch["x"]) else scale


def build():
    return keras.Sequential([keras.layers.Dense(2), Halve()])
"""


@pytest.fixture(params=["package", "namespace"])
def package(request, tmp_path):
    (tmp_path / "shop/parts").mkdir(parents=True)
    (tmp_path / "shop/limits.py").write_text("import tensorflow\nLIMIT = 1.0\n")
    (tmp_path / "shop/parts/nets.py").write_text(NETS)
    for folder in ("shop", "shop/parts") * (request.param == "package"):
        (tmp_path / folder / "__init__.py").write_text("import tensorflow\n")
    np.save(tmp_path / "my x.npy", np.ones((2, 3), "float32"))
    np.savez(tmp_path / "batch.npz", x=np.arange(3), y=np.ones(2, "float32"))
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("place", "words", "shown"),
    [
        ("shop/parts/nets.py", ["Halve", "my x.npy"], "Halve.call(float32[2, 3]): 1 staged\n\nHalve.call, in nets.py"),
        ("shop.parts.nets", ["Halve(4.0).call", "batch.npz:y"], "Halve.call(float32[2])"),
        ("shop.parts.nets", ["build()", "float32[?,3]"], "Halve.call, in nets.py\n    13  while"),
        ("shop/parts/nets.py", ["Sized({'size': 2}).fits", "int32[]"], "Sized.fits(int32[])"),
        ("shop.parts.nets", ["Sized.sign", "x=tf.int64"], "Sized.sign(x=int64[])"),
        ("shop.parts.nets", ["first", "batch.npz"], "first({'x': int64[3], 'y': float32[2]}"),
        ("shop.parts.nets", ["first", "{'x': int32[?], 'y?': [batch.npz:y, 'a.npy']}"], "'y?': [float32[2], 'a.npy']}"),
    ],
)
def test_what_people_have(explain, package, place, words, shown):
    status, out, err = explain(*words, file=place)
    assert status == 0 and shown in out, err


def test_check_names_the_class_and_the_line(explain, capsys):
    Path("crop.py").write_text("class Crop:\n    def __call__(self, x, n):\n        y = x + 1\n        return y[:n]\n")
    assert cli.main(["check", "crop.py:Crop", "float32[4]", "int32"]) == 0
    out = capsys.readouterr().out
    assert "crop.py:4: this line gives a size" in out and "\nCrop.__call__ has no obstacle" in out


def test_a_class_that_needs_arguments_says_how_to_give_them(explain, package):
    status, _, err = explain("Sized.fits", "int32", file="shop.parts.nets")
    assert status == 2 and "missing a required argument: 'options'; write its arguments after the name" in err


MISTAKES = {
    "shop.parts.nest:first": "there is no file or module shop.parts.nest",
    "shop.parts.nets": "name a file and a function",
    "shop.parts.nets:frist int32": "did you mean 'first'?",
    "shop/parts/nets.py:first": "missing a required argument: 'batch'",
    "shop.parts.nets:first int32 size=1": "unexpected keyword argument 'size'",
    "shop.parts.nets:first flaot32[3]": "did you mean float32?",
    "shop.parts.nets:first [int32[-1]]": "neither a tensor's type",
    "shop.parts.nets:first gone.npy": "gone.npy: No such file",
    "shop.parts.nets:first batch.npz:z": "has no array 'z'; it holds x, y",
    "shop.parts.nets:first text.npy": "text.npy is not a NumPy file",
}


def test_mistakes_are_reported_before_tensorflow_is_imported(package, tmp_path, monkeypatch):
    (tmp_path / "text.npy").write_text("1, 2, 3")
    monkeypatch.setenv("PYTHONPATH", str(Path(autocf.__file__).parents[1]))
    script = f"""
import sys
from autocf.cli import main
for words in {list(MISTAKES)}:
    try:
        main(["check", *words.split()])
    except SystemExit as stop:
        print(stop.code, "tensorflow" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "2 False\n" * len(MISTAKES), done.stderr
    assert all(message in line for message, line in zip(MISTAKES.values(), done.stderr.splitlines(), strict=True))


def test_without_graphviz_only_the_drawing_is_missing(explain, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    status, _, err = explain("clip", "float32", "-o", "graph.svg")
    assert status == 2 and "pip install pygraphviz" in err
    assert explain("clip", "float32", "-o", "report.html")[0] == 0
    page = (tmp_path / "report.html").read_text()
    assert "pip install pygraphviz" in page and "tf.reduce_max(x) &gt; limit" in page


def test_source_cannot_control_the_terminal(explain, tmp_path):
    (tmp_path / "loud.py").write_text(
        "def f(x):\n    if x > 0:  # \033[2J\n        return x.numpy().tobytes()  # \a\n    return x\n"
    )
    assert r"# \x1b[2J" in explain("f", "-1", file="loud.py")[1]
    assert r"# \x07" in explain("f", "int32", file="loud.py")[2]
