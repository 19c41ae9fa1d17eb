"""The `autocf` command. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

import autocf
from autocf.cli import convert

_COMMANDS = {"convert": convert}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="autocf", description=autocf.__doc__)
    parser.add_argument("--version", action="version", version=f"autocf {autocf.__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        command.add_arguments(subparsers.add_parser(name, help=command.__doc__))
    options = parser.parse_args(arguments)
    return _COMMANDS[options.command].run(options)
