"""A pytest plugin that logs each outcome as it comes, so that a run which is cut short still counts."""

import os
from pathlib import Path


def pytest_configure():
    # Tests that were written for absl's own runner read its flags.
    from absl import flags

    flags.FLAGS.mark_as_parsed()


def pytest_collection_modifyitems(items):
    """The command line cannot name a test whose name has a comma or a bracket."""
    if wanted := os.environ.get("WANTED_TESTS"):
        names = set(Path(wanted).read_text(encoding="utf-8").splitlines())
        items[:] = [item for item in items if item.nodeid in names]


def pytest_collectreport(report):
    if report.failed:
        pytest_runtest_logreport(report)


def pytest_runtest_logreport(report):
    if report.failed or report.skipped or report.when == "call":
        crash = getattr(report.longrepr, "reprcrash", None)
        failure = (
            " ".join((crash.message if crash else report.longreprtext.rpartition("\n")[2]).split())[:300]
            if report.failed
            else "it skips itself" * report.skipped
        )
        with open(os.environ["OUTCOME_LOG"], "a", encoding="utf-8") as log:
            print(report.nodeid, failure, sep="\t", file=log)
