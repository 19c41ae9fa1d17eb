"""Reading names and attributes that a tensor decides, and unpacking with and without `*`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from autocf.errors.staging import RUN_TIME_LENGTH
from autocf.lowering.regions import is_symbolic
from autocf.objects.classes import is_variable
from autocf.objects.instances import chained_errors, read_named
from autocf.overloads.syntax import iteration, lists
from autocf.overloads.syntax.classes import class_of, classes_of
from autocf.overloads.syntax.coercion import present
from autocf.overloads.syntax.items import getitem
from autocf.runtime.expressions import unbound_local
from autocf.signals import Thunk
from autocf.staging.checks import insist
from autocf.staging.control import iterables
from autocf.staging.control.branches import raise_if
from autocf.staging.control.generators import is_fresh, pulled
from autocf.staging.control.raising import stood_for, throw
from autocf.staging.control.splitting import split, splitting
from autocf.staging.control.truth import truth
from autocf.staging.heap.access import expose, use_attribute
from autocf.staging.trace import refusal
from autocf.staging.values.arrays import numpy_value
from autocf.staging.values.dynamic_list import SEQUENCES, DynamicList, is_dynamic
from autocf.staging.values.shape import live_shape
from autocf.staging.values.staged import TensorBacked, loaded
from autocf.staging.values.union import GuardedUnion, narrow, options_of
from autocf.staging.values.weak import Weak


def bound(value: object, read: Thunk, free: bool) -> object:
    if type(value) is not GuardedUnion:
        return value

    def error() -> NameError:
        kind, cause = NameError if free else UnboundLocalError, unbound_local(read.__code__.co_freevars[0])
        return kind(f"{cause}: the branch or loop at {value.autocf_origin} did not set it")

    return present(value, error)


def attr(owner: object, name: str) -> object:
    if type(owner := narrow(owner)) is GuardedUnion:
        return split(owner, lambda option: attr(option, name))
    if name == "__class__" and classes_of(owner):
        return class_of(owner)
    if name == "__dict__":
        expose([owner])
    if name == "numpy" and (is_symbolic(owner) or is_variable(owner)):
        return lambda: numpy_value(tf.stop_gradient(tf.convert_to_tensor(owner)))
    if name == "shape":
        return live_shape(owner)
    value = present(getattr(owner, name), lambda: AttributeError(name))
    if name in chained_errors(owner):
        return stood_for(value)
    is_unknown_rank = name == "ndim" and value is None and isinstance(owner, tf.Tensor)
    return Weak(tf.rank(owner), int, 31, 0) if is_unknown_rank else value


@splitting
def delattr_(owner: object, name: str) -> None:
    use_attribute(name, is_stored=True)
    present(read_named(owner, [name]).get(name), lambda: AttributeError(name))
    delattr(owner, name)


def unpack(items: object, pattern: Any) -> Any:
    """`pattern` is the number of targets, or a tuple of None (a plain target), "*" and nested patterns."""
    targets = (None,) * pattern if isinstance(pattern, int) else pattern
    if type(items := narrow(items)) is GuardedUnion:
        return split(items, lambda option: _counted(tuple(unpack(option, pattern)), targets))
    items = _listed(items)
    if is_dynamic(items) or (isinstance(items, (tf.Tensor, TensorBacked)) and _has_unknown_count(items)):
        items = _by_position(items, targets)
    else:
        items = iterables.unrolled(items)
    if all(target in (None, "*") for target in targets):
        return pulled(items) if not isinstance(items, (list, tuple)) else items
    items = _counted(list(pulled(items)), targets)
    star = targets.index("*") if "*" in targets else len(targets)
    facing = [*targets[:star], *[None] * (len(items) - len(targets) + 1) * ("*" in targets), *targets[star + 1 :]]
    return [item if target is None else unpack(item, target) for item, target in zip(items, facing, strict=True)]


def _listed(items: object) -> Any:
    """What a tensor may control is walked by a staged loop."""
    items = loaded(items)
    is_data_dependent = is_fresh(items) or (iterables.is_own_iterable(items) and not hasattr(items, "keys"))
    return iteration.list_of(items) if is_data_dependent else items


def _by_position(items: object, targets: tuple[object, ...]) -> list[Any]:
    """Items of a number that only the run will know. What a starred target takes is a dynamic list among them."""
    size, has_star = iteration.len_(items), "*" in targets
    wanted, front = len(targets) - has_star, targets.index("*") if has_star else len(targets)
    raise_if(
        not has_star and truth(size > wanted), lambda: ValueError(f"too many values to unpack (expected {wanted})")
    )
    raise_if(truth(size < wanted), lambda: ValueError(f"not enough values to unpack (expected {wanted})"))
    middle = lists.sliced(iteration.list_of(items), slice(front, front - wanted or None)) if has_star else []
    return [*(getitem(items, n) for n in range(front)), *middle, *(getitem(items, n) for n in range(front - wanted, 0))]


def _counted(items: Sequence[object], targets: tuple[object, ...]) -> Any:
    if len(items) < len(targets) - ("*" in targets):
        throw(ValueError(f"not enough values to unpack (expected {len(targets)}, got {len(items)})"))
    if len(items) > len(targets) and "*" not in targets:
        throw(ValueError(f"too many values to unpack (expected {len(targets)})"))
    return items


def spread(items: object, callee: object = None) -> Any:
    if type(items := narrow(items)) is GuardedUnion:
        if type(callee) is tuple and all(isinstance(option, SEQUENCES) for _, option in options_of(items)):
            return spread(iteration.list_of(items), callee)
        inner = None if callee is zip else callee
        items = narrow(split(items, lambda x: x if isinstance(x, Mapping) else tuple(spread(x, inner))))
        if type(items) is GuardedUnion:
            items = _only_filled(items)
    items = _listed(items)
    if callee is zip and is_dynamic(items):
        return [iteration.Transposed(items)]
    if (callee is min or callee is max) and is_dynamic(items):
        insist(tf.convert_to_tensor(truth(iteration.len_(items) > 1)), "`*` spreads fewer than two arguments here")
        return [items]
    if type(callee) is tuple and (is_dynamic(items) or _has_unknown_count(items)):
        return iteration.list_of(items)
    if (
        type(callee) is not tuple
        and is_dynamic(items)
        and any(type(x) is DynamicList and not isinstance(x.count, int) for x in items)
    ):
        cause = "a call takes a fixed number of arguments, and `*` spreads a list whose length depends on a tensor"
        remedy = "loop over the list, or use a function that takes it whole, such as `itertools.chain.from_iterable`."
        raise refusal(RUN_TIME_LENGTH, cause, remedy=remedy)
    items = iterables.unrolled(items)
    return items if isinstance(items, (list, tuple, Mapping)) or hasattr(items, "keys") else pulled(items)


def _only_filled(union: GuardedUnion) -> object:
    """A call has one number of arguments. That there are none, as after `zip(*[])`, is refused at run time."""
    filled = [pair for pair in options_of(union) if type(pair[1]) is not tuple or len(pair[1])]
    if len(filled) != 1:
        union._refuse()
    insist(tf.convert_to_tensor(filled[0][0]), "`*` spreads nothing here, but does on other inputs")
    return filled[0][1]


def _has_unknown_count(items: object) -> bool:
    return (source := iteration.indexed(items)) is not None and not isinstance(source.count, int)
