"""Objects that live in the graph. Each is a row of a list, its arena, and a reference to it is the number of that row.

So they can be made in a loop or a recursion, link to each other, and change through any alias.
"""

from __future__ import annotations

import collections
import functools
import types
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE, SHARED_OBJECT
from autocf.objects.classes import attributes_of
from autocf.objects.instances import change_fields, read_named
from autocf.objects.protocol import NO_ATTRIBUTE, Maker, Missing, ObjectType, blank_like, read, register, storage, write
from autocf.overloads.syntax import lists
from autocf.overloads.table import FINDERS
from autocf.staging.balancer.solver import sample_item
from autocf.staging.control.branches import branch
from autocf.staging.control.graph_loop import open_loops
from autocf.staging.control.raising import throw
from autocf.staging.control.recursion import BOXERS, open_recursions
from autocf.staging.control.splitting import split
from autocf.staging.conversion import convert_class
from autocf.staging.heap.frozen import frozen_objects
from autocf.staging.heap.names import usage
from autocf.staging.heap.snapshot import open_snapshots
from autocf.staging.speculation import (
    NESTED_ARRAYS,
    NESTED_CONTAINERS,
    NESTED_ITEMS,
    can_be_in_arena,
    generalize_object,
    is_generalized,
)
from autocf.staging.trace import TraceLocal, active, here, refusal
from autocf.staging.values.arrays import Array, ArrayView, has_row_major_axes
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import (
    Forward,
    Poison,
    Reference,
    Staged,
    is_reference,
    poison_contents,
    refusing_operators,
)
from autocf.staging.values.union import GuardedUnion, all_options, choose, narrow, options_of, where_missing, without

_arenas: TraceLocal[dict[Hashable, Arena]] = TraceLocal(dict)
_OWN_FIELDS = ("autocf_arena", "autocf_row", "autocf_latest")


class Arena:
    """`kind` is the class that the objects have in eager. `names` are all the attributes that any of them has had."""

    def __init__(self, owner: Hashable, kind: type, reference_class: type) -> None:
        self.owner = owner
        self.kind, self.reference_class, self.names = kind, reference_class, dict[str, None]()
        self._rows, self._trace = list[object](), active()
        self._trace.arenas.append(self._rows)
        # The root snapshot is of the objects that outlive the call.
        for snapshot in open_snapshots()[1:]:
            snapshot.extend([self._rows])

    @property
    def rows(self) -> list[object]:
        if active() is not self._trace:
            raise refusal(SHARED_OBJECT, "an object that lives in the graph is used in a library's callback")
        return self._rows

    def reference(self, row: object) -> Reference:
        made: Reference = object.__new__(self.reference_class)
        attributes_of(made).update(autocf_arena=self, autocf_row=row, autocf_latest=None)
        return made

    def allocate(self, contents: object) -> Reference:
        made = self.reference(lists.length(self.rows))
        self.rows.append(contents)
        attributes_of(made)["autocf_latest"] = contents
        return made

    def get(self, reference: Any) -> Any:
        if (place := self._place(reference)) is not None:
            return self.rows[place]
        write(self.rows, [lists.copied(self.rows)])
        return lists.pick(self.rows, reference.autocf_row)

    def set(self, reference: Any, contents: object) -> None:
        if (place := self._place(reference)) is None:
            lists.store(self.rows, reference.autocf_row, contents)
        else:
            self.rows[place] = attributes_of(reference)["autocf_latest"] = contents

    def _place(self, reference: Any) -> int | None:
        """Where Python still holds the row as an item of its own, as it does while the object is being made."""
        if isinstance(reference.autocf_row, int) and not is_dynamic(self.rows):
            return reference.autocf_row
        return next((place for place, row in enumerate(self.rows) if row is reference.autocf_latest), None)


def _arena(owner: Hashable, kind: type, reference_class: Callable[[type], type]) -> Arena:
    if (owner, kind) not in _arenas():
        _arenas()[owner, kind] = Arena(owner, kind, reference_class(kind))
    return _arenas()[owner, kind]


class Row(tuple[object, ...]):
    """The attributes of one object. Each set of names has a class of its own, so that the balancer keeps them apart."""

    _fields: tuple[str, ...] = ()

    def attributes(self) -> dict[str, object]:
        return dict(zip(self._fields, self, strict=True))


