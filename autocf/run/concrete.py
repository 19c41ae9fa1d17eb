"""Native code for a concrete function, whoever calls it: Python, a tape, or a graph that someone else owns.

The traced graph stays as it is, and runs wherever native code cannot.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Sequence
from dataclasses import replace

import tensorflow as tf

from autocf import optimize
from autocf.backends import Rerun, native
from autocf.backends.native import embedding
from autocf.backends.native.embedding import plugin
from autocf.backends.native.placement import placed, unplaced
from autocf.backends.native.runner import NativeRunner
from autocf.errors import AutocfError
from autocf.passes import Passes, Report
from autocf.program import Program
from autocf.program.depth import deep_stack
from autocf.progress import progress
from autocf.run import recomputing
from autocf.run.executable import program_of
from autocf.staging.trace import enclosing_traces
from autocf.tf_private import execution, functions, interception, plugins, tracing
from autocf.tf_private.execution import Concrete
from autocf.tf_private.interception import Backward, Tensors


def accelerate(concrete: Concrete, passes: Passes, embeds: bool) -> NativeCalls | None:
    """Does nothing to a function that has no loop. With `embeds` it must be new, and graphs can then call the code."""
    if calls := interception.interceptor_of(concrete):
        assert isinstance(calls, NativeCalls)
        return calls
    if native.unavailable() or interception.has_attributes(concrete) or not interception.has_loop(concrete.graph):
        return None
    if functions.fixed_captures(concrete) is None:
        # Reading the program would ask now for values that are due at each call.
        return None
    try:
        with deep_stack():
            program = program_of(concrete, None)
            if embedding.obstacle(unplaced(program).body):
                return None
    except AutocfError:
        return None
    calls = NativeCalls(program, passes)
    interception.intercept(concrete, calls)
    if embeds and not plugin.unavailable():
        calls.candidate = plugin.Candidate(calls.compile)
        interception.mark(concrete, calls.candidate.attributes)
    return calls


@deep_stack()
def _compiled(program: Program, passes: Passes) -> NativeRunner | None:
    try:
        with progress(f"compiling {program.name}"), tracing.eagerly():
            program = replace(program, reasons={"xla": "only native code can stand in for a call"})
            program = optimize.DATABASE.select(passes).run(program, Report())
            return NativeRunner(program) if program.backend == "native" else None
    except Exception as error:
        warnings.warn(f"autocf runs {program.name} unoptimised, as its plan failed: {error}", stacklevel=2)
        return None


class NativeCalls:
    """Intercepts the calls of one concrete function.

    Attributes:
        compile: gives the code, or None if another back end would be faster. A graph that never runs never asks.
        source: the function to differentiate in its place, which takes variables where it takes their values.
    """

    def __init__(self, program: Program, passes: Passes) -> None:
        self._program, self._passes = program, passes
        self.compile = functools.cache(functools.partial(_compiled, program, passes))
        self.candidate: plugin.Candidate | None = None
        self.source: Concrete | None = None
        self.gradient: recomputing.Gradient | None = None
        self._is_differentiated = False

    def run(self, inputs: list[tf.Tensor]) -> Sequence[tf.Tensor] | None:
        if not tf.executing_eagerly():
            if self.candidate and not interception.is_saving():
                plugin.install()
            return None
        device = execution.scoped_device()
        if (device and not plugins.is_local_cpu(device)) or not (runner := self.compile()):
            return None
        try:
            outputs = runner(inputs)
        except Rerun:
            return None
        return placed(outputs, [device] * len(outputs)) if device and not runner.is_placed else outputs

    def backward(self, concrete: Concrete, inputs: Tensors) -> Backward | None:
        is_eager = tf.executing_eagerly()
        if not self._may_recompute or not (self._gradient_of(concrete) if is_eager else _stays_a_call()):
            return None
        # The gradient is that of the values which the variables had during the call.
        values = recomputing.values_of(inputs, self._program.body)

        def backward(given: Tensors, incoming: Tensors) -> interception.Gradients | None:
            gradient = self._gradient_of(concrete)
            return gradient([values.get(i, x) for i, x in enumerate(given)], incoming) if gradient else None

        return backward

    @functools.cached_property
    @deep_stack()
    def _may_recompute(self) -> bool:
        body = self._program.body
        has_gradient = any(value.dtype.is_floating or value.dtype.is_complex for value in body.outputs)
        return has_gradient and (self.source is not None or recomputing.pays(body))

    def _gradient_of(self, concrete: Concrete) -> recomputing.Gradient | None:
        if not self._is_differentiated:
            with progress(f"differentiating {self._program.name}"):
                gradient = recomputing.gradient_of(self.source or concrete)
            calls = gradient and accelerate(gradient.function, self._passes, embeds=True)
            if gradient and calls and gradient.source is not gradient.function:
                calls.source = gradient.source
            self.gradient, self._is_differentiated = gradient if calls and calls.compile() else None, True
        return self.gradient


def _stays_a_call() -> bool:
    """XLA and a direct call compile the forward and the backward part together, and an export compiles neither."""
    is_direct = any(trace.is_direct for trace in enclosing_traces())
    return not (is_direct or tracing.in_xla_context() or interception.is_saving())
