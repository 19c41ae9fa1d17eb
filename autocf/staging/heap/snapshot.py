"""A snapshot of the heap as a region found it, and each path's write set: what that path made of it."""

from __future__ import annotations

import collections
import functools
import types
from collections.abc import Collection, Iterable, Iterator

import tensorflow as tf

from autocf.objects.classes import is_model, is_variable
from autocf.objects.places import Attributes, Property
from autocf.objects.protocol import (
    Contents,
    Fields,
    maker_of,
    parts_of,
    read,
    references_of,
    same_contents,
    storage_of,
    values_in,
)
from autocf.staging.conversion import is_prelude
from autocf.staging.heap.escapes import escapes, has_guesses
from autocf.staging.heap.frozen import frozen_objects, put_back
from autocf.staging.heap.names import usage
from autocf.staging.heap.reach import Places, Reach, Uses
from autocf.staging.heap.threads import sharing
from autocf.staging.trace import TraceLocal, active, frames, is_users
from autocf.staging.values.staged import Staged, is_staged
from autocf.staging.values.union import narrowed
from autocf.tf_private import tracing

open_snapshots: TraceLocal[list[Snapshot]] = TraceLocal(list)


def root_snapshot() -> Snapshot:
    """The heap as the call found it."""
    return open_snapshots()[0]


class Snapshot(Reach):
    """What is not in it was born in the region."""

    def __init__(self, roots: Iterable[object], dead: Collection[int] = (), is_root: bool = False) -> None:
        """`dead` holds the ids of the places that nothing reads after the region. The root's objects are lasting."""
        trace = active()
        self.roots, self.dead = [*roots, *trace.roots], set(dead)
        self._heard = len(sharing().changes)
        super().__init__(self.roots, seen=usage().lasting if is_root else None)
        self._variables_made = trace.variables_made

    def __enter__(self) -> Snapshot:
        open_snapshots().append(self)
        return self

    def __exit__(self, *error: object) -> None:
        open_snapshots().remove(self)

    def changes(self) -> Places:
        now = [(key, container, read(container)) for key, (container, _) in self.places.items()]
        if sharing().has_others:
            self._take_others_changes(now)
        return {
            key: (each, contents) for key, each, contents in now if not same_contents(contents, self.places[key][1])
        }

    def _take_others_changes(self, now: list[tuple[int, object, Contents]]) -> None:
        """What another thread has done counts as if the region had found it so."""
        shared = sharing()
        for _, container, contents in now:
            shared.look(container, contents)
        news, self._heard = shared.changes[self._heard :], len(shared.changes)
        for change in news:
            if (key := id(change.container)) in self.places:
                contents = change.applied_to(self.places[key][1]) if key in shared.written else change.after
                self.places[key] = change.container, contents
                self.extend(values_in(contents))

    def restore(self) -> None:
        """Undoes all changes but one-time setup."""
        for key in self.without_setup():
            put_back(*self.places[key])

    def write_set(self, payload: object, overlay: Places | None = None, only_payload: bool = False) -> Places:
        """All that it takes to be on the current path: the places that changed, and the objects born on the way.

        `overlay` holds the further writes of a path that leads on from here.
        """
        overlay = overlay or {}
        changed = self.without_setup() | {k: v for k, v in overlay.items() if k in self.places}
        if only_payload:
            changed = {}
        writes = {key: (each, _narrowed(now)) for key, (each, now) in changed.items() if key not in self.dead}
        held = [value for _, contents in writes.values() for value in values_in(contents)]
        born = Reach([payload, *held], overlay, self.seen).places
        return {key: (each, _narrowed(now)) for key, (each, now) in born.items()} | writes

    def without_setup(self) -> Places:
        """The changes, less one-time setup: new variables and layers, and the flags that guard their making."""
        changed = self.changes()
        fields = ((place, now, self.places[key][1]) for key, (place, now) in changed.items() if type(now) is dict)
        built = {id(owner_of(place)) for place, now, before in fields if _becomes_built(owner_of(place), before, now)}
        for key, (container, now) in list(changed.items()):
            before = self.places[key][1]
            kept = self._with_setup(key, before, now, id(owner_of(container)) in built)
            # What holds a stand-in is no setup: it would be kept after the guess is taken back.
            if kept is not before and not (has_guesses() and escapes(added_values(before, kept))):
                for snapshot in {self, *open_snapshots()}:
                    snapshot._commit(key, before, kept)
                if same_contents(now, kept):
                    del changed[key]
        return changed

    def commit_all(self) -> None:
        """Takes the changes since this snapshot for setup."""
        for key, (_, now) in self.changes().items():
            before = self.places[key][1]
            for snapshot in {self, *open_snapshots()}:
                snapshot._commit(key, before, now)

    def _with_setup(self, key: int, before: Contents, now: Contents, is_built: bool) -> Contents:
        if type(now) is tuple and same_contents(now[: len(before)], before):
            return now if all(map(self._is_new_model, now[len(before) :])) else before
        if type(now) is not dict or type(before) is not dict:
            return before
        new = {name: value for name, value in now.items() if name not in before or before[name] is not value}
        setup = {name: value for name, value in new.items() if self._is_new_model(value)}
        made_variables = active().variables_made != self._variables_made
        if is_built or (made_variables and (setup or key in root_snapshot().seen)):
            unset = (name for name in new if is_built or any(before.get(name) is x for x in (None, False)))
            setup |= {name: new[name] for name in unset if not is_staged(new[name])}
        return before | setup if setup else before

    def _is_new_model(self, value: object) -> bool:
        if id(value) in self.seen or isinstance(value, (Staged, tf.Tensor, tracing.Assigned, int, float, str)):
            return False
        if isinstance(value, (list, tuple, dict)):
            return bool(value) and all(map(self._is_new_model, value.values() if isinstance(value, dict) else value))
        if maker := maker_of(value):
            # A distribution or a linear operator is a module too, but may be made of this call's tensors.
            return is_model(type(value)) and not is_staged(list(maker.parts(value)))
        return is_variable(value) or is_model(type(value))

    def _commit(self, key: int, before: Contents, kept: Contents) -> None:
        if key not in self.places:
            return
        container, own = self.places[key]
        if isinstance(kept, dict) and isinstance(own, dict) and isinstance(before, dict):
            kept = own | {
                name: value for name, value in kept.items() if name not in before or before[name] is not value
            }
        self.places[key] = container, kept
        self.extend(values_in(kept))

    def name_of(self, container: object) -> str:
        """What the user calls it."""
        if id(container) in self.names:
            return self.names[id(container)]
        named = (
            name
            for key, name in self.names.items()
            if any(x is owner_of(container) for x in values_in(self.places.get(key, (None, ()))[1]))
        )
        return next(named, type(owner_of(container)).__name__)

    def forget(self, keys: Iterable[int]) -> Places:
        """Counts these places as born in the region after all, and gives their first contents."""
        return {key: self.places.pop(key) for key in keys if self.seen.pop(key) is not None}

    @functools.cached_property
    def holders(self) -> dict[int, list[int]]:
        """For each object, the ids of all that hold it anywhere in the call. What is no place's content counts as 0."""
        holders: dict[int, list[int]] = collections.defaultdict(list)
        variables = list(frame_variables())
        world = Reach([*self.roots, *(value for _, _, value in variables)], self.places)
        in_cells = collections.Counter()  # type: ignore[var-annotated]
        for key, (container, contents) in world.places.items():
            for value in values_in(contents):
                in_cells[world.names.get(key), id(value)] += type(container) is types.CellType
                for held in mutables_in(value):
                    holders[id(held)].append(key)
            for held in (held for value in references_of(container) for held in mutables_in(value)):
                holders[id(held)].append(0)
        for frame, name, value in variables:
            if name in frame.f_code.co_cellvars and in_cells[name, id(value)] > 0:
                in_cells[name, id(value)] -= 1
            elif name not in frame.f_code.co_freevars:
                for held in mutables_in(value) if type(value) is not types.FunctionType else ():
                    holders[id(held)].append(0)
        return holders