@functools.lru_cache(maxsize=1024)
def _row_class(names: tuple[str, ...]) -> type[Row]:
    return type("row", (Row,), {"_fields": names})


def _row(attributes: dict[str, object]) -> Row:
    return _row_class(tuple(attributes))(attributes.values())


class Instance(Reference):
    """Comes first among the bases of a subclass of the user's class, and keeps the attributes in the arena."""

    autocf_is_own = True

    def __getattribute__(self, name: str) -> object:
        arena, usual = attributes_of(self)["autocf_arena"], functools.partial(object.__getattribute__, self, name)
        if name == "__dict__":
            _refuse_as_a_whole(self)
        if name not in arena.names or _is_computed(arena.kind, name):
            return arena.kind if name == "__class__" else usual()
        value = choose((test, row.attributes().get(name, NO_ATTRIBUTE)) for test, row in options_of(arena.get(self)))

        def stored() -> object:
            return narrow(lists.merged(without(value, Missing)))

        return branch(where_missing(value), lambda: _fallback(usual), stored, [self])

    def __setattr__(self, name: str, value: object) -> None:
        if _is_computed(kind := self.autocf_arena.kind, name) or kind.__setattr__ is not object.__setattr__:
            kind.__setattr__(self, name, value)
        else:
            _change(self, {name: value})

    def __copy__(self) -> Reference:
        made: Reference = self.autocf_arena.allocate(self.autocf_arena.get(self))
        return made

    def __delattr__(self, name: str) -> NoReturn:
        _refuse_as_a_whole(self)

    __deepcopy__ = __reduce_ex__ = __delattr__  # type: ignore[assignment]


def _fallback(read_attribute: Callable[[], object]) -> object:
    try:
        return read_attribute()
    except AttributeError as error:
        throw(error)


def _is_computed(kind: type, name: str) -> bool:
    member = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
    return hasattr(type(member), "__set__") and type(member) is not types.MemberDescriptorType


def _refuse_as_a_whole(instance: Instance, *others: object) -> NoReturn:
    cause = f"Python needs all of a {instance.autocf_arena.kind.__name__} that lives in the graph, or its identity"
    raise refusal(NEEDS_VALUE, cause, remedy="use its attributes one by one, and `is` to compare it.")


def _change(instance: Instance, attributes: dict[str, object]) -> None:
    arena, stored = instance.autocf_arena, {name: boxed(value, name) for name, value in attributes.items()}
    arena.names.update(dict.fromkeys(stored))
    rows = options_of(arena.get(instance))

    def changed(row: Row) -> Row:
        # If each kind of row gained just these names, there would soon be a kind for every subset of them.
        is_widened = len(rows) > 1 and not stored.keys() <= set(row._fields)
        return _row(dict.fromkeys(arena.names if is_widened else (), NO_ATTRIBUTE) | row.attributes() | stored)

    arena.set(instance, choose((test, changed(row)) for test, row in rows))


@functools.lru_cache(maxsize=256)
def _instance_class(kind: type) -> type:
    members: dict[str, object] = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    members["__hash__"] = _refuse_as_a_whole if issubclass(kind, Hashable) else None
    if not any("__eq__" in vars(base) for base in kind.__mro__[:-1]):
        members["__eq__"] = lambda self, other: are_same_row(self, other) if is_reference(other) else NotImplemented
    return type(kind)(kind.__name__, (Instance, kind), members)


def are_same_row(left: Reference, right: Reference) -> object:
    return left.autocf_arena is right.autocf_arena and left.autocf_row == right.autocf_row


def _construct(kind: type, /, *args: object, **kwargs: object) -> Reference:
    convert_class(kind)
    made: Any = _arena(kind, kind, _instance_class).allocate(_row({}))
    kind.__init__(made, *args, **kwargs)  # type: ignore[misc]
    # A frozen dataclass stores past `__setattr__`.
    if rest := {name: value for name, value in read_named(made).items() if name not in _OWN_FIELDS}:
        change_fields(made, rest, {})
        _change(made, rest)
    return made  # type: ignore[no-any-return]


@refusing_operators
class Box(Reference, Staged):
    """A list, dict or set in an arena. `boxes.py` gives it their operators and methods."""

    autocf_is_own = True

    def describe(self) -> str:
        return f"a {self.autocf_arena.kind.__name__} that lives in the graph"

    def autocf_load(self) -> object:
        return split(self.autocf_arena.get(self), copy_of)


