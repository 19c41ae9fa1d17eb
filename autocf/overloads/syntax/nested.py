"""Writes to a list or dict inside a list of run-time length, as in `table[i][j] = v`.

Such a list gives out copies of its items. A change to a copy is stored back where nothing else can hold the original.
Otherwise the copy stays frozen, and the change is refused when the trace ends.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autocf.errors.staging import SHARED_OBJECT
from autocf.objects.protocol import read, same_contents, values_in
from autocf.overloads.syntax import lists
from autocf.overloads.syntax.lists import homes
from autocf.staging.balancer.abstract import AbstractObject
from autocf.staging.control.blocks import open_blocks
from autocf.staging.heap.frozen import alias_sets, freeze, frozen_objects
from autocf.staging.heap.reach import Reach
from autocf.staging.heap.snapshot import frame_variables, open_snapshots
from autocf.staging.trace import here
from autocf.staging.values.dynamic_list import DynamicList
from autocf.staging.values.staged import Poison, poison_contents


def changing(copy: object, change: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """Makes a change to a container, and to the list that it was drawn from."""
    if id(copy) not in homes() or id(copy) not in alias_sets() or not _is_as_frozen(copy):
        return change(*args, **kwargs)
    result = change(*args, **kwargs)
    items, index, contents = homes()[id(copy)]
    if not _is_as_frozen(copy) and same_contents(tuple(items), contents) and _is_sole_holder(items, copy):
        del frozen_objects()[id(copy)]
        alias_set = alias_sets().pop(id(copy))
        changing(items, lists.store, items, index, copy)
        alias_sets()[id(copy)], homes()[id(copy)] = alias_set, (items, index, tuple(items))
    return result


def _is_as_frozen(copy: object) -> bool:
    return same_contents(read(copy), frozen_objects()[id(copy)][1])


def _is_sole_holder(items: Any, copy: object) -> bool:
    _, alias_set = alias_sets()[id(copy)]
    if len(items) != 1 or type(items[0].abstract) is not AbstractObject or items[0].abstract.shared:
        return False
    if any(id(copy) in each.seen and id(items) not in each.seen for each in open_snapshots()):
        return False
    roots = [root for block in open_blocks() for root in block.roots] + [
        root for each in open_snapshots() for root in each.roots
    ]
    world = Reach([*roots, *(value for _, _, value in frame_variables())])
    held = [value for _, contents in world.places.values() for value in values_in(contents)]
    dynamics = [value for value in world.seen.values() if type(value) is DynamicList and value is not items[0]]
    relatives = [each for each, own in alias_sets().values() if own & alias_set and each is not copy]
    if (
        sum(value is items[0] for value in held) > 1
        or any(dynamic.abstract.alias_sets() & alias_set for dynamic in dynamics if not _encloses(dynamic, items))
        or any(id(each) in world.seen for each in relatives)
    ):
        return False
    for each in relatives:
        if id(each) in frozen_objects():
            _outdate(each)
    return True


def _encloses(dynamic: DynamicList, items: Sequence[object]) -> bool:
    """Whether the list is a copy drawn from this dynamic list, at any depth."""
    home = homes().get(id(items))
    return home is not None and (any(item is dynamic for item in home[0]) or _encloses(dynamic, home[0]))


def _outdate(copy: object) -> None:
    """No name holds it, but an expression in progress may."""
    if _is_as_frozen(copy):
        poison_contents(
            copy, Poison(here(), (SHARED_OBJECT, f"this reads an item that may have been changed since, at {here()}"))
        )
        freeze(copy)
        del alias_sets()[id(copy)]
