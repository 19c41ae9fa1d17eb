"""A traced function as data."""

from __future__ import annotations

import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import tensorflow as tf

from autocf.errors.program import PROGRAM_VERSION
from autocf.errors.raised import restore
from autocf.program.code import as_code
from autocf.program.depth import deep_stack
from autocf.program.ir import Operation, Region, Value
from autocf.program.printing import listing
from autocf.program.verifier import verify
from autocf.program.writing import as_function
from autocf.tf_private import GraphFunction, execution, flatten_up_to

FORMAT_VERSION = 1
_PICKLED = "name", "body", "parameters", "result", "fixed", "library", "jit_compile"
_VERIFIES = os.environ.get("AUTOCF_VERIFY") == "1"


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """Constants, inputs and operations in order, with nested regions for branches and loops.

    Attributes:
        body: the operations. Its inputs and outputs are the tensors of `parameters` and `result`, flattened.
        parameters: for each keyword, its structure with a `tf.TypeSpec` for each tensor.
        result: the structure of the result, likewise.
        fixed: the Python arguments that it was traced with.
        library: the `FunctionDef`s that operations name, such as those of a dataset.
        jit_compile: as in `autocf.function`: True for XLA whole, False for no compiler, None for what pays.
        backend: the name of the back end that has claimed it.
        output_devices: where each output belongs, if a back end has dropped the devices of operations.
        reasons: why each back end that was asked took it or left it, by name.
    """

    name: str
    body: Region
    parameters: Mapping[str, Any] = field(default_factory=dict)
    result: Any = None
    fixed: Mapping[str, Any] = field(default_factory=dict)
    library: Mapping[str, execution.FunctionDef] = field(default_factory=dict)
    jit_compile: bool | None = None
    backend: str = "graph"
    output_devices: tuple[str, ...] = ()
    reasons: Mapping[str, str] = field(default_factory=dict)

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self.body.inputs

    @property
    def operations(self) -> tuple[Operation, ...]:
        return self.body.operations

    @property
    def constants(self) -> tuple[Value, ...]:
        """Those of every region, in order of first use."""
        regions = [self.body, *(region for operation in self.body.walk() for region in operation.regions)]
        used = [value for operation in self.body.walk() for value in operation.inputs]
        used += [value for region in regions for value in region.outputs]
        return tuple(value for value in dict.fromkeys(used) if value.constant is not None)

    def with_body(self, body: Region) -> Program:
        """The same program if the body is its own, which tells a database that a pass did not fire."""
        if body is self.body:
            return self
        if _VERIFIES:
            verify(body)
        return replace(self, body=body)

    @deep_stack()
    def as_code(self, name: str | None = None) -> str:
        """Python that defines the function `name` and needs only TensorFlow."""
        return as_code(name or self.name, self.body, self.parameters, self.result)

    @deep_stack()
    def __str__(self) -> str:
        return listing(self.name, self.body, self.parameters, self.constants)

    def __repr__(self) -> str:
        return f"<Program {self.name}({', '.join(self.parameters)})>"

    def __call__(self, /, **arguments: object) -> object:
        self._check_names(arguments)
        tensors = [t for name, specs in self.parameters.items() for t in self._tensors(name, specs, arguments[name])]
        try:
            outputs = iter(self._function(*tensors))
        except tf.errors.OpError as error:
            raise restore(error) or error from None
        leaves = tf.nest.flatten(self.result, expand_composites=True)
        leaves = [next(outputs) if isinstance(leaf, tf.TensorSpec) else leaf for leaf in leaves]
        return tf.nest.pack_sequence_as(self.result, leaves, expand_composites=True)

    def _check_names(self, arguments: Mapping[str, object]) -> None:
        if missing := [name for name in self.parameters if name not in arguments]:
            raise TypeError(f"{self.name}() is missing the argument {', '.join(map(repr, missing))}")
        if extra := [name for name in arguments if name not in self.parameters and name not in self.fixed]:
            raise TypeError(f"{self.name}() has no argument {', '.join(map(repr, extra))}")
        for name, value in self.fixed.items():
            if tf.is_tensor(given := arguments.get(name, value)) or given != value:
                raise TypeError(f"{self.name}() was traced with {name}={value!r}, and cannot take {given!r}")

    def _tensors(self, name: str, specs: object, given: object) -> list[tf.Tensor]:
        tensors = []
        try:
            for spec, leaf in zip(tf.nest.flatten(specs), flatten_up_to(specs, given), strict=True):
                leaf = tf.convert_to_tensor(leaf, spec.dtype) if isinstance(spec, tf.TensorSpec) else leaf
                if not spec.is_compatible_with(leaf):
                    raise ValueError(f"it is a {tf.type_spec_from_value(leaf)}")
                tensors += tf.nest.flatten(leaf, expand_composites=True)
        except (TypeError, ValueError) as error:
            raise TypeError(f"the argument {name!r} of {self.name}() must fit {specs}: {error}") from None
        return tensors

    @cached_property
    @deep_stack()
    def _function(self) -> GraphFunction:
        return as_function(self.body, self.library)

    @deep_stack()
    def __reduce__(self) -> tuple[object, ...]:
        # Pickled twice, so that the version is read before anything whose layout may have changed.
        return _load, (FORMAT_VERSION, pickle.dumps({name: getattr(self, name) for name in _PICKLED}))


@deep_stack()
def _load(version: int, contents: bytes) -> Program:
    if version != FORMAT_VERSION:
        raise PROGRAM_VERSION(f"this program was saved in format {version}, and this autocf reads {FORMAT_VERSION}")
    return Program(**pickle.loads(contents))
