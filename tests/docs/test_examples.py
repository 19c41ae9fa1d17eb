"""Runs every ```python block of README.md and docs/*.md.

The blocks of one page run in order, in an empty folder, as one module named `example.py` whose source autocf can find.
Lines are counted from the top of each block.

- `f(x)  # raises ValueError`: that top-level statement must raise the class, named without its module.
- `f(x)  # refused: no-source`: it must raise `AutocfError` with that name. The block then goes on.
- A line `<!-- output -->` before a ```text block: that text must be what the last Python block printed, with the
  messages of its expected errors. `...` stands for anything, and runs of white space are equal.
- A line `<!-- file: model.py -->` before a ```python block: it is saved under that name, and then imported.
- A line `<!-- run -->` before a ```sh block: its `autocf ...` commands are run, and count as the last block.
- The ```ipython blocks of a page are the cells of one notebook, which runs in a kernel of its own.
"""

import ast
import contextlib
import doctest
import importlib
import io
import linecache
import re
import shlex
import sys
import textwrap
import types
from pathlib import Path

import nbformat
import pytest

from autocf import AutocfError, cli
from tests.notebook import running

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(
    r"^(?: *<!-- (?P<mark>[^\n]*?) -->\s*\n)?( *)```(?P<language>\w*)[^\n]*\n(?P<body>.*?)^\2```", re.M | re.S
)
EXPECTED = re.compile(r"# (?:raises (?P<kind>\w+)|refused: (?P<name>[\w-]+))")


def run_statement(statement, lines, filename, namespace):
    code = compile(ast.Module([statement], []), filename, "exec")
    expected = EXPECTED.search(lines[statement.lineno - 1] + lines[statement.end_lineno - 1])
    if not expected or isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        exec(code, namespace)
        return
    with pytest.raises(AutocfError if expected["name"] else Exception) as caught:
        exec(code, namespace)
    if expected["name"]:
        assert caught.value.name == expected["name"], str(caught.value)
    else:
        assert expected["kind"] in [kind.__name__ for kind in caught.type.__mro__], repr(caught.value)
    print(caught.value, *getattr(caught.value, "__notes__", ()), sep="\n")


def run_block(source, filename, namespace):
    lines = source.splitlines(keepends=True)
    linecache.cache[filename] = (len(source), None, lines, filename)
    for statement in ast.parse(source, filename).body:
        run_statement(statement, lines, filename, namespace)


def run_commands(script):
    commands = [shlex.split(line, comments=True) for line in script.splitlines() if line.startswith("autocf ")]
    assert commands, "no autocf command to run"
    for command in commands:
        assert cli.main(command[1:]) == 0


def run_page(text, folder, monkeypatch):
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(folder)
    printed = io.StringIO()
    if cells := [fence["body"] for fence in FENCE.finditer(text) if fence["language"] == "ipython"]:
        running.run(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))))
    for fence in FENCE.finditer(text):
        mark, body = fence["mark"] or "", textwrap.dedent(fence["body"])
        line = text.count("\n", 0, fence.start("body"))
        if mark == "output":
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            shown = printed.getvalue()
            assert doctest.OutputChecker().check_output(body, shown, flags), f"line {line}: it printed\n{shown}"
        elif mark == "run" or fence["language"] == "python":
            with contextlib.redirect_stdout(printed := io.StringIO()):
                if mark == "run":
                    run_commands(body)
                elif mark.startswith("file: "):
                    (saved := folder / mark.removeprefix("file: ")).write_text(body)
                    importlib.invalidate_caches()
                    monkeypatch.delitem(sys.modules, saved.stem, raising=False)
                    importlib.import_module(saved.stem)
                else:
                    run_block(body, str(folder / f"line-{line}" / "example.py"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    run_page(page.read_text(encoding="utf-8"), tmp_path, monkeypatch)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nint('1')  # raises ValueError\n```",
        "```python\nint('a')  # raises KeyError\n```",
        "```python\nprint(1)\n```\n\n<!-- output -->\n```text\n2\n```",
        "- A list item:\n\n  ```python\n  assert False\n  ```",
    ],
)
def test_a_wrong_page_fails(text, tmp_path, monkeypatch):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        run_page(text, tmp_path, monkeypatch)
