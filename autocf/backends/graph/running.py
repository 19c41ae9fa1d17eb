"""Defines a region as TensorFlow functions, and calls them."""

from __future__ import annotations

import weakref
from collections.abc import Sequence

import tensorflow as tf

from autocf.backends.interface import Rerun
from autocf.errors.program import NOT_COMPILABLE
from autocf.errors.raised import restore
from autocf.program import Operation, Program, Region, Trait, traits
from autocf.program.writing import Writer
from autocf.tf_private import execution


class GraphRunner:
    """Runs `body`, which is the program in the form that the executor, or with `xla` XLA alone, takes."""

    def __init__(self, program: Program, body: Region, xla: bool = False) -> None:
        self._writer, self._outputs, self._is_xla = Writer(program.name), len(body.outputs), xla
        self._must_compile = bool(program.jit_compile)
        self._folds = may_fold(program.body)
        # XLA changes nothing unless it runs to the end.
        self._may_rerun = not self._must_compile and (xla or not traits(body) & (Trait.WRITES | Trait.RANDOM))
        self._name = self._writer.function(body, xla=xla).signature.name
        execution.define(self._writer.functions)
        names = [function.signature.name for function in self._writer.functions]
        weakref.finalize(self, execution.undefine, names).atexit = False

    def __call__(self, inputs: list[tf.Tensor]) -> Sequence[tf.Tensor]:
        try:
            return execution.run(self._name, inputs, self._outputs, self._folds)
        except tf.errors.OpError as error:
            if restore(error):
                raise
            if self._may_rerun:
                raise Rerun(error) from None
            self._locate(error)
            raise

    def _locate(self, error: tf.errors.OpError) -> None:
        """Adds the user's line to the error, or raises a refusal if XLA would not compile what it had to."""
        culprits = list(filter(None, map(self._writer.origin, execution.failed_nodes(error))))
        location = next(filter(None, (each.location for each in culprits)), None)
        # Compiled code reports a failed check by its status, so an error from it comes from compiling.
        is_from_xla = self._is_xla or not self._writer.inside_xla.isdisjoint(culprits)
        if self._must_compile and is_from_xla and not isinstance(error, _OF_RESOURCES):
            # XLA does not always name a node. The function's first line must then do.
            location = location or next(filter(None, (x.location for x in self._writer.origins.values())), None)
            raise NOT_COMPILABLE(f"XLA says: {error.message.splitlines()[0]}", location) from error
        if location:
            execution.extend_message(error, f"\n  at {location}: {location.text}")


_OF_RESOURCES = tf.errors.FailedPreconditionError, tf.errors.NotFoundError, tf.errors.ResourceExhaustedError


def may_fold(body: Region) -> bool:
    """Whether Grappler's constant folding is safe.

    It takes the size that an operation demands for the size of its input, and then drops the operation, and so its
    check, as one that changes nothing: `tf.reshape(x, [3])` lets any vector through.
    """
    return not any(map(_pins_a_size, body.walk()))


def _pins_a_size(operation: Operation) -> bool:
    if operation.regions or len(operation.outputs) != 1 or not (result := operation.outputs[0]).size:
        return False
    rank = len(result.dimensions)
    return operation.kind != "Shape" and any(
        x.has_unknown_size and x.dtype == result.dtype and len(x.shape or ()) == rank > 0 for x in operation.inputs
    )
