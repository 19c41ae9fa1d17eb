"""What compiled code calls to reach Python and TensorFlow: boxes, kernels, and the poll for signals.

A tensor crosses as a box: a block whose payload says where the elements are. A box may also hold TensorFlow's handle
of the same tensor, and for a dtype that has no native form it holds only that.
"""

from __future__ import annotations

import ctypes

from autocf.backends.native.assembler import I32, I64, POINTER, VOID, Code, Field, Module, Scalar
from autocf.backends.native.runtime import memory
from autocf.backends.native.runtime.memory import CAPACITY, CHILDREN, HANDLE, STATUS, TENSOR
from autocf.backends.native.values import TYPES

# The payload of a box. Its first word is the block that keeps the elements alive, or null if the box itself does.
# In the box of a list, RANK is the length and DATA the limit.
DATA, DTYPE, RANK = Field(9, POINTER), Field(10), Field(11)
FIRST_DIM = 12

# The rest of the state of a call.
_WORDS = iter(range(memory.CALL_WORDS, memory.CALL_WORDS + 12))
PLAN, OPERATIONS, EXECUTOR, THREAD, CONSTANTS = (Field(next(_WORDS), POINTER) for _ in range(5))
# The box of the string with which an `Assert` has failed.
FAILED_TEXT = Field(next(_WORDS), POINTER)
FAILED_SITE, DETAIL, OTHER_DETAIL, _POLLED, CALLERS_MODE = (Field(next(_WORDS)) for _ in range(5))
CALL_BYTES = 8 * next(_WORDS)
# Sites count from 1. With this one, Python's exception is already set.
INTERRUPTED = -1

# Copying a tensor up to this size is cheaper than lending its block to TensorFlow.
_COPIED_BYTES = 1024
_POLL_NANOSECONDS = 50_000_000
# The bits of MXCSR that flush subnormal numbers to zero, as TensorFlow does round each kernel.
FLUSH = 0x8040
_CLOCK_MONOTONIC = 1


class Attribute(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("proto", ctypes.c_char_p), ("size", ctypes.c_int64)]


class Kernel(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("attributes", ctypes.POINTER(Attribute)),
        *((name, ctypes.c_int64) for name in ("attribute_count", "input_count", "output_count")),
    ]


class Plan(ctypes.Structure):
    """What the entry needs to know of one compiled program."""

    _fields_ = [
        *((name, ctypes.c_void_p) for name in ("body", "context", "kernels", "constants")),
        *((name, ctypes.c_int64) for name in ("kernel_count", "constant_count", "input_count", "output_count")),
        ("releases_gil", ctypes.c_int64),
    ]


