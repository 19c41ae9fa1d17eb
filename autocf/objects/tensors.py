"""The entries for TensorFlow's values."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from autocf.objects.protocol import LEAF, NO_KEY, Contents, Fields, Items, Maker, ObjectType, Storage, register, write
from autocf.tf_private import CompositeTensor, GraphFunction, structures


def _components(value: object) -> list[object]:
    return list(tf.nest.flatten(value, expand_composites=True))


def _composite_maker(model: tf.experimental.ExtensionType) -> Maker:
    spec = tf.type_spec_from_value(model)
    if isinstance(model, tf.RaggedTensor):
        # Its sizes follow from its components.
        spec = tf.RaggedTensorSpec([None] * model.shape.rank, model.dtype, model.ragged_rank, model.row_splits.dtype)
    elif isinstance(model, tf.SparseTensor):
        spec = tf.SparseTensorSpec([None] * model.shape.rank if model.shape.rank else None, model.dtype)

    def make(parts: list[object]) -> object:
        return tf.nest.pack_sequence_as(spec, parts, expand_composites=True)

    return Maker(type(model).__name__, spec, _components, make)


def _read_array(array: tf.TensorArray) -> Contents:
    return {"flow": array.flow} if structures.array_implementation(array) else {}


def _write_array(array: tf.TensorArray, contents: Fields) -> None:
    structures.set_flow(array, contents["flow"])


def _wrapped(proxy: Any) -> list[object]:
    return [proxy.__wrapped__]


def _proxy_maker(proxy: Any) -> Maker:
    return Maker("tracked", type(proxy).__name__, _wrapped, lambda parts: type(proxy)(*parts))


def _write_tracked_list(items: object, contents: Items) -> None:
    write(structures.tracked_items(items), contents)
    structures.accept_changes(items)


register(LEAF, tf.Tensor, tf.Variable, tf.DType, tf.Operation, tf.Graph)
register(ObjectType(maker=_composite_maker), CompositeTensor)
register(ObjectType(storage=Storage(_read_array, _write_array, structures.copy_array)), tf.TensorArray)
register(ObjectType(lambda staged: [staged.python_function]), GraphFunction)
# What a `tf.Module` makes of a dict or a tuple that is set on it.
register(ObjectType(_wrapped, maker=_proxy_maker), *structures.TRACKING_PROXIES)


_TRACKED_LIST = Storage(
    lambda items: tuple(structures.tracked_items(items)),
    _write_tracked_list,
    lambda model: structures.TrackedList([]),
    NO_KEY,
)
register(ObjectType(storage=_TRACKED_LIST), structures.TrackedList)
