"""Say what stops a function from compiling for a CPU, a GPU or a TPU."""

from __future__ import annotations

import argparse
import ast
import importlib.machinery
import importlib.util
import inspect
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from autocf.cli.terminal import UsageError

EXAMPLES = """\
examples:
  autocf check model.py:decode --target tpu                       a function with an input_signature
  autocf check model.py:decode 'float32[8,64]' int32 beam=4       two tensors and a Python value
  autocf check model.py:decoder.step 'int32[8]' --target gpu      a method of an object in the file

The file is imported. The status is 1 if something stops the function, and 0 if nothing does.
"""
_TENSOR = re.compile(r"(?:tf\.)?([a-z]+\d*)(?:\[(.*)\])?")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("function", metavar="FILE:FUNCTION")
    parser.add_argument("arguments", metavar="ARG", nargs="*", help="DTYPE[SIZES] or a Python literal, or NAME=either")
    parser.add_argument("--target", choices=("cpu", "gpu", "tpu"), default="cpu", help="default: cpu")


def run(options: argparse.Namespace) -> int:
    function = load_function(options.function)
    args, kwargs = parse_arguments(options.arguments)
    if args or kwargs or getattr(function, "input_signature", None) is None:
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"{error}; give each argument after the function, as in 'float32[8,64]'") from None
    from autocf.targets.checking import check_call  # Imports TensorFlow.

    verdict = check_call(function, args, kwargs, options.target)
    print(verdict)
    return 0 if verdict else 1


def load_function(reference: str) -> Any:
    """What `FILE:NAME` names. The file is run as a module, with its own folder on the path."""
    file, _, name = reference.rpartition(":")
    if not file or not name:
        raise UsageError(f"expected FILE:FUNCTION, as in model.py:decode, not {reference!r}")
    if not (path := Path(file)).is_file():
        raise UsageError(f"there is no file {file}")
    sys.path[:0] = [str(path.resolve().parent), ""]
    found = _imported(path)
    for part in name.split("."):
        if (found := getattr(found, part, None)) is None:
            raise UsageError(f"{file} has no {name}")
    if not callable(found):
        raise UsageError(f"{name} is a {type(found).__name__}, not a function")
    return found


def _imported(path: Path) -> Any:
    name = path.stem if path.stem not in sys.modules and path.stem not in sys.stdlib_module_names else f"_{path.stem}_"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    module = sys.modules[name] = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader))
    module.__file__ = str(path)
    loader.exec_module(module)
    return module


def parse_arguments(words: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
    args, kwargs = [], {}
    for word in words:
        name, equals, rest = word.partition("=")
        if equals and name.isidentifier():
            kwargs[name] = _value(rest)
        else:
            args.append(_value(word))
    return args, kwargs


def _value(word: str) -> Any:
    import tensorflow as tf

    try:
        if not (tensor := _TENSOR.fullmatch(word)):
            return ast.literal_eval(word)
        sizes = [size.strip() for size in (tensor[2] or "").split(",") if size.strip()]
        return tf.TensorSpec([None if size in ("?", "None") else int(size) for size in sizes], tensor[1])
    except (SyntaxError, TypeError, ValueError):
        raise UsageError(f"{word!r} is neither a tensor's type, such as 'float32[8,64]', nor a literal") from None
