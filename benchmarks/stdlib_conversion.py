"""Converts the standard library, its tests aside, and compiles the result.

    python benchmarks/stdlib_conversion.py [--every N] [--twice]

Times are CPU seconds. The yardstick is `gast.parse` and `gast.unparse` on the same files.
"""

from __future__ import annotations

import argparse
import sys
import sysconfig
import time
import tokenize
import warnings
from collections.abc import Iterator
from pathlib import Path

import gast

from autocf.frontend.module import convert_text

LEFT_OUT = {"test", "tests", "idle_test", "site-packages"}
ALLOWED_RATIO = 5


def sources(every: int) -> Iterator[tuple[Path, str]]:
    """The files that this interpreter can compile."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = sorted(path for path in root.rglob("*.py") if LEFT_OUT.isdisjoint(path.relative_to(root).parts))
    for path in paths[::every]:
        try:
            compile(path.read_bytes(), path, "exec", dont_inherit=True)
        except SyntaxError:
            continue
        with tokenize.open(path) as file:
            yield path, file.read()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth file")
    parser.add_argument("--twice", action="store_true", help="also check that converting again changes nothing")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    files = failures = lines_before = lines_after = 0
    yardstick = spent = 0.0
    for path, source in sources(options.every):
        files += 1
        try:
            start = time.process_time()
            gast.unparse(gast.parse(source))
            middle = time.process_time()
            converted = convert_text(source, str(path))
            yardstick, spent = yardstick + middle - start, spent + time.process_time() - middle
            compile(converted, path, "exec", dont_inherit=True)
            if options.twice and convert_text(converted, str(path)) != converted:
                raise ValueError("converting again changed it")
        except Exception as error:
            failures += 1
            print(f"{path}: {type(error).__name__}: {error}", flush=True)
            continue
        lines_before, lines_after = lines_before + source.count("\n"), lines_after + converted.count("\n")
    print(f"{lines_before:,} lines became {lines_after:,} in {spent:.1f} s; gast alone took {yardstick:.1f} s")
    print(f"{files - failures}/{files} files convert and compile, at {spent / yardstick:.1f}x the time of gast")
    return int(failures > 0 or spent > ALLOWED_RATIO * yardstick)


if __name__ == "__main__":
    sys.exit(main())