def copy_of(container: object) -> object:
    made = blank_like(container)
    write(made, read(container))
    return made


def boxed(value: object, owner: Hashable, unless_filled: bool = False) -> object:
    """What to store in the graph for a value: for a container, a reference. Those of one `owner` share an arena."""
    value = narrow(value)
    if type(value) is GuardedUnion:
        return value
    if type(value) is tuple and not is_dynamic(value):
        return tuple(boxed(item, (owner, place), unless_filled) for place, item in enumerate(value))
    if type(value) is Array and is_generalized(NESTED_ARRAYS) and not _outlives_region(value):
        return _boxed_array(value, owner) if has_row_major_axes(value) else value
    kind = getattr(type(value), "autocf_stands_for", type(value))
    if not issubclass(kind, (list, dict, deque, set)) or _outlives_region(value):
        return value
    if type(value) is set:
        if not value:
            generalize_object(value)
        return value
    is_empty = not value.table.keys if kind is set else not len(value)
    if not storage(value).blank or (unless_filled and not is_empty and not is_generalized(NESTED_CONTAINERS)):
        return value
    contents, stored = read(value), blank_like(value)
    if type(contents) is tuple:
        write(stored, [boxed(item, (owner, "*"), unless_filled) for item in contents])
    else:
        write(stored, {key: boxed(item, (owner, key), unless_filled) for key, item in contents.items()})  # type: ignore[union-attr]
    made = _arena(owner, kind, lambda _: Box).allocate(stored)
    poison_contents(value, Forward(made))
    return made


def owner_among(items: Iterable[object]) -> Hashable:
    """For a container that is to stand beside these items: the owner of their arena, or else the present line."""
    options = (option for item in items for _, option in all_options(sample_item(item)))
    return next((x.autocf_arena.owner for x in options if type(x) is Box), here())


def as_item(items: Iterable[object], value: object) -> object:
    """What to put into a list for a value. A list of run-time length would give out copies of a container."""
    if not is_generalized(NESTED_ITEMS) or id(items) in usage().lasting:
        return value
    return boxed(value, owner_among(items))


class ArrayRow(Reference):
    """The base of an array in an arena, whose row is a tensor. The user holds a view of it."""


def _boxed_array(array: Array, owner: Hashable) -> ArrayView:
    row = _arena((owner, array.dtype, array.ndim), np.ndarray, lambda _: ArrayRow).allocate(array.tensor)
    poison_contents(array, Poison(here(), (SHARED_OBJECT, f"this array was stored in the graph at {here()}")))
    return ArrayView(row, whole, None)  # type: ignore[arg-type]


def whole(tensor: tf.Tensor, argument: None) -> tf.Tensor:
    return tensor


def _outlives_region(value: object) -> bool:
    """Such an object is the same in every iteration or call, so the graph can know it by identity."""
    older = [loop.older for loop in open_loops()] + [recursion.older for recursion in open_recursions()]
    return id(value) in frozen_objects() or any(id(value) in each for each in (usage().lasting, *older))


def _maker(model: Reference) -> Maker:
    arena = model.autocf_arena
    return Maker(arena.kind.__name__, arena, lambda each: [each.autocf_row], lambda parts: arena.reference(*parts))


def _find(kind: object) -> Callable[..., Reference] | None:
    return (
        functools.partial(_construct, kind)
        if isinstance(kind, type) and is_generalized(kind) and can_be_in_arena(kind)
        else None
    )


def restore_row(made: object, row: Any) -> None:
    """After the run: gives an empty object the contents of its row."""
    if isinstance(row, Row):
        change_fields(made, {}, {name: value for name, value in row.attributes().items() if value is not NO_ATTRIBUTE})
    elif isinstance(made, set):
        made.update(row)
    else:
        if isinstance(made, deque):
            deque.__init__(made, (), row.maxlen)
        elif isinstance(made, collections.defaultdict):
            made.default_factory = row.default_factory
        write(made, read(row))


register(ObjectType(maker=_maker), Reference)
tf.register_tensor_conversion_function(ArrayRow, lambda row, *args, **kwargs: row.autocf_arena.get(row))
FINDERS.append(_find)
BOXERS.append(lambda value, owner: split(value, lambda option: boxed(option, owner)))
