"""Checks that a region is well formed. With `AUTOCF_VERIFY=1`, as in the tests, it runs after every pass."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from autocf.program.building import count_of
from autocf.program.ir import Operation, Region, Value
from autocf.program.types import are_compatible
from autocf.tf_private import execution


class MalformedProgram(Exception):
    """A pass built something that breaks a rule of the IR."""


def verify(body: Region) -> None:
    """Each value is defined before its use and once in its scope, and types agree wherever values flow."""
    _region(body, set())


def _region(region: Region, visible: set[Value]) -> None:
    _define(region.inputs, visible, "a region")
    for operation in region.operations:
        _use(operation.inputs, visible, operation)
        for inner in operation.regions:
            _region(inner, visible)
        (_control_flow if operation.regions else _signature)(operation)
        _define(operation.outputs, visible, operation)
    _use(region.outputs, visible, "a region's result")
    visible.difference_update(region.inputs, region.producers)


def _define(values: Sequence[Value], visible: set[Value], subject: object) -> None:
    for value in values:
        if value in visible or value.constant is not None:
            raise MalformedProgram(f"{subject} defines a {value} that is already defined")
        visible.add(value)


def _use(values: Sequence[Value], visible: set[Value], subject: object) -> None:
    for value in values:
        if value.constant is None and value not in visible:
            raise MalformedProgram(f"{subject} uses a {value} that is not in scope")


def _control_flow(operation: Operation) -> None:
    kind, regions = operation.kind, operation.regions
    count = {"If": 2, "While": 2, "Case": len(regions), "Compiled": 1, "Xla": 1}.get(kind)
    if len(regions) != count:
        raise MalformedProgram(f"{operation} cannot have {len(regions)} regions")
    if kind == "While":
        test, body = regions
        if len(test.outputs) != 1:
            raise MalformedProgram(f"the test of {operation} gives {len(test.outputs)} values")
        for state in (operation.inputs, test.inputs, body.outputs, operation.outputs):
            _flow(state, body.inputs, operation)
    elif operation.original:
        _region(operation.original, set())
        _flow(operation.inputs, operation.original.inputs, operation)
        _flow(operation.original.outputs, operation.outputs, operation)
    else:
        for region in regions:
            _flow((), region.inputs, operation)
            _flow(region.outputs, operation.outputs, operation)


def _flow(sources: Sequence[Value], targets: Sequence[Value], operation: Operation) -> None:
    if len(sources) != len(targets):
        raise MalformedProgram(f"{operation} passes {len(sources)} values to {len(targets)}")
    for source, target in zip(sources, targets, strict=True):
        if source.dtype != target.dtype or not are_compatible(source.shape, target.shape):
            raise MalformedProgram(f"{operation} passes a {source} to a {target}")


def _signature(operation: Operation) -> None:
    """Compares a plain operation with TensorFlow's definition of its kind."""
    if (definition := execution.op_def(operation.kind)) is None:
        raise MalformedProgram(f"{operation} is no TensorFlow operation")
    for arguments, values in ((definition.input_arg, operation.inputs), (definition.output_arg, operation.outputs)):
        wanted = [dtype for argument in arguments for dtype in _dtypes(argument, operation)]
        if wanted != [value.dtype.as_datatype_enum for value in values]:
            names = ", ".join(tf.as_dtype(dtype).name for dtype in wanted)
            raise MalformedProgram(f"{operation} has {list(values)} where its definition has [{names}]")


def _dtypes(argument: execution.ArgDef, operation: Operation) -> list[int]:
    attributes = operation.attributes
    if argument.type_list_attr:
        return list(attributes[argument.type_list_attr].list.type)
    return [argument.type or attributes[argument.type_attr].type] * count_of(argument, attributes)
