"""An optimiser skips a variable on the inputs where its gradient is None, or where a filter has left it out.

It is applied once, with zeros there, and then that variable and its slots get their earlier values back.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

import tensorflow as tf

from autocf.objects.classes import is_framework, is_variable
from autocf.objects.protocol import walk
from autocf.overloads import prelude
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.boundary.effects import receiver_of
from autocf.overloads.boundary.results import is_optional_gradient
from autocf.overloads.libraries.gradients import with_zeros
from autocf.overloads.syntax.iteration import list_of
from autocf.overloads.table import FINDERS
from autocf.staging.control.branches import branch, raise_if
from autocf.staging.control.splitting import split
from autocf.staging.conversion import converted
from autocf.staging.registry import Predicate
from autocf.staging.trace import active
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import is_staged
from autocf.staging.values.union import where
from autocf.tf_private import keras_calls


def _find(method: MethodType) -> Callable[..., object] | None:
    name = getattr(method, "__name__", None)
    if name not in ("apply_gradients", "apply") or not isinstance(receiver_of(method), keras_calls.optimizer_classes()):
        return None
    return partial(_apply_gradients if name == "apply_gradients" else _apply, method) if is_framework(method) else None


def _apply_gradients(method: MethodType, grads_and_vars: object, *args: object, **options: object) -> object:
    pairs = list_of(grads_and_vars)
    variables = list({id(x): x for x in walk([pairs]) if is_variable(x)}.values())
    if is_dynamic(pairs):
        gradients: list[object] = [None] * len(variables)
        converted(prelude.containers.for_each_pair)(pairs, _file_under_its_variable, (variables, gradients))
    elif all(is_variable(variable) for _, variable in pairs):
        gradients, variables = [gradient for gradient, _ in pairs], [variable for _, variable in pairs]
    else:
        return call_foreign(method, pairs, *args, **options)
    return _applied(
        method,
        gradients,
        variables,
        lambda dense: call_foreign(method, list(zip(dense, variables, strict=True)), *args, **options),
    )


def _apply(method: MethodType, grads: object, trainable_variables: Any = None) -> object:
    if trainable_variables is None or is_staged(trainable_variables) or type(grads) is not list or is_dynamic(grads):
        return call_foreign(method, grads, trainable_variables)
    return _applied(
        method, grads, list(trainable_variables), lambda dense: call_foreign(method, dense, trainable_variables)
    )


def _file_under_its_variable(table: tuple[list[object], list[object]], gradient: object, variable: object) -> None:
    variables, gradients = table
    split(variable, lambda each: gradients.__setitem__(list(map(id, variables)).index(id(each)), gradient), [gradients])


def _applied(
    method: MethodType, gradients: list[object], variables: list[tf.Variable], apply: Callable[[list[object]], object]
) -> object:
    optimizer, registry = receiver_of(method), active().registry
    absent = [registry.decide(where(gradient, lambda option: option is None)) for gradient in gradients]
    if all(isinstance(each, bool) for each in absent):
        return apply(gradients)
    absent = _on_all_replicas(absent)
    raise_if(functools.reduce(registry.and_, absent), lambda: ValueError("No gradients provided for any variable."))
    if not keras_calls.is_built(optimizer):
        call_foreign(optimizer.build, variables)
    saved: dict[int, tuple[Predicate, list[tuple[tf.Variable, tf.Tensor]]]] = {}
    for holds, variable in zip(absent, variables, strict=True):
        if not isinstance(holds, bool):
            state = [variable, *keras_calls.slots_for(optimizer, variable)]
            saved.setdefault(id(holds), (holds, []))[1].extend((each, tf.convert_to_tensor(each)) for each in state)
    result = apply(
        [
            x if isinstance(holds, bool) else _dense(x, v)
            for holds, x, v in zip(absent, gradients, variables, strict=True)
        ]
    )
    for holds, values in saved.values():
        branch(holds, partial(_assign_all, values), lambda: None)
    return result


def _on_all_replicas(flags: list[Predicate]) -> list[Predicate]:
    """Replicas add their gradients up, so a variable is skipped only if none of them has one."""
    replica = tf.distribute.get_replica_context()
    if replica is None or replica.num_replicas_in_sync == 1:
        return flags
    own = {id(flag): flag for flag in flags if not isinstance(flag, bool)}
    counts = replica.all_reduce("SUM", tf.cast(list(own.values()), tf.float32))
    shared = dict(zip(own, tf.unstack(counts == replica.num_replicas_in_sync, len(own)), strict=True))
    return [shared.get(id(flag), flag) for flag in flags]


def _dense(gradient: object, variable: tf.Variable) -> object:
    def filled(option: object) -> object:
        if option is None:
            return tf.zeros(variable.shape, variable.dtype)
        return tf.ensure_shape(option, variable.shape) if isinstance(option, tf.Tensor) else option

    return with_zeros(gradient) if is_optional_gradient(gradient) else split(gradient, filled)


def _assign_all(values: list[tuple[tf.Variable, tf.Tensor]]) -> None:
    for variable, value in values:
        if tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context():
            # To this replica's copy alone. `assign` would make the replicas meet, which they cannot in a branch.
            tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)
        else:
            variable.assign(value)


FINDERS.append(_find)
