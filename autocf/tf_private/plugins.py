"""TensorFlow's C API for adding an operation and a graph optimiser to the running process."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import tensorflow as tf
from tensorflow.python.eager import context

from autocf.tf_private import c_api

# `tensorflow::grappler::InitGraphPlugin`, by which TensorFlow starts a plugin that it has loaded from a file.
_START_PLUGIN = "_ZN10tensorflow8grappler15InitGraphPluginEPFvP30TP_OptimizerRegistrationParamsP10TSL_StatusE"
_BUILDERS = """
    TF_NewKernelBuilder TF_NewOpDefinitionBuilder TF_OpDefinitionBuilderAddAttr TF_OpDefinitionBuilderAddInput
    TF_OpDefinitionBuilderAddOutput TF_OpDefinitionBuilderSetIsStateful TF_RegisterKernelBuilder TF_RegisterOpDefinition
""".split()


class Buffer(ctypes.Structure):
    """`TF_Buffer`."""

    _fields_ = [("data", ctypes.c_void_p), ("length", ctypes.c_size_t), ("free", ctypes.c_void_p)]


if TYPE_CHECKING:
    BufferPointer: TypeAlias = ctypes._Pointer[Buffer]


class _Optimizer(ctypes.Structure):
    """`TP_Optimizer`."""

    _fields_ = [(name, ctypes.c_void_p) for name in ("size", "reserved", "create", "optimize", "destroy")]


class _Registration(ctypes.Structure):
    """`TP_OptimizerRegistrationParams`."""

    _fields_ = [
        ("size", ctypes.c_size_t),
        ("reserved", ctypes.c_void_p),
        ("version", ctypes.c_int32 * 3),
        ("device_type", ctypes.c_char_p),
        ("configuration", ctypes.c_void_p),
        ("optimizer", ctypes.POINTER(_Optimizer)),
    ]


def _function(name: str) -> Callable[..., int]:
    """All that are called here take and give words."""

    def call(*arguments: int | bytes) -> int:
        types = [ctypes.c_char_p if isinstance(x, bytes) else ctypes.c_void_p for x in arguments]
        return ctypes.PYFUNCTYPE(ctypes.c_void_p, *types)((name, c_api.extension()))(*arguments) or 0

    return call


@functools.cache
def missing_functions() -> list[str]:
    return [name for name in (_START_PLUGIN, *_BUILDERS) if not hasattr(c_api.extension(), name)]


@functools.cache
def has_others() -> bool:
    """Whether TensorFlow has loaded plugins. It aborts on a second optimiser for one type of device."""
    folders = (os.path.join(folder, "tensorflow-plugins") for folder in sys.path)
    return bool(os.environ.get("TF_PLUGGABLE_DEVICE_LIBRARY_PATH")) or any(map(os.path.isdir, folders))


def register_operation(name: str, create: int, compute: int, delete: int) -> None:
    """A stateful operation for the CPU, from any tensors to any others, with an integer attribute `slot`."""
    status, definition = _function("TF_NewStatus")(), _function("TF_NewOpDefinitionBuilder")(name.encode())
    for attribute in (b"Tin: list(type) >= 0", b"Tout: list(type) >= 0", b"slot: int"):
        _function("TF_OpDefinitionBuilderAddAttr")(definition, attribute)
    _function("TF_OpDefinitionBuilderAddInput")(definition, b"inputs: Tin")
    _function("TF_OpDefinitionBuilderAddOutput")(definition, b"outputs: Tout")
    _function("TF_OpDefinitionBuilderSetIsStateful")(definition, 1)
    _function("TF_RegisterOpDefinition")(definition, status)
    kernel = _function("TF_NewKernelBuilder")(name.encode(), b"CPU", create, compute, delete)
    _function("TF_RegisterKernelBuilder")(name.encode(), kernel, status)
    _function("TF_DeleteStatus")(status)


def register_optimizer(optimize: int) -> None:
    """Grappler runs it after its own passes, on each graph that has a node on a CPU."""

    @ctypes.CFUNCTYPE(None, ctypes.POINTER(_Registration), ctypes.c_void_p)
    def describe(registration: ctypes._Pointer[_Registration], status: int) -> None:
        registration[0].device_type, registration[0].optimizer[0].optimize = b"CPU", optimize

    # It returns an `absl::Status`, through a hidden first argument.
    result = ctypes.c_void_p()
    _function(_START_PLUGIN)(ctypes.addressof(result), ctypes.cast(describe, ctypes.c_void_p).value)


def content_of(buffer: BufferPointer) -> bytes:
    return ctypes.string_at(buffer[0].data, buffer[0].length)


def fill(buffer: BufferPointer, content: bytes) -> None:
    """TensorFlow frees the copy."""
    copy = _function("malloc")(len(content))
    ctypes.memmove(copy, content, len(content))
    buffer[0] = Buffer(copy, len(content), ctypes.cast(c_api.extension().free, ctypes.c_void_p))


def set_status(status: int, code: int, message: str) -> None:
    _function("TF_SetStatus")(status, code, message.encode())


def runs_kernels_in_order() -> bool:
    """False if all threads share one queue of operations: a kernel that ran another would then wait for itself."""
    return not context.context()._default_is_async


def local_task() -> str:
    """What the names of this process's devices start with."""
    return f"{context.context().host_address_space()}/"


@functools.cache
def _is_cpu_of(task: str, name: str) -> bool:
    device, local = tf.DeviceSpec.from_string(name), tf.DeviceSpec.from_string(f"{task}device:CPU:*")
    return bool(local.make_merged_spec(device).replace(device_index=None) == local)


def is_local_cpu(name: str) -> bool:
    return _is_cpu_of(local_task(), name)
