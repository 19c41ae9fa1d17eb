"""`print`, and the builtins that make text."""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable
from typing import TextIO

import tensorflow as tf

from autocf.errors import Location
from autocf.errors.staging import NEEDS_VALUE
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.strings.formatting import formatted
from autocf.overloads.strings.printing import printable
from autocf.overloads.syntax.text import Shown, is_unknown, text
from autocf.overloads.table import overload
from autocf.staging.heap.snapshot import open_snapshots
from autocf.staging.trace import TraceLocal, active, here, observe, refusal
from autocf.staging.values.text import has_mark
from autocf.staging.values.union import narrow
from autocf.tf_private import control_flow

# In a trace that autocf runs itself, one that takes marked text and the name of a stream, and has Python print it.
printers: TraceLocal[list[Callable[[str, str], None]]] = TraceLocal(list, is_inherited=True)
printed_lines: TraceLocal[list[Location | None]] = TraceLocal(list, is_inherited=True)


@overload(print, splits=False)
def print_(
    *values: object, sep: str | None = " ", end: str | None = "\n", file: TextIO | None = None, flush: bool = False
) -> None:
    trace, file = active(), sys.stdout if file is None else file
    is_standard = file in trace.streams
    if trace.is_probe:
        return
    texts = [x if isinstance(x, str) else str(Shown(x) if is_unknown(x) else x) for x in map(narrow, values)]
    line = (" " if sep is None else sep).join(texts) + ("\n" if end is None else end)
    if not has_mark(line) and not is_standard:
        # A stream that `sys.stdout` is redirected to goes by no name here.
        for snapshot in open_snapshots() if file is sys.stdout else ():
            snapshot.extend([file])
        call_foreign(file.write, line)
    elif not has_mark(line) and (trace.compiles_whole or not trace.is_conditional):
        if trace.is_conditional:
            warnings.warn("XLA cannot print, so this `print` runs while tracing", stacklevel=2)
        observe("python", what="print")
        print(line, end="", file=file, flush=flush)
    elif trace.compiles_whole or not is_standard:
        raise refusal(NEEDS_VALUE, "a tensor can be printed only to the standard streams, and not under XLA")
    else:
        _print_in_graph(line, "stderr" if file is sys.stderr and file is not sys.stdout else "stdout")


def _print_in_graph(line: str, stream: str) -> None:
    printed_lines().append(here())
    trace = active()
    while trace.outer and control_flow.is_control_flow(trace.graph):
        trace = trace.outer
    if trace.is_direct:
        printers()[0](line, stream)
    else:
        tf.raw_ops.PrintV2(input=printable(line), output_stream=stream, end="")


def _formatted(original: Callable[..., str], /, *args: object, **kwargs: object) -> object:
    if original is not ascii and not kwargs and args and is_unknown(args[0]) and len(args) <= 1 + (original is format):
        return formatted(original(Shown(args[0]), *args[1:]))
    return call_foreign(original, *map(text, args), **kwargs)


for _original in (str, repr, format, ascii):
    overload(_original)(functools.partial(_formatted, _original))
