"""Objects that a graph has copied. The copy would miss a later change, so the object must not change."""

from __future__ import annotations

from typing import Any

from autocf.errors import Location
from autocf.errors.staging import SHARED_OBJECT
from autocf.objects.protocol import Contents, read, same_contents, values_in, write
from autocf.staging.heap.threads import sharing
from autocf.staging.speculation import NESTED_ITEMS, can_be_in_arena, generalize, generalize_object
from autocf.staging.trace import TraceLocal, here

# Each with its contents when it was copied, and the line that copied it.
frozen_objects: TraceLocal[dict[int, tuple[object, Contents, Location | None]]] = TraceLocal(dict)
# For an object that a dynamic list holds or gave out: the places where it, or any that it may be, first entered one.
alias_sets: TraceLocal[dict[int, tuple[object, frozenset[object]]]] = TraceLocal(dict)
# The dicts whose keys are in another order on some paths.
reordered_dicts: TraceLocal[dict[int, object]] = TraceLocal(dict)
# The speculations for whose sake an object has been frozen.
freezing_guesses: TraceLocal[set[str]] = TraceLocal(set)


def freeze(container: object, contents: Any = None) -> None:
    if not isinstance(container, BaseException):
        frozen_objects()[id(container)] = container, read(container) if contents is None else contents, here()


def put_back(container: object, contents: Contents) -> None:
    """Restores contents, which is no change to an object that must not change."""
    frozen = frozen_objects()
    if id(container) in frozen:
        check_frozen(*frozen[id(container)])
    with sharing().writing(container):
        write(container, contents)
    if id(container) in frozen:
        frozen[id(container)] = container, read(container), frozen[id(container)][2]


def generalize_copied(container: object) -> None:
    """Called before a use is refused that a copy would not serve."""
    for guess in freezing_guesses():
        generalize(guess)
    generalize_object(container)
    if id(container) in alias_sets():
        generalize(NESTED_ITEMS)


def check_frozen(container: object, contents: Contents, location: Location | None) -> None:
    if not same_contents(read(container), contents):
        for holder, held, _ in list(frozen_objects().values()):
            if can_be_in_arena(type(holder)) and any(each is container for each in values_in(held)):
                generalize_object(holder)
        generalize_copied(container)
        cause = f"this makes a copy of a shared {type(container).__name__}, which is changed later"
        raise SHARED_OBJECT(cause, location)
