"""How compiled code meets Python and TensorFlow: the entry of a call, calls of kernels, and the poll for signals.

A tensor crosses as a box: a block whose payload says where the elements are. A box may also hold TensorFlow's handle
of the same tensor, and for a dtype that has no native form it holds only that.
"""

from __future__ import annotations

import ctypes

from autocf.backends.native.assembler import BOOL, I32, I64, POINTER, VOID, Code, Field, Module, Scalar
from autocf.backends.native.runtime import memory
from autocf.backends.native.runtime.memory import CAPACITY, CHILDREN, HANDLE, NEXT, PREVIOUS, STATUS, TENSOR
from autocf.backends.native.values import TYPES

# The payload of a box. Its first word is the block that keeps the elements alive, or null if the box itself does.
# In the box of a list, RANK is the length and DATA the limit.
DATA, DTYPE, RANK = Field(9, POINTER), Field(10), Field(11)
FIRST_DIM = 12

# The rest of the state of a call.
_WORDS = iter(range(memory.CALL_WORDS, memory.CALL_WORDS + 12))
_PLAN, _OPERATIONS, _EXECUTOR, _THREAD, _CONSTANTS = (Field(next(_WORDS), POINTER) for _ in range(5))
# The box of the string with which an `Assert` has failed.
FAILED_TEXT = Field(next(_WORDS), POINTER)
_FAILED_SITE, _DETAIL, _OTHER_DETAIL, _POLLED, _CALLERS_MODE = (Field(next(_WORDS)) for _ in range(5))
_CALL_BYTES = 8 * next(_WORDS)
# Sites count from 1. With this one, Python's exception is already set.
_INTERRUPTED = -1

# Copying a tensor up to this size is cheaper than lending its block to TensorFlow.
_COPIED_BYTES = 1024
_POLL_NANOSECONDS = 50_000_000
# The bits of MXCSR that flush subnormal numbers to zero, as TensorFlow does round each kernel.
_FLUSH = 0x8040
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


def _field(record: type[ctypes.Structure], name: str) -> Field:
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
    _enter(module.function("autocf_enter", POINTER, POINTER, POINTER))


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


def _shared(call: Scalar, handle: Scalar) -> Scalar:
    return call.code.call("TFE_TensorHandleCopySharingTensor", POINTER, handle, call[STATUS])


def _constant(code: Code) -> None:
    """The box of one of the plan's constants, which lasts as long as the call."""
    call, number = code.parameters
    boxes = call[_CONSTANTS]
    with code.when(boxes.load(POINTER, number).is_zero()):
        handle = call[_PLAN][_field(Plan, "constants")].load(POINTER, number)
        boxes.store(code.call("autocf_adopt", POINTER, call, _shared(call, handle)), number)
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
                memory.share(owner, 1)
                layout = dtype, dims, rank.to(I32), box[DATA], size.get()
                tensor.set(code.call("TF_NewTensor", POINTER, *layout, unshare, owner))
        box[HANDLE] = code.call("TFE_NewTensorHandle", POINTER, tensor.get(), call[STATUS])
        code.call("TF_DeleteTensor", VOID, tensor.get())
    code.give(box[HANDLE])


