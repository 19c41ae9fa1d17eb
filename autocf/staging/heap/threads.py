"""Tells another thread's changes to a list, dict or set from the trace's own, so that no snapshot undoes them.

The trace's own are made inside `writing`. Nothing is watched unless another thread is running the user's code.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import traceback
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from autocf.errors import Location
from autocf.errors.staging import SHARED_OBJECT
from autocf.objects.protocol import NO_KEY, Contents, read, same_contents, values_in
from autocf.staging.trace import TraceLocal, here, is_users
from autocf.staging.values.staged import is_staged

CONTAINERS = frozenset({list, dict, set, deque, OrderedDict, defaultdict})
_REMEDY = "hand data from one thread to another through a `queue.Queue` or `tf.data`, or pass it as an argument."


class Change(NamedTuple):
    container: object
    before: Contents
    after: Contents

    def applied_to(self, contents: Contents) -> Contents:
        """For contents that the trace has changed too. Of a list's changes, only an append can be kept."""
        before, after = self.before, self.after
        if isinstance(contents, dict) and isinstance(before, dict) and isinstance(after, dict):
            kept = {key: each for key, each in contents.items() if key in after or key not in before}
            return kept | {key: each for key, each in after.items() if before.get(key, NO_KEY) is not each}
        if type(contents) is tuple and type(after) is tuple and same_contents(after[: len(before)], before):
            return contents + after[len(before) :]
        return after if same_contents(contents, before) else contents


class Sharing:
    def __init__(self) -> None:
        started = {thread.ident for thread in threading.enumerate()} - {threading.get_ident()}
        others = (frame for thread, frame in sys._current_frames().items() if thread in started)
        self.has_others = any(is_users(each) for frame in others for each, _ in traceback.walk_stack(frame))
        # What other threads have done, in order.
        self.changes: list[Change] = []
        # For each container that the trace has changed, by id, a line that did so.
        self.written: dict[int, Location | None] = {}
        # Each watched container, as this thread has last seen or left it.
        self._known: dict[int, tuple[object, Contents]] = {}
        self._ignored: set[int] = set()

    def watch(self, container: object, contents: Contents) -> None:
        if id(container) not in self._ignored:
            self._known[id(container)] = container, contents

    def ignore(self, values: Iterable[object]) -> None:
        """For what the trace may change outside `writing`. All its changes count as the trace's own."""
        for key in map(id, values) if self.has_others else ():
            self._ignored.add(key)
            self._known.pop(key, None)

    def look(self, container: object, now: Contents) -> None:
        if id(container) in self._known and not same_contents(before := self._known[id(container)][1], now):
            self._known[id(container)], old = (container, now), set(map(id, values_in(before)))
            if any(is_staged(each) for each in values_in(now) if id(each) not in old):
                self.written.setdefault(id(container), here())
            else:
                self.changes.append(Change(container, before, now))

    @contextlib.contextmanager
    def writing(self, *containers: object) -> Iterator[None]:
        watched = {id(each): each for each in containers if id(each) in self._known}.values()
        for each in watched:
            self.look(each, read(each))
        before = [self._known.pop(id(each))[1] for each in watched]
        try:
            yield
        finally:
            for each, contents in zip(watched, before, strict=True):
                self.watch(each, now := read(each))
                if not same_contents(contents, now):
                    self.written.setdefault(id(each), here())

    def refuse_races(self) -> None:
        for container, _ in list(self._known.values()):
            self.look(container, read(container))
        for container, _, _ in self.changes:
            if id(container) in self.written:
                cause = f"this changes a {type(container).__name__} that another thread changes during the trace"
                raise SHARED_OBJECT(cause, self.written[id(container)], remedy=_REMEDY)


sharing = TraceLocal(Sharing, is_inherited=True)
