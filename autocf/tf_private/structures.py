"""Tensor lists, `TensorArray`s, and the containers in which a `tf.Module` tracks its variables."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.ops import handle_data_util, list_ops, tensor_array_ops
from tensorflow.python.trackable import data_structures

from autocf.tf_private import emitting
from autocf.tf_private.tracing import copy_handle_data

lists = list_ops
AutoTrackable = tf.__internal__.tracking.AutoTrackable
TrackedList = data_structures.ListWrapper
TrackedDict = data_structures._DictWrapper
TRACKING_PROXIES = TrackedDict, data_structures._TupleWrapper


def resized(buffer: tf.Tensor, size: emitting.Index) -> tf.Tensor:
    result = tf.raw_ops.TensorListResize(input_handle=buffer, size=size)
    copy_handle_data(buffer, result)
    return result


def declaring_items(handle: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Says that a list holds tensors of this dtype, unless it says something already."""
    if not handle_data_util.get_resource_handle_data(handle).shape_and_type:
        handle_data_util.set_handle_data(handle, handle_data_util.create_handle_data(tf.TensorShape(None), dtype))
    return handle


def list_items(items: tf.Tensor) -> tuple[tf.DType, tf.TensorShape] | None:
    """What TensorFlow has inferred of a list's items."""
    known = handle_data_util.get_resource_handle_data(items).shape_and_type
    return (tf.as_dtype(known[0].dtype), tf.TensorShape(known[0].shape)) if known else None


def array_implementation(array: tf.TensorArray) -> object:
    """The object that holds a TensorArray's flow, or None for an eager one."""
    return array._implementation if isinstance(array._implementation, tensor_array_ops._GraphTensorArrayV2) else None


def copy_array(array: tf.TensorArray) -> tf.TensorArray:
    return tensor_array_ops.build_ta_with_new_flow(array, array.flow)


def set_flow(array: tf.TensorArray, flow: tf.Tensor) -> None:
    array._implementation._flow = flow


def tracked_items(items: Any) -> list[object]:
    """The list that holds its items. Its own base, `list`, stays empty."""
    stored: list[object] = items._storage
    return stored


def accept_changes(tracked: Any) -> None:
    """A tracked list or dict compares its contents with a copy, and refuses to be saved if they differ."""
    if isinstance(tracked, TrackedList):
        tracked._last_wrapped_list_snapshot = tracked._storage
    else:
        tracked._self_last_wrapped_dict_snapshot = tracked.__wrapped__
    tracked._attribute_sentinel.invalidate_all()
