"""Runs a program that has `Compiled` operations: XLA first, then what its status asks for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from autocf.backends.graph.running import GraphRunner
from autocf.backends.interface import Rerun, Runner
from autocf.backends.xla.checks import FAILED, FINE
from autocf.backends.xla.support import XLA_DTYPES
from autocf.errors.program import NOT_COMPILABLE
from autocf.program import Builder, Operation, Program, Region, Trait, Value, constant, prune, rewrite, traits
from autocf.program.ir import branching
from autocf.tf_private import execution

_ON_A_DRAW = "A check failed under XLA on random numbers. Leave out jit_compile=True to see which."


def runner(program: Program) -> Runner:
    if not (direct := all_xla(program.body)):
        return GraphRunner(program, _launched(program.body))
    used = {*direct.outputs, *(value for operation in direct.operations for value in operation.uses)}
    picked = [i for i, value in enumerate(direct.inputs) if value in used]
    has_status = len(direct.outputs) > len(program.body.outputs)
    compiled = GraphRunner(
        program, Region.of((direct.inputs[i] for i in picked), direct.operations, direct.outputs), True
    )

    def run(inputs: list[tf.Tensor]) -> Sequence[tf.Tensor]:
        outputs = compiled([inputs[i] for i in picked])
        if has_status and execution.content(outputs[-1]):
            raise Rerun
        return outputs[:-1] if has_status else outputs

    return run


def all_xla(body: Region) -> Region | None:
    """The function as one region for XLA, with a status if it can fail; None if the executor has a part in it."""
    if len(body.operations) != 1 or not (compiled := body.operations[0]).original or "capacity" in compiled.attributes:
        return None
    passed_on = [value for value in body.outputs if value not in compiled.outputs]
    if traits(compiled) & Trait.RANDOM and compiled.regions[0].outputs[-1].constant is None:
        return None
    if not all(x.is_static and x.dtype in XLA_DTYPES - {tf.variant, tf.resource} for x in passed_on):
        return None
    builder = Builder()
    *outputs, status = inlined(builder, body)
    return builder.region(body.inputs, outputs + [status] * (not status.is_all(FINE)))


def inlined(builder: Builder, body: Region) -> list[Value]:
    """Adds what XLA compiles of a body that is XLA's alone. Gives the body's outputs, and then the status.

    Lists with no bound get their first capacity.
    """
    status, names = constant(FINE, tf.int32), dict[Value, Value]()
    for compiled in body.operations:
        if compiled.kind != "Compiled":
            raise NOT_COMPILABLE(f"{compiled.kind} cannot be compiled with the rest", compiled.location)
        capacity = [constant(compiled["capacity"][0], tf.int32)] if "capacity" in compiled.attributes else []
        *results, status = builder.inline(compiled.regions[0], [*compiled.inputs, *capacity])
        names.update(zip(compiled.outputs, results, strict=True))
    return [*(names.get(value, value) for value in body.outputs), status]


def _launched(body: Region) -> Region:
    """For the executor: where a status is not fine, the original operations run in XLA's place."""

    def launch(builder: Builder, compiled: Operation) -> Sequence[Value] | None:
        if not compiled.original:
            return None
        region = compiled.regions[0]
        *results, status = (
            _with_capacity(builder, compiled)
            if "capacity" in compiled.attributes
            else _xla(builder, region, compiled.inputs)
        )
        if region.outputs[-1].constant is not None and region.outputs[-1].constant == FINE:
            return results
        is_fine = builder.call(tf.equal, status, FINE)
        again = Builder()
        outputs = again.inline(compiled.original, compiled.inputs)
        if traits(compiled.original) & Trait.RANDOM:
            # The executor draws other numbers, on which the check may have passed.
            again.call_all(_assertion, again.call(tf.not_equal, status, FAILED), _ON_A_DRAW)
        return builder.add(branching("If", is_fine, [Region.of((), (), results), again.region((), outputs)]))

    return prune(rewrite(body, launch))


def _xla(builder: Builder, region: Region, inputs: Sequence[Value]) -> tuple[Value, ...]:
    inner = Builder()
    outputs = inner.inline(region, inputs)
    return builder.add(Operation("Xla", (), tuple(x.like() for x in outputs), regions=(inner.region((), outputs),)))


def _with_capacity(builder: Builder, compiled: Operation) -> tuple[Value, ...]:
    """Runs it again with more capacity for as long as the status asks for that."""
    region, (least, most) = compiled.regions[0], compiled["capacity"]
    test, body = Builder(), Builder()
    tested, state = ([value.like() for value in region.outputs] for _ in range(2))
    results = _xla(body, region, [*compiled.inputs, body.call(_bucket, state[-1], least)])
    regions = test.region(tested, [test.call(_asks_for_capacity, tested[-1], most)]), body.region(state, results)
    first = [builder.call(tf.zeros, tuple(n or 0 for n in x.shape or ()), x.dtype) for x in region.outputs[:-1]]
    outputs = tuple(value.like() for value in state)
    return builder.add(Operation("While", (*first, constant(least, tf.int32)), outputs, regions=regions))


def _bucket(length: tf.Tensor, smallest: int) -> tf.Tensor:
    """The least of `smallest`, four times that, and so on, that is at least `length`. Each is compiled anew."""
    sizes = np.minimum(smallest * 4 ** np.arange(17, dtype=np.int64), tf.int32.max).astype(np.int32)
    return tf.reduce_min(tf.where(sizes >= length, sizes, tf.int32.max))


def _asks_for_capacity(status: tf.Tensor, most: int) -> tf.Tensor:
    return (status > FAILED) & (status <= most)


def _assertion(holds: tf.Tensor, text: str) -> tf.Operation:
    return tf.raw_ops.Assert(condition=holds, data=[text])
