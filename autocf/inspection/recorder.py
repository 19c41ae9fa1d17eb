"""Listens to staging, and turns its decisions into sites."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import itertools
from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

from autocf.errors import Location
from autocf.inspection import balancing, sizes
from autocf.inspection.listings import names_in
from autocf.inspection.sites import Carried, Site, Verdict, short
from autocf.overloads.boundary.raises import discharge
from autocf.signals import Jump
from autocf.staging.balancer.abstract_lists import Trips
from autocf.staging.balancer.outcomes import RAISE, RETURN
from autocf.staging.control import handlers
from autocf.staging.control.blocks import open_blocks
from autocf.staging.conversion import is_prelude
from autocf.staging.registry import Step
from autocf.staging.trace import active, frames, is_users, local

# By the function of the runtime that converted code called.
_CONSTRUCTS = {"if_": "if", "while_": "while", "for_": "for", "if_exp": "conditional", "check": "assert"}
_CONSTRUCTS |= {"and_": "and", "both": "and", "or_": "or", "either": "or"}
_IN_LOOP = "in the loop"
_WHY_STAGED = {
    "and": "the left side depends on a tensor, so the right side runs only where it is true",
    "or": "the left side depends on a tensor, so the right side runs only where it is false",
    "builtin": "a builtin here has to choose by a tensor",
    "expression": "a value here is one of several, so the line is traced for each",
    "handler": "a tensor decides whether there is an exception to handle",
}


class Event(NamedTuple):
    site: Site
    path: tuple[Step, ...]
    # The value of a test, or a number of trips.
    amount: Any = None
    # Holds the trace that it belongs to, as a function that makes variables is traced twice.
    trace: Any = None
    # Tells one run of a loop statement from another.
    block: Any = None


class Recorder:
    """`home` is where the function under inspection is: lines of its file are given without the file's name."""

    def __init__(self, home: Location | None) -> None:
        self.home = home
        self.events: list[Event] = []
        self.trace_time: dict[Location, str] = {}
        # For each run of a loop statement, in how many graph loops its body was traced last.
        self._depths: dict[object, int] = {}
        self._last: tuple[str, Location | None] = "", None
        self._settled: dict[int, Step] = {}

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        earlier, local.observer = local.observer, self._hear
        try:
            yield
        finally:
            local.observer = earlier

    def _hear(self, kind: str, location: Location | None, path: tuple[Step, ...], **details: Any) -> None:
        # `not` and `or` give a Python bool for a tensor that is settled.
        kind = "folded" if kind == "plain" and self._last == ("tested", location) else kind
        self._last = kind, location
        if location is None or kind in ("continuation", "merge", "tested") or (construct := _construct()) is None:
            return
        if not open_blocks():
            # The function has ended, and this only gathers its results.
            return
        if kind == "python":
            self.trace_time[location] = details["what"]
            return
        if kind == "trip":
            self._depths[details["block"]] = _depth(path)
            return
        if kind == "unrolled" and self._depths.get(open_blocks()[-1], 0) > _depth(path):
            kind = "generator"
        if kind == "loop":
            self._drop_early_traces(location, len(path))
        if (construct == "builtin" and kind not in ("branch", "loop")) or (kind, construct) == ("branch", "assert"):
            return
        if kind == "branch" and construct in ("for", "while"):
            construct = "expression"
        site = _described(
            Site(location, construct, Verdict.STAGED, "", *self._enclosing(location, path)), kind, details
        )
        amount = details["state"].trips.count if kind == "loop" else details.get("value", details.get("trips"))
        amount = amount if isinstance(amount, int) and kind != "generator" else None
        self.events.append(Event(site, path, amount, active(), open_blocks()[-1]))

    def _drop_early_traces(self, location: Location, depth: int) -> None:
        """A loop's body is traced until its state settles, and only the last trace is in the graph."""

        def attempt(event: Event) -> Step | None:
            step = event.path[depth] if len(event.path) > depth else None
            is_own = step == Step(location, _IN_LOOP) and id(step) not in self._settled
            return step if is_own else None

        if last := next(filter(None, map(attempt, reversed(self.events))), None):
            self.events = [event for event in self.events if (attempt(event) or last) is last]
            self._settled[id(last)] = last

    def _enclosing(self, own: Location, path: tuple[Step, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The predicates around a line, and the exits before it."""
        steps = (f"{short(at, self.home)}: {at.text}  ({meaning})" for at, meaning in path if at and at != own)
        exits = (continuation.location for block in open_blocks() for continuation in block.continuations)
        after = (short(at, self.home) for at in exits if at and at != own)
        return tuple(dict.fromkeys(steps)), tuple(dict.fromkeys(after))

    def sites(self) -> list[Site]:
        """Equal records are one site, and so are those that differ only in a Python value."""
        groups: dict[Hashable, list[Event]] = collections.defaultdict(list)
        statements = {x.site.location for x in self.events if x.site.construct in ("if", "while", "conditional")}
        for event in _with_first_trips(self.events):
            site = event.site
            if site.construct not in ("and", "or") or site.location not in statements:
                cause = site.why.partition(";")[0]
                groups[site.location, site.construct, site.verdict, cause, site.carried, site.exits].append(event)
        return list(map(_merged, groups.values()))

    def entered(self) -> set[Location]:
        """The staged loops that make a trip on every input."""
        loops = [event for event in self.events if event.site.is_graph_loop]
        return {x.site.location for x in loops} - {x.site.location for x in loops if not x.amount}

    def unrolled(self) -> dict[Location, int]:
        """How many copies of each loop's body one trace holds."""
        trips: collections.Counter[tuple[Location, int]] = collections.Counter()
        for event in self.events:
            if event.site.verdict is Verdict.UNROLLED:
                trips[event.site.location, id(event.trace)] += event.amount
        return {location: count for (location, _), count in trips.items()}


def _depth(path: tuple[Step, ...]) -> int:
    return sum(step.meaning == _IN_LOOP for step in path)


def _construct() -> str | None:
    """What the user wrote. None while the text of an uncaught exception is put together."""
    inner = list(itertools.takewhile(lambda frame: not is_users(frame), frames()))
    if any(frame.f_code is discharge.__code__ for frame in inner):
        return None
    if any(is_prelude(frame.f_globals) for frame in inner):
        return "builtin"
    if any(frame.f_globals is vars(handlers) for frame in inner):
        return "handler"
    is_runtime = inner[-1].f_globals.get("__name__", "").startswith("autocf.runtime")
    return _CONSTRUCTS.get(inner[-1].f_code.co_name if is_runtime else "", "expression")


def _with_first_trips(events: list[Event]) -> Iterator[Event]:
    """A loop that Python began and the graph goes on with is one site."""
    loops = {id(event.block) for event in events if event.site.is_graph_loop}
    first = {id(x.block): x.amount for x in events if x.site.verdict is Verdict.UNROLLED and id(x.block) in loops}
    for event in events:
        site = event.site
        if id(event.block) not in first or site.construct not in ("for", "while"):
            yield event
        elif site.verdict is not Verdict.UNROLLED:
            trips = "trip is" if first[id(event.block)] == 1 else f"{first[id(event.block)]} trips are"
            yield event._replace(site=dataclasses.replace(site, why=f"{site.why}; the first {trips} unrolled"))


def _named(carried: Carried, location: Location) -> Carried:
    """The converter has variables of its own, which mean nothing to the user."""
    is_written = not carried.name.isidentifier() or carried.name in {"value", *names_in(location.file)}
    return carried if is_written else dataclasses.replace(carried, name="(temporary)")


def _described(site: Site, kind: str, details: dict[str, Any]) -> Site:
    if kind in ("folded", "plain", "unrolled"):
        return dataclasses.replace(site, verdict=Verdict("python" if kind == "plain" else kind))
    if kind == "generator":
        return dataclasses.replace(
            site, construct="generator", why="its generator has a staged loop, and the body is traced inside that"
        )
    if kind == "assert":
        return dataclasses.replace(site, why="the test depends on a tensor, so it is checked at run time")
    if kind == "branch":
        places, completions = balancing.of_branch(details["snapshot"], details["plans"]), details["plans"]
        equal = sizes.across_branch(places)
        why = _WHY_STAGED.get(site.construct, "the test depends on a tensor")
    else:
        places, completions = balancing.of_loop(details["state"]), details["completions"]
        equal = sizes.across_loop(places, balancing.entering(details["state"], details["body"].state, places))
        why = _why_loop(details["state"].trips, details["traces"])
    if site.construct == "builtin":
        # Its variables and exits are those of our own Python for it.
        return dataclasses.replace(site, why="a builtin here becomes a graph loop" if kind == "loop" else why)
    carried = {_named(place.carried(kind == "loop"), site.location) for place in places}
    raised = balancing.raised(completions[RAISE]) if kind == "branch" and RAISE in completions else []
    return dataclasses.replace(
        site, why=why, carried=tuple(sorted(carried)), exits=_exits(completions, raised), equal_sizes=equal
    )


def _why_loop(trips: Trips, traces: int) -> str:
    if trips.count is None:
        why = "a tensor decides when it ends"
    else:
        why = f"a graph loop of {trips.count} trips" if isinstance(trips.count, int) else "a tensor gives its length"
        why += ", and a tensor may end it sooner" * trips.may_leave
    return why + f"; traced {traces} times" * (traces > 1)


def _exits(completions: Collection[Hashable], raised: list[str]) -> tuple[str, ...]:
    words: dict[Hashable, str] = {jump: jump.value for jump in Jump}
    words |= {RETURN: "return", RAISE: f"raise {' or '.join(raised)}".strip()}
    return (
        tuple(word for completion, word in words.items() if completion in completions) if len(completions) > 1 else ()
    )


def _merged(events: list[Event]) -> Site:
    site, amounts = events[0].site, sorted({event.amount for event in events if event.amount is not None})
    # Only what holds on each visit.
    under = tuple(step for step in site.under if all(step in event.site.under for event in events))
    after = tuple(line for line in site.after if all(line in event.site.after for event in events))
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
    return dataclasses.replace(site, why=why, under=under, after=after)
