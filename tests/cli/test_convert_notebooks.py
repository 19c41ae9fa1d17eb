"""`autocf convert` on notebooks. The converted cells are run in IPython."""

import json
from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from autocf.cli import main

CELLS = [
    "cf = 'mine'\n%env AUTOCF_UNUSED",
    "%xmode Plain\nwords = !echo one \\\n  two\ndef pick(x):\n    return x or (7\n  % 4)\n\npick?",
    "%%time\ndef timed(x):\n    if x:\n        return '''\n%d''' % x",
    "def shell(word):\n    if word:\n        said = !echo {word}\n        return said",
    "%%writefile made.py\ndef kept(x):\n    return x or 1\n",
    "import asyncio\nawait asyncio.sleep(0)\nlast = lambda x: x or 9",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AUTOCF_UNUSED", "1")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    Path("src").mkdir()


def save(*sources, **metadata):
    shown = [new_output("stream", text="an old output")]
    cells = [new_markdown_cell("def f(x): é"), *(new_code_cell(source, outputs=shown) for source in sources)]
    nbformat.write(new_notebook(cells=cells, metadata=metadata), "src/a.ipynb")


def test_the_converted_cells_run():
    save(*CELLS)
    assert main(["convert", "src", "-o", "out"]) == main(["convert", "src", "-o", "out", "--check"]) == 0
    before, after = (nbformat.read(f"{name}/a.ipynb", 4) for name in ("src", "out"))
    assert ["cf_.run(" in cell.source for cell in after.cells[1:]] == [False, True, True, False, False, True]
    assert [{**cell, "source": ""} for cell in after.cells] == [{**cell, "source": ""} for cell in before.cells]
    shell = InteractiveShell()
    for cell in after.cells[1:]:
        shell.run_cell(cell.source).raise_error()
    results = shell.ev("cf, words, pick(0), timed(2), shell('hi'), last(0)")
    assert results == ("mine", ["one two"], 3, "\n2", ["hi"], 9)
    assert Path("made.py").read_text() == CELLS[4].partition("\n")[2]
    assert main(["convert", "out", "--check"]) == 0


def test_only_names_a_function_of_a_cell():
    save(*CELLS)
    assert main(["convert", "src/a.ipynb", "--only", "timed", "-i"]) == 0
    assert Path("src/a.ipynb").read_text("utf-8").count(".run(body)") == 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: save("x = 1", "%%time\ndef f(:\n    pass"), "src/a.ipynb, cell 3:2:7: invalid syntax"),
        (lambda: save("x <- 1", kernelspec={"language": "R", "name": "ir", "display_name": "R"}), "cells are in R"),
        (lambda: Path("src/a.ipynb").write_text('{"cells": ['), "not a notebook: Expecting value"),
        (lambda: Path("src/a.ipynb").write_text("[1]"), "not a notebook"),
        (lambda: Path("src/a.ipynb").write_text(json.dumps({"nbformat": 4})), "not a notebook"),
    ],
)
def test_a_bad_notebook_is_named(capsys, damage, message):
    damage()
    assert main(["convert", "src", "-o", "out"]) == 1
    assert message in capsys.readouterr().err and not Path("out").exists()
