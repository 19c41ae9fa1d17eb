"""Say what becomes of each branch and loop of a function."""

from __future__ import annotations

import argparse
import ast
import contextlib
import difflib
import functools
import inspect
import os
import re
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from autocf.cli import terminal
from autocf.cli.terminal import UsageError
from autocf.errors import AutocfError
from autocf.loader import is_library_module

EXAMPLES = """\
examples:
  autocf explain model.py:collatz 'int32[]'                  a tensor is written as its type
  autocf explain model.py:decode 'float32[?,8]' limit=20     ? is an unknown size; other values are Python's
  autocf explain model.py:model.step 'float32[4]'            a method of an object in the file
  autocf explain model.py:decode -o report.html              no arguments, if it has an input signature

The file is run as an import would run it. The function is traced, and not run.

exit status: 0 done; 1 the function is refused or fails; 2 wrong arguments
"""

_TENSOR = re.compile(r"(?P<dtype>[a-z]\w*)(?:\[(?P<dims>.*)\])?")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("function", metavar="FILE:FUNCTION", help="a Python file, and the name of a function in it")
    add("arguments", nargs="*", metavar="ARGUMENT", help="a type such as 'float32[?,3]', a literal, or NAME=either")
    add("-o", "--output", type=Path, metavar="FILE", help="write a .html, .svg or .txt file (default: print the text)")
    add("--tensorboard", type=Path, metavar="FOLDER", help="also write the graph for TensorBoard")


def run(options: argparse.Namespace) -> int:
    file, _, name = options.function.rpartition(":")
    if not file or not name:
        raise UsageError(f"name a file and a function in it, as in model.py:decode, not {options.function!r}")
    if not os.path.isfile(file):
        raise UsageError(f"there is no file {file}")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    import tensorflow as tf

    from autocf.inspection.explain import SUFFIXES, explain

    if options.output and options.output.suffix.lower() not in SUFFIXES:
        raise UsageError(f"the name after -o must end in {', '.join(SUFFIXES)}")
    args, kwargs = _arguments(options.arguments)
    sys.path.insert(0, os.path.dirname(os.path.abspath(file)))
    try:
        # What the user's code prints must not mix with the report.
        with contextlib.redirect_stdout(sys.stderr):
            function = _find(runpy.run_path(file, run_name="__autocf__"), name, file)
            if args or kwargs or not getattr(function, "input_signature", None):
                _check_call(function, name, args, kwargs)
            report = explain(function, *args, **kwargs)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        terminal.complain(_failure(error))
        return 1
    try:
        if options.tensorboard:
            report.write_tensorboard(options.tensorboard)
        if options.output:
            report.save(options.output)
    except (OSError, ValueError, tf.errors.OpError) as error:
        terminal.complain(getattr(error, "message", str(error)))
        return 1
    if not options.output:
        print(report)
    return 0


def _find(namespace: dict[str, Any], name: str, file: str) -> Any:
    first, *rest = name.split(".")
    if first not in namespace:
        near = difflib.get_close_matches(first, [key for key in namespace if not key.startswith("__")], 1)
        raise UsageError(f"{file} defines no {first!r}" + (f"; did you mean {near[0]!r}?" if near else ""))
    try:
        found = functools.reduce(getattr, rest, namespace[first])
    except AttributeError as error:
        raise UsageError(str(error)) from None
    if isinstance(found, type) or not callable(found):
        raise UsageError(f"{name} is not a function; name a function, or a method of an object that the file makes")
    return found


def _check_call(function: Any, name: str, args: list[Any], kwargs: dict[str, Any]) -> None:
    from autocf.inspection.subject import Subject

    signature = inspect.signature(Subject(function).eager, follow_wrapped=False)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise UsageError(f"{name}{signature}: {error}; write a tensor as its type, such as 'float32[?,3]'") from None


def _arguments(words: list[str]) -> tuple[list[Any], dict[str, Any]]:
    args, kwargs = [], {}
    for word in words:
        name, equals, text = word.partition("=")
        if equals and name.isidentifier():
            kwargs[name] = _value(text)
        else:
            args.append(_value(word))
    return args, kwargs


def _value(text: str) -> Any:
    import tensorflow as tf

    try:
        if not (tensor := _TENSOR.fullmatch(text.replace(" ", ""))):
            return ast.literal_eval(text)
        sizes = (None if size in ("?", "None") else int(size) for size in (tensor["dims"] or "").split(",") if size)
        return tf.TensorSpec(None if tensor["dims"] == "..." else list(sizes), tf.as_dtype(tensor["dtype"]))
    except (SyntaxError, TypeError, ValueError):
        raise UsageError(f"{text!r} is neither a tensor's type, such as 'float32[?,3]', nor a Python literal") from None


def _failure(error: BaseException) -> str:
    """With the user's own frames, and no others."""
    if isinstance(error, AutocfError):
        return str(error)
    steps = traceback.walk_tb(error.__traceback__)
    own = traceback.StackSummary.extract(x for x in steps if not is_library_module(x[0].f_globals.get("__name__")))
    return "".join([*traceback.format_exception_only(error), *dict.fromkeys(own.format())]).rstrip()
