"""Say what stops a function from compiling for a CPU, a GPU or a TPU."""

from __future__ import annotations

import argparse

from autocf.cli import calls
from autocf.errors.printable import printable
from autocf.inspection.quiet import without_stderr

EXAMPLES = f"""\
examples:
  autocf check model.py:decode --target tpu                       a function with an input_signature
  autocf check model.py:decode 'float32[8,64]' int32 beam=4       two tensors and a Python value

{calls.HELP}
The function is traced and compiled, and not run.

exit status: 0 nothing stops the function; 1 something does, or it fails; 2 wrong arguments
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    calls.add_call(parser)
    parser.add_argument("--target", choices=("cpu", "gpu", "tpu"), default="cpu", help="default: cpu")


def run(options: argparse.Namespace) -> int:
    with calls.loaded_call(options) as (function, args, kwargs), without_stderr():
        from autocf.targets.checking import check_call  # Imports TensorFlow.

        verdict = check_call(function, args, kwargs, options.target)
    print(printable(str(verdict)))
    return 0 if verdict else 1
