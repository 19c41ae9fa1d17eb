"""Runs notebooks in a real kernel. `python -m tests.notebook.running FILE ...` also saves their outputs."""

import sys
import tempfile

import nbformat
from nbclient import NotebookClient


def run(notebook):
    """In an empty folder. TensorFlow's log is left out, as it differs from machine to machine."""
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, timeout=180, record_timing=False, coalesce_streams=True).execute(cwd=folder)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook


if __name__ == "__main__":
    for path in sys.argv[1:]:
        nbformat.write(run(nbformat.read(path, as_version=4)), path)
        print(path)
