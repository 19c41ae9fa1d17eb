"""Asks Python's own compiler whether a module is valid, in time that is linear in its size."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator

# CPython interns code objects in one table for each compilation, and those of one name and shape share a hash.
# Thousands of branch functions would make that quadratic, so a module is compiled this many statements at a time.
_BATCH = 50


def check_compiles(module: ast.Module, filename: str) -> None:
    """Raises the `SyntaxError`s that parsing does not find, such as that of a stray `break`."""
    for batch in _batches(module.body):
        # A notebook's cell may `await` outside any function.
        compile(ast.Module(batch, []), filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def _batches(statements: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    batch: list[ast.stmt] = []
    for statement in statements:
        for part in _parts(statement):
            batch.append(part)
            if len(batch) == _BATCH or part is not statement:
                yield batch
                batch = []
    yield batch


def _parts(statement: ast.stmt) -> Iterator[ast.stmt]:
    """A long class, or a long block outside any function, as several that each hold a batch of its statements."""
    if not isinstance(statement, (ast.ClassDef, ast.If, ast.Try, ast.With)) or len(statement.body) <= _BATCH:
        yield statement
        return
    for batch in filter(None, _batches(statement.body)):
        part = copy.copy(statement)
        part.body = batch
        yield part
