"""Joins the outcomes of the two arms of a branch, place by place, and builds the `If` that carries them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from autocf.errors import AutocfError, Location
from autocf.errors.staging import HIDDEN_STATE
from autocf.lowering.control import lower_branch
from autocf.lowering.regions import Region, is_visible
from autocf.objects.places import Attributes, Property
from autocf.objects.protocol import Hidden, storage_of
from autocf.staging.balancer.abstract import FLAG, AbstractFields, AbstractUnion, AbstractValue, Leaf, Same
from autocf.staging.balancer.abstract_lists import AbstractList
from autocf.staging.balancer.arms import Entered, inner_regions, note_regions, open_tapes
from autocf.staging.balancer.grouping import Example
from autocf.staging.balancer.identity import note_join
from autocf.staging.balancer.outcomes import FALL, Outcome, Path
from autocf.staging.balancer.solver import Solver
from autocf.staging.heap.reach import use_counts
from autocf.staging.heap.snapshot import Snapshot, View, owner_of, root_snapshot
from autocf.staging.registry import Predicate
from autocf.staging.speculation import generalize_object
from autocf.staging.trace import TraceLocal, active, observe, refusal
from autocf.types import Slot

# For each lasting container, by its id: the fields (None for a whole list) that a tensor decides, and where.
joined_fields: TraceLocal[dict[int, dict[Hashable, Location | None]]] = TraceLocal(dict)


class Arm(NamedTuple):
    region: Region
    outcome: Outcome


class Item(NamedTuple):
    """The payload (with no container) or one place of a path. An arm with no example pads."""

    container: Any
    abstract: AbstractValue
    examples: list[Example | None]

    def leaves(self, side: int) -> list[Leaf]:
        example = self.examples[side]
        return self.abstract.flatten(*example) if example else [None] * len(self.abstract.slots)


def join(test: tf.Tensor, arms: Sequence[Arm], snapshot: Snapshot, location: Location | None, name: str) -> Outcome:
    trace = active()
    registry, test = trace.registry, trace.resolve(test)
    for arm in arms:
        arm.region.seal()
    completions = sorted(
        {completion: None for arm in arms for completion in arm.outcome}, key=lambda completion: completion is FALL
    )
    plans = [_plan([arm.outcome.get(completion) for arm in arms], snapshot, location) for completion in completions]
    items = [item for plan in plans for item in plan]
    slots = [FLAG] * (len(completions) - 1) + [slot for item in items for slot in item.abstract.slots]
    columns = []
    for side, (region, outcome) in enumerate(arms):
        with region:
            flags = [
                completion in outcome and trace.resolve(outcome[completion].taken) for completion in completions[:-1]
            ]
            columns.append(flags + [leaf for item in items for leaf in item.leaves(side)])
    inner = (
        [(side, x) for side, arm in enumerate(arms) for x in inner_regions(arm.region.graph)] if open_tapes() else []
    )
    for side, column in enumerate(columns):
        column[:0] = [side == own and trace.resolve(region.predicate) for own, region in inner]
    leaves = iter(_carry(test, [arm.region for arm in arms], [FLAG] * len(inner) + slots, columns, name))
    if open_tapes():
        own = Entered(arms[0].region.graph, test), Entered(arms[1].region.graph, registry.not_(test))
        note_regions([*own, *(Entered(region.graph, next(leaves)) for _, region in inner)])
    taken = [next(leaves) for _ in completions[:-1]]
    taken.append(registry.not_(registry.any(taken)))
    joined: Outcome = {}
    for completion, plan, flag in zip(completions, plans, taken, strict=True):
        payload, *contents = (item.abstract.build(leaves) for item in plan)
        writes = {id(item.container): (item.container, each) for item, each in zip(plan[1:], contents, strict=True)}
        joined[completion] = Path(flag, writes, payload, _facts(test, completion, arms))
        note_joined(snapshot, [(item.container, item.abstract) for item in plan[1:]], location)
    observe(
        name if name in ("continuation", "merge") else "branch",
        location,
        snapshot=snapshot,
        plans=dict(zip(completions, plans, strict=True)),
    )
    return joined


def merge(paths: Sequence[tuple[Hashable, Path]], snapshot: Snapshot, location: Location | None) -> Outcome:
    """One outcome from paths of the current region, several of which may leave in the same way."""
    (completion, path), rest = paths[0], paths[1:]
    if len({completion for completion, _ in paths}) == len(paths):
        return dict(paths)
    if isinstance(path.taken, bool):
        return {completion: path} if path.taken else merge(rest, snapshot, location)
    first, second = Region(), Region()
    with second:
        others = merge(rest if rest[1:] else [(rest[0][0], rest[0][1]._replace(taken=True))], snapshot, location)
    arms = Arm(first, {completion: path._replace(taken=True)}), Arm(second, others)
    return join(path.taken, arms, snapshot, location, "merge")


def _facts(test: tf.Tensor, completion: Hashable, arms: Sequence[Arm]) -> list[tuple[Predicate, bool]]:
    first, second = (arm.outcome.get(completion) for arm in arms)
    if first and second:
        shared = {(id(predicate), value) for predicate, value in second.facts}
        return [fact for fact in first.facts if (id(fact[0]), fact[1]) in shared]
    path: Any = first or second
    return [(test, first is not None), (path.taken, True), *path.facts]


def _plan(paths: Sequence[Path | None], snapshot: Snapshot, location: Location | None) -> list[Item]:
    solver = Solver(location)
    views = [path and View(snapshot, path.writes, path.payload) for path in paths]
    payloads = [path and Example(path.payload, view) for path, view in zip(paths, views, strict=True)]  # type: ignore[arg-type]
    items = [Item(None, solver.abstract([each for each in payloads if each]), payloads)]
    old = {key: each for path in paths if path for key, (each, _) in path.writes.items() if key in snapshot.places}
    for container in old.values():
        items.append(_place(container, views, solver, snapshot))
        if None in views and any(slot.dtype == tf.variant for slot in items[-1].abstract.slots):
            # A compiler wants the lists of both arms to be of one size, which padding is not.
            items[-1] = _place(container, [view or View(snapshot, {}) for view in views], solver, snapshot)
    done = set(old)
    for container, _ in solver.kept:
        if id(container) not in done:
            done.add(id(container))
            keepers = [view for value, view in solver.kept if value is container]
            written = (place for view in keepers for place, _ in view.writes.values() if type(place) is Attributes)
            parts = {id(place): place for place in written if place.owner is container}
            for place in [container] if storage_of(type(container)) else parts.values():
                holders = [view if view and (view in keepers or id(place) in view.writes) else None for view in views]
                items.append(_place(place, holders, solver, snapshot))
    return items


def _place(container: object, views: Sequence[View | None], solver: Solver, snapshot: Snapshot) -> Item:
    examples = [Example(view.contents(container), view) if view else None for view in views]
    first, *others = present = [each for each in examples if each]
    if type(first.value) is not Hidden:
        return Item(container, solver.contents(container, present), examples)
    if any(other.value != first.value for other in others):
        raise hidden_change(container, solver.location)
    return Item(container, Same(first.value), examples)


def hidden_change(place: object, location: Location | None) -> AutocfError:
    generalize_object(owner := owner_of(place))
    what = f"`{place.name}` of a" if type(place) is Property else "a"
    cause = f"{what} {type(owner).__name__} object changes under a tensor condition, and no graph can carry its state"
    return refusal(HIDDEN_STATE, cause, use_counts().get(id(owner), (None, 0, None))[2] or location)


def _carry(
    test: tf.Tensor, regions: Sequence[Region], slots: list[Slot], columns: list[list[Leaf]], name: str
) -> list[Leaf]:
    """Only what must cross the `If` does."""
    trace, pairs = active(), list(zip(*columns, strict=True))
    known = [_outside(test, *pair) for pair in pairs]
    crossing = {tuple(map(id, pairs[n])) + (slots[n],): n for n, leaf in enumerate(known) if leaf is None}
    outputs = [[column[n] for n in crossing.values()] for column in columns]
    results = lower_branch(test, regions, [slots[n] for n in crossing.values()], outputs, trace.resolve, name)
    by_pair = dict(zip(crossing, results, strict=True))
    leaves = []
    for pair, slot, leaf in zip(pairs, slots, known, strict=True):
        if leaf is None:
            leaf = by_pair[(*map(id, pair), slot)]
            note_join(leaf, test, pair)
            for side, constant in enumerate(pair):
                if isinstance(constant, bool) and pair[1 - side] is not None:
                    trace.registry.imply(leaf, not constant, [(test, side == 1), (pair[1 - side], not constant)])
        leaves.append(leaf)
    return leaves


def _outside(test: tf.Tensor, first: Leaf, second: Leaf) -> Predicate | None:
    """The joined leaf, if it is known without the `If`."""
    present = [leaf for leaf in (first, second) if leaf is not None]
    if not present or not all(isinstance(leaf, bool) or is_visible(leaf) for leaf in present):
        return None
    if present[0] is present[-1]:
        return present[0]
    registry = active().registry
    if second is False:
        return registry.and_(test, first)
    return registry.and_(registry.not_(test), second) if first is False else None


def changed_fields(
    snapshot: Snapshot, container: object, abstract: AbstractValue
) -> Iterator[tuple[object, AbstractValue]]:
    before = snapshot.places.get(id(container), (None, {}))[1]
    for key, field in abstract.fields.items() if type(abstract) is AbstractFields else [(None, abstract)]:
        if not isinstance(field, Same) or not isinstance(before, dict) or before.get(key, before) is not field.value:
            yield key, field


def note_joined(snapshot: Snapshot, places: Sequence[tuple[object, AbstractValue]], location: Location | None) -> None:
    """Remembers which parts of the objects that outlive the call now depend on a tensor.

    A library's own methods would misread a dynamic list or a union inside its container.
    """
    for container, abstract in places:
        if id(container) in snapshot.owners and any(
            type(x) in (AbstractList, AbstractUnion) for x in (abstract, *abstract.parts())
        ):
            raise hidden_change(snapshot.owners[id(container)], location)
        if id(container) in root_snapshot().places and id(container) not in root_snapshot().dead:
            for key, field in changed_fields(snapshot, container, abstract):
                if not isinstance(field, Same):
                    joined_fields().setdefault(id(container), {}).setdefault(key, location)