def field_of(record: type[ctypes.Structure], name: str) -> Field:
    kind = next(field[1] for field in record._fields_ if field[0] == name)
    return Field(getattr(record, name).offset // 8, I64 if kind is ctypes.c_int64 else POINTER)


def define(module: Module) -> None:
    _box(module.function("autocf_box", POINTER, POINTER, POINTER, POINTER, I64, I64, POINTER))
    _adopt(module.function("autocf_adopt", POINTER, POINTER, POINTER))
    _constant(module.function("autocf_constant", POINTER, POINTER, I64))
    _handle(module.function("autocf_handle", POINTER, POINTER, POINTER))
    _kernel(module.function("autocf_kernel", I32, POINTER, I64, POINTER, POINTER))
    _poll(module.function("autocf_poll", I32, POINTER))
    _fail(module.function("autocf_fail", VOID, POINTER, I64, I64, I64))


def _dims(box: Scalar) -> Scalar:
    return box.advanced(FIRST_DIM, I64)


def _new_box(call: Scalar, rank: Scalar) -> Scalar:
    return memory.allocate(call, (rank + FIRST_DIM) * 8 - memory.HEADER)


def _is_fine(call: Scalar) -> Scalar:
    return call.code.call("TF_GetCode", I32, call[STATUS]).is_zero()


def _box(code: Code) -> None:
    """A box for elements that `owner` keeps alive. If they are a whole tensor of TensorFlow's, that is its own box."""
    call, owner, data, dtype, rank, dims = code.parameters
    with code.when(owner[TENSOR].is_set()):
        with code.when(owner[DATA].compare("eq", data) & owner[RANK].compare("eq", rank)):
            is_same = code.call("memcmp", I32, _dims(owner), dims, rank * 8).is_zero()
            with code.when(is_same & owner[DTYPE].compare("eq", dtype)):
                memory.retain(owner)
                code.give(owner)
    with code.when((box := _new_box(call, rank)).is_set()):
        memory.retain(owner)
        box[CHILDREN], box[DATA], box[DTYPE], box[RANK] = 1, data, dtype, rank
        memory.payload(box).store(owner)
        code.copy(_dims(box), dims, rank * 8)
    code.give(box)


def _adopt(code: Code) -> None:
    """Boxes a handle, and takes over the reference to it."""
    call, handle = code.parameters
    dtype = code.call("TFE_TensorHandleDataType", I32, handle).to(I64)
    native_dtypes = sum(1 << each.as_datatype_enum for each in TYPES)
    tensor, rank, failed = code.variable(0, POINTER), code.variable(0), code.label()
    with code.when((code.constant(native_dtypes) >> dtype.intrinsic("umin", 63) & 1).is_set()):
        tensor.set(code.call("TFE_TensorHandleResolve", POINTER, handle, call[STATUS]))
        code.jump_unless(tensor.get().is_set(), failed)
        rank.set(code.call("TF_NumDims", I32, tensor.get()).to(I64))
    code.jump_unless((box := _new_box(call, rank.get())).is_set(), failed)
    box[HANDLE], box[TENSOR], box[DTYPE], box[RANK] = handle, tensor.get(), dtype, rank.get()
    memory.payload(box).store(code.constant(0, POINTER))
    with code.when(tensor.get().is_set()):
        box[DATA], box[CAPACITY] = code.call("TF_TensorData", POINTER, tensor.get()), 0
        for axis in code.range(0, rank.get()):
            _dims(box).store(code.call("TF_Dim", I64, tensor.get(), axis.to(I32)), axis)
    code.give(box)
    code.place(failed)
    code.call("TF_DeleteTensor", VOID, tensor.get())
    code.call("TFE_DeleteTensorHandle", VOID, handle)
    code.give(0)


def shared(call: Scalar, handle: Scalar) -> Scalar:
    return call.code.call("TFE_TensorHandleCopySharingTensor", POINTER, handle, call[STATUS])


def _constant(code: Code) -> None:
    """The box of one of the plan's constants, which lasts as long as the call."""
    call, number = code.parameters
    boxes = call[CONSTANTS]
    with code.when(boxes.load(POINTER, number).is_zero()):
        handle = call[PLAN][field_of(Plan, "constants")].load(POINTER, number)
        boxes.store(code.call("autocf_adopt", POINTER, call, shared(call, handle)), number)
    code.give(boxes.load(POINTER, number))


def _handle(code: Code) -> None:
    """TensorFlow's handle for the tensor in a box. The box keeps the reference."""
    call, box = code.parameters
    with code.when(box[HANDLE].is_zero()):
        dtype, rank, dims = box[DTYPE].to(I32), box[RANK], _dims(box)
        size, tensor = code.variable(code.call("TF_DataTypeSize", I64, dtype)), code.variable(0, POINTER)
        for axis in code.range(0, rank):
            size.set(size.get() * dims.load(I64, axis))
        for is_copied in code.both(size.get() <= _COPIED_BYTES):
            if is_copied:
                tensor.set(code.call("TF_AllocateTensor", POINTER, dtype, dims, rank.to(I32), size.get()))
                code.copy(code.call("TF_TensorData", POINTER, tensor.get()), box[DATA], size.get())
            else:
                owner, unshare = memory.payload(box).load(POINTER), Scalar(code, POINTER, "@autocf_unshare")
                owner[CAPACITY] = 0
                owner.atomic_add(memory.SHARES, 1)
                layout = dtype, dims, rank.to(I32), box[DATA], size.get()
                tensor.set(code.call("TF_NewTensor", POINTER, *layout, unshare, owner))
        box[HANDLE] = code.call("TFE_NewTensorHandle", POINTER, tensor.get(), call[STATUS])
        code.call("TF_DeleteTensor", VOID, tensor.get())
    code.give(box[HANDLE])


def _kernel(code: Code) -> None:
    """Runs one of the plan's kernels on an array of boxes, and fills another. Gives whether that went well."""
    call, number, inputs, outputs = code.parameters
    plan, status, failed = call[PLAN], call[STATUS], code.label()
    kernel = plan[field_of(Plan, "kernels")].advanced(number * ctypes.sizeof(Kernel))
    with code.when(call[EXECUTOR].is_zero()):
        call[EXECUTOR] = code.call("TFE_ContextGetExecutorForThread", POINTER, plan[field_of(Plan, "context")])
    # Running an operation clears its inputs and keeps its attributes, so it serves for the rest of the call.
    with code.when(call[OPERATIONS].load(POINTER, number).is_zero()):
        made = code.call(
            "TFE_NewOp", POINTER, plan[field_of(Plan, "context")], kernel[field_of(Kernel, "name")], status
        )
        code.jump_unless(made.is_set(), failed)
        call[OPERATIONS].store(made, number)
        for position in code.range(0, kernel[field_of(Kernel, "attribute_count")]):
            attribute = kernel[field_of(Kernel, "attributes")].advanced(position * ctypes.sizeof(Attribute))
            parts = (attribute[field_of(Attribute, name)] for name in ("name", "proto", "size"))
            code.call("TFE_OpSetAttrValueProto", VOID, made, *parts, status)
    operation = call[OPERATIONS].load(POINTER, number)
    for position in code.range(0, kernel[field_of(Kernel, "input_count")]):
        handle = code.call("autocf_handle", POINTER, call, inputs.load(POINTER, position))
        code.jump_unless(handle.is_set(), failed)
        code.call("TFE_OpAddInput", VOID, operation, handle, status)
        code.jump_unless(_is_fine(call), failed)
    count, count_address = kernel[field_of(Kernel, "output_count")], code.array(I32, 1)
    count_address.store(count.to(I32))
    code.call("TFE_Execute", VOID, operation, outputs, count_address, status)
    code.jump_unless(_is_fine(call), failed)
    # Under asynchronous execution the kernel has only been queued.
    code.call("TFE_ExecutorWaitForAllPendingNodes", VOID, call[EXECUTOR], status)
    for position in code.range(0, count):
        for is_fine in code.both(_is_fine(call)):
            if is_fine:
                outputs.store(code.call("autocf_adopt", POINTER, call, outputs.load(POINTER, position)), position)
            else:
                code.call("TFE_DeleteTensorHandle", VOID, outputs.load(POINTER, position))
    code.jump_unless(_is_fine(call), failed)
    code.give(1)
    code.place(failed)
    code.call("TFE_ExecutorClearError", VOID, call[EXECUTOR])
    code.give(0)


def set_float_mode(mode: Scalar) -> None:
    (address := mode.code.array(I32, 1)).store(mode.to(I32))
    mode.code.call("llvm.x86.sse.ldmxcsr", VOID, address)


def _poll(code: Code) -> None:
    """On a thread of Python's, lets signal handlers run if they have not for a while. Gives 0 if one raised."""
    (call,) = code.parameters
    with code.when(call[THREAD].is_zero()):
        code.give(1)
    code.call("clock_gettime", I32, code.constant(_CLOCK_MONOTONIC, I32), clock := code.array(I64, 2))
    now = clock.load(I64) * 1_000_000_000 + clock.load(I64, 1)
    with code.when(call[_POLLED].is_zero()):
        call[_POLLED] = now
    with code.when(now - call[_POLLED] > _POLL_NANOSECONDS):
        call[_POLLED] = 0
        set_float_mode(call[CALLERS_MODE])
        code.call("PyEval_RestoreThread", VOID, call[THREAD])
        has_raised = code.call("PyErr_CheckSignals", I32).is_set()
        call[THREAD] = code.call("PyEval_SaveThread", POINTER)
        set_float_mode(call[CALLERS_MODE] | FLUSH)
        with code.when(has_raised):
            call[FAILED_SITE] = INTERRUPTED
            code.give(0)
    code.give(1)


def _fail(code: Code) -> None:
    call, call[FAILED_SITE], call[DETAIL], call[OTHER_DETAIL] = code.parameters
