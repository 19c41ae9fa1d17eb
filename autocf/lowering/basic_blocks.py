"""Cuts a traced function into basic blocks at its suspension points: recursive calls, or the yields of a generator.

A branch or loop that holds no such point stays one operation.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import tensorflow as tf

from autocf.lowering.regions import Region, is_symbolic, typed
from autocf.tf_private import control_flow, tracing
from autocf.types import Slot

# Tensors by their ids.
Values = dict[int, tf.Tensor]


@dataclass(eq=False)
class BasicBlock:
    steps: list[tf.Operation] = field(default_factory=list)
    end: Jump | Branch | Suspend | Leave = field(default_factory=lambda: Leave(()))


class Jump(NamedTuple):
    """Assigns all `variables` at once, as the phi nodes of the target would."""

    target: BasicBlock
    variables: Sequence[tf.Tensor]
    values: Sequence[tf.Tensor]


class Branch(NamedTuple):
    test: tf.Tensor
    arms: Sequence[BasicBlock]


class Suspend(NamedTuple):
    point: tf.Operation
    following: BasicBlock


class Leave(NamedTuple):
    results: Sequence[tf.Tensor]


def suspension_point(function: Region, inputs: Sequence[tf.Tensor], slots: Sequence[Slot]) -> list[tf.Tensor]:
    """Marks where `function`, which is being traced, hands over `inputs`. Gives what it goes on with."""
    point = tracing.opaque_operation(_name_of_points(function), inputs, [slot.dtype for slot in slots])
    return list(map(typed, point.outputs, slots))


def _name_of_points(function: Region) -> str:
    return f"suspend{function.graph.name}"


class FlowGraph:
    """`labels` are the blocks that have several ways in. `live` holds the values that each of them needs."""

    def __init__(self, function: Region, results: Sequence[tf.Tensor]) -> None:
        self.arguments, self._point = function.arguments, _name_of_points(function)
        self._aliases = {id(inner): outer for inner, outer in tracing.captured_pairs(function.graph)}
        self._graphs: set[int] = set()
        self.suspensions: list[Suspend] = []
        self.entry = BasicBlock()
        self.labels = [self.entry]
        self._split(function.graph, self.entry, Leave(results))
        # An empty block is cheaper to copy than to jump to.
        self.labels = [block for block in self.labels if not self._is_trivial(block)]
        self.needed: set[tf.Operation] = set()
        self.live: dict[BasicBlock, Values] = {block: {} for block in self.labels}
        while any([self._update_liveness(block) for block in reversed(self.labels)]):
            pass

    def origin(self, tensor: tf.Tensor) -> tf.Tensor:
        while id(tensor) in self._aliases:
            tensor = self._aliases[id(tensor)]
        return tensor

    def is_own(self, tensor: tf.Tensor) -> bool:
        return is_symbolic(tensor) and id(tensor.graph) in self._graphs

    def live_at(self, block: BasicBlock) -> Values:
        return self.live[block] if block in self.live else self._live_before(block)

    def saved(self, suspension: Suspend) -> Values:
        """What is needed after the point, and was known before it."""
        return _without(self.live[suspension.following], suspension.point.outputs)

    def _is_point(self, op: tf.Operation) -> bool:
        return bool(op.type == "StatefulPartitionedCall" and op.get_attr("f").name == self._point)

    def _is_trivial(self, block: BasicBlock) -> bool:
        is_resumed = block is self.entry or any(each.following is block for each in self.suspensions)
        return not is_resumed and not block.steps and type(block.end) in (Jump, Leave)

    def _alias(self, tensors: Iterable[tf.Tensor], originals: Iterable[tf.Tensor]) -> None:
        self._aliases.update(zip(map(id, tensors), originals, strict=False))

    def _split(self, graph: tf.Graph, block: BasicBlock, end: Jump | Branch | Leave) -> BasicBlock:
        """Fills `block`, and the blocks that follow it, with the operations of the graph. Gives `block`."""
        self._graphs.add(id(graph))
        first = block
        for op in graph.get_operations():
            # Barriers are put in again when the blocks are lowered.
            if op.type == "Identity" or (op.type == "BroadcastTo" and tracing.is_kept(op)):
                self._alias(op.outputs, op.inputs)
            elif any(map(self._is_point, tracing.operations_in(op))):
                block.end = self._control(op, following := BasicBlock())
                block = following
            elif op.type not in ("Placeholder", "Const"):
                block.steps.append(op)
        block.end = end
        return first

    def _control(self, op: tf.Operation, following: BasicBlock) -> Jump | Branch | Suspend:
        regions = tracing.regions_of(op)
        if len(regions) == 1:
            return self._loop(op, regions[0], following)
        self.labels.append(following)
        if not regions:
            self.suspensions.append(Suspend(op, following))
            return self.suspensions[-1]
        for arm in regions:
            self._alias(arm.inputs, op.inputs[1:])
        arms = [self._split(arm, BasicBlock(), Jump(following, op.outputs, arm.outputs)) for arm in regions]
        return Branch(op.inputs[0], arms)

    def _loop(self, op: tf.Operation, body: tf.Graph, following: BasicBlock) -> Jump:
        """The loop's outputs serve as its variables."""
        test, header = control_flow.test_of(op), BasicBlock()
        carried = [place for place, inner in enumerate(body.inputs) if not _passes_on(body.outputs[place], inner)]
        self._alias(body.inputs, op.outputs)
        self._alias(test.inputs, op.outputs)
        self._aliases.update((id(x), op.inputs[place]) for place, x in enumerate(op.outputs) if place not in carried)
        variables, initial, final = (
            [each[place] for place in carried] for each in (op.outputs, op.inputs, body.outputs)
        )
        self.labels.append(header)
        iteration = self._split(body, BasicBlock(), Jump(header, variables, final))
        self._split(test, header, Branch(test.outputs[0], [iteration, following]))
        return Jump(header, variables, initial)

    def _update_liveness(self, block: BasicBlock) -> bool:
        before = len(self.live[block])
        self.live[block] |= self._live_before(block)
        return len(self.live[block]) > before

    def _variables(self, tensors: Iterable[tf.Tensor]) -> Values:
        """Constants are made again where they are needed, and tensors from outside are always there."""
        return {id(x): x for x in map(self.origin, tensors) if self.is_own(x) and x.op.type != "Const"}

    def _live_before(self, block: BasicBlock) -> Values:
        match block.end:
            case Jump(target, variables, values):
                after = self.live_at(target)
                moved = (value for variable, value in zip(variables, values, strict=True) if id(variable) in after)
                live = _without(after, variables) | self._variables(moved)
            case Branch(test, arms):
                live = self._variables([test]) | self._live_before(arms[0]) | self._live_before(arms[1])
            case Suspend(point, _) as suspension:
                live = self.saved(suspension) | self._variables(point.inputs)
            case Leave(results):
                live = self._variables(results)
        for op in reversed(block.steps):
            if tracing.is_stateful(op) or any(id(output) in live for output in op.outputs):
                self.needed.add(op)
                live = _without(live, op.outputs) | self._variables(op.inputs)
        return live


def _without(values: Values, tensors: Iterable[tf.Tensor]) -> Values:
    dropped = set(map(id, tensors))
    return {key: value for key, value in values.items() if key not in dropped}


def _passes_on(output: tf.Tensor, argument: tf.Tensor) -> bool:
    while output.op.type == "Identity":
        output = output.op.inputs[0]
    return output is argument
