"""Impure calls, such as those of `random` or a clock, are made again before each run, in their order."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from autocf.jit.call_log import CallLog, NoCalls, Raised
from autocf.jit.guards import GuardWriter
from autocf.jit.origins import Access
from autocf.jit.substitution import Site
from autocf.loader import is_users_function
from autocf.objects.classes import is_consumable, is_own
from autocf.objects.protocol import held_by, read, same_contents, walk
from autocf.overloads.boundary.arguments import name_of
from autocf.overloads.boundary.effects import local_objects, receiver_of
from autocf.overloads.boundary.impure import ImpureCall
from autocf.staging.heap.names import usage
from autocf.staging.heap.reach import is_opaque
from autocf.staging.heap.snapshot import open_snapshots
from autocf.staging.values.staged import is_staged


class Replay:
    """Records the impure calls of a trace, and writes them into its guard."""

    def __init__(self, log: CallLog, promote: Callable[[Access, object], object]) -> None:
        """`promote` is given the root for a result, and the result. It gives what the trace is to use."""
        self.calls: list[tuple[ImpureCall, object]] = []
        # A call that cannot be made again without the code round it.
        self.obstacle: ImpureCall | None = None
        self._log, self._promote = log, promote

    def __call__(self, call: ImpureCall, make: Callable[[], object]) -> object:
        given = list(walk([receiver_of(call.function), call.args, call.kwargs], self._inside))
        if self.obstacle or not all(map(self._is_repeatable, given)):
            self.obstacle = self.obstacle or call
            return self._log.result(0, call.function, make) if isinstance(self._log, NoCalls) else make()
        containers = [(each, read(each)) for each in given if isinstance(each, (list, dict, set, np.ndarray))]
        recorded = call._replace(args=self._copied(call.args), kwargs=self._copied(call.kwargs))
        result = self._log.result(number := len(self.calls), call.function, make)
        if not all(same_contents(read(each), before) for each, before in containers):
            self.obstacle = call
        self.calls.append((recorded, result))
        if type(result) is Raised:
            raise result.error
        used = self._promote(Access("result", number), result)
        for snapshot in open_snapshots():
            snapshot.extend([used])
        return used

    def _is_known(self, value: object) -> bool:
        return id(value) in usage().lasting and not isinstance(value, (list, tuple, dict, np.ndarray))

    def _inside(self, value: object) -> Iterable[object]:
        return held_by(value) if isinstance(value, (list, tuple, dict)) else ()

    def _is_repeatable(self, value: object) -> bool:
        """Whether a later call can be given the same: it is a constant, or is older than the call."""
        if is_users_function(value):
            # What it does to the heap is written back, and would happen twice.
            return False
        if self._is_known(value) or isinstance(value, (list, tuple, dict, np.ndarray, type)):
            return True
        is_made_here = (
            id(value) in local_objects() or is_own(type(value)) or type(value) in (FunctionType, GeneratorType)
        )
        return not is_made_here and not is_staged(value)

    def _copied(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._copied, value))
        if type(value) is dict:
            return {key: self._copied(each) for key, each in value.items()}
        return value.copy() if isinstance(value, np.ndarray) else value

    def write(self, writer: GuardWriter) -> None:
        for number, (call, result) in enumerate(self.calls):
            owner, origin = receiver_of(call.function), (Access("result", number),)
            function = (
                writer.constant(call.function)
                if owner is None
                else f"getattr({writer.name_of(owner)}, {name_of(call.function)!r})"
            )
            given = [
                *map(writer.name_of, call.args),
                *(f"**{{{key!r}: {writer.name_of(x)}}}" for key, x in call.kwargs.items()),
            ]
            function = writer.bind(function)
            name = writer.bind(f"log.result({number}, {function}, lambda: {function}({', '.join(given)}))")
            if type(result) is Raised:
                writer.require(
                    f"type({name}.error) is {writer.constant(type(result.error))}",
                    origin,
                    "is an exception",
                )
            elif is_consumable(type(result)) or (is_opaque(type(result)) and type(result).__eq__ is object.__eq__):
                writer.any_of_its_class(result, name, origin)
            else:
                writer.visit(result, name, origin, Site(0, origin))
