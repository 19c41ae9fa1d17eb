"""Reads a traced graph into a region."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from autocf.errors.program import NO_PROGRAM
from autocf.program.ir import Operation, Region, Value, constant, decode
from autocf.program.traits import Trait, traits
from autocf.program.types import Shape
from autocf.tf_private import execution

_BRANCHES = {"If": "If", "StatelessIf": "If", "Case": "Case", "StatelessCase": "Case"}
_LOOPS = {"While", "StatelessWhile"}
_CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
# The other attributes that start with an underscore are notes by TensorFlow's Python to itself.
_PRIVATE_ATTRIBUTES = {"_gradient_op_type", "_XlaMustCompile", "_kernel"}
_UNORDERED = "Collective", "Enter", "Nccl", "Recv", "Send", "Switch", "TPU"
_BARRIERS = {"Identity", "BroadcastTo", "PlaceholderWithDefault"}
_NO_LITERAL = tf.variant, tf.resource


def value_like(tensor: tf.Tensor) -> Value:
    held = execution.held_type(tensor) if tensor.dtype in _NO_LITERAL else None
    element = Value(held[0], _shape(held[1])) if held else None
    return Value(tensor.dtype.base_dtype, _shape(tensor.shape), element=element)


def _shape(shape: tf.TensorShape) -> Shape:
    return None if shape.rank is None else tuple(shape)


class Reader:
    """Reads graphs, and collects in `library` the functions that stay opaque, such as those of a dataset."""

    def __init__(self, keeps_origins: bool = True) -> None:
        self.keeps_origins = keeps_origins
        self.library: dict[str, execution.FunctionDef] = {}

    def region(self, graph: tf.Graph, inputs: Sequence[Value], captures: Sequence[Value] = ()) -> Region:
        operations: list[Operation] = []
        outputs = self.read(graph, [*inputs, *captures], operations)
        return Region.of(inputs, operations, outputs)

    def read(self, graph: tf.Graph, arguments: Sequence[Value], operations: list[Operation]) -> list[Value]:
        """Appends the graph's operations, and gives its outputs."""
        values = {tensor.name: value for tensor, value in zip(graph.inputs, arguments, strict=True)}
        # A small captured tensor is both an input and a constant.
        fed = {tensor.op.name for tensor in graph.inputs if tensor.op.type != "Const"}
        nodes = [node for node in _in_order(graph) if node.name not in fed]
        awaited = {other.name for node in nodes for other in node.control_inputs}
        awaited.update(node.name for node in graph.control_outputs)
        for node in nodes:
            outputs = self._node(node, [values[tensor.name] for tensor in node.inputs], operations)
            values.update(zip((tensor.name for tensor in node.outputs), outputs, strict=False))
            if node.name in awaited and outputs:
                _pin(outputs[0], operations)
        return [values[tensor.name] for tensor in graph.outputs]

    def _node(self, node: tf.Operation, inputs: list[Value], operations: list[Operation]) -> Sequence[Value]:
        kind = node.type
        if kind.startswith(_UNORDERED) or "use_node_name_sharing" in node.node_def.attr:
            raise NO_PROGRAM(f"{kind} cannot be one of a program's operations, which run in order and have no names")
        if "_grappler_do_not_remove" in node.node_def.attr and kind in _BARRIERS:
            # Drop optimization barriers; the writer inserts them again where Grappler needs them.
            return inputs[:1]
        if kind == "NoOp" or (kind == "Identity" and not node.device and _says_no_more(node.outputs[0], inputs[0])):
            return inputs
        attributes = {k: v for k, v in node.node_def.attr.items() if k[0] != "_" or k in _PRIVATE_ATTRIBUTES}
        if kind == "Const" and node.outputs[0].dtype not in _NO_LITERAL:
            return [constant(decode(attributes["value"]), node.outputs[0].dtype)]
        if kind in _CALLS and not node.device and (callee := execution.inlinable_graph(node)):
            return self.read(callee, inputs, operations)
        outputs = [value_like(tensor) for tensor in node.outputs]
        operation = Operation(kind, tuple(inputs), tuple(outputs), attributes, name=node.name, device=node.device)
        operation.origin = node if self.keeps_origins else None
        if kind in _LOOPS:
            return self._loop(node, operation, operations)
        if kind in _BRANCHES:
            regions = [self.region(graph, (), inputs[1:]) for graph in execution.region_graphs(node)]
            regions = [region.returning(region.outputs[: len(outputs)]) for region in regions]
            operation = operation.but(kind=_BRANCHES[kind], inputs=inputs[:1], attributes={}, regions=regions)
        else:
            for attribute in attributes.values():
                for function in [attribute.func] if attribute.HasField("func") else attribute.list.func:
                    self.library.update(execution.function_definitions(node.graph, function.name))
        operations.append(operation)
        return outputs

    def _loop(self, node: tf.Operation, loop: Operation, operations: list[Operation]) -> list[Value]:
        """TensorFlow passes what a loop captures as state. Here that is read from outside."""
        graphs = execution.region_graphs(node)
        body = graphs[1]
        carried = [i for i in range(len(loop.inputs)) if _source(body.outputs[i]) is not body.inputs[i]]
        regions = []
        for graph in graphs:
            state = {i: value_like(body.inputs[i]) for i in carried}
            inner: list[Operation] = []
            outputs = self.read(graph, [state.get(i, value) for i, value in enumerate(loop.inputs)], inner)
            regions.append(
                Region.of(state.values(), inner, [outputs[i] for i in carried] if graph is body else outputs)
            )
        results = {i: loop.outputs[i] for i in carried}
        operations.append(
            loop.but(
                kind="While",
                inputs=[loop.inputs[i] for i in carried],
                outputs=list(results.values()),
                attributes={"parallel_iterations": loop.attributes["parallel_iterations"]},
                regions=regions,
            )
        )
        return [results.get(i, value) for i, value in enumerate(loop.inputs)]


def _in_order(graph: tf.Graph) -> list[tf.Operation]:
    """In the order in which they were made, but that a gradient gives an earlier loop new inputs."""
    done: dict[str, tf.Operation] = {}
    waiting = graph.get_operations()[::-1]
    while waiting:
        node = waiting[-1]
        if missing := [x.op for x in node.inputs if x.op.name not in done]:
            if node.type == "Merge":
                raise NO_PROGRAM("the graph has a loop of TensorFlow 1")
            waiting += missing
        else:
            done.setdefault(waiting.pop().name, node)
    return list(done.values())


def _pin(awaited: Value, operations: list[Operation]) -> None:
    """Something waits for this value without reading it, which matters only if computing it can fail."""
    for position in reversed(range(len(operations))):
        if awaited in (operation := operations[position]).outputs:
            if not operation.regions and traits(operation) & ~Trait.FOREIGN == Trait.FALLIBLE:
                operations[position] = operation.but(pinned=True)
            return


def _source(tensor: tf.Tensor) -> tf.Tensor:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor


def _says_no_more(identity: tf.Tensor, value: Value) -> bool:
    """`set_shape` may have told an identity more than its input knows."""
    return value.is_static or _shape(identity.shape) in (None, value.shape)
