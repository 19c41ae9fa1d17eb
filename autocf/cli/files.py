"""Which files a command takes, where each result goes, and how they are read and written."""

from __future__ import annotations

import functools
import io
import os
import shutil
import sys
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from autocf.cli.terminal import UsageError
from autocf.frontend.module import MAX_CHARACTERS

STANDARD_INPUT = Path("-")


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
    """Leaves out hidden folders, virtual environments and the output of an earlier run."""
    unlistable: list[OSError] = []
    for folder, inner, names in os.walk(root, onerror=unlistable.append):
        inner[:] = sorted(name for name in inner if not _is_skipped(Path(folder, name), output))
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py"))
    # Reading one fails in turn, and is reported like any other file.
    yield from (Path(error.filename) for error in unlistable)


def _is_skipped(folder: Path, output: Path | None) -> bool:
    is_output = output is not None and folder.resolve() == output.resolve()
    return folder.name.startswith(".") or is_output or os.path.exists(folder / "pyvenv.cfg")


def _refuse_overwriting(jobs: list[Job]) -> None:
    inputs = {os.path.realpath(job.source) for job in jobs}
    writers: dict[str, Job] = {}
    for job in jobs:
        if job.target is None:
            continue
        target = os.path.realpath(job.target)
        if target in inputs:
            raise UsageError(f"{job.target} is an input; --in-place overwrites inputs")
        if (other := writers.setdefault(target, job)) is not job:
            raise UsageError(f"{other.name} and {job.name} would both be written to {job.target}")


def read(path: Path) -> Source:
    """Decodes as the interpreter does. Raises OSError, SyntaxError, ValueError or LookupError."""
    if path == STANDARD_INPUT:
        data = _standard_input()
    else:
        with path.open("rb") as file:
            data = file.read(MAX_CHARACTERS + 1)
    if b"\0" in data:
        raise ValueError("not Python source: it holds NUL bytes, as binary and UTF-16 files do")
    if len(data) > MAX_CHARACTERS:
        raise ValueError(f"more than {MAX_CHARACTERS:,} bytes; split the file")
    encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    return Source(io.TextIOWrapper(io.BytesIO(data), encoding).read(), encoding.removesuffix("-sig"))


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
