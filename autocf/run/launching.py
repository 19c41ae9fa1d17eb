"""Spells out, for the executor, how a `Compiled` operation runs: XLA first, then what its status asks for."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from autocf.optimize.checks import FAILED, FINE
from autocf.optimize.padding import bucket
from autocf.program import Builder, Operation, Region, Trait, Value, constant, prune, rewrite, traits
from autocf.program.ir import branching

RERUN = "autocf: a check failed under XLA, so the call runs again on the executor"
_ON_A_DRAW = "A check failed under XLA on random numbers. Leave out jit_compile=True to see which."


def launched(body: Region, caller_reruns: bool) -> Region:
    """With `caller_reruns`, a status that is not fine fails the run. Otherwise the original runs in its place."""

    def launch(builder: Builder, compiled: Operation) -> Sequence[Value] | None:
        if not compiled.original:
            return None
        region = compiled.regions[0]
        *results, status = (
            _with_room(builder, compiled) if "room" in compiled.attributes else _xla(builder, region, compiled.inputs)
        )
        if region.outputs[-1].constant is not None and region.outputs[-1].constant == FINE:
            return results
        is_fine = builder.call(tf.equal, status, FINE)
        if caller_reruns:
            builder.call(_assertion, is_fine, RERUN)
            return results
        again = Builder()
        outputs = again.inline(compiled.original, compiled.inputs)
        if traits(compiled.original) & Trait.RANDOM:
            # The executor draws other numbers, on which the check may have passed.
            again.call(_assertion, again.call(tf.not_equal, status, FAILED), _ON_A_DRAW)
        return builder.add(branching("If", is_fine, [Region.of((), (), results), again.region((), outputs)]))

    return prune(rewrite(body, launch))


def _xla(builder: Builder, region: Region, inputs: Sequence[Value]) -> tuple[Value, ...]:
    inner = Builder()
    outputs = inner.inline(region, inputs)
    return builder.add(Operation("Xla", (), tuple(x.like() for x in outputs), regions=(inner.region((), outputs),)))


def _with_room(builder: Builder, compiled: Operation) -> tuple[Value, ...]:
    """Runs it again with more room for as long as the status asks for that."""
    region, (least, most) = compiled.regions[0], compiled["room"]
    test, body = Builder(), Builder()
    tested, state = ([value.like() for value in region.outputs] for _ in range(2))
    results = _xla(body, region, [*compiled.inputs, body.call(bucket, state[-1], least)])
    regions = test.region(tested, [test.call(_asks_for_room, tested[-1], most)]), body.region(state, results)
    first = [builder.call(tf.zeros, tuple(n or 0 for n in x.shape or ()), x.dtype) for x in region.outputs[:-1]]
    outputs = tuple(value.like() for value in state)
    return builder.add(Operation("While", (*first, constant(least, tf.int32)), outputs, regions=regions))


def _asks_for_room(status: tf.Tensor, most: int) -> tf.Tensor:
    return (status > FAILED) & (status <= most)


def _assertion(holds: tf.Tensor, text: str) -> tf.Operation:
    return tf.raw_ops.Assert(condition=holds, data=[text])
