"""List the passes of the front end and of the optimiser."""

from __future__ import annotations

import argparse

from autocf import frontend
from autocf.passes import split

EXAMPLES = """\
examples:
  autocf passes                      every pass, in order, with its tags
  autocf passes --passes=-optimize   mark those that a query turns off
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--passes", metavar="QUERY", help="a query, as `passes=` takes it")


def run(options: argparse.Namespace) -> int:
    from autocf import backends  # Imports TensorFlow.

    databases = frontend.DATABASE, backends.DATABASE
    queries = split(options.passes, *databases)
    print("\n\n".join(database.describe(query) for database, query in zip(databases, queries, strict=True)))
    return 0
