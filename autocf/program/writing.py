"""Writes a region as TensorFlow functions."""

from __future__ import annotations

import functools
import hashlib
import itertools
import re
import uuid
from collections.abc import Mapping, Sequence

import tensorflow as tf

from autocf.lowering.exposure import exposed_operands
from autocf.program.building import Builder, count_of
from autocf.program.ir import AttrValue, Operation, Region, Value, constant
from autocf.program.rewriting import rewrite
from autocf.program.traits import EFFECT, STATEFUL, Trait, traits
from autocf.program.types import Shape
from autocf.tf_private import GraphFunction, execution


def as_function(
    region: Region, library: Mapping[str, execution.FunctionDef], jit_compile: bool | None = None
) -> GraphFunction:
    """A `tf.function` from the region's inputs to its outputs."""
    writer = Writer()
    main = writer.function(region if jit_compile else rewrite(region, _with_counter), inside_xla=bool(jit_compile))
    call = execution.loaded([*library.values(), *writer.functions], main.signature.name)

    def imported(*tensors: tf.Tensor) -> list[tf.Tensor]:
        outputs = call(list(tensors))
        for tensor, value in zip(outputs, region.outputs, strict=True):
            tensor.set_shape(value.shape)
        return outputs

    specs = [tf.TensorSpec(value.shape, value.dtype) for value in region.inputs]
    return tf.function(imported, specs, autograph=False, jit_compile=jit_compile)


class Writer:
    """Collects in `functions` a `FunctionDef` for each region, inner ones first, and the `origins` of nodes.

    Functions are called after `name`, and nodes after the traced ones, so that a profile shows the user's names.
    """

    def __init__(self, name: str = "") -> None:
        self.functions: list[execution.FunctionDef] = []
        # By the number that ends the name of the node, since TensorFlow adds prefixes when it inlines.
        self.origins: dict[str, Operation] = {}
        self.inside_xla: set[Operation] = set()
        self.numbers = itertools.count()
        self._stem = re.sub(r"\W+", "_", f"autocf {name}", flags=re.ASCII)
        self._prefix = f"{self._stem}_{uuid.uuid4().hex[:12]}"

    def origin(self, node_name: str) -> Operation | None:
        return self.origins.get(node_name.rpartition("_")[2])

    def function(
        self,
        region: Region,
        captures: Sequence[Value] = (),
        *,
        xla: bool = False,
        forwards: bool = False,
        nested: bool = False,
        inside_xla: bool = False,
    ) -> execution.FunctionDef:
        """The function of the region's inputs, then its captures.

        Args:
            xla: compile it whole.
            forwards: also return the captures, as a loop's body must.
            nested: it is a region of a branch or loop.
            inside_xla: it is a region of a compiled function.
        """
        definition = execution.FunctionDef()
        body = _Body(self, definition, xla or inside_xla)
        for value in (*region.inputs, *captures):
            body.argument(value)
        if nested and not body.xla:
            nodes = [(operation.kind, operation) for operation in region.operations]
            exposed = exposed_operands(nodes, list(body.names), lambda value: value.has_unknown_size)
            for value in dict.fromkeys(operation.inputs[place] for operation, place in exposed):
                body.barrier(value)
        for operation in region.operations:
            body.operation(operation)
        for value in (*region.outputs, *(captures if forwards else ())):
            body.result(value)
        definition.signature.is_stateful = _is_stateful(region)
        if xla:
            definition.attr["_XlaMustCompile"].b = definition.attr["_noinline"].b = True
        if body.xla and not traits(region) & Trait.RANDOM:
            # TensorFlow never frees what XLA compiled, but finds it again by name.
            digest = hashlib.sha256(definition.SerializeToString(deterministic=True)).hexdigest()
            definition.signature.name = f"{self._stem}_{digest[:32]}"
        else:
            definition.signature.name = f"{self._prefix}_{len(self.functions)}"
        if all(definition.signature.name != other.signature.name for other in self.functions):
            self.functions.append(definition)
        return definition