def _kernel(code: Code) -> None:
    """Runs one of the plan's kernels on an array of boxes, and fills another. Gives whether that went well."""
    call, number, inputs, outputs = code.parameters
    plan, status, failed = call[_PLAN], call[STATUS], code.label()
    kernel = plan[_field(Plan, "kernels")].advanced(number * ctypes.sizeof(Kernel))
    with code.when(call[_EXECUTOR].is_zero()):
        call[_EXECUTOR] = code.call("TFE_ContextGetExecutorForThread", POINTER, plan[_field(Plan, "context")])
    # Running an operation clears its inputs and keeps its attributes, so it serves for the rest of the call.
    with code.when(call[_OPERATIONS].load(POINTER, number).is_zero()):
        made = code.call("TFE_NewOp", POINTER, plan[_field(Plan, "context")], kernel[_field(Kernel, "name")], status)
        code.jump_unless(made.is_set(), failed)
        call[_OPERATIONS].store(made, number)
        for position in code.range(0, kernel[_field(Kernel, "attribute_count")]):
            attribute = kernel[_field(Kernel, "attributes")].advanced(position * ctypes.sizeof(Attribute))
            parts = (attribute[_field(Attribute, name)] for name in ("name", "proto", "size"))
            code.call("TFE_OpSetAttrValueProto", VOID, made, *parts, status)
    operation = call[_OPERATIONS].load(POINTER, number)
    for position in code.range(0, kernel[_field(Kernel, "input_count")]):
        handle = code.call("autocf_handle", POINTER, call, inputs.load(POINTER, position))
        code.jump_unless(handle.is_set(), failed)
        code.call("TFE_OpAddInput", VOID, operation, handle, status)
        code.jump_unless(_is_fine(call), failed)
    count, count_address = kernel[_field(Kernel, "output_count")], code.array(I32, 1)
    count_address.store(count.to(I32))
    code.call("TFE_Execute", VOID, operation, outputs, count_address, status)
    code.jump_unless(_is_fine(call), failed)
    # Under asynchronous execution the kernel has only been queued.
    code.call("TFE_ExecutorWaitForAllPendingNodes", VOID, call[_EXECUTOR], status)
    for position in code.range(0, count):
        for is_fine in code.both(_is_fine(call)):
            if is_fine:
                outputs.store(code.call("autocf_adopt", POINTER, call, outputs.load(POINTER, position)), position)
            else:
                code.call("TFE_DeleteTensorHandle", VOID, outputs.load(POINTER, position))
    code.jump_unless(_is_fine(call), failed)
    code.give(1)
    code.place(failed)
    code.call("TFE_ExecutorClearError", VOID, call[_EXECUTOR])
    code.give(0)


def _set_float_mode(mode: Scalar) -> None:
    (address := mode.code.array(I32, 1)).store(mode.to(I32))
    mode.code.call("llvm.x86.sse.ldmxcsr", VOID, address)


def _poll(code: Code) -> None:
    """Lets Python's signal handlers run, if they have not for a while. Gives 0 if one raised."""
    (call,) = code.parameters
    code.call("clock_gettime", I32, code.constant(_CLOCK_MONOTONIC, I32), clock := code.array(I64, 2))
    now = clock.load(I64) * 1_000_000_000 + clock.load(I64, 1)
    with code.when(call[_POLLED].is_zero()):
        call[_POLLED] = now
    with code.when(now - call[_POLLED] > _POLL_NANOSECONDS):
        call[_POLLED] = 0
        _set_float_mode(call[_CALLERS_MODE])
        code.call("PyEval_RestoreThread", VOID, call[_THREAD])
        has_raised = code.call("PyErr_CheckSignals", I32).is_set()
        call[_THREAD] = code.call("PyEval_SaveThread", POINTER)
        _set_float_mode(call[_CALLERS_MODE] | _FLUSH)
        with code.when(has_raised):
            call[_FAILED_SITE] = _INTERRUPTED
            code.give(0)
    code.give(1)


def _fail(code: Code) -> None:
    call, call[_FAILED_SITE], call[_DETAIL], call[_OTHER_DETAIL] = code.parameters


