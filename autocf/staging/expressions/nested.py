"""Writes to a list or dict inside a list of run-time length, as in `table[i][j] = v`.

A run gives out copies of its items. A change to a copy is stored back where nothing else can hold the original.
Otherwise the copy stays frozen, and the change is refused when the trace ends.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autocf.errors.staging import SHARED_OBJECT
from autocf.staging.balancer.forms import ObjectForm, freeze
from autocf.staging.expressions import lists
from autocf.staging.journal import containers
from autocf.staging.journal.reach import Reach
from autocf.staging.journal.snapshot import frame_variables
from autocf.staging.trace import active, here
from autocf.staging.values.choice import Stale
from autocf.staging.values.run import Run


def changing(copy: Any, change: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Makes a change to a container, and to the list that it was drawn from."""
    trace = active()
    if id(copy) not in trace.homes or id(copy) not in trace.lineage or not _is_as_frozen(copy):
        return change(*args, **kwargs)
    result = change(*args, **kwargs)
    items, index, contents = trace.homes[id(copy)]
    if not _is_as_frozen(copy) and containers.same_contents(tuple(items), contents) and _is_sole_holder(items, copy):
        del trace.frozen[id(copy)]
        lineage = trace.lineage.pop(id(copy))
        changing(items, lists.store, items, index, copy)
        trace.lineage[id(copy)], trace.homes[id(copy)] = lineage, (items, index, tuple(items))
    return result


def _is_as_frozen(copy: Any) -> bool:
    return containers.same_contents(containers.read(copy), active().frozen[id(copy)][1])


def _is_sole_holder(items: Any, copy: Any) -> bool:
    trace = active()
    _, lineage = trace.lineage[id(copy)]
    if len(items) != 1 or type(items[0].form) is not ObjectForm or items[0].form.shared:
        return False
    if any(id(copy) in each.seen and id(items) not in each.seen for each in trace.snapshots):
        return False
    roots = [root for holder in (*trace.blocks, *trace.snapshots) for root in holder.roots]
    world = Reach([*roots, *(value for _, _, value in frame_variables())])
    held = [value for _, contents in world.places.values() for value in containers.values_in(contents)]
    runs = [value for value in world.seen.values() if type(value) is Run and value is not items[0]]
    relatives = [each for each, own in trace.lineage.values() if own & lineage and each is not copy]
    if (
        sum(value is items[0] for value in held) > 1
        or any(run.form.lineages() & lineage for run in runs if not _encloses(run, items))
        or any(id(each) in world.seen for each in relatives)
    ):
        return False
    for each in relatives:
        if id(each) in trace.frozen:
            _outdate(each)
    return True


def _encloses(run: Run, items: Any) -> bool:
    """Whether the list is a copy drawn from this run, at any depth."""
    home = active().homes.get(id(items))
    return home is not None and (any(item is run for item in home[0]) or _encloses(run, home[0]))


def _outdate(copy: Any) -> None:
    """No name holds it, but an expression in progress may."""
    if _is_as_frozen(copy):
        stale = Stale(here(), (SHARED_OBJECT, f"this reads an item that may have been changed since, at {here()}"))
        contents = containers.read(copy)
        containers.write(copy, dict.fromkeys(contents, stale) if type(contents) is dict else (stale,))
        freeze(copy)
        del active().lineage[id(copy)]
