"""The C functions of TensorFlow that compiled code calls. tests/backends/native exercises each."""

from __future__ import annotations

import ctypes
import functools

import tensorflow as tf
from tensorflow.python import _pywrap_tfe
from tensorflow.python.eager import context
from tensorflow.python.framework import errors_impl

# These three belong to the Python extension, and have C++ names.
_MANGLED = {
    "EagerTensor_CheckExact": "_Z22EagerTensor_CheckExactPK7_object",
    "EagerTensor_Handle": "_Z18EagerTensor_HandlePK7_object",
    "EagerTensorFromHandle": "_Z21EagerTensorFromHandleP16TFE_TensorHandleb",
}
_C_FUNCTIONS = """
    TF_AllocateTensor TF_DataTypeSize TF_DeleteStatus TF_DeleteTensor TF_Dim TF_GetCode TF_Message TF_NewStatus
    TF_NewTensor TF_NumDims TF_SetStatus TF_TensorData
    TF_GetInput TF_NumInputs TF_NumOutputs TF_OpKernelConstruction_Failure TF_OpKernelConstruction_GetAttrInt64
    TF_OpKernelContext_Failure TF_SetOutput TFE_NewTensorHandleFromTensor
    TFE_ContextGetExecutorForThread TFE_DeleteExecutor TFE_DeleteOp TFE_DeleteTensorHandle TFE_Execute
    TFE_ExecutorClearError TFE_ExecutorWaitForAllPendingNodes TFE_NewOp TFE_NewTensorHandle TFE_OpAddInput
    TFE_OpSetAttrValueProto TFE_TensorHandleCopySharingTensor TFE_TensorHandleDataType TFE_TensorHandleResolve
""".split()


@functools.cache
def extension() -> ctypes.PyDLL:
    """Looking a name up in the extension also searches the libraries that it is linked to."""
    return ctypes.PyDLL(_pywrap_tfe.__file__)


def address_of(name: str) -> int | None:
    """Of one of these functions, or of one of Python's."""
    if name.startswith("Py"):
        library = ctypes.pythonapi
    elif name in _MANGLED or name in _C_FUNCTIONS:
        library = extension()
    else:
        return None
    function = getattr(library, _MANGLED.get(name, name), None)
    return function and ctypes.cast(function, ctypes.c_void_p).value


@functools.cache
def missing_functions() -> list[str]:
    return [name for name in (*_MANGLED, *_C_FUNCTIONS) if not address_of(name)]


def handle_of(tensor: tf.Tensor) -> int:
    """The address of an eager tensor's `TFE_TensorHandle`, which lasts as long as the tensor."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)
    return int(signature((_MANGLED["EagerTensor_Handle"], extension()))(tensor))


def eager_context() -> tuple[object, int]:
    """An object that keeps the `TFE_Context` alive, and its address."""
    context.ensure_initialized()
    capsule = context.context()._handle
    # TensorFlow 2.20 gives the capsule no name.
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return capsule, signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def host_constant(content: object, dtype: tf.DType) -> tf.Tensor:
    with tf.init_scope(), context.eager_mode(), tf.device(None), tf.device("CPU:0"):
        return tf.constant(content, dtype)


def error_of(code: int, message: str) -> tf.errors.OpError:
    return errors_impl.exception_type_from_error_code(code)(None, None, message)
