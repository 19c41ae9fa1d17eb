"""The machine code that TensorFlow calls: the kernel of the operation, and the entry of the Grappler plugin."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator

from autocf.backends.native import machine, runtime
from autocf.backends.native.assembler import I32, I64, POINTER, U64, VOID, Code, Field, Module, Scalar
from autocf.backends.native.runtime.bridge import Plan, field_of
from autocf.backends.native.runtime.entry import Call
from autocf.backends.native.runtime.memory import STATUS
from autocf.tf_private import c_api

# The attribute of a function whose calls may be replaced.
MARK = "_autocf_native"
SLOTS = 1 << 14
_NOT_FOUND, _ABORTED = 5, 10


class Slot(ctypes.Structure):
    """An operation names its plan by a slot's number, so that no graph can name an address."""

    _fields_ = [("plan", ctypes.c_void_p), ("created", ctypes.c_int64), ("deleted", ctypes.c_int64)]


class Shared(ctypes.Structure):
    """What Python and the machine code both see. A thread that took the GIL as Python exits would abort the process."""

    _fields_ = [
        *((name, ctypes.c_int64) for name in ("is_closed", "in_python")),
        *((name, ctypes.c_void_p) for name in ("rewrite", "describe")),
        ("slots", Slot * SLOTS),
    ]


def load(shared: Shared) -> machine.Library:
    module = Module()
    module.declarations["autocf_shared"] = "@autocf_shared = external global i8"
    _optimize(module.function("autocf_optimize", VOID, *[POINTER] * 5))
    _create(module.function("autocf_create", POINTER, POINTER))
    _compute(module.function("autocf_compute", VOID, POINTER, POINTER))
    _delete(module.function("autocf_delete", VOID, POINTER))

    def address_of(name: str) -> int | None:
        return (
            ctypes.addressof(shared) if name == "autocf_shared" else runtime.address_of(name) or c_api.address_of(name)
        )

    return machine.load(module, address_of, forever=True)


def _shared(code: Code) -> Scalar:
    return Scalar(code, POINTER, "@autocf_shared")


@contextlib.contextmanager
def _python(code: Code, name: str) -> Iterator[Scalar]:
    """Gives one of Python's callbacks, for code that runs only while Python does."""
    shared = _shared(code)
    shared.atomic_add(field_of(Shared, "in_python"), 1)
    with code.when(shared.atomic_add(field_of(Shared, "is_closed"), 0).is_zero()):
        yield shared[field_of(Shared, name)]
    shared.atomic_add(field_of(Shared, "in_python"), -1)


def _set_status(status: Scalar, number: int, message: str) -> None:
    code = status.code
    code.call("TF_SetStatus", VOID, status, code.constant(number, I32), code.data(message.encode() + b"\0"))


def _optimize(code: Code) -> None:
    """Leaves Python alone unless the graph holds a marked function."""
    _, graph, _, result, status = code.parameters
    _set_status(status, _ABORTED, "Nothing to do.")
    mark = code.call("memmem", POINTER, graph[Field(0, POINTER)], graph[Field(1)], code.data(MARK.encode()), len(MARK))
    with code.when(mark.is_set()), _python(code, "rewrite") as rewrite:
        code.call_pointer(rewrite, graph, result, status)


def _create(code: Code) -> None:
    """The state of a kernel is its slot."""
    (construction,) = code.parameters
    status, number, result = code.call("TF_NewStatus", POINTER), code.array(I64, 1), code.variable(0, POINTER)
    number.store(code.constant(SLOTS))
    code.call("TF_OpKernelConstruction_GetAttrInt64", VOID, construction, code.data(b"slot\0"), number, status)
    with code.when(number.load(U64) < SLOTS):
        slot = _shared(code).advanced(number.load(I64) * ctypes.sizeof(Slot) + Shared.slots.offset)
        with code.when(slot[field_of(Slot, "plan")].is_set()):
            slot.atomic_add(field_of(Slot, "created"), 1)
            result.set(slot)
    with code.when(result.get().is_zero()):
        _set_status(status, _NOT_FOUND, "autocf has no compiled code for this operation")
        code.call("TF_OpKernelConstruction_Failure", VOID, construction, status)
    code.call("TF_DeleteStatus", VOID, status)
    code.give(result.get())


def _delete(code: Code) -> None:
    (slot,) = code.parameters
    with code.when(slot.is_set()):
        slot.atomic_add(field_of(Slot, "deleted"), 1)


def _compute(code: Code) -> None:
    slot, context = code.parameters
    call, done = Call(slot[field_of(Slot, "plan")]), code.label()
    status, address = call.state[STATUS], code.array(POINTER, 1)
    for name, count in (("TF_NumInputs", call.input_count), ("TF_NumOutputs", call.output_count)):
        code.jump_unless(code.call(name, I32, context).to(I64).compare("eq", count), call.failed)
    for position in code.range(0, call.input_count):
        code.call("TF_GetInput", VOID, context, position.to(I32), address, status)
        code.jump_unless(code.call("TF_GetCode", I32, status).is_zero(), call.failed)
        eager = call.plan[field_of(Plan, "context")]
        handle = code.call("TFE_NewTensorHandleFromTensor", POINTER, eager, address.load(POINTER), status)
        code.call("TF_DeleteTensor", VOID, address.load(POINTER))
        call.give_input(position, handle)
    call.run_body()
    call.unbox_outputs()
    for position in code.range(0, call.output_count):
        tensor = code.call("TFE_TensorHandleResolve", POINTER, call.outputs.load(POINTER, position), status)
        code.jump_unless(tensor.is_set(), call.failed)
        code.call("TF_SetOutput", VOID, context, position.to(I32), tensor, status)
        code.call("TF_DeleteTensor", VOID, tensor)
    code.jump(done)

    code.place(call.failed)
    _set_status(error := code.call("TF_NewStatus", POINTER), _ABORTED, "compiled code failed as Python was exiting")
    with _python(code, "describe") as describe:
        gil = code.call("PyGILState_Ensure", I32)
        code.call_pointer(describe, slot, failure := call.failure(), error)
        code.call("Py_DecRef", VOID, failure)
        code.call("PyGILState_Release", VOID, gil)
    code.call("TF_OpKernelContext_Failure", VOID, context, error)
    code.call("TF_DeleteStatus", VOID, error)
    code.place(done)
    call.finish()
