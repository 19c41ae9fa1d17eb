"""Which files a command takes, where each result goes, and how they are read and written."""

from __future__ import annotations

import functools
import os
import re
import shutil
import sys
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from autocf.cli.terminal import UsageError, tell
from autocf.frontend.module import MAX_CHARACTERS

STANDARD_INPUT = Path("-")
_NOTEBOOK = ".ipynb"
_CODING = re.compile(r"(coding[:=][ \t]*)[-\w.]+")


class Job(NamedTuple):
    source: Path
    # None for standard output.
    target: Path | None

    @property
    def name(self) -> str:
        return "<stdin>" if self.source == STANDARD_INPUT else str(self.source)


class Source(NamedTuple):
    text: str
    encoding: str
    is_notebook: bool = False

    def encodable(self) -> Source:
        """Itself, or in UTF-8 if its encoding lacks a character: Python reads the name `µ` as a Greek letter."""
        try:
            self.text.encode(self.encoding)
        except UnicodeEncodeError:
            return Source(_CODING.sub(r"\g<1>utf-8", self.text, count=1), "utf-8")
        return self

    def python(self, name: str) -> str:
        if not self.is_notebook:
            return self.text
        from autocf.frontend.notebooks import python_of  # `nbformat` is slow to import.

        return python_of(self.text, name)


def plan_jobs(paths: Sequence[Path], output: str | None, in_place: bool) -> list[Job]:
    """One file's result is `output` itself. One folder's files go into it, and several paths go in by their names."""
    target = None if output in (None, "-") else Path(output)
    into_folder = target and (len(paths) > 1 or target.is_dir() or str(output).endswith(("/", os.sep)))
    if STANDARD_INPUT in paths and (in_place or into_folder):
        raise UsageError("standard input has no file name, so its result needs one: -o FILE")
    jobs = []
    for path in dict.fromkeys(paths):
        if not os.path.isdir(path):
            jobs.append(Job(path, target / path.name if target and into_folder else target))
            continue
        if target and target.is_file():
            raise UsageError(f"{path} is a folder, so -o must name a folder too")
        folder = target / path.resolve().name if target and len(paths) > 1 else target
        jobs += [Job(file, folder and folder / file.relative_to(path)) for file in _python_files(path, target)]
    if in_place:
        return [Job(job.source, job.source) for job in jobs]
    _refuse_overwriting(jobs)
    return jobs


def _python_files(root: Path, output: Path | None) -> Iterator[Path]:
    """Follows links. Leaves out hidden folders, virtual environments and the output of an earlier run."""
    unlistable: list[OSError] = []
    for folder, inner, names in os.walk(root, onerror=unlistable.append, followlinks=True):
        inner[:] = sorted(name for name in inner if not _is_skipped(Path(folder, name), root, output))
        yield from (Path(folder, name) for name in sorted(names) if name.lower().endswith((".py", _NOTEBOOK)))
    # Reading one fails in turn, and is reported like any other file.
    yield from (Path(error.filename) for error in unlistable)


def _is_skipped(folder: Path, root: Path, output: Path | None) -> bool:
    real = folder.resolve()
    if folder.name.startswith(".") or (output and real == output.resolve()) or os.path.exists(folder / "pyvenv.cfg"):
        return True
    entered = (root / parent for parent in folder.relative_to(root).parents)
    if folder.is_symlink() and any(each.resolve().is_relative_to(real) for each in entered):
        tell(f"skipped {folder}: it links to a folder that holds it")
        return True
    return False


def _refuse_overwriting(jobs: list[Job]) -> None:
    inputs = {os.path.realpath(job.source) for job in jobs}
    writers: dict[str, Job] = {}
    for job in jobs:
        if job.target is None:
            continue
        target = os.path.realpath(job.target)
        if job.source.suffix.lower() == _NOTEBOOK and job.target.suffix == ".py":
            raise UsageError(f"{job.name} is a notebook, so its result is one too: name it {job.target.stem}.ipynb")
        if target in inputs:
            raise UsageError(f"{job.target} is an input; --in-place overwrites inputs")
        if (other := writers.setdefault(target, job)) is not job:
            raise UsageError(f"{other.name} and {job.name} would both be written to {job.target}")


def read(path: Path) -> Source:
    """Decodes as the interpreter does, and keeps line endings. Raises OSError, SyntaxError, ValueError, LookupError."""
    if path.suffix.lower() == _NOTEBOOK:
        return Source(path.read_bytes().decode("utf-8-sig"), "utf-8", is_notebook=True)
    if path == STANDARD_INPUT:
        data = _standard_input()
    else:
        with path.open("rb") as file:
            data = file.read(MAX_CHARACTERS + 1)
    if b"\0" in data:
        raise ValueError("not Python source: it holds NUL bytes, as binary and UTF-16 files do")
    if len(data) > MAX_CHARACTERS:
        raise ValueError(f"more than {MAX_CHARACTERS:,} bytes; split the file")
    encoding, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
    text = data.decode(encoding)
    # A notebook from a pipe has no name to go by, and its JSON is also valid Python.
    return Source(text, encoding, is_notebook=text.lstrip().startswith("{") and '"nbformat"' in text)


@functools.cache
def _standard_input() -> bytes:
    return sys.stdin.buffer.read(MAX_CHARACTERS + 1)


def write(target: Path, data: bytes, model: Path) -> None:
    """Replaces the file in one step. A new file takes the permissions of `model`."""
    if target.exists() and not target.is_file():
        # A device or a pipe must not be replaced.
        target.write_bytes(data)
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if (model := target if target.exists() else model).is_file():
            shutil.copymode(model, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
