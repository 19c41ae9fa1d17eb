"""`%load_ext autocf` and `%%autocf`, in a real kernel."""

import re

import nbformat
import pytest
from nbclient import NotebookClient


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Runs a cell, and gives its outputs by kind."""
    notebook = nbformat.v4.new_notebook()
    client = NotebookClient(notebook, allow_errors=True, timeout=180)

    def run(source):
        notebook.cells.append(nbformat.v4.new_code_cell(source))
        shown = {}
        for output in client.execute_cell(notebook.cells[-1], len(notebook.cells) - 1).outputs:
            shown |= output.get("data", {})
            if output.output_type == "error":
                shown["error"] = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(output.traceback))
        return shown

    with client.setup_kernel(cwd=str(tmp_path_factory.mktemp("kernel"))):
        assert not run("import tensorflow as tf\nimport autocf\n%load_ext autocf")
        run("def staged(f, x):\n    return int(tf.function(f, autograph=False)(tf.constant(x)))")
        yield run


def test_the_cell_is_shown_converted_with_its_text_as_text(cell):
    shown = cell("%%autocf\ndef sign(x):\n    if x < 0:  # <b>bold</b>\n        return -1\n    return 1")
    assert "cf.if_(x < 0" in shown["text/plain"]
    assert "&lt;b&gt;bold" in shown["text/html"] and "<b>" not in shown["text/html"]
    assert cell("sign(5), staged(sign, -5)")["text/plain"] == "(1, -1)"


def test_a_cell_can_be_redefined(cell):
    for bound, expected in ((3, "3"), (5, "5"), (3, "3")):
        assert not cell(f"%%autocf -q\ndef clip(x):\n    return {bound} if x > {bound} else x")
        assert cell("staged(clip, 9)")["text/plain"] == expected


def test_classes_other_statements_and_a_last_expression(cell):
    source = """%%autocf --quiet --function
LIMIT = 4
%config InteractiveShell.cache_size = 500

class Clip:
    def __call__(self, x):
        return LIMIT if x > LIMIT else x

def halve(n):
    while n > LIMIT:
        n //= 2
    return n

staged(Clip(), 9), int(halve(tf.constant(24))), halve.experimental_get_tracing_count()"""
    assert cell(source) == {"text/plain": "(4, 3, 1)"}


@pytest.mark.parametrize("first", ["%%autocf -q -f\n", "\n@autocf.function"])
def test_a_refusal_points_into_the_cell(cell, first):
    cell(f"{first}\ndef read(x):\n    return x.numpy().tobytes()")
    error = cell("read(tf.constant(1))")["error"]
    assert re.match(r"AutocfError: Cell In\[\d+\], line [34]: ", error) and "return x.numpy().tobytes()" in error
    assert "ipykernel_" not in error and "site-packages" not in error


def test_an_ordinary_error_points_into_the_cell(cell):
    cell("%%autocf -q\n\ndef lookup(x):\n    if x > 0:\n        return None + 1\n    return x")
    error = cell("staged(lookup, 1)")["error"]
    assert re.search(r"Cell In\[\d+\], line 5", error) and "TypeError" in error


def test_bad_syntax_and_bad_options_define_nothing(cell):
    assert re.search(r"Cell In\[\d+\], line 3.*SyntaxError", cell("%%autocf\nmade = 1\ndef f(:")["error"], re.S)
    cell("%%autocf --fast\nmade = 1")
    assert cell("'made' in globals()")["text/plain"] == "False"


def test_explain_finds_the_source_of_a_magic_cell(cell):
    cell("%%autocf -q\ndef relu(x):\n    if x < 0:\n        x = 0 * x\n    return x")
    shown = cell("autocf.explain(relu, tf.TensorSpec([]))")
    assert "     3  if x < 0:\n        staged" in shown["text/plain"] and "<svg" in shown["text/html"]