class _Body:
    def __init__(self, writer: Writer, definition: execution.FunctionDef, xla: bool) -> None:
        self.writer, self.definition, self.xla = writer, definition, xla
        self.names: dict[Value, str] = {}
        self.last_effect: list[str] = []
        self.last_check: list[str] = []
        self.reads: list[str] = []

    def argument(self, value: Value) -> None:
        position = len(self.definition.signature.input_arg)
        self.names[value] = name = f"in{position}"
        self.definition.signature.input_arg.add(name=name, type=value.dtype.as_datatype_enum)
        if not self.xla:
            self.definition.arg_attr[position].attr["_output_shapes"].list.shape.append(_shape(value.shape))

    def barrier(self, value: Value) -> None:
        """Passes the value through nodes that Grappler must keep, and through which it cannot infer a size."""

        def add(kind: str, dtype: tf.DType, *inputs: str) -> tf.compat.v1.NodeDef:
            node = self.node(kind)
            node.input.extend(inputs)
            node.attr["T"].type = dtype.as_datatype_enum
            return node

        if not value.has_unknown_size:
            barrier = add("Identity", value.dtype, self.names[value])
        else:
            shape = add("Shape", value.dtype, self.names[value])
            sizes = add("Abs", tf.int32, f"{shape.name}:output:0")
            barrier = add("BroadcastTo", value.dtype, self.names[value], f"{sizes.name}:y:0")
            shape.attr["out_type"].type = barrier.attr["Tidx"].type = tf.int32.as_datatype_enum
        barrier.attr["_grappler_do_not_remove"].b = True
        self.names[value] = f"{barrier.name}:output:0"

    def result(self, value: Value) -> None:
        name = f"out{len(self.definition.signature.output_arg)}"
        self.definition.signature.output_arg.add(name=name, type=value.dtype.as_datatype_enum)
        self.definition.ret[name] = self.tensor(value)

    def tensor(self, value: Value) -> str:
        if value not in self.names:
            if value.constant is None:
                raise ValueError(f"a value of type {value} is used outside the region that defines it")
            node = self.node("Const")
            node.attr["dtype"].type = value.dtype.as_datatype_enum
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value.constant, value.dtype, value.shape))
            self.names[value] = f"{node.name}:output:0"
        return self.names[value]

    def node(self, kind: str, name: str = "") -> tf.compat.v1.NodeDef:
        return self.definition.node_def.add(op=kind, name=f"{name or kind}_{next(self.writer.numbers)}")

    def operation(self, operation: Operation) -> None:
        if operation.kind == "While" and not operation.inputs:
            operation = _with_idle_state(operation)
        captures = list(dict.fromkeys(value for region in operation.regions for value in region.captures))
        inputs = [self.tensor(value) for value in (*operation.inputs, *captures)]
        node = self.node(operation.kind, operation.name)
        self.writer.origins[node.name.rpartition("_")[2]] = operation
        if self.xla:
            self.writer.inside_xla.add(operation)
        node.device = operation.device
        node.input.extend(inputs)
        for name, attribute in operation.attributes.items():
            node.attr[name].CopyFrom(attribute)
        if operation.regions:
            self.regions(node, operation, captures)
        self.order(node, traits(operation))
        self.names.update(zip(operation.outputs, _output_names(node), strict=False))
        if operation.kind == "While" and not self.xla:
            for value in operation.outputs:
                if value.has_unknown_size:
                    self.barrier(value)

    def regions(self, node: tf.compat.v1.NodeDef, operation: Operation, captures: list[Value]) -> None:
        def write(region: Region, **how: bool) -> str:
            return str(self.writer.function(region, captures, nested=True, inside_xla=self.xla, **how).signature.name)

        kind, regions, results = operation.kind, operation.regions, list(operation.outputs)
        attributes = node.attr
        if kind == "While":
            results += captures
            attributes["cond"].func.name = write(regions[0])
            attributes["body"].func.name = write(regions[1], forwards=True)
            attributes["T"].CopyFrom(_types(results))
        else:
            attributes["Tin"].CopyFrom(_types(captures))
            attributes["Tout"].CopyFrom(_types(results))
        if kind == "Xla":
            node.op = "StatefulPartitionedCall" if _is_stateful(operation) else "PartitionedCall"
            attributes["f"].func.name, attributes["_XlaMustCompile"].b = write(regions[0], xla=True), True
            return
        if kind == "If":
            attributes["Tcond"].type = operation.inputs[0].dtype.as_datatype_enum
            attributes["then_branch"].func.name, attributes["else_branch"].func.name = map(write, regions)
        elif kind == "Case":
            for region in regions:
                attributes["branches"].list.func.add(name=write(region))
        node.op = kind if _is_stateful(operation) else f"Stateless{kind}"
        attributes["output_shapes"].CopyFrom(AttrValue(list={"shape": [_shape(value.shape) for value in results]}))
        if not self.xla:
            attributes["_lower_using_switch_merge"].b = True

    def order(self, node: tf.compat.v1.NodeDef, has: Trait) -> None:
        """Effects happen in order, and what could fail or hang waits for the checks before it."""
        if has & EFFECT:
            awaited = [*self.last_effect, *(self.reads if has & Trait.WRITES else ())]
            self.last_effect = [node.name]
            if has & Trait.WRITES:
                self.reads = []
            if has & Trait.CHECKS:
                self.last_check = [node.name]
        elif has & Trait.READS:
            awaited = self.last_effect
        else:
            awaited = self.last_check if has & (Trait.FALLIBLE | Trait.LOOPS) else []
        if has & Trait.READS and not has & Trait.WRITES:
            self.reads.append(node.name)
        if has & (EFFECT | STATEFUL):
            # Whatever waits for this function, such as the next iteration, then waits for the node too.
            self.definition.signature.control_output.append(name := f"effect{len(self.definition.control_ret)}")
            self.definition.control_ret[name] = node.name
        node.input.extend(f"^{name}" for name in dict.fromkeys(awaited))


