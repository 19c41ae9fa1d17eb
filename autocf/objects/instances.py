"""The entries for classes, and for objects whose state is their attributes."""

from __future__ import annotations

import contextlib
import enum
import functools
import gc
import pickle
import types
import zlib
from collections.abc import Iterable
from typing import Any

from autocf.errors.staging import NEEDS_VALUE
from autocf.objects.classes import (
    attributes_of,
    functions_in,
    is_closed,
    is_consumable,
    is_framework,
    is_model,
    is_own,
    is_plain_class,
    own_bases,
    package_of,
)
from autocf.objects.protocol import LEAF, Fields, Links, ObjectType, Storage, no_links, per_class, register, storage_of
from autocf.tf_private import keras_calls

# The last is where an `enum.Flag` caches its combinations.
_OF_THE_METACLASS = ("__", "_abc", "_value2member_map_")
# Where an exception was first raised is no state of the user's.
LOCATION = "autocf_location"


@per_class
def slots_of(kind: type) -> dict[str, Any]:
    """The descriptors of the attributes that are stored outside `__dict__`."""
    is_error = issubclass(kind, BaseException)
    # An exception has built-in slots, such as `errno` and the `value` of a `StopIteration`.
    bases = [base for base in kind.__mro__ if base is not BaseException] if is_error else own_bases(kind)
    slots = {n: m for base in bases for n, m in vars(base).items() if type(m) is types.MemberDescriptorType}
    if is_error:
        return slots | {"args": BaseException.args}
    losses = keras_calls.LOSS_LISTS if is_model(kind) else ()
    return slots | {name: member for name in losses if isinstance(member := getattr(kind, name, None), property)}


def read_named(owner: object, names: Iterable[str] | None = None) -> Fields:
    """The attributes that an object or class stores itself, out of these or of all. No code of the user's runs."""
    is_class = isinstance(owner, type)
    stored, slots = (vars(owner), {}) if is_class else (attributes_of(owner), slots_of(type(owner)))
    fields = dict(stored) if names is None else {name: stored[name] for name in names if name in stored}
    fields.pop(LOCATION, None)
    for name, slot in slots.items():
        if names is None or name in names:
            with contextlib.suppress(AttributeError):
                fields[name] = slot.__get__(owner)
    return fields


def change_fields(owner: object, now: Fields, wanted: Fields) -> None:
    """Stores and deletes attributes, past any `__setattr__`, until those in `now` are the wanted ones."""
    slots = slots_of(type(owner))
    for name in now.keys() - wanted.keys():
        if isinstance(owner, type):
            type.__delattr__(owner, name)
        elif name in slots:
            slots[name].__delete__(owner)
        else:
            del attributes_of(owner)[name]
    for name, value in wanted.items():
        if name in now and now[name] is value:
            continue
        if isinstance(owner, type):
            type.__setattr__(owner, name, value)
        elif name in slots:
            slots[name].__set__(owner, value)
        else:
            attributes_of(owner)[name] = value


def _blank(model: object) -> object:
    kind: Any = type(model)
    made = next(base for base in kind.__mro__ if not is_own(base)).__new__(kind)
    if isinstance(model, BaseException):
        vars(made).update({LOCATION: vars(model)[LOCATION]} if LOCATION in vars(model) else {})
        for link in chained_errors(model):
            cause = f"the `{link}` of this exception is lost, as a graph carries a copy"
            setattr(made, link, NEEDS_VALUE(cause, vars(model).get(LOCATION)))
    return made


def chained_errors(value: object) -> tuple[str, ...]:
    """The names under which an exception holds others."""
    return tuple(n for n in ("__cause__", "__context__") if isinstance(value, BaseException) and getattr(value, n))


def _read_class(kind: type) -> Fields:
    return {n: m for n, m in vars(kind).items() if not n.startswith(_OF_THE_METACLASS)} if is_own(kind) else {}


def _collected(value: object) -> list[object]:
    """The garbage collector knows all that an object holds, however it is kept."""
    # Asked for first: Python 3.11 and later make it on demand.
    fields = attributes_of(value)
    return [part for part in gc.get_referents(value) if part is not fields and part is not type(value)]


def held_references(kind: type) -> Links:
    """What an object holds besides the contents of its built-in base."""
    # A flag's fields hold only what `enum` caches.
    if is_own(kind) and kind.__dictoffset__ and not issubclass(kind, enum.Flag):
        return lambda value: [vars(value), *_collected(value)]
    return no_links if any(map(is_closed, kind.__mro__)) else _collected


@per_class
def has_private_state(kind: type) -> bool:
    """Whether a library keeps state in such an object that is not ours to undo, as in a layer or a logger."""
    return any(
        is_closed(base) and not is_own(base) and package_of(base) not in ("abc", "typing") for base in kind.__mro__
    )


@per_class
def is_hidden_data(kind: type) -> bool:
    """Whether it is mutable data that only its library can read, such as a `DataFrame` or a protocol buffer."""
    is_unhashable = kind.__hash__ is None and not is_own(kind)
    return is_unhashable and (not is_framework(kind) or hasattr(kind, "SerializeToString"))


def fingerprint(value: object) -> int | None:
    """A checksum of hidden data, and None for any other value."""
    if not is_hidden_data(type(value)):
        return None
    buffers: list[pickle.PickleBuffer] = []
    try:
        checksum = zlib.crc32(pickle.dumps(value, 5, buffer_callback=buffers.append))
    except (pickle.PicklingError, TypeError, AttributeError, NotImplementedError):
        return None
    return functools.reduce(lambda so_far, buffer: zlib.crc32(buffer.raw(), so_far), buffers, checksum)


@per_class
def is_only_attributes(kind: type) -> bool:
    """Whether a library's class is written in Python, so that an object is no more than its `__dict__`."""
    is_python = not any("__new__" in vars(base) or vars(base).get("__slots__") for base in kind.__mro__[:-1])
    return is_python and not hasattr(kind, "__del__") and bool((found := storage_of(kind)) and found.read is read_named)


def _instance(kind: type) -> ObjectType:
    if is_consumable(kind):
        return LEAF
    if has_private_state(kind) and not issubclass(kind, BaseException):
        return ObjectType(functions_in)
    if not is_own(kind) and not kind.__dictoffset__:
        return ObjectType(functions_in, _collected)
    blank = _blank if is_plain_class(kind) else None
    references = no_links if blank and not issubclass(kind, BaseException) else _collected
    found = Storage(read_named, lambda owner, fields: change_fields(owner, read_named(owner), fields), blank)
    return ObjectType(references=references, storage=found)


register(_instance, object)
register(
    ObjectType(storage=Storage(_read_class, lambda kind, fields: change_fields(kind, _read_class(kind), fields))), type
)
