"""Write converted Python source."""

from __future__ import annotations

import argparse
import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from autocf import frontend
from autocf.cli import files, terminal
from autocf.cli.files import Job, Source
from autocf.cli.terminal import UsageError
from autocf.errors import AutocfError
from autocf.errors.source import NO_SUCH_FUNCTION
from autocf.frontend.module import convert_text, imports_unseen_names, selectable_names, tree_of
from autocf.passes import PassFailed, Query

EXAMPLES = """\
examples:
  autocf convert model.py                        print the converted file
  autocf convert model.py -o staged.py           write it
  autocf convert src -o build                    convert every .py file and notebook under src
  autocf convert src -o build --check            in CI: is build up to date?
  autocf convert model.py --only decode --diff   what changes in one function?
  autocf convert model.py --stop-after match     the code after one pass

exit status: 0 done; 1 a file failed, or --check found a change; 2 wrong arguments
"""

_BAD_FILE = (OSError, SyntaxError, ValueError, LookupError, AutocfError, PassFailed)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="files and folders; - or nothing reads standard input")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("-o", "--output", help="a file or folder to write (default: standard output)")
    where.add_argument("-i", "--in-place", action="store_true", help="overwrite the inputs")
    add("--only", action="append", default=[], metavar="NAMES", help="just these: function,Class,Class.method")
    add("--diff", action="store_true", help="write nothing, and print what would change")
    add("--check", action="store_true", help="write nothing, and exit with 1 if anything would change")
    add("--passes", metavar="QUERY", help="which passes to run; `autocf passes` lists them")
    add("--stop-after", metavar="PASS", help="show the code as this pass leaves it")
    add("--emit", choices=("source", "tree"), default="source", help="what to write (default: source)")


def run(options: argparse.Namespace) -> int:
    query = Query.of(options.passes) | Query(stop_after=options.stop_after)
    frontend.DATABASE.select(query)
    if options.in_place and (query.stop_after or options.emit == "tree"):
        raise UsageError("--in-place would replace the inputs with text that does not run")
    if not options.paths and sys.stdin.isatty():
        raise UsageError("name a file or folder, or - for standard input")
    jobs = files.plan_jobs(options.paths or [files.STANDARD_INPUT], options.output, options.in_place)
    if not jobs:
        raise UsageError(f"there is no .py or .ipynb file in {', '.join(map(str, options.paths))}")
    only = {name.strip() for names in options.only for name in names.split(",")}
    if only:
        _require_functions(only, jobs)
    alias, failed, stale = _shared_alias(jobs), 0, 0
    for job in terminal.with_progress(jobs):
        try:
            source = files.read(job.source)
            result = _converted(source, job.name, query, only, alias)
            if options.emit == "tree":
                result = Source(tree_of(result.python(job.name), job.name), "utf-8")
            if options.check or options.diff:
                stale += _compare(job, source, result, options)
            elif job.target != job.source or result != source:
                _deliver(job, result, titled=len(jobs) > 1)
        except BrokenPipeError:
            raise
        except _BAD_FILE as error:
            failed += 1
            terminal.complain(_one_line(error, job))
    if len(jobs) > 1:
        outcome = f"{stale} would change" if options.check or options.diff else f"{len(jobs) - failed} converted"
        terminal.tell(f"{len(jobs)} files: {outcome}, {failed} failed")
    return int(bool(failed or (stale and options.check)))


def _readable(jobs: list[Job]) -> Iterator[tuple[Job, Source]]:
    """A bad file is left out here, and reported in its turn."""
    for job in jobs:
        with contextlib.suppress(*_BAD_FILE):
            yield job, files.read(job.source)


def _require_functions(only: set[str], jobs: list[Job]) -> None:
    """A misspelt name stops the command before it writes."""
    known = []
    for job, source in _readable(jobs):
        with contextlib.suppress(*_BAD_FILE, RecursionError, MemoryError):
            known.append(selectable_names(source.python(job.name)))
    if known and (missing := only.difference(*known)):
        raise UsageError(NO_SUCH_FUNCTION(f"there is no function named {min(missing)!r}"))


def _shared_alias(jobs: list[Job]) -> str | None:
    """If one file has a `cf` of its own and uses `import *`, no other may export the runtime under that name."""
    texts = (source.text for _, source in _readable(jobs))
    return "_cf" if any(imports_unseen_names(text) and re.search(r"\bcf\b", text) for text in texts) else None


def _converted(source: Source, name: str, query: Query, only: set[str], alias: str | None) -> Source:
    def convert(text: str, filename: str, alias: str | None) -> str:
        return convert_text(text, filename, query, only, alias=alias)

    if source.is_notebook:
        from autocf.frontend.notebooks import convert_notebook  # `nbformat` is slow to import.

        return source._replace(text=convert_notebook(source.text, name, convert))
    return source._replace(text=convert(source.text, name, alias)).encodable()


def _deliver(job: Job, result: Source, titled: bool) -> None:
    if job.target is None:
        title, gap = f"# ==> {job.name} <==\n" * titled, "\n" * titled
        data = title.encode(errors="replace") + result.text.encode(result.encoding) + gap.encode()
        terminal.show_source(title + result.text + gap, data)
    else:
        files.write(job.target, result.text.encode(result.encoding), job.source)


def _compare(job: Job, source: Source, result: Source, options: argparse.Namespace) -> bool:
    """Whether the result differs from the file that would be written, or else from the input."""
    name, present = job.name, source.text
    if job.target:
        name, present = str(job.target), files.read(job.target).text if job.target.exists() else ""
    converted = result.text
    differs = present != converted or bool(job.target and not job.target.exists())
    if differs and options.diff:
        terminal.show_diff(present, converted, name)
    elif differs:
        terminal.tell(f"would change {name}")
    return differs


def _one_line(error: Exception, job: Job) -> str:
    match error:
        case SyntaxError():
            return (
                ":".join(map(str, filter(None, (error.filename or job.name, error.lineno, error.offset))))
                + f": {error.msg}"
            )
        case OSError():
            return f"{error.filename or job.name}: {error.strerror}"
        case UnicodeDecodeError():
            line = error.object.count(b"\n", 0, error.start) + 1
            return f"{job.name}:{line}: not {error.encoding} text; save it as UTF-8, or add a coding line"
        case AutocfError():
            rows = str(error).split("\n")
            return f"{rows[0]} {rows[-1]}"
    return f"{job.name}: {error}"
