"""The tensors and arrays among a call's arguments, which are inputs of the graph from the first trace on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.jit.history import Plan, tensor_input
from autocf.jit.origins import ARGS, KWARGS, Access, Origin, values_along
from autocf.jit.promotion import ARRAYS, ConstantTensor, Promotion, is_tensor_like, spec_of
from autocf.objects.protocol import maker_of
from autocf.tf_private import tracing

_MOST_AXES = 8


def argument_inputs(args: tuple[object, ...], kwargs: dict[str, object], specs: Sequence[object]) -> Plan:
    """`specs` is the input signature, with None for an argument that it does not cover."""
    return dict([*_inputs(args, ARGS, dict(enumerate(specs)), ()), *_inputs(kwargs, KWARGS, None, ())])


def _inputs(value: Any, origin: Origin, spec: Any, holders: tuple[int, ...]) -> Iterator[tuple[Origin, Promotion]]:
    if is_tensor_like(value) or (isinstance(value, ARRAYS) and _converts(value)):
        yield origin, tensor_input(value, spec if isinstance(spec, tf.TypeSpec) else spec_of(value))
    elif id(value) in holders or type(value) in tracing.TRACKING_PROXIES:
        return
    elif isinstance(value, (list, dict)) or (isinstance(value, tuple) and maker_of(value)):
        specs = dict(enumerate(spec)) if isinstance(spec, (list, tuple)) else spec or {}
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _inputs(item, (*origin, Access("item", key)), specs.get(key), (*holders, id(value)))


def _converts(array: np.ndarray | np.generic) -> bool:
    return array.dtype.kind in "biufcSU" or (
        array.dtype.kind == "O" and all(isinstance(x, (str, bytes)) for x in array.flat)
    )


def with_constants(inputs: Plan, arguments: object, is_compiled: bool) -> Plan:
    """After a refusal. Python may need the values of an array, as in eager, and XLA those of the integers that give a shape."""
    plan: Plan = {}
    for origin, promotion in inputs.items():
        value = values_along(origin, arguments)[-1]
        if (
            is_compiled
            and isinstance(value, tf.Tensor)
            and value.dtype.is_integer
            and value.shape.rank <= 1
            and value.shape.num_elements() <= _MOST_AXES
        ):
            plan[origin] = ConstantTensor(spec_of(value), value.numpy().tobytes())
        elif not isinstance(value, ARRAYS):
            plan[origin] = promotion
    return plan


def exportable_signature(args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """The arguments with types for tensors, or None if one of them is an object that no SavedModel holds."""
    leaves = tf.nest.flatten((args, kwargs))
    if not all(is_tensor_like(x) or isinstance(x, (*ARRAYS, tf.Variable, int, float, str, type(None))) for x in leaves):
        return None
    return tf.nest.map_structure(
        lambda x: spec_of(x) if is_tensor_like(x) or isinstance(x, ARRAYS) else x, (args, kwargs)
    )
