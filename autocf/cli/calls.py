"""A call written on the command line, which `check` and `explain` share."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator

import autocf
from autocf.cli import arguments, locating
from autocf.cli.terminal import Failure, UsageError
from autocf.errors import AutocfError
from autocf.inspection.quiet import start_tensorflow
from autocf.loader import is_library_module

Call = tuple[Callable[..., object], list[object], dict[str, object]]

HELP = """\
the function:
  model.py:decode, package.model:decode      in a file or a module, which is run as an import would run it
  model.py:decoder.step                      a method of an object that the module makes
  model.py:Net, 'model.py:Net(4).encode'     a layer, model or other class, made with these arguments

an argument, also as NAME=argument:
  'float32[?,8]', int32                      a tensor's type; ? is an unknown size
  x.npy, batch.npz:x, batch.npz              a saved array, or a dict of them
  20, None, '"text"'                         a Python literal
  '{"ids": int32[?], "pair": [x.npy, 1]}'    lists, tuples and dicts of these
"""


def add_call(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("function", metavar="FILE:FUNCTION", help="a file or module, and a function in it")
    parser.add_argument("arguments", nargs="*", metavar="ARGUMENT", help="its arguments; see below")


@contextlib.contextmanager
def loaded_call(options: argparse.Namespace) -> Iterator[Call]:
    """The function and its arguments. What the user's code prints meanwhile does not mix with the command's output."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield _load_call(options)
    except (UsageError, Failure):
        raise
    except (Exception, SystemExit) as error:
        raise Failure(_describe_failure(error)) from error


def _load_call(options: argparse.Namespace) -> Call:
    """Importing TensorFlow takes seconds, so all that can be checked without it comes first."""
    target, given = locating.locate(options.function), arguments.parse(options.arguments)
    target.check_source(given)
    if not importlib.util.find_spec("tensorflow"):
        raise UsageError(autocf.NEEDS_TENSORFLOW)
    start_tensorflow()
    from autocf.inspection.subject import Subject

    function, name = target.load(), options.function.removeprefix(f"{target.place}:")
    if not callable(function):
        raise UsageError(f"{name} is not a function, a method, a layer or a model")
    if any(given) or not getattr(function, "input_signature", None):
        locating.check_arguments(name, inspect.signature(Subject(function).eager, follow_wrapped=False), given)
    named = {key: arguments.with_tensors(value) for key, value in given.named.items()}
    return function, list(map(arguments.with_tensors, given.positional)), named


def _describe_failure(error: BaseException) -> str:
    """With the user's own frames, and no others."""
    if isinstance(error, AutocfError):
        return str(error)
    steps = traceback.walk_tb(error.__traceback__)
    own = traceback.StackSummary.extract(x for x in steps if not is_library_module(x[0].f_globals.get("__name__")))
    return "".join([*traceback.format_exception_only(error), *dict.fromkeys(own.format())]).rstrip()
