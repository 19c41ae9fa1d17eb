"""The IPython extension: `%load_ext autocf`, and then `%%autocf` at the top of a cell."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from types import FunctionType

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic_arguments import MagicArgumentParser
from IPython.display import display

from autocf.api.convert import convert
from autocf.errors import AutocfError
from autocf.errors.printable import printable
from autocf.frontend.module import convert_text
from autocf.inspection import page


@dataclass
class Conversion:
    source: str
    converted: str

    def __repr__(self) -> str:
        return printable(self.converted.strip("\n"))

    def _repr_html_(self) -> str:
        return page.for_notebook(page.conversion(self.source, repr(self), first_line=2), repr(self))


_OPTIONS = MagicArgumentParser("%%autocf")
_OPTIONS.add_argument("-f", "--function", action="store_true", help="make each function an autocf.function")
_OPTIONS.add_argument("-q", "--quiet", action="store_true", help="do not show the conversion")


def _run_cell(shell: InteractiveShell, line: str, cell: str) -> object:
    options = _OPTIONS.parse_argstring(line)
    # The first line stands for the magic's own, so that lines have the numbers that the editor shows.
    source = f"# %%autocf\n{_keeping_lines(shell, cell)}"
    name = shell.compile.cache(source, shell.execution_count - 1, raw_code=f"%%autocf {line}\n{cell}")
    statements = shell.compile.ast_parse(source, name).body
    if not options.quiet:
        display(Conversion(cell, convert_text(source, name).replace("# %%autocf\n", "", 1)))
    for statement in statements:
        if statement is statements[-1] and isinstance(statement, ast.Expr):
            return eval(shell.compile(ast.Expression(statement.value), name, "eval"), shell.user_ns)
        exec(shell.compile(ast.Module([statement], []), name, "exec"), shell.user_ns)
        if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
            shell.user_ns[statement.name] = _converted(shell.user_ns[statement.name], options.function)
    return None


def _keeping_lines(shell: InteractiveShell, cell: str) -> str:
    """IPython turns its own syntax into Python, and drops the blank lines at the top."""
    return "\n" * cell[: len(cell) - len(cell.lstrip())].count("\n") + str(shell.transform_cell(cell))


def _converted(defined: object, as_function: bool) -> object:
    """What a decorator has made into something else, such as an `autocf.function`, stays as it is."""
    if isinstance(defined, FunctionType) and as_function:
        from autocf.api.function import function  # Imports TensorFlow.

        return function(defined)
    return convert(defined) if isinstance(defined, (FunctionType, type)) else defined


def _show_refusal(
    shell: InteractiveShell, kind: type, error: Exception, traceback: object, tb_offset: object = None
) -> list[str]:
    """A refusal names the user's line, so the frames of the tracer would only hide it."""
    text = str(error)
    for file in {*getattr(shell.compile, "_filename_map", ())}:
        if file in text:
            label, cell = shell.compile.format_code_name(file)
            text = text.replace(f"{file}:", f"{label} {cell}, line ")
    lines = f"AutocfError: {text}".split("\n")
    shell._showtraceback(kind, AutocfError(text), lines)
    return lines


def load(shell: InteractiveShell) -> None:
    def magic(line: str, cell: str) -> object:
        return _run_cell(shell, line, cell)

    summary = "Runs the cell with `autocf.convert` on each function and class that it defines, and shows the result."
    magic.__doc__ = f"{summary}\n\n{_OPTIONS.format_help()}"
    shell.register_magic_function(magic, "cell", "autocf")
    # IPython has room for one such handler.
    if not shell.custom_exceptions:
        shell.set_custom_exc((AutocfError,), _show_refusal)