def _with_counter(builder: Builder, loop: Operation) -> Sequence[Value] | None:
    """TensorFlow's gradient of a loop takes its first two variables for a count of iterations and their bound."""
    if loop.kind != "While":
        return None
    (test, body), inner = loop.regions, Builder()
    tested, state, results = ((Value(tf.int32, ()), Value(tf.int32, ())) for _ in range(3))
    inner.operations += body.operations
    regions = [
        Region((*tested, *test.inputs), test.operations, test.outputs),
        inner.region((*state, *body.inputs), (inner.call(tf.add, state[0], 1), state[1], *body.outputs)),
    ]
    inputs = [constant(0, tf.int32), constant(-1, tf.int32), *loop.inputs]
    return builder.add(loop.but(inputs=inputs, outputs=[*results, *loop.outputs], regions=regions))[2:]


def _with_idle_state(loop: Operation) -> Operation:
    """The executor orders iterations by their first variable, so a loop needs one."""
    idle, (test, body) = Value(tf.int32, ()), loop.regions
    regions = [Region((idle,), test.operations, test.outputs), Region((idle,), body.operations, (idle,))]
    return loop.but(inputs=[constant(0, tf.int32)], outputs=[idle.like()], regions=regions)


def _is_stateful(subject: Operation | Region) -> bool:
    return bool(traits(subject) & (STATEFUL | EFFECT))


def _types(values: Sequence[Value]) -> AttrValue:
    return AttrValue(list={"type": [value.dtype.as_datatype_enum for value in values]})


@functools.lru_cache(256)
def _shape(shape: Shape) -> object:
    return tf.TensorShape(shape).as_proto()


def _output_names(node: tf.compat.v1.NodeDef) -> list[str]:
    arguments = execution.op_def(node.op).output_arg
    return [f"{node.name}:{arg.name}:{i}" for arg in arguments for i in range(count_of(arg, node.attr))]