def owner_of(place: object) -> object:
    """The object whose state a place is."""
    return place.owner if isinstance(place, (Attributes, Property, Uses)) else place


def added_values(before: Contents, now: Contents) -> list[object]:
    old = set(map(id, values_in(before)))
    return [value for value in values_in(now) if id(value) not in old]


def _becomes_built(owner: object, before: Contents, now: Fields) -> bool:
    return now.get("built") is True and hasattr(owner, "build") and dict(before).get("built") is not True


class View:
    """The objects of one path, as that path left them."""

    def __init__(self, snapshot: Snapshot, writes: Places, payload: object = None, held: object = None) -> None:
        """`held` is whatever else holds objects of the path."""
        self.snapshot, self.writes, self.payload, self.held = snapshot, writes, payload, held

    def contents(self, container: object) -> Contents:
        known = self.writes.get(id(container)) or self.snapshot.places.get(id(container))
        return known[1] if known else read(container)

    def is_old(self, value: object) -> bool:
        return id(value) in self.snapshot.seen

    def is_shared(self, value: object) -> bool:
        """Whether a copy of the object could be told from the object."""
        if id(value) in frozen_objects():
            return True
        count = self._references[id(value)]
        if self.is_old(value):
            if id(value) in root_snapshot().seen:
                return True
            holders = self.snapshot.holders.get(id(value), ())
            count += sum(key not in self.writes and key not in self.snapshot.dead for key in holders)
        return count > 1

    @functools.cached_property
    def _references(self) -> collections.Counter[int]:
        values = [
            self.payload,
            self.held,
            *(value for _, contents in self.writes.values() for value in values_in(contents)),
        ]
        values += [value for container, _ in self.writes.values() for value in references_of(container)]
        return collections.Counter(id(held) for value in values for held in mutables_in(value))


def mutables_in(value: object) -> Iterator[object]:
    """The value if it is mutable, else the mutable objects that it holds directly."""
    if type(value) is types.FunctionType:
        yield value
        yield from value.__closure__ or ()
    elif storage_of(type(value)) is not None:
        yield value
    elif not isinstance(value, (tf.Tensor, int, float, str)):
        for part in parts_of(value):
            yield from mutables_in(part)


def frame_variables(below: types.FrameType | None = None) -> Iterator[tuple[types.FrameType, str, object]]:
    """The variables of the user's frames, from here up to a frame or the root of the trace."""
    for frame in frames():
        if frame is below or frame is active().root:
            return
        if is_users(frame) or is_prelude(frame.f_globals):
            yield from ((frame, name, value) for name, value in frame.f_locals.items())


def _narrowed(contents: Contents) -> Contents:
    if type(contents) is dict:
        return {name: narrowed(value) for name, value in contents.items()}
    return tuple(map(narrowed, contents)) if type(contents) is tuple else contents
