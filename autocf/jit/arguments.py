"""The tensors and arrays among a call's arguments, which are inputs of the graph from the first trace on."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import TypeGuard

import numpy as np
import tensorflow as tf

from autocf.jit.history import Plan, tensor_input
from autocf.jit.origins import ARGS, Access, Origin, values_along
from autocf.jit.promotion import ARRAYS, ArrayInput, ConstantTensor, ConvertedInput, Promotion, is_tensor_like, spec_of
from autocf.objects.protocol import maker_of
from autocf.tf_private import structures

_MOST_AXES = 8


def argument_inputs(arguments: object, specs: object) -> Plan:
    """`arguments` holds the tuple and the dict. `specs` has that structure, and a type where one is declared."""
    return dict(_inputs(arguments, ARGS[:1], specs, ()))


def _inputs(
    value: object, origin: Origin, spec: object, holders: tuple[int, ...]
) -> Iterator[tuple[Origin, Promotion]]:
    if is_tensor_like(value) or (isinstance(value, ARRAYS) and converts(value)):
        yield origin, tensor_input(value, spec if isinstance(spec, tf.TypeSpec) else spec_of(value))
    elif id(value) in holders or type(value) in structures.TRACKING_PROXIES:
        return
    elif isinstance(value, (list, dict)) or (isinstance(value, tuple) and maker_of(value)):
        specs = dict(enumerate(spec)) if isinstance(spec, (list, tuple)) else spec if isinstance(spec, dict) else {}
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _inputs(item, (*origin, Access("item", key)), specs.get(key), (*holders, id(value)))


def converts(array: np.ndarray | np.generic) -> bool:
    """A matrix and a masked array have operators of their own."""
    is_text = array.dtype.kind == "O" and all(isinstance(x, (str, bytes)) for x in array.flat)
    return (array.dtype.kind in "biufcSU" or is_text) and not isinstance(array, (np.matrix, np.ma.MaskedArray))


def other_plans(inputs: Plan, arguments: object, is_compiled: bool) -> list[Plan]:
    """What to try after a trace has failed: arrays that stay NumPy's, and then constants.

    Python may need an array's values, and XLA those of the integers that give a shape.
    """
    staged, constant = Plan(), Plan()
    for origin, promotion in inputs.items():
        value = values_along(origin, arguments)[-1]
        if isinstance(value, ARRAYS):
            own = ArrayInput(spec_of(value)) if value.ndim and value.dtype.kind in "biuf" else None
            staged.update({origin: own} if own and own.accepts(value) else {})
        else:
            staged[origin] = constant[origin] = promotion
            if is_compiled and _may_be_shape(value):
                constant[origin] = ConstantTensor(spec_of(value), value.numpy().tobytes())
    return [staged] * (staged != inputs) + [constant] * (constant not in (inputs, staged))


def as_plain_tensors(inputs: Plan) -> Plan:
    return {
        origin: dataclasses.replace(each, is_watched=False) if isinstance(each, ConvertedInput) else each
        for origin, each in inputs.items()
    }


def _may_be_shape(value: object) -> TypeGuard[tf.Tensor]:
    if not isinstance(value, tf.Tensor):
        return False
    return bool(value.dtype.is_integer and value.shape.rank <= 1 and value.shape.num_elements() <= _MOST_AXES)


def exportable_signature(args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """The arguments with types for tensors, or None if one of them is an object that no SavedModel holds."""
    leaves = tf.nest.flatten((args, kwargs))
    if not all(is_tensor_like(x) or isinstance(x, (*ARRAYS, tf.Variable, int, float, str, type(None))) for x in leaves):
        return None
    return tf.nest.map_structure(
        lambda x: spec_of(x) if is_tensor_like(x) or isinstance(x, ARRAYS) else x, (args, kwargs)
    )


def example_of(leaf: object) -> object:
    """A tensor that fits the spec."""
    if isinstance(leaf, tf.TensorSpec):
        return tf.zeros([1 if size is None else size for size in leaf.shape] if leaf.shape.rank else [], leaf.dtype)
    if not isinstance(leaf, tf.TypeSpec):
        return leaf
    if any(part.dtype in (tf.variant, tf.resource) for part in tf.nest.flatten(leaf, expand_composites=True)):
        raise TypeError(f"a {type(leaf).__name__} cannot stand for its value here; give an example of one")
    return tf.nest.map_structure(example_of, leaf, expand_composites=True)
