"""Listens to staging, and turns its decisions into sites."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from autocf.errors import Location
from autocf.inspection import balancing, sizes
from autocf.inspection.listings import names_in
from autocf.inspection.sites import Carried, Site, Verdict, short
from autocf.signals import Jump
from autocf.staging.adoption import is_prelude
from autocf.staging.balancer.outcomes import RAISE, RETURN
from autocf.staging.registry import Step
from autocf.staging.trace import active, frames, is_users, local

# By the function of the runtime that converted code called.
_CONSTRUCTS = {"if_": "if", "while_": "while", "for_": "for", "if_exp": "conditional", "check": "assert"}
_CONSTRUCTS |= {"and_": "and", "both": "and", "or_": "or", "either": "or"}
_WHY_STAGED = {
    "and": "the left side depends on a tensor, so the right side runs only where it is true",
    "or": "the left side depends on a tensor, so the right side runs only where it is false",
    "expression": "what this line does depends on a tensor",
}


class Event(NamedTuple):
    site: Site
    path: tuple[Step, ...]
    # The value of a test, or a number of trips.
    amount: Any = None
    # Holds the trace that it belongs to, as a function that makes variables is traced twice.
    trace: Any = None


class Recorder:
    """`home` is where the function under inspection is: lines of its file are given without the file's name."""

    def __init__(self, home: Location | None) -> None:
        self.home = home
        self.events: list[Event] = []
        self.trace_time: dict[Location, str] = {}
        self._settled: dict[int, Step] = {}

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        earlier, local.observer = local.observer, self._hear
        try:
            yield
        finally:
            local.observer = earlier

    def _hear(self, kind: str, location: Location | None, path: tuple[Step, ...], **details: Any) -> None:
        construct, is_ours = _construct()
        if location is None or kind in ("guard", "merge"):
            return
        if kind == "python":
            self.trace_time[location] = details["what"]
            return
        if kind == "loop":
            self._drop_early_traces(location, len(path))
        if (is_ours and kind not in ("branch", "loop")) or (kind == "branch" and construct == "assert"):
            return
        if kind == "branch" and construct in ("for", "while"):
            construct = "expression"
        site = Site(location, construct, Verdict.STAGED, "", self._under(path))
        amount = details.get("value", details.get("trips"))
        site = _described(site, kind, details)
        carried = (x if not is_ours and _is_written(x.name, location) else _as_temporary(x) for x in site.carried)
        self.events.append(Event(dataclasses.replace(site, carried=tuple(carried)), path, amount, active()))

    def _drop_early_traces(self, location: Location, depth: int) -> None:
        """A loop's body is traced until its state settles, and only the last trace is in the graph."""

        def attempt(event: Event) -> Step | None:
            step = event.path[depth] if len(event.path) > depth else None
            is_own = step == Step(location, "in the loop") and id(step) not in self._settled
            return step if is_own else None

        if last := next(filter(None, map(attempt, reversed(self.events))), None):
            self.events = [event for event in self.events if (attempt(event) or last) is last]
            self._settled[id(last)] = last

    def _under(self, path: tuple[Step, ...]) -> tuple[str, ...]:
        steps = [(step.location, step.meaning) for step in path]
        guards = [(guard.location, "did not leave") for block in active().blocks for guard in block.guards]
        lines = (f"{short(at, self.home)}: {at.text}  ({meaning})" for at, meaning in steps + guards if at)
        return tuple(dict.fromkeys(lines))

    def sites(self) -> list[Site]:
        """Equal records are one site, and so are those that differ only in a Python value."""
        groups: dict[Hashable, list[Event]] = collections.defaultdict(list)
        statements = {x.site.location for x in self.events if x.site.construct in ("if", "while", "conditional")}
        for event in self.events:
            site = event.site
            if site.construct not in ("and", "or") or site.location not in statements:
                groups[site.location, site.construct, site.verdict, site.carried, site.exits].append(event)
        return list(map(_merged, groups.values()))

    def unrolled(self) -> dict[Location, int]:
        """How many copies of each loop's body one trace holds."""
        trips: collections.Counter[tuple[Location, int]] = collections.Counter()
        for event in self.events:
            if event.site.verdict is Verdict.UNROLLED:
                trips[event.site.location, id(event.trace)] += event.amount
        return {location: count for (location, _), count in trips.items()}


def _construct() -> tuple[str, bool]:
    """What the user wrote, and whether the decision is inside our own Python for a builtin."""
    name, is_ours = "", False
    for frame in frames():
        if is_users(frame):
            break
        is_ours |= is_prelude(frame.f_code)
        name = frame.f_code.co_name if frame.f_globals["__name__"].startswith("autocf.runtime") else ""
    return _CONSTRUCTS.get(name, "expression"), is_ours


def _is_written(name: str, location: Location) -> bool:
    """The converter and our Python for builtins have variables of their own, which mean nothing to the user."""
    return not name.isidentifier() or name == "value" or name in names_in(location.file)


def _as_temporary(carried: Carried) -> Carried:
    return dataclasses.replace(carried, name="(temporary)")


def _described(site: Site, kind: str, details: dict[str, Any]) -> Site:
    if kind in ("folded", "plain", "unrolled"):
        return dataclasses.replace(site, verdict=Verdict("python" if kind == "plain" else kind))
    if kind == "assert":
        return dataclasses.replace(site, why="the test depends on a tensor, so it is checked at run time")
    if kind == "branch":
        places, ways = balancing.of_branch(details["snapshot"], details["plans"]), details["plans"]
        equal = sizes.across_branch(places)
        why = _WHY_STAGED.get(site.construct, "the test depends on a tensor")
    else:
        places, ways = balancing.of_loop(details["state"]), details["ways"]
        equal = sizes.across_loop(places, balancing.entering(details["state"], details["body"].state, places))
        why = _why_loop(details["state"].trips, details["traces"])
    carried = tuple(dict.fromkeys(place.carried(kind == "loop") for place in places))
    return dataclasses.replace(site, why=why, carried=carried, exits=_exits(ways), equal_sizes=equal)


def _why_loop(trips: Any, traces: int) -> str:
    if trips.count is None:
        why = "a tensor decides when it ends"
    else:
        why = f"a graph loop of {trips.count} trips" if isinstance(trips.count, int) else "a tensor gives its length"
        why += ", and a tensor may end it sooner" * trips.may_leave
    return why + f"; its types settled in {traces} traces" * (traces > 1)


def _exits(ways: Iterable[Hashable]) -> tuple[str, ...]:
    names = (x.value if type(x) is Jump else "return" if x is RETURN else "raise" if x is RAISE else "" for x in ways)
    found = list(names)
    return tuple(filter(None, found)) if len(found) > 1 else ()


def _merged(events: list[Event]) -> Site:
    site, amounts = events[0].site, sorted({event.amount for event in events if event.amount is not None})
    # Only what holds on each visit.
    under = tuple(step for step in site.under if all(step in event.site.under for event in events))
    if site.verdict is Verdict.UNROLLED:
        trips = f"{amounts[0]} to {amounts[-1]}" if amounts[1:] else amounts[0]
        why = f"Python drives it, so the body is traced once for each trip ({trips})"
    elif site.verdict is Verdict.STAGED:
        why = site.why
    else:
        value = "true on some visits and false on others" if amounts[1:] else str(amounts[0]).lower()
        is_folded = site.verdict is Verdict.FOLDED
        why = "a constant, a shape or an enclosing test settles it" if is_folded else "the test is a Python value"
        why += f": {value}"
    return dataclasses.replace(site, why=why, under=under)
