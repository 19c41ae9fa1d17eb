"""A staged function as one XLA module, with static shapes at its edges and its variables passed by value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from autocf import frontend, optimize
from autocf.api.function import Function, function
from autocf.backends.xla.launching import inlined
from autocf.errors import AutocfError, Refusal
from autocf.errors.program import NOT_COMPILABLE
from autocf.passes import Query, split
from autocf.program import Builder, Operation, Program, Region
from autocf.program.depth import deep_stack
from autocf.program.ir import Array
from autocf.program.writing import Writer
from autocf.run.executable import program_of
from autocf.tf_private import compilers, execution

UNKNOWN_SHAPE = Refusal("unknown-shape", "give an example, or a `tf.TensorSpec` with every size, for each argument.")
# For a size that a signature leaves open.
GUESSED_SIZE = 8
_NOISE = r"^Failed getting HLO text: '|\{\{\w*node [^}]*\}\} ?|autocf_\w+/?"


def as_function(target: object) -> Any:
    """The target under `autocf.function`, with the signature that it has under `tf.function`, if any."""
    if isinstance(target, Function):
        return target
    if not callable(target):
        raise TypeError(f"expected a function, not {type(target).__name__}")
    return function(getattr(target, "python_function", target), getattr(target, "input_signature", None))


class Traced:
    """The graph of one call, and what it takes. `guessed` holds the shapes whose open sizes were filled in."""

    def __init__(self, staged: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        if not args and not kwargs and staged.input_signature:
            args = staged.input_signature
        specs = (leaf for leaf in tf.nest.flatten((args, kwargs)) if isinstance(leaf, tf.TensorSpec))
        self.guessed = [spec.shape for spec in specs if not spec.shape.is_fully_defined()]
        if self.guessed and staged.input_signature:
            # So that what is found does not follow from the open sizes.
            staged = function(staged.python_function, autograph=staged.converts, passes=staged.passes)
        args, kwargs = tf.nest.map_structure(_example, (tuple(args), kwargs))
        self.concrete, self.arguments = staged.resolve(args, kwargs)
        self.inputs = [*self.arguments, *self.concrete.captured_inputs]
        # A batch of all iterations has a size that only the run knows, where the loop has none.
        self.passes = split([Query.of(staged.passes), "-batching"], frontend.DATABASE, optimize.DATABASE)[1]

    def program(self, whole: bool) -> Program:
        """Optimised, and with `whole` made into one compiled operation."""
        program = program_of(self.concrete, whole, [tuple(tensor.shape) for tensor in self.arguments])
        return optimize.DATABASE.select(self.passes).run(program)


def _example(leaf: object) -> object:
    if not isinstance(leaf, tf.TensorSpec):
        return leaf
    if leaf.shape.rank is None:
        raise UNKNOWN_SHAPE("XLA compiles for one shape at a time, and an argument has no known rank")
    return tf.zeros([GUESSED_SIZE if size is None else size for size in leaf.shape], leaf.dtype)


class Module:
    """Takes the tensors and then the variables of a call. Gives the results, the variables, a status, and shapes.

    A result whose size only the run knows is padded to its bound, and its true shape follows the status.

    Attributes:
        padded: the positions of those results.
    """

    def __init__(self, traced: Traced) -> None:
        self.tensors = [x for x in traced.inputs if x.dtype != tf.resource]
        self.variables = [x for x in traced.inputs if x.dtype == tf.resource]
        self.padded: list[int] = []
        self._writer = Writer()
        with deep_stack():
            self._name = self._writer.function(self._region(traced.program(whole=True)), xla=True).signature.name

    def _region(self, program: Program) -> Region:
        builder = Builder()
        *results, status = inlined(builder, program.body)
        self.results = len(results)
        self.padded = [position for position, value in enumerate(results) if not value.is_static]
        shapes = [builder.call(tf.shape, results[position]) for position in self.padded]
        for position in self.padded:
            results[position] = builder.call(_padded, results[position])
        inputs = sorted(program.inputs, key=lambda value: value.dtype == tf.resource)
        handles = inputs[len(self.tensors) :]
        if not all(handle.element for handle in handles):
            raise NOT_COMPILABLE("the function uses a table, an iterator or another resource that is no variable")
        self._dtypes = [handle.element.dtype for handle in handles if handle.element]
        reads = [builder.call(_read, *pair) for pair in zip(handles, self._dtypes, strict=True)]
        return builder.region(inputs, [*results, *reads, status, *shapes])

    def inputs(self) -> list[Array]:
        """The present value of each, as a NumPy array."""
        return [tensor.numpy() for tensor in (*self.tensors, *map(_read, self.variables, self._dtypes))]

    def text(self, stage: str = "stablehlo", device: str = "CPU") -> str:
        """Raises a refusal, at the user's line where it is known, if XLA does not take the module."""
        execution.define(self._writer.functions)
        try:
            specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in self.tensors]
            text = compilers.compiler_ir(self._name, specs, self.variables, stage, device)
            # TensorFlow leaves this one operation of another dialect in its StableHLO.
            return text.replace("mhlo.copy", "stablehlo.convert")
        except (ValueError, tf.errors.OpError) as error:
            raise self._refusal(str(error)) from None
        finally:
            execution.undefine([function.signature.name for function in self._writer.functions])

    def _refusal(self, message: str) -> AutocfError:
        named = (self._writer.origin(name) for name in re.findall(r"\b(?!autocf_)\w+_\d+\b", message))
        culprits: list[Operation] = [each for each in named if each and each.location]
        said = re.sub(_NOISE, "", message.strip().partition("\n")[0])
        return NOT_COMPILABLE(f"XLA says: {said}", culprits[0].location if culprits else None)


def _read(handle: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)


def _padded(tensor: tf.Tensor) -> tf.Tensor:
    for axis in [axis for axis, size in enumerate(tensor.shape if tensor.shape.rank else ()) if size is None]:
        tensor = compilers.padded_to_bound(tensor, axis)
    return tensor
