"""Converts the code cells of a Jupyter notebook. Its other cells, outputs and metadata are kept."""

from __future__ import annotations

import re
from collections.abc import Callable

import nbformat

from autocf.frontend import nodes
from autocf.frontend.module import runtime_alias

# IPython's own syntax: `%magic`, `!command`, `name = !command`, `?name` and `name?`.
_MAGIC = re.compile(r"\s*([%!?]|[\w\s,.*()\[\]]+=\s*[%!]|[\w.*]+\?+\s*$)")
# The cell magics whose body is Python that runs in the notebook's namespace.
_PYTHON_BODY = {"time", "timeit", "capture", "prun", "debug"}
_DEFINES_FUNCTION = re.compile(r"\b(def|lambda)\b")


def convert_notebook(text: str, name: str, convert: Callable[[str, str, str], str]) -> str:
    """`convert(source, filename, alias)` converts one cell. Each cell that changes imports the runtime itself."""
    notebook = _read(text)
    cells = _python_cells(notebook)
    # The cells share their globals, so a name that one of them uses is taken in all.
    alias, changed = runtime_alias("\n".join(cell.source for cell in cells.values())), False
    for number, cell in cells.items():
        if _DEFINES_FUNCTION.search(cell.source):
            filename = f"{name}, cell {number}"
            header, body = _split_header(cell.source)
            source, magics = _without_magics("\n" * header.count("\n") + body, filename)
            converted = convert(source, filename, alias)
            if converted != source:
                for placeholder, magic in magics.items():
                    converted = converted.replace(placeholder, magic)
                cell.source, changed = header + converted[header.count("\n") :], True
    return f"{nbformat.v4.writes(notebook)}\n" if changed else text


def python_of(text: str, name: str) -> str:
    """The cells that define a function, as one module."""
    sources = (cell.source for cell in _python_cells(_read(text)).values() if _DEFINES_FUNCTION.search(cell.source))
    return "\n".join(_without_magics(_split_header(source)[1], name)[0] for source in sources)


def _read(text: str) -> nbformat.NotebookNode:
    try:
        # Unlike `nbformat.reads`, this invents no random ids for cells, so the output is the same on every run.
        notebook: nbformat.NotebookNode = nbformat.reader.reads(text)
    except (ValueError, TypeError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(f"not a notebook: {error.__cause__ or error}") from None
    if notebook.get("nbformat") != 4:
        raise ValueError("not a notebook of format 4; open it in Jupyter and save it again")
    language = notebook.metadata.get("kernelspec", {}).get("language", "python")
    if not language.lower().startswith("python"):
        raise ValueError(f"its cells are in {language}, not in Python")
    return notebook


def _python_cells(notebook: nbformat.NotebookNode) -> dict[int, nbformat.NotebookNode]:
    """By their position among all cells, from 1."""

    def is_python(source: str) -> bool:
        magic = re.match(r"\s*%%(\w+)", source)
        return magic is None or magic[1] in _PYTHON_BODY

    numbered = enumerate(notebook.cells, 1)
    return {n: cell for n, cell in numbered if cell.get("cell_type") == "code" and is_python(cell.get("source", "%%_"))}


def _split_header(source: str) -> tuple[str, str]:
    """The line of a cell magic, which must stay first, and the rest."""
    header = re.match(r"\s*%%.*\n?", source)
    return (header[0], source[header.end() :]) if header else ("", source)


def _without_magics(source: str, filename: str) -> tuple[str, dict[str, str]]:
    """Valid Python with the same line numbers, and the magic that each placeholder in it stands for.

    Only a line that the parser rejects is taken for a magic, so `%` inside a string or an expression is safe.
    """
    lines, magics = source.split("\n"), dict[str, str]()
    while True:
        try:
            nodes.parse("\n".join(lines), filename)
            return "\n".join(lines), magics
        except SyntaxError as error:
            first = last = min(error.lineno or 1, len(lines)) - 1
            if not _MAGIC.match(line := lines[first]):
                raise
        while lines[last].endswith("\\") and last + 1 < len(lines):
            last += 1
        # A magic reads its caller's variables. So does `locals()`, which keeps the function around it as written.
        margin, placeholder = line[: len(line) - len(line.lstrip())], f"locals().autocf_magic_{first}_"
        magics[placeholder + "\n" * (last - first)] = "\n".join(lines[first : last + 1]).lstrip()
        lines[first : last + 1] = [margin + placeholder] + [""] * (last - first)
