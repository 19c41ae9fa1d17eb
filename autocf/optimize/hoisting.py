"""Moves invariant work out of loops."""

from __future__ import annotations

import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Region, Trait, traits
from autocf.program.counting import counted, may_wait_for
from autocf.program.traits import EFFECT, UNSAFE


def invariants(builder: Builder, loop: Operation) -> Answer:
    """Computes once, before a loop, what does not change in it: if that cannot fail, or the loop is known to run."""
    if loop.kind != "While":
        return None
    count, barred = counted(loop), UNSAFE
    variables = [value for value in loop.uses if value.dtype == tf.resource]
    if not traits(loop) & Trait.WRITES and not any(may_wait_for(loop, variable) for variable in variables):
        barred &= ~Trait.READS
    starts = bool(count and count.exact and count.trips)
    test = _hoisted(builder, loop.regions[0], barred, False)
    body = _hoisted(builder, loop.regions[1], barred, starts and not traits(test) & EFFECT)
    return None if (test, body) == loop.regions else builder.add(loop.but(regions=[test, body]))


def _hoisted(builder: Builder, region: Region, barred: Trait, is_reached: bool) -> Region:
    varying, kept = set(region.inputs), []
    for operation in region.operations:
        has = traits(operation) & barred
        if is_reached:
            has &= ~(Trait.FALLIBLE | Trait.LOOPS)
        # A list made outside would be copied by the first write of each iteration.
        if has or not varying.isdisjoint(operation.uses) or any(x.dtype == tf.variant for x in operation.outputs):
            kept.append(operation)
            varying.update(operation.outputs)
            # What follows an effect or a failure must stay after it.
            is_reached = is_reached and not traits(operation) & (EFFECT | Trait.FALLIBLE)
        else:
            builder.add(operation)
    return region if len(kept) == len(region.operations) else Region.of(region.inputs, kept, region.outputs)
