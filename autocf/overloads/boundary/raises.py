"""Turns a `raise` that nothing catches into a run-time check, whose text carries the exception."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import tensorflow as tf

from autocf.errors import Location
from autocf.errors.raised import KnownFields, envelope
from autocf.errors.staging import UNCATCHABLE
from autocf.objects.protocol import Fields, Items, read, walk
from autocf.overloads.strings.printing import printable
from autocf.staging.balancer.outcomes import Path
from autocf.staging.control.raising import dropped_by_xla, is_caught
from autocf.staging.trace import TraceLocal, active, frames, is_users, refusal
from autocf.staging.values.staged import is_staged
from autocf.staging.values.text import has_mark, pieces
from autocf.staging.values.union import options_of
from autocf.tf_private import tracing

# The lines whose exception has more than a constant message, which text alone cannot carry.
rich_raises: TraceLocal[list[Location | None]] = TraceLocal(list, is_inherited=True)
# Each is given the line of a `raise` that becomes a check, while the heap is as that `raise` left it.
raise_watchers: TraceLocal[list[Callable[[Location], None]]] = TraceLocal(list, is_inherited=True)


def discharge(path: Path, is_root: bool) -> None:
    """Makes the run fail where the path is taken."""
    trace = active()
    for chosen, error in options_of(path.payload):
        location = error.autocf_location
        if (not is_root and _is_protocol(error)) or is_caught(error):
            cause = "this is raised under a tensor, and a library's code lies before its handler"
            raise refusal(UNCATCHABLE, cause, location)
        if tracing.in_xla_context():
            raise dropped_by_xla(location)
        for watch in raise_watchers():
            with path.applied():
                watch(location)
        fields, known = fields_of(error, path), None
        if not is_plain_error(fields):
            rich_raises().append(location)
            known = _remembered(fields) if trace.is_direct else None
        before, after = envelope(type(error), location, known)
        passes = trace.registry.not_(trace.registry.and_(path.taken, chosen))
        tracing.check(tf.convert_to_tensor(passes), [before, *_message(fields["args"]), after])


def fields_of(error: BaseException, path: Path) -> Fields:
    return cast(Fields, path.writes[id(error)][1] if id(error) in path.writes else read(error))


def is_plain_error(fields: Fields) -> bool:
    """Whether its class and a constant message are all there is to the exception."""
    args, others = fields["args"], (value for name, value in fields.items() if name != "args")
    is_constant = not args or (len(args) == 1 and type(args[0]) is str and bool(args[0]) and not has_mark(args[0]))
    return is_constant and all(value is None for value in others)


def _remembered(fields: Fields) -> KnownFields:
    """The constant fields, which live as long as the graph that may raise them."""
    known = KnownFields({n: x for n, x in fields.items() if not any(is_staged(y) or has_mark(y) for y in walk([x]))})
    graph = active().graph
    graph.autocf_exceptions = [*getattr(graph, "autocf_exceptions", ()), known]
    return known


def _is_protocol(error: BaseException) -> bool:
    """Whether the code that called the user's is likely to catch it, as `Mapping.get` does a `KeyError`."""
    modules = (frame.f_globals.get("__name__", "") for frame in frames() if not is_users(frame))
    caller = next((name for name in modules if not name.startswith("autocf.")), "")
    is_lookup = isinstance(error, LookupError) and caller.startswith("collections")
    return is_lookup or isinstance(error, (StopIteration, AttributeError))


def _message(args: Items) -> list[tf.Tensor | str]:
    found: list[object] = []
    for part in args:
        found += [", "] * bool(found) + (pieces(part) if isinstance(part, str) else [part])
    return [printable(piece) for piece in found]
