"""Lowers basic blocks to one loop that runs a block in each iteration, so that any graph can recurse or suspend.

A block's values lie in registers, which the blocks share. Those that wait for a recursive call lie on stacks.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from autocf.lowering.basic_blocks import BasicBlock, Branch, FlowGraph, Jump, Leave, Suspend, Values
from autocf.lowering.control import LoopBody, lower_branch
from autocf.lowering.regions import Region, padding, typed
from autocf.tf_private import structures, tracing
from autocf.tf_private.emitting import list_item, minus, operand, plus, with_item
from autocf.types import Slot, dims_of

# A tensor, a Python constant, or None for padding.
Leaf: TypeAlias = "tf.Tensor | int | None"
_NUMBER = Slot(tf.int32)
FINISHED = -1
# A longer frame would not fit the registers of native code.
_MOST_WORDS = 15


class State(NamedTuple):
    is_running: Leaf
    label: Leaf
    depth: Leaf
    # What the generator last yielded.
    results: list[Leaf]
    registers: list[Leaf]
    # The first holds frames: the label to return to, and the integers that the caller has saved.
    stacks: list[Leaf]

    def leaves(self) -> list[Leaf]:
        return [self.is_running, self.label, self.depth, *self.results, *self.registers, *self.stacks]


class StateMachine:
    """At a suspension point, a recursive function calls itself, and any other stops until it is run again."""

    def __init__(
        self, flow: FlowGraph, results: Sequence[Slot], is_recursive: bool, resolve: Callable[[tf.Tensor], tf.Tensor]
    ) -> None:
        self.flow, self.is_recursive, self._resolve = flow, is_recursive, resolve
        self._calls = {each.following: each for each in flow.suspensions if is_recursive}
        # A recursive call returns its results in the first registers. A generator's are needed beside them.
        self._results, self._registers = ([], list(results)) if is_recursive else (list(results), [])
        self._stacked: list[Slot] = []
        saved = {block: flow.saved(call) for block, call in self._calls.items()}
        self._words = {block: _words_among(values) for block, values in saved.items()}
        self._frame = Slot(tf.int64, (1 + max(map(len, self._words.values()), default=0),))
        # For each label, the register or the stack of each other value that it needs.
        self._places = {
            block: _allocate(
                {key: x for key, x in saved[block].items() if key not in self._words[block]}, self._stacked
            )
            if block in self._calls
            else _allocate(flow.live[block], self._registers)
            for block in flow.labels
        }
        self._stacks = [Slot(tf.variant, (), slot) for slot in (self._frame, *self._stacked) if is_recursive]
        self.slots = [Slot(tf.bool), _NUMBER, _NUMBER, *self._results, *self._registers, *self._stacks]

    def start(self, arguments: Sequence[tf.Tensor]) -> State:
        stacks = list(map(padding, self._stacks))
        stacks[:1] = [_pushed(stack, 0, self._frame_of(FINISHED, [])) for stack in stacks[:1]]
        blank = State(True, None, 0, [], [None] * len(self._registers), stacks)
        return self._enter(self.flow.entry, dict(zip(map(id, self.flow.arguments), arguments, strict=True)), blank)

    def run(self, state: State) -> State:
        body = LoopBody(self.slots, None)
        with body:
            final = self._dispatch(self.state_of(body.state), 0, len(self.flow.labels))
        body.seal()
        return self.state_of(body.lower(state.leaves(), final.leaves(), 0, 1, "machine", self._resolve))

    def state_of(self, leaves: Sequence[Leaf]) -> State:
        is_running, label, depth, *rest = leaves
        first, last = len(self._results), len(self._results) + len(self._registers)
        return State(is_running, label, depth, rest[:first], rest[first:last], rest[last:])

    def _dispatch(self, state: State, low: int, high: int) -> State:
        if high - low > 1:
            middle = (low + high) // 2
            arms = partial(self._dispatch, state, low, middle), partial(self._dispatch, state, middle, high)
            return self._branch(tf.less(state.label, middle), arms)
        block = self.flow.labels[low]
        if block not in self._calls:
            values = {key: state.registers[place] for key, place in self._places[block].items()}
            return self._emit(block, values, self._emptied(state, self._places[block].values()))
        values = dict(zip(map(id, self._calls[block].point.outputs), state.registers, strict=False))
        state = self._emptied(state, range(len(values)))
        _, *words = tf.unstack(_top(state.stacks[0], plus(state.depth, 1), self._frame))
        for (key, original), word in zip(self._words[block].items(), words, strict=False):
            values[key] = tf.cast(word, original.dtype)
        for key, place in self._places[block].items():
            values[key] = _top(state.stacks[1 + place], state.depth, self._stacked[place])
        return self._emit(block, values, state)

    def _emptied(self, state: State, taken: Collection[int]) -> State:
        """A list or array that a register still held would be copied at its next change."""
        pairs = enumerate(zip(state.registers, self._registers, strict=True))
        kept = [None if place in taken and (slot.element or slot.dims != ()) else x for place, (x, slot) in pairs]
        return state._replace(registers=kept)

    def _branch(self, test: tf.Tensor, arms: Iterable[Callable[[], State]]) -> State:
        regions, columns = [], []
        for arm in arms:
            with Region() as region:
                columns.append(arm().leaves())
            regions.append(region)
        differing = [place for place, (a, b) in enumerate(zip(*columns, strict=True)) if a is not b]
        outputs = [[column[place] for place in differing] for column in columns]
        results = lower_branch(
            test, regions, [self.slots[place] for place in differing], outputs, self._resolve, "block"
        )
        joined = dict(zip(differing, results, strict=True))
        return self.state_of([joined.get(place, leaf) for place, leaf in enumerate(columns[0])])

    def _emit(self, block: BasicBlock, known: Values, state: State) -> State:
        flow, values, copies = self.flow, dict(known), dict[tf.Operation, tf.Operation]()

        def value(tensor: tf.Tensor) -> tf.Tensor:
            if not flow.is_own(tensor := flow.origin(tensor)):
                return self._resolve(tensor)
            if tensor.op.type == "Const" and id(tensor) not in values:
                values[id(tensor)] = tracing.copy_operation(tensor.op, []).outputs[0]
            return values[id(tensor)]

        for op in filter(flow.needed.__contains__, block.steps):
            after = [copies[each] for each in op.control_inputs if each in copies]
            copies[op] = tracing.copy_operation(op, list(map(value, op.inputs)), after)
            values.update(zip(map(id, op.outputs), copies[op].outputs, strict=True))
        match block.end:
            case Branch(test, arms):
                return self._branch(value(test), [partial(self._emit, arm, values, state) for arm in arms])
            case Jump(target, variables, sources):
                live = flow.live_at(target)
                moved = values | {id(x): value(y) for x, y in zip(variables, sources, strict=True) if id(x) in live}
                if target not in self._places:
                    return self._emit(target, moved, state)
                return self._enter(target, moved, state)
            case Suspend(point, following):
                given = list(map(value, point.inputs))
                if self.is_recursive:
                    return self._call(given, following, values, state)
                return self._enter(following, values, state)._replace(is_running=False, results=given)
            case Leave(results):
                return self._leave(list(map(value, results)), state)

    def _enter(self, block: BasicBlock, values: Values, state: State) -> State:
        held = {place: values[key] for key, place in self._places[block].items()}
        registers = [held.get(place, idle) for place, idle in enumerate(state.registers)]
        return State(
            True, self.flow.labels.index(block), state.depth, [None] * len(self._results), registers, state.stacks
        )

    def _call(self, arguments: list[tf.Tensor], following: BasicBlock, values: Values, state: State) -> State:
        stacks, deeper = list(state.stacks), plus(state.depth, 1)
        frame = self._frame_of(self.flow.labels.index(following), [values[key] for key in self._words[following]])
        stacks[0] = _pushed(stacks[0], deeper, frame)
        for key, place in self._places[following].items():
            stacks[1 + place] = _pushed(stacks[1 + place], state.depth, values[key])
        given = dict(zip(map(id, self.flow.arguments), arguments, strict=True))
        return self._enter(self.flow.entry, given, state._replace(depth=deeper, stacks=stacks))

    def _frame_of(self, label: int, words: Sequence[tf.Tensor]) -> tf.Tensor:
        given = [operand(label, tf.int64), *(tf.cast(word, tf.int64) for word in words)]
        return tf.raw_ops.Pack(values=[*given, *[operand(0, tf.int64)] * (self._frame.shape[0] - len(given))])

    def _leave(self, results: list[Leaf], state: State) -> State:
        if not self.is_recursive:
            return State(False, FINISHED, state.depth, results, state.registers, [])
        label = tf.cast(tf.unstack(_top(state.stacks[0], state.depth, self._frame))[0], tf.int32)
        registers = [*results, *state.registers[len(results) :]]
        return State(tf.not_equal(label, FINISHED), label, minus(state.depth, 1), [], registers, state.stacks)


def _allocate(values: Values, pool: list[Slot]) -> dict[int, int]:
    """Gives each value a place of its type in the pool, which grows as needed."""
    places: dict[int, int] = {}
    for key, tensor in values.items():
        slot = slot_of(tensor)
        free = (place for place, each in enumerate(pool) if each == slot and place not in places.values())
        places[key] = next(free, len(pool))
        pool[len(pool) :] = [slot] * (places[key] == len(pool))
    return places


def _words_among(values: Values) -> Values:
    words = [(key, x) for key, x in values.items() if x.shape.rank == 0 and (x.dtype.is_integer or x.dtype.is_bool)]
    return dict(words[:_MOST_WORDS])


def slot_of(tensor: tf.Tensor) -> Slot:
    if tensor.dtype != tf.variant:
        return Slot(tensor.dtype, dims_of(tensor.shape))
    if hasattr(tensor, "autocf_element"):
        return Slot(tf.variant, (), tensor.autocf_element)
    if tensor.op.type in ("TensorListSetItem", "TensorListResize", "Identity"):
        if (slot := slot_of(tensor.op.inputs[0])).element:
            return slot
    items = structures.list_items(tensor) if not tensor.op.type.startswith("Optional") else None
    return Slot(tf.variant, (), Slot(items[0], dims_of(items[1])) if items else None)


def _pushed(stack: tf.Tensor, depth: Leaf, value: tf.Tensor) -> tf.Tensor:
    return with_item(stack, depth, value, True)


def _top(stack: tf.Tensor, depth: Leaf, slot: Slot) -> tf.Tensor:
    return typed(list_item(stack, depth, slot.dtype, slot.dims), slot)
