"""Runs another project's tests with AutoGraph and with autocf, and lists those that only AutoGraph passes.

    python -m tests.outside CHECKOUT [--minutes 30] [--match TEXT]

CHECKOUT is that project's source, outside this repository. Install what it imports first. The files that mention
`tf.function` most for their size go first. It is no part of CI. The status is 1 if any test is lost.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]


def ranked_files(checkout, match):
    texts = {path: path.read_bytes() for path in checkout.rglob("*_test.py") if match in str(path)}
    texts |= {path: path.read_bytes() for path in checkout.rglob("test_*.py") if match in str(path)}
    return sorted(texts, key=lambda path: (-texts[path].count(b"tf.function") / (len(texts[path]) + 1), path))


def outcomes(checkout, file, seconds, switched=()):
    """For each test that finished in time, None if it passed, and else the last line of its failure.

    With `switched`, it runs just these tests, under autocf.
    """
    with tempfile.TemporaryDirectory() as folder:
        log, wanted = Path(folder, "log"), Path(folder, "wanted")
        log.touch()
        wanted.write_text("\n".join(switched), encoding="utf-8")
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(
                [str(checkout), str(ROOT / "tests/outside"), os.environ.get("PYTHONPATH", "")]
            ),
            "OUTCOME_LOG": str(log),
            "WANTED_TESTS": str(wanted) if switched else "",
        }
        command = [sys.executable, "-m", "pytest", "-p", "outcome_log", "-p", "autocf.pytest_plugin"]
        command += ["-p", "no:cacheprovider", "--import-mode=importlib", "--rootdir=.", str(file)]
        command += ["--autocf"] if switched else []
        try:
            subprocess.run(command, cwd=checkout, env=environment, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            pass
        rows = (line.partition("\t") for line in log.read_text(encoding="utf-8").splitlines())
        # A failure, even of one subtest, outweighs a pass.
        return {test: failure or None for test, _, failure in sorted(rows)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=lambda name: Path(name).resolve())
    parser.add_argument("--minutes", type=float, default=30, help="start no further file after this long")
    parser.add_argument(
        "--seconds", type=float, default=120, help="for one file under AutoGraph; autocf gets thrice that"
    )
    parser.add_argument("--match", default="", help="only the files whose path holds this text")
    options = parser.parse_args()
    deadline, files, kept, lost = time.monotonic() + 60 * options.minutes, 0, 0, 0
    for file in ranked_files(options.checkout, options.match):
        if time.monotonic() > deadline:
            break
        before = outcomes(options.checkout, file, options.seconds)
        passed = [test for test, failure in before.items() if failure is None]
        after = outcomes(options.checkout, file, 3 * options.seconds, passed) if passed else {}
        failures = {test: failure for test in passed if (failure := after.get(test, "it did not finish"))}
        print(f"{file.relative_to(options.checkout)}: {len(passed) - len(failures)} of {len(passed)}", flush=True)
        if not passed:
            print(f"    nothing passes under AutoGraph: {next(iter(before.values()), 'no test finished')}")
        for test, failure in failures.items():
            print(f"    {test.partition('::')[2]}: {failure}", flush=True)
        files, kept, lost = files + 1, kept + len(passed) - len(failures), lost + len(failures)
    print(f"In {files} files, autocf passes {kept} of the {kept + lost} tests that AutoGraph passes.")
    return int(lost > 0 or not kept)


if __name__ == "__main__":
    sys.exit(main())
