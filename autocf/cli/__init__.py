"""The `autocf` command. Each subcommand is a module with a docstring, `EXAMPLES`, `add_arguments` and `run`.

All of them are imported at start, so one that needs TensorFlow imports it inside `run`.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

import autocf
from autocf.cli import check, convert, explain, passes, run
from autocf.cli.terminal import Failure, UsageError, complain
from autocf.errors.printable import printable
from autocf.passes import PassError

_COMMANDS = {"run": run, "convert": convert, "check": check, "explain": explain, "passes": passes}
# What a shell reports for a process that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="autocf", description=autocf.__doc__)
    parser.add_argument("--version", action="version", version=f"autocf {autocf.__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=command.__doc__,
            description=command.__doc__,
            epilog=command.EXAMPLES,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_arguments(subparser)
    options = parser.parse_args(arguments)
    try:
        status: int = _COMMANDS[options.command].run(options)
        sys.stdout.flush()
    except (UsageError, PassError) as error:
        parser.exit(2, printable(f"autocf {options.command}: error: {error}\n"))
    except Failure as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return status
