"""Write converted Python source."""

from __future__ import annotations

import argparse
import tokenize
from pathlib import Path

from autocf.frontend.module import convert_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path)
    parser.add_argument("-o", "--output", type=Path)


def run(options: argparse.Namespace) -> int:
    with tokenize.open(options.file) as file:
        converted = convert_text(file.read(), str(options.file))
    if options.output:
        options.output.write_text(converted, encoding=file.encoding)
    else:
        print(converted, end="")
    return 0
