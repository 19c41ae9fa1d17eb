"""A traced function in the form that XLA compiles, for compilers other than TensorFlow's own."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from autocf import optimize
from autocf.errors.program import NOT_COMPILABLE
from autocf.passes import Passes
from autocf.program import Builder, constant
from autocf.program.depth import deep_stack
from autocf.program.writing import as_function
from autocf.run.executable import Shapes, program_of


def xla_function(concrete: Any, passes: Passes = None, shapes: Shapes = ()) -> Any:
    """A `tf.function` with `jit_compile=True` and a signature: the flat arguments of `concrete`, then its captures.

    It gives the flat outputs, then a status that is 0 if they are good. Lists with no bound get their first room.
    """
    with deep_stack():
        program = optimize.DATABASE.select(passes).run(program_of(concrete, True, shapes))
        builder = Builder()
        if not program.operations:
            return as_function(program.body.returning([*program.body.outputs, constant(0, tf.int32)]), {}, True)
        compiled, *rest = program.operations
        if rest:
            raise NOT_COMPILABLE(f"{rest[0].kind} cannot be compiled with the rest", rest[0].location)
        room = [constant(compiled["room"][0], tf.int32)] if "room" in compiled.attributes else []
        *results, status = builder.inline(compiled.regions[0], [*compiled.inputs, *room])
        names = dict(zip(compiled.outputs, results, strict=True))
        outputs = [names.get(value, value) for value in program.body.outputs]
        return as_function(builder.region(program.inputs, [*outputs, status]), program.library, True)