def _enter(code: Code) -> None:
    """A Python builtin, bound to the address of a plan, from a list of eager tensors to another.

    After a failure it gives the site, two details, TensorFlow's code and message, and the text of an `Assert` or 0.
    Site 0 is the entry itself.
    """
    address, arguments = code.parameters
    plan, call = code.call("PyLong_AsVoidPtr", POINTER, address), code.array(I64, _CALL_BYTES // 8)
    input_count, output_count, constant_count, kernel_count = (
        plan[_field(Plan, f"{name}_count")] for name in ("input", "output", "constant", "kernel")
    )
    words = input_count + output_count + constant_count + kernel_count
    inputs = code.emit(POINTER, f"alloca ptr, {words}")
    outputs = inputs.advanced(input_count, POINTER)
    code.clear(inputs, words * 8)
    code.clear(call, _CALL_BYTES)
    call[NEXT], call[PREVIOUS], call[_PLAN], call[STATUS] = call, call, plan, code.call("TF_NewStatus", POINTER)
    call[_CONSTANTS] = outputs.advanced(output_count, POINTER)
    call[_OPERATIONS] = call[_CONSTANTS].advanced(constant_count, POINTER)
    result, failed, done = code.variable(0, POINTER), code.label(), code.label()

    code.jump_unless(code.call("PyList_Size", I64, arguments).compare("eq", input_count), failed)
    for position in code.range(0, input_count):
        argument = code.call("PyList_GetItem", POINTER, arguments, position)
        code.jump_unless(code.call("EagerTensor_CheckExact", BOOL, argument), failed)
        handle = _shared(call, code.call("EagerTensor_Handle", POINTER, argument))
        code.jump_unless((box := code.call("autocf_adopt", POINTER, call, handle)).is_set(), failed)
        inputs.store(box, position)
    _run_body(call, inputs, outputs)
    code.jump_unless(call[_FAILED_SITE].compare("ne", _INTERRUPTED), done)
    code.jump_unless(call[_FAILED_SITE].is_zero(), failed)
    for position in code.range(0, output_count):
        handle = code.call("autocf_handle", POINTER, call, outputs.load(POINTER, position))
        code.jump_unless(handle.is_set(), failed)
        outputs.store(handle, position)
    result.set(code.call("PyList_New", POINTER, output_count))
    code.jump_unless(result.get().is_set(), done)
    for position in code.range(0, output_count):
        handle = _shared(call, outputs.load(POINTER, position))
        tensor = code.call("EagerTensorFromHandle", POINTER, handle, code.constant(0, I32))
        with code.when(tensor.is_zero()):
            code.call("Py_DecRef", VOID, result.get())
            result.set(0)
            code.jump(done)
        code.call("PyList_SetItem", I32, result.get(), position, tensor)
    code.jump(done)

    code.place(failed)
    status = code.call("TF_GetCode", I32, call[STATUS]), code.call("TF_Message", POINTER, call[STATUS])
    parts = (
        code.data(b"(LLLiyN)\0"),
        call[_FAILED_SITE],
        call[_DETAIL],
        call[_OTHER_DETAIL],
        *status,
        _failed_text(call),
    )
    code.module.declarations["Py_BuildValue"] = "declare ptr @Py_BuildValue(ptr, ...)"
    result.set(code.emit(POINTER, f"call ptr (ptr, ...) @Py_BuildValue({', '.join(map(str, parts))})"))
    code.place(done)
    _finish(call, kernel_count)
    code.give(result.get())


def _failed_text(call: Scalar) -> Scalar:
    code = call.code
    text = code.variable(0, POINTER)
    for is_set in code.both(call[FAILED_TEXT].is_set()):
        if is_set:
            handle = _shared(call, call[FAILED_TEXT][HANDLE])
            text.set(code.call("EagerTensorFromHandle", POINTER, handle, code.constant(0, I32)))
        else:
            text.set(code.call("PyLong_FromLong", POINTER, 0))
    return text.get()


def _run_body(call: Scalar, inputs: Scalar, outputs: Scalar) -> None:
    code, plan = call.code, call[_PLAN]
    with code.when(releases_gil := plan[_field(Plan, "releases_gil")].is_set()):
        call[_THREAD] = code.call("PyEval_SaveThread", POINTER)
    code.call("llvm.x86.sse.stmxcsr", VOID, mode := code.array(I32, 1))
    call[_CALLERS_MODE] = mode.load(I32).to(I64)
    _set_float_mode(call[_CALLERS_MODE] | _FLUSH)
    code.write(f"call void {plan[_field(Plan, 'body')].text}({call}, {inputs}, {outputs})")
    _set_float_mode(call[_CALLERS_MODE])
    with code.when(releases_gil):
        code.call("PyEval_RestoreThread", VOID, call[_THREAD])


def _finish(call: Scalar, kernel_count: Scalar) -> None:
    code = call.code
    with code.when(call[_EXECUTOR].is_set()):
        for number in code.range(0, kernel_count):
            code.call("TFE_DeleteOp", VOID, call[_OPERATIONS].load(POINTER, number))
        code.call("TFE_DeleteExecutor", VOID, call[_EXECUTOR])
    with code.loop() as end:
        code.jump_unless((block := call[NEXT]).compare("ne", call), end)
        code.call("autocf_disown", VOID, block)
    code.call("TF_DeleteStatus", VOID, call[STATUS])
