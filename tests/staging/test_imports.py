"""The heap sees a module that a branch reaches only by importing it."""

import importlib
import sys

import pytest
import tensorflow as tf

import autocf

USER = """
def counted(x):
    from tally import books
    books.LOG.clear()
    if x > 0:
        record()
    count = len(books.LOG)
    books.LOG.clear()
    return count


def record():
    {statement}
"""


@pytest.mark.parametrize(
    "statement",
    [
        "import tally.books; tally.books.add()",
        "from tally.books import add; add()",
        "from . import books; books.LOG.append(1)",
        "from .books import add; add()",
    ],
)
def test_an_import_in_a_branch(statement, tmp_path, monkeypatch):
    (package := tmp_path / "tally").mkdir()
    (package / "__init__.py").touch()
    (package / "books.py").write_text("LOG = []\n\n\ndef add():\n    LOG.append(1)\n")
    (package / "user.py").write_text(USER.format(statement=statement))
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("tally", "tally.books", "tally.user"):
        sys.modules.pop(name, None)
    counted = autocf.function(importlib.import_module("tally.user").counted)

    assert [counted(tf.constant(x)) for x in (1.0, -1.0)] == [1, 0]
