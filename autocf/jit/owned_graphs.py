"""The traces that are made for someone else's graph. Each has a guard too, so that a new graph gets the present state.

One that changes no Python state can also serve a direct call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from autocf.jit.call_log import CallLog
from autocf.jit.guard_code import Guard
from autocf.jit.guards import GuardWriter
from autocf.jit.promotion import TensorInput
from autocf.jit.specialization import Options, Specialization, may_compile
from autocf.lowering.regions import is_symbolic
from autocf.objects.classes import is_own
from autocf.overloads.boundary.impure import impure_calls, setup_calls
from autocf.overloads.boundary.raises import rich_raises
from autocf.overloads.boundary.results import lossy_results
from autocf.overloads.libraries.text import printed_lines
from autocf.passes import Passes
from autocf.run import accelerate
from autocf.staging.balancer.identity import compared_tensors
from autocf.staging.trace import active
from autocf.tf_private import tracing
from autocf.tf_private.execution import Concrete
from autocf.tf_private.functions import global_seed, packer


def guard_when_traced(function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> None:
    """Called as such a trace begins."""
    graph = tracing.default_graph()

    def write_guard(is_unchanged: bool) -> None:
        writer = GuardWriter({})
        for value in (function, *tf.nest.flatten((args, kwargs))):
            if is_own(type(value)) or callable(value):
                writer.root(value)
        writer.globals()
        graph.autocf_guard, graph.autocf_on_traced = writer.finish(), None
        needs_python = impure_calls() or rich_raises() or printed_lines() or setup_calls() or active().variables_made
        needs_python = needs_python or lossy_results() or getattr(graph, "autocf_calls_others", False)
        is_flat = not kwargs and all(map(is_symbolic, args)) and not compared_tensors()
        graph.autocf_is_pure = is_unchanged and is_flat and not needs_python and global_seed() is None

    graph.autocf_on_traced = write_guard


def compile_calls(concrete: Concrete, passes: Passes = None, jit_compile: bool | None = None) -> None:
    """Called as such a trace ends."""
    if may_compile(jit_compile) and not tracing.in_xla_context():
        accelerate(concrete, passes, embeds=True)


def is_outdated(concrete: Concrete) -> bool:
    guard = getattr(concrete.graph, "autocf_guard", None)
    return guard is not None and type(guard.run((), {}, CallLog())) is not tuple


def as_specialization(
    concrete: Concrete, args: tuple[object, ...], options: Options, is_declared: bool
) -> Specialization | None:
    """None unless a direct call with these arguments would trace to the same graph."""
    if not getattr(concrete.graph, "autocf_is_pure", False) or is_outdated(concrete):
        return None
    inputs = [TensorInput(tf.TensorSpec(x.shape, x.dtype)) for x in concrete.structured_input_signature[0]]
    state: Guard = concrete.graph.autocf_guard

    def run(args: Any, kwargs: object, log: CallLog) -> tuple[list[tf.Tensor], list[object]] | int:
        fits = not kwargs and len(args) == len(inputs) and all(map(TensorInput.accepts, inputs, args))
        if not fits or global_seed() is not None:
            return 0
        found = state.run(args, kwargs, log)
        return found if isinstance(found, int) else (list(args), [])

    is_exact = is_declared or all(each.spec.shape.is_fully_defined() for each in inputs)
    if not is_exact or isinstance(run(args, {}, CallLog()), int):
        return None
    pack = packer(concrete)
    return Specialization(concrete, state._replace(run=run), lambda filling: pack(filling.outputs), options)
