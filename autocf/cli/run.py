"""Run a program unchanged, with autocf in place of tf.function; or survey what that would do."""

from __future__ import annotations

import argparse
import builtins
import importlib.machinery
import os
import pkgutil
import runpy
import sys
from pathlib import Path
from types import ModuleType

import autocf
from autocf import survey
from autocf.cli.terminal import UsageError

EXAMPLES = """\
examples:
  autocf run train.py --epochs 3                       as `python train.py --epochs 3`, under autocf
  autocf run -m package.train                          as `python -m package.train`
  autocf run --survey train.py                         run it as today, then report on what it traced
  autocf run --survey -o a.html -o a.json train.py     write the report to files

Options after the script or module are the program's own.

exit status: the program's own; 2 wrong arguments
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--survey] [-o FILE] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    add = parser.add_argument
    add("--survey", action="store_true", help="leave tf.function as it is, and report afterwards")
    add("-o", "--output", action="append", default=[], type=Path, metavar="FILE", help="a .txt, .html or .json report")
    add("-m", dest="is_module", action="store_true", help="the program is a module")
    add("program", nargs=argparse.REMAINDER, metavar="SCRIPT", help="the program, and its own arguments")


def run(options: argparse.Namespace) -> int:
    words = options.program[options.program[:1] == ["--"] :]
    if not words:
        raise UsageError("name a script, or a module after -m")
    if not options.is_module and not os.path.exists(words[0]):
        raise UsageError(f"there is no file {words[0]}")
    if options.output and not options.survey:
        raise UsageError("-o names the report of --survey; put the program's own options after its name")
    if options.survey:
        survey.start(" ".join(["-m"] * options.is_module + words), list(map(_report_path, options.output)))
    else:
        autocf.enable()
    try:
        _run_as_main(words, options.is_module)
    except Exception as error:
        # Python would show none of the frames that lead to the program.
        traceback = error.__traceback__
        while traceback and traceback.tb_frame.f_globals is globals():
            traceback = traceback.tb_next
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        return 1
    return 0


def _report_path(path: Path) -> Path:
    """A mistake must show now, and not after hours of training. The program may change its directory meanwhile."""
    if path.suffix.lower() not in survey.SUFFIXES:
        raise UsageError(f"the name after -o must end in {', '.join(survey.SUFFIXES)}")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"{path} cannot be written")
    return path.absolute()


def _run_as_main(words: list[str], is_module: bool) -> None:
    """`runpy`'s public functions take `__main__` away when they return, while threads and `atexit` still need it."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"], sys.argv = builtins, words
    path = os.path.abspath(words[0])
    is_archive = not is_module and pkgutil.get_importer(path) is not None
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]
    sys.path.insert(0, os.getcwd() if is_module else path if is_archive else os.path.dirname(os.path.realpath(path)))
    if is_module or is_archive:
        # What the interpreter itself calls for `-m`, a folder or a zip file.
        vars(runpy)["_run_module_as_main"](words[0] if is_module else "__main__", is_module)
    else:
        main.__file__, main.__loader__ = path, importlib.machinery.SourceFileLoader("__main__", path)
        exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(main))
