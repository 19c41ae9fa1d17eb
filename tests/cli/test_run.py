"""`autocf run`, its survey and `pytest --autocf`, each in a process of its own."""

import gzip
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import autocf

FILES = {
    "shop/__init__.py": "",
    "shop/counting.py": """\
import tensorflow as tf


@tf.function
def count_positive(xs):
    found = []
    for x in xs:
        if x > 0:
            found.append(x)
    return len(found)


def largest_first(xs):
    seen = []
    for x in xs:
        seen.append(x)
    return xs[0] * len(seen)


@tf.function
def score(xs):
    return largest_first(xs) + 1
""",
    "shop/model.py": """\
import keras
import tensorflow as tf


class Clip(keras.layers.Layer):
    def compute_output_shape(self, shape):
        return shape

    def call(self, x):
        if tf.reduce_max(x) > 10:
            return x / 10
        return x


def build():
    layers = [keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones"), Clip()]
    return keras.Sequential(layers)
""",
    "shop/main.py": """\
import os
import sys

assert "tensorflow" not in sys.modules
import tensorflow as tf

from . import counting, model

xs = tf.constant([3, -1, 4])
print(__name__, sys.argv[1:], int(counting.count_positive(xs)), int(counting.score(xs)))
net, x = model.build(), tf.constant([[50.0], [20.0]])
net.compile("sgd", "mae", jit_compile=False)
try:
    print(net.predict(x, verbose=0).ravel().tolist(), net.fit(x, x, verbose=0).history["loss"])
except TypeError:
    print("Keras cannot trace Clip")
if "--more" in sys.argv:
    from . import more
    os.chdir("shop")
sys.exit(3)
""",
    "shop/more.py": """\
import atexit
import gzip
import itertools
import subprocess

import tensorflow as tf

log, packed = open("held.log", "w"), gzip.open("held.gz", "wt")
calls = 0
weight, scale, items = tf.Variable(1.0), 2.0, iter(tf.data.Dataset.range(5))
atexit.register(lambda: print("weight", float(weight)))


@tf.function
def noisy(x):
    print("tracing")
    log.write("once")
    with open("opened.log", "a") as file:
        file.write("once")
    weight.assign_add(x)
    return inner(x)


@tf.function
def inner(x):
    return -x if x < 0 else x


@tf.function
def compressing(x):
    packed.write("once")
    return x


@tf.function
def spawning(x):
    subprocess.run("echo once >> spawned.log", shell=True)
    return x


@tf.function
def saving(x):
    tf.io.write_file("saved.log", tf.strings.as_string(x * weight))


@tf.function
def reading():
    return next(items)


@tf.function
def drawing(x):
    return x + tf.random.normal([])


@tf.function
def scaled(x):
    return x * scale


@tf.function
def nearly(x):
    return x + 0.001 * tf.executing_eagerly()


class Local(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def __call__(self, xs):
        return xs * 2


def mapped(x, y):
    return x if x > y else y


@tf.function
def counting(x):
    global calls
    calls += 1
    return x * calls


def first(x):
    if x > 0:
        return next(SOURCE) + x
    return x


def second(x):
    if x > 0:
        x = x + next(SOURCE)  # <b>\x1b[2J
    return x


@tf.function
def refused(x):
    return first(x) + second(x)


SOURCE = itertools.repeat(1.0)
one = tf.constant(1.0)
for function in (noisy, compressing, spawning, saving, drawing, scaled, nearly, counting, refused):
    function(one)
reading()
tf.data.Dataset.zip(*[tf.data.Dataset.range(3)] * 2).map(mapped)
Local()([1, 2])
weight.assign(7.0)
scale = 3.0
atexit.register(packed.close)
""",
}


def command(folder, *words):
    environment = os.environ | {"PYTHONPATH": str(Path(autocf.__file__).parents[1])}
    return subprocess.run([sys.executable, *words], cwd=folder, env=environment, capture_output=True, text=True)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("surveyed"), FILES)
    words = "-m autocf run --survey -o report.json -o report.html -m shop.main --more".split()
    done = command(folder, *words)
    functions = json.loads((folder / "report.json").read_text())["functions"]
    return folder, done, {function["name"]: function for function in functions}


def test_the_survey_names_a_wrong_answer_and_its_line(survey):
    folder, done, functions = survey
    found = functions["count_positive"]
    assert (found["file"], found["line"], found["autocf"]) == (str(folder / "shop/counting.py"), 5, "staged")
    assert [found["autograph"][key] for key in ("verdict", "eager", "graph")] == ["differs", "2", "1"]
    assert "count_positive  (shop/counting.py:5)\n  AutoGraph  differs" in done.stderr
    helper = functions["largest_first"]
    assert (helper["line"], helper["called_by"], helper["autograph"]["verdict"]) == (13, "score", "differs")


