"""A traced function in the form that XLA compiles, for compilers other than TensorFlow's own."""

from __future__ import annotations

from autocf.backends import DATABASE
from autocf.backends.xla.launching import inlined
from autocf.passes import Passes
from autocf.program import Builder
from autocf.program.depth import deep_stack
from autocf.program.writing import as_function
from autocf.run.executable import Shapes, program_of
from autocf.tf_private import GraphFunction, execution


def xla_function(concrete: execution.Concrete, passes: Passes = None, shapes: Shapes = ()) -> GraphFunction:
    """A `tf.function` with `jit_compile=True` and a signature: the flat arguments of `concrete`, then its captures.

    It gives the flat outputs, then a status that is 0 if they are good.
    """
    with deep_stack():
        program, builder = DATABASE.select(passes).run(program_of(concrete, True, shapes)), Builder()
        return as_function(builder.region(program.inputs, inlined(builder, program.body)), program.library, True)
