"""`autocf run --survey`: lets a program run as it does today, and then says what autocf would make of it.

While the program runs, its calls of `tf.function`s are only recorded. They are tried again once it has ended, so
nothing that is tried can change its results.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import wrapt

from autocf.survey.exiting import after_program
from autocf.survey.report import SUFFIXES, Report

if TYPE_CHECKING:
    from autocf.survey.recording import Recording

__all__ = ["SUFFIXES", "start"]


def start(program: str, outputs: Sequence[Path]) -> None:
    """Reports as the process exits, after the program's own threads and exit handlers."""
    recordings: list[Recording] = []
    process, folder = os.getpid(), os.getcwd()

    def record(tensorflow: ModuleType) -> None:
        from autocf.survey.recording import Recording

        recordings.append(Recording())

    def finish() -> None:
        if os.getpid() != process:  # A forked child inherits the exit handlers.
            return
        report = Report(program, folder, [])
        for recording in recordings:
            from autocf.survey.examining import examine

            report.findings += examine(recording)
        print(f"\n{report.text()}", file=sys.__stderr__, flush=True)
        for path in outputs:
            try:
                report.save(path)
            except OSError as error:
                print(f"error: {error}", file=sys.__stderr__)

    wrapt.register_post_import_hook(record, "tensorflow")
    after_program(finish)
