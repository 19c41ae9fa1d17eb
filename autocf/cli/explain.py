"""Say what becomes of each branch and loop of a function."""

from __future__ import annotations

import argparse
from pathlib import Path

import autocf
from autocf.cli import calls
from autocf.cli.terminal import Failure, UsageError
from autocf.inspection import NEEDS_GRAPHVIZ, SUFFIXES, can_draw

EXAMPLES = f"""\
examples:
  autocf explain model.py:decode 'float32[?,8]' limit=20     a tensor and a Python value
  autocf explain model.py:decode -o report.html              no arguments, if it has an input signature

{calls.HELP}
The function is traced, and not run.

exit status: 0 done; 1 the function is refused or fails; 2 wrong arguments
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    calls.add_call(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="write a .html, .svg or .txt file (default: print the text)")
    add("--tensorboard", type=Path, metavar="FOLDER", help="also write the graph for TensorBoard")


def run(options: argparse.Namespace) -> int:
    if options.output and options.output.suffix.lower() not in SUFFIXES:
        raise UsageError(f"the name after -o must end in {', '.join(SUFFIXES)}")
    if options.output and options.output.suffix.lower() == ".svg" and not can_draw():
        raise UsageError(NEEDS_GRAPHVIZ)
    with calls.loaded_call(options) as (function, args, kwargs):
        report = autocf.explain(function, *args, **kwargs)
    try:
        if options.tensorboard:
            report.write_tensorboard(options.tensorboard)
        if options.output:
            report.save(options.output)
    except (OSError, ValueError) as error:
        raise Failure(error) from error
    if not options.output:
        print(report)
    return 0
