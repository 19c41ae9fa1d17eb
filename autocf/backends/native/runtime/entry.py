"""One call of a compiled program, from setting up its state to freeing it, and the entry by which Python makes one."""

from __future__ import annotations

from autocf.backends.native.assembler import BOOL, I32, I64, POINTER, VOID, Code, Module, Scalar
from autocf.backends.native.runtime import bridge
from autocf.backends.native.runtime.bridge import FAILED_SITE, FAILED_TEXT, THREAD, Plan, field_of, shared
from autocf.backends.native.runtime.memory import HANDLE, NEXT, PREVIOUS, STATUS


class Call:
    """Adds the code that sets up a call's state on the stack. `inputs` and `outputs` are arrays of boxes."""

    def __init__(self, plan: Scalar) -> None:
        self.plan, self.code = plan, (code := plan.code)
        self.input_count, self.output_count, constant_count, self._kernel_count = (
            plan[field_of(Plan, f"{name}_count")] for name in ("input", "output", "constant", "kernel")
        )
        words = self.input_count + self.output_count + constant_count + self._kernel_count
        self.state = state = code.array(I64, bridge.CALL_BYTES // 8)
        self.inputs = code.emit(POINTER, f"alloca ptr, {words}")
        self.outputs = self.inputs.advanced(self.input_count, POINTER)
        code.clear(self.inputs, words * 8)
        code.clear(state, bridge.CALL_BYTES)
        state[NEXT], state[PREVIOUS], state[bridge.PLAN] = state, state, plan
        state[STATUS] = code.call("TF_NewStatus", POINTER)
        state[bridge.CONSTANTS] = self.outputs.advanced(self.output_count, POINTER)
        state[bridge.OPERATIONS] = state[bridge.CONSTANTS].advanced(constant_count, POINTER)
        self.failed = code.label()

    def give_input(self, position: Scalar, handle: Scalar) -> None:
        """Takes over the reference to the handle."""
        box = self.code.call("autocf_adopt", POINTER, self.state, handle)
        self.code.jump_unless(box.is_set(), self.failed)
        self.inputs.store(box, position)

    def run_body(self) -> None:
        code, state = self.code, self.state
        code.call("llvm.x86.sse.stmxcsr", VOID, mode := code.array(I32, 1))
        state[bridge.CALLERS_MODE] = mode.load(I32).to(I64)
        bridge.set_float_mode(state[bridge.CALLERS_MODE] | bridge.FLUSH)
        code.call_pointer(self.plan[field_of(Plan, "body")], state, self.inputs, self.outputs)
        bridge.set_float_mode(state[bridge.CALLERS_MODE])

    def unbox_outputs(self) -> None:
        """Puts handles, which the call still owns, in place of the boxes."""
        code = self.code
        code.jump_unless(self.state[FAILED_SITE].is_zero(), self.failed)
        for position in code.range(0, self.output_count):
            handle = code.call("autocf_handle", POINTER, self.state, self.outputs.load(POINTER, position))
            code.jump_unless(handle.is_set(), self.failed)
            self.outputs.store(handle, position)

    def failure(self) -> Scalar:
        """A Python tuple: the site, two details, TensorFlow's code and message, and the text of an `Assert` or 0."""
        code, state = self.code, self.state
        text = code.variable(0, POINTER)
        for is_set in code.both(state[FAILED_TEXT].is_set()):
            text.set(self.tensor(state[FAILED_TEXT][HANDLE]) if is_set else code.call("PyLong_FromLong", POINTER, 0))
        status = code.call("TF_GetCode", I32, state[STATUS]), code.call("TF_Message", POINTER, state[STATUS])
        details = state[FAILED_SITE], state[bridge.DETAIL], state[bridge.OTHER_DETAIL]
        parts = ", ".join(map(str, (code.data(b"(LLLiyN)\0"), *details, *status, text.get())))
        code.module.declarations["Py_BuildValue"] = "declare ptr @Py_BuildValue(ptr, ...)"
        return code.emit(POINTER, f"call ptr (ptr, ...) @Py_BuildValue({parts})")

    def tensor(self, handle: Scalar) -> Scalar:
        """Python's eager tensor for a handle that the call owns."""
        return self.code.call("EagerTensorFromHandle", POINTER, shared(self.state, handle), self.code.constant(0, I32))

    def finish(self) -> None:
        code, state = self.code, self.state
        with code.when(state[bridge.EXECUTOR].is_set()):
            for number in code.range(0, self._kernel_count):
                code.call("TFE_DeleteOp", VOID, state[bridge.OPERATIONS].load(POINTER, number))
            code.call("TFE_DeleteExecutor", VOID, state[bridge.EXECUTOR])
        with code.loop() as end:
            code.jump_unless((block := state[NEXT]).compare("ne", state), end)
            code.call("autocf_disown", VOID, block)
        code.call("TF_DeleteStatus", VOID, state[STATUS])


def define(module: Module) -> None:
    _enter(module.function("autocf_enter", POINTER, POINTER, POINTER))


def _enter(code: Code) -> None:
    """A Python builtin, bound to the address of a plan, from a list of eager tensors to another, or to a failure.

    Site 0 is the entry itself.
    """
    address, arguments = code.parameters
    call = Call(code.call("PyLong_AsVoidPtr", POINTER, address))
    result, done = code.variable(0, POINTER), code.label()
    code.jump_unless(code.call("PyList_Size", I64, arguments).compare("eq", call.input_count), call.failed)
    for position in code.range(0, call.input_count):
        argument = code.call("PyList_GetItem", POINTER, arguments, position)
        code.jump_unless(code.call("EagerTensor_CheckExact", BOOL, argument), call.failed)
        call.give_input(position, shared(call.state, code.call("EagerTensor_Handle", POINTER, argument)))
    with code.when(releases_gil := call.plan[field_of(Plan, "releases_gil")].is_set()):
        call.state[THREAD] = code.call("PyEval_SaveThread", POINTER)
    call.run_body()
    with code.when(releases_gil):
        code.call("PyEval_RestoreThread", VOID, call.state[THREAD])
    code.jump_unless(call.state[FAILED_SITE].compare("ne", bridge.INTERRUPTED), done)
    call.unbox_outputs()
    result.set(code.call("PyList_New", POINTER, call.output_count))
    code.jump_unless(result.get().is_set(), done)
    for position in code.range(0, call.output_count):
        with code.when((tensor := call.tensor(call.outputs.load(POINTER, position))).is_zero()):
            code.call("Py_DecRef", VOID, result.get())
            result.set(0)
            code.jump(done)
        code.call("PyList_SetItem", I32, result.get(), position, tensor)
    code.jump(done)
    code.place(call.failed)
    result.set(call.failure())
    code.place(done)
    call.finish()
    code.give(result.get())