def test_the_survey_judges_each_function(survey):
    verdicts = {name: (each["autograph"]["verdict"], each["autocf"]) for name, each in survey[2].items()}
    assert verdicts["Sequential.predict"] == ("fails", "staged")
    assert "at model.py:10," in survey[2]["Sequential.predict"]["autograph"]["detail"]
    assert verdicts["noisy"] == verdicts["inner"] == verdicts["Local.__call__"] == ("agrees", "staged")
    assert verdicts["nearly"] == ("close", "staged")
    assert verdicts["scaled"] == ("stale", "staged")
    assert {verdicts[name] for name in ("saving", "reading", "drawing", "mapped", "counting")} == {
        ("not checked", "staged")
    }
    assert verdicts["spawning"] == verdicts["compressing"] == ("not checked", "not checked")


def test_the_survey_goes_on_past_an_obstacle(survey):
    folder, done, functions = survey
    lines = FILES["shop/more.py"].split("\n")
    obstacles = [functions[name]["obstacles"][0] for name in ("refused", "second")]
    assert all(each["name"] and each["remedy"] for each in obstacles)
    assert [lines[each["line"] - 1].split()[0] for each in obstacles] == ["return", "x"]
    page = (folder / "report.html").read_text()
    assert "# &lt;b&gt;" in page and "\x1b" not in done.stderr


def test_the_survey_changes_no_result_and_repeats_no_effect(survey):
    folder, done, _ = survey
    assert (done.returncode, done.stdout) == (
        3,
        "__main__ ['--more'] 1 4\nKeras cannot trace Clip\ntracing\nweight 7.0\n",
    )
    written = [(folder / f"{name}.log").read_text().strip() for name in ("held", "opened", "spawned", "saved")]
    assert written == ["once", "once", "once", "2.000000"]
    assert gzip.decompress((folder / "held.gz").read_bytes()) == b"once"


def test_run_gives_eagers_results(tmp_path):
    done = command(write(tmp_path, FILES), "-m", "autocf", "run", "-m", "shop.main", "-o", "x")
    assert (done.returncode, done.stdout) == (3, "__main__ ['-o', 'x'] 2 10\n[5.0, 2.0] [31.5]\n"), done.stderr


SCRIPTS = {
    "tools/sibling.py": "NAME = 'sibling'",
    "tools/job.py": """\
        import atexit, pickle, sys
        import sibling
        class Kept: pass
        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Kept()))).__name__))
        print(__name__, __file__, sys.argv, sys.path[0], sibling.NAME, "tensorflow" in sys.modules)
        def fail():
            raise KeyError("mine")
        fail()
    """,
    "app/__main__.py": "import sys; print(__name__, sys.argv); sys.exit('the end')",
}


@pytest.mark.parametrize("options", [[], ["--survey"]])
@pytest.mark.parametrize("words", [["tools/job.py", "--survey", "--", "-m"], ["app", "1"], ["-m", "app", "-h"]])
def test_a_program_runs_as_under_python(tmp_path, options, words):
    write(tmp_path, SCRIPTS)
    plain, ours = command(tmp_path, *words), command(tmp_path, "-m", "autocf", "run", *options, *words)
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout)
    assert ours.stderr.partition("\nSurvey of")[0] == plain.stderr != ""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a script"),
        ("gone.py", "there is no file gone.py"),
        ("-o a.html app", "names the report of --survey"),
        ("--survey -o a.pdf app", "must end in .html, .json, .txt"),
        ("--survey -o gone/a.html app", "cannot be written"),
    ],
)
def test_wrong_arguments_stop_it_before_the_program_runs(tmp_path, words, message):
    done = command(write(tmp_path, SCRIPTS), "-m", "autocf", "run", *words.split())
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_the_pytest_option_reaches_what_a_conftest_imports(tmp_path):
    suite = {
        "conftest.py": "import shop.counting",
        "test_shop.py": """\
            import tensorflow as tf
            from shop.counting import count_positive
            def test_count():
                assert count_positive(tf.constant([3, -1, 4])) == 2
        """,
    }
    done = command(write(tmp_path, FILES | suite), "-m", "pytest", "-p", "autocf.pytest_plugin", "--autocf")
    assert done.returncode == 0 and "stands in for tf.function" in done.stdout, done.stdout
