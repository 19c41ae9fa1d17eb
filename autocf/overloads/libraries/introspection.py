"""`isinstance`, `type`, `getattr`, `hasattr` and `sys.exc_info`, which answer for what a staged value is in eager."""

from __future__ import annotations

import dataclasses
import sys
import types
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.objects.classes import is_framework
from autocf.objects.protocol import Missing
from autocf.overloads.boundary.effects import receiver_of
from autocf.overloads.prelude.iterators import NOTHING
from autocf.overloads.syntax.classes import class_of, classes_of
from autocf.overloads.syntax.coercion import present
from autocf.overloads.syntax.names import attr, delattr_
from autocf.overloads.table import FINDERS, overload
from autocf.staging.balancer.identity import compared_tensors, identity_of
from autocf.staging.control.branches import branch
from autocf.staging.control.raising import stood_for
from autocf.staging.control.splitting import split, splitting
from autocf.staging.heap.access import expose, use_attribute
from autocf.staging.heap.names import usage
from autocf.staging.trace import active, frames, here, is_users, refusal
from autocf.staging.values.mixed import Mixed, where_number
from autocf.staging.values.staged import Poison, TensorBacked, is_reference
from autocf.staging.values.union import (
    GuardedUnion,
    may_be_missing,
    narrow,
    options_of,
    where,
    where_missing,
    where_present,
)
from autocf.staging.values.weak import Weak, weak_bool


@overload(isinstance, splits=False)
def isinstance_(value: Any, classes: Any) -> Any:
    if isinstance(value := narrow(value), Poison):
        value._refuse()
    if type(value) is GuardedUnion:
        value = present(value, UnboundLocalError)
        answers = {id(option): isinstance_(option, classes) for _, option in options_of(value)}
        if Weak in map(type, answers.values()):
            return split(value, lambda option: isinstance_(option, classes))
        return weak_bool(where(value, lambda option: answers[id(option)]))
    if type(classes := narrow(classes)) is GuardedUnion:
        return split(classes, lambda option: isinstance_(value, option))
    kinds = classes_of(value)
    if kinds is None:
        return isinstance(value, classes)
    first, *others = (issubclass(kind, classes) for kind in kinds)
    if (not first) not in others:
        return first
    if type(value) is not Mixed or (is_number := where_number(value)) is None or first in others:
        raise refusal(NEEDS_VALUE, "the class of this value differs by path, and the graph holds it as one tensor")
    return weak_bool(active().registry.not_(is_number) if first else is_number)


@overload(type)
def type_(*args: Any, **kwargs: object) -> object:
    if len(args) != 3:
        return class_of(*args) if len(args) == 1 and not kwargs else type(*args, **kwargs)
    # Python would name the class after this module, and so make it a library's.
    module = next((frame.f_globals["__name__"] for frame in frames() if is_users(frame)), __name__)
    return type(args[0], args[1], {"__module__": module, **args[2]}, **kwargs)


@overload(tf.is_tensor)
def is_tensor(x: Any) -> Any:
    return isinstance_(x, (tf.Tensor, tf.TensorArray)) if classes_of(x) else tf.is_tensor(x)


@overload(getattr, splits=False)
def getattr_(owner: Any, name: Any, default: Any = NOTHING) -> Any:
    if GuardedUnion in (type(owner := narrow(owner)), type(name := narrow(name))):
        return splitting(lambda owner, name: getattr_(owner, name, default))(owner, name)
    use_attribute(name)
    if name in ("shape", "ndim", "__class__") and tf.is_tensor(owner) and type(owner) is not Weak:
        return attr(owner, name) if default is NOTHING or hasattr(owner, name) else default
    if default is NOTHING:
        return present(getattr(owner, name), lambda: AttributeError(name))
    _refuse_if_unsure(owner, name)
    value = getattr(owner.kind() if type(owner) is Weak and name in ("shape", "dtype") else owner, name, default)
    if not may_be_missing(value):
        return value
    return branch(where_missing(value), lambda: default, lambda: present(value, AttributeError))


@overload(hasattr)
def hasattr_(owner: Any, name: str) -> Any:
    absent = Missing(AttributeError)
    use_attribute(name)
    value = getattr(owner.kind() if type(owner) is Weak else owner, name, absent)
    _refuse_if_unsure(owner, name)
    if isinstance(value, Poison):
        value._refuse()
    return weak_bool(where_present(value))


def _refuse_if_unsure(owner: Any, name: str) -> None:
    if id(owner) in active().mixed and isinstance(owner, tf.Tensor) and hasattr(owner, name) != hasattr(0.0, name):
        raise refusal(NEEDS_VALUE, "this is a tensor on some paths only, and the graph holds it as one")
    if name == "numpy" and isinstance(owner, tf.Tensor):
        raise refusal(NEEDS_VALUE, "this asks whether a tensor has `numpy`", remedy="call `.numpy()` without asking.")
    if isinstance(owner, TensorBacked) and hasattr(owner, name) != hasattr(owner.eager_class(), name):
        owner._refuse()


@overload(setattr, splits=False)
def setattr_(owner: object, name: str | GuardedUnion, value: object) -> None:
    def store(name: str) -> None:
        use_attribute(name, is_stored=True)
        setattr(owner, name, value)

    split(name, store, [owner, value]) if isinstance(name, GuardedUnion) else store(name)


def _find_store(method: Any) -> Callable[..., None] | None:
    """`object.__setattr__`, also through `super()`, as a class that overrides it or is frozen calls it."""
    is_inherited = type(method) in (types.MethodWrapperType, types.WrapperDescriptorType) or is_framework(method)
    if not is_inherited or getattr(method, "__name__", None) not in ("__setattr__", "__delattr__"):
        return None

    def store(*args: object) -> None:
        use_attribute(args[not hasattr(method, "__self__")], is_stored=True)
        method(*args)

    return store


@overload(id)
def _id(value: object) -> object:
    if is_reference(value):
        raise refusal(
            NEEDS_VALUE, "`id` is asked of an object that lives in the graph", remedy="use the object itself."
        )
    if not isinstance(value, tf.Tensor):
        usage().identified[id(value)] = value
        return id(value)
    compared_tensors().append(here())
    return split(identity_of(value), id)


def _find_ref(method: object) -> Callable[[], object] | None:
    if getattr(method, "__func__", None) is not tf.Tensor.ref:
        return None
    compared_tensors().append(here())
    return lambda: split(identity_of(receiver_of(method)), tf.Tensor.ref)


@overload(vars)
def _vars(*owner: object) -> object:
    expose(owner)
    return vars(*owner)


@overload(dataclasses.replace)
def _replace(record: Any, /, **changes: object) -> object:
    for each in dataclasses.fields(record):
        use_attribute(each.name)
    return dataclasses.replace(record, **changes)


def _exception() -> Any:
    return stood_for(sys.exc_info()[1])


@overload(sys.exc_info)
def _exc_info() -> Any:
    return split(_exception(), lambda e: (None,) * 3 if e is None else (type(e), e, e.__traceback__))


if sys.version_info >= (3, 11):
    overload(sys.exception)(_exception)
overload(delattr, splits=False)(delattr_)
for _function in (callable, issubclass, dataclasses.is_dataclass, dataclasses.fields):
    overload(_function)(_function)


FINDERS += [_find_store, _find_ref]
