"""Makes a Python callable of a compiled program, and turns its failures into TensorFlow's errors."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence

import tensorflow as tf

from autocf.backends.interface import Rerun
from autocf.backends.native import machine, runtime
from autocf.backends.native.codegen import BODY, Generator
from autocf.backends.native.placement import placed
from autocf.backends.native.runtime.bridge import Attribute, Kernel, Plan
from autocf.program import Operation, Program, Trait, traits
from autocf.tf_private import c_api

# The failed site, its two details, TensorFlow's code and message if the error is its own, and an `Assert`'s text.
Failure = tuple[int, int, int, int, bytes, tf.Tensor | int]
_Builtin = Callable[[list[tf.Tensor]], list[tf.Tensor] | Failure]
_TAKES_ONE_ARGUMENT = 0x0008
_INVALID_ARGUMENT = 3
# The kernel of `Assert` writes a string as C would.
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)}
_ESCAPES |= {ord(character): f"\\{letter}" for character, letter in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)}


class _MethodDefinition(ctypes.Structure):
    """CPython's `PyMethodDef`."""

    _fields_ = [("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)]


@functools.cache
def _entry() -> _MethodDefinition:
    definition = _MethodDefinition(b"native", runtime.address_of("autocf_enter"), _TAKES_ONE_ARGUMENT, None)
    # Each builtin points to it, and reads it as it is freed, which may be after Python has cleared this module.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return definition


def _builtin(plan: Plan) -> _Builtin:
    """A call through ctypes would cost more than a small function does."""
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    make = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    builtin: _Builtin = make(ctypes.addressof(_entry()), ctypes.addressof(plan), None)
    return builtin


def _kernel(operation: Operation) -> Kernel:
    protos = {name: value.SerializeToString() for name, value in operation.attributes.items() if name[0] != "_"}
    attributes = (Attribute * len(protos))(*(Attribute(name.encode(), x, len(x)) for name, x in protos.items()))
    return Kernel(operation.kind.encode(), attributes, len(protos), len(operation.inputs), len(operation.outputs))


class NativeRunner:
    """Owns all that the machine code points to."""

    def __init__(self, program: Program) -> None:
        body, generator = program.body, Generator(program.body)
        self._sites, self._devices = generator.sites, program.output_devices
        self._library = machine.load(generator.module, runtime.address_of)
        self._constants = [c_api.host_constant(value.constant, value.dtype) for value in generator.constants]
        self._handles = (ctypes.c_void_p * len(self._constants))(*map(c_api.handle_of, self._constants))
        self._kernels = (Kernel * len(generator.kernels))(*map(_kernel, generator.kernels))
        self._context, context_address = c_api.eager_context()
        is_brief = not generator.kernels and not traits(body) & Trait.LOOPS and all(x.is_static for x in body.inputs)
        self.plan = Plan(
            body=self._library[BODY],
            context=context_address,
            kernels=ctypes.addressof(self._kernels),
            constants=ctypes.addressof(self._handles),
            kernel_count=len(self._kernels),
            constant_count=len(self._handles),
            input_count=len(body.inputs),
            output_count=len(body.outputs),
            releases_gil=not is_brief,
        )
        self._enter = _builtin(self.plan)

    @property
    def is_placed(self) -> bool:
        return bool(self._devices)

    def __call__(self, inputs: list[tf.Tensor]) -> Sequence[tf.Tensor]:
        outputs = self._enter(inputs)
        if isinstance(outputs, list):
            return placed(outputs, self._devices) if self._devices else outputs
        if not outputs[0] and not outputs[3]:
            # An input is no plain eager tensor, and nothing has run.
            raise Rerun()
        raise c_api.error_of(*self.describe(outputs))

    def describe(self, failure: Failure) -> tuple[int, str]:
        """TensorFlow's code for the error, and its message."""
        number, detail, other_detail, code, text, asserted = failure
        site = self._sites[number]
        message = text.decode(errors="replace") if code else site.message.format(detail, other_detail)
        if not isinstance(asserted, int):
            message = f"assertion failed: [{asserted.numpy().decode(errors='replace').translate(_ESCAPES)}]"
        if location := site.location:
            message += f"\n  at {location}: {location.text}"
        return code or _INVALID_ARGUMENT, message
