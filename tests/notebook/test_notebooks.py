"""The notebooks run, and their saved outputs are fit to publish."""

import json
import re
from pathlib import Path

import nbformat
import pytest

from tests.notebook.running import run

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def check_outputs(notebook):
    for cell in code_cells(notebook):
        raised = [output.ename for output in cell.outputs if output.output_type == "error"]
        assert raised == ["AutocfError"] * ("raises-exception" in cell.metadata.get("tags", ()))
    kinds = {kind for cell in code_cells(notebook) for output in cell.outputs for kind in output.get("data", ())}
    assert kinds & {"image/png", "image/svg+xml"}


@each_notebook
def test_runs_in_a_kernel(path):
    check_outputs(run(nbformat.read(path, as_version=4)))


@each_notebook
def test_is_saved_with_outputs_and_no_machine_paths(path):
    notebook = nbformat.read(path, as_version=4)
    check_outputs(notebook)
    assert [cell.execution_count for cell in code_cells(notebook)] == list(range(1, len(code_cells(notebook)) + 1))
    without_images = re.sub(r'"image/png": "[^"]*"', "", json.dumps(notebook))
    assert not re.findall(r"/(?:tmp|home|root|work|Users|usr)/|site-packages|ipykernel_", without_images)
