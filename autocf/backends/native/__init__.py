"""Compiles a whole program to machine code for the CPU, with LLVM.

`codegen.py` compiles regions, `rules/` the operations, and `runtime/` is what the code calls. An operation that has no
rule calls its TensorFlow kernel from inside the compiled code.
"""

from __future__ import annotations

import math
import platform
import sys
from collections.abc import Iterator

import tensorflow as tf

from autocf.backends.interface import CALLS, Backend, Decision, accelerator, outermost_loops, total_cost, usual_sizes
from autocf.backends.native import rules
from autocf.backends.native.codegen import Generator
from autocf.backends.native.rules import lists
from autocf.backends.native.runner import NativeRunner
from autocf.program import Operation, Program, Region
from autocf.program.aliasing import AliasSets
from autocf.program.depth import deep_stack
from autocf.program.types import ListType, OptionalType
from autocf.tf_private import c_api

# In nanoseconds, for an operation on registers, one on arrays, and the call of a kernel: to run it, and to compile it.
_RUNNING, _COMPILING = (2, 50, 5000), (150_000, 3_000_000, 700_000)
# For each element of a kernel's result: the executor would run other kernels beside it, and reuse buffers.
_ALONE = 0.25
# Starting LLVM on a module.
_MODULE = 10_000_000


def unavailable() -> str | None:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        return "it is made only for Linux on x86-64"
    if missing := c_api.missing_functions():
        return f"this build of TensorFlow does not export {missing[0]}"
    return f"TensorFlow sees a {device}" if (device := accelerator()) else None


def obstacle(body: Region) -> str | None:
    type_of = AliasSets(body).type_of
    if any(isinstance(type_of(value), (ListType, OptionalType)) for value in body.outputs):
        return "the function returns a TensorFlow list or optional"
    for operation in body.walk():
        has_container = any(value.dtype == tf.variant for value in (*operation.inputs, *operation.outputs))
        if why := _obstacle(operation) or (has_container and lists.obstacle(operation, type_of)):
            return f"{why} ({operation.location})" if operation.location else why
    return None


def _obstacle(operation: Operation) -> str | None:
    kind = operation.kind
    if operation.device:
        return f"{kind} is placed on {operation.device}"
    if operation.regions:
        selector = operation.regions[0].outputs[0] if kind == "While" else operation.inputs[0]
        is_plain = selector.shape == () and rules.is_native(selector)
        return None if is_plain else f"{kind} tests a tensor that may not be one number"
    names_function = any(value.HasField("func") or value.list.func for value in operation.attributes.values())
    if "PyFunc" in kind or (names_function and "Dataset" not in kind and not rules.rule_for(operation)):
        return f"{kind} calls a function"
    # Unless it is anonymous, a resource may belong to the executor's step, and native code has no step.
    makes_resource = any(value.dtype == tf.resource for value in operation.outputs) and not rules.rule_for(operation)
    return f"{kind} makes a resource" if makes_resource and not kind.startswith("Anonymous") else None


def _tier(operation: Operation) -> int:
    if operation.regions or rules.is_constant_time(operation):
        return 0
    return 1 if rules.rule_for(operation) else 2


def _price(operation: Operation) -> float:
    tier, largest = _tier(operation), max((math.prod(usual_sizes(value)) for value in operation.outputs), default=0)
    return _RUNNING[tier] + (tier == 2) * _ALONE * largest


def cost(body: Region) -> float:
    compiling = _MODULE + sum(_COMPILING[_tier(operation)] for operation in body.walk())
    return total_cost(body, _price) + compiling / CALLS


def calls_kernels_in_loops(body: Region) -> bool:
    return any(_tier(step) == 2 for loop in outermost_loops(body) for part in loop.regions for step in part.walk())


def _decisions(program: Program) -> Iterator[Decision]:
    loops = [(loop.location, Region((), (loop,), ())) for loop in outermost_loops(program.body)]
    for location, region in loops or [(None, program.body)]:
        kernels = sorted({operation.kind for operation in region.walk() if _tier(operation) == 2})
        reason = f"it calls the kernels of {', '.join(kernels)}" if kernels else "every operation compiles"
        yield Decision("loop" if loops else "function", location, "native", reason)


@deep_stack()
def llvm_ir(program: Program) -> str:
    """The program as LLVM IR, before LLVM's own passes."""
    return str(Generator(program.body).module)


BACKEND = Backend("native", obstacle, cost, NativeRunner, _decisions)
