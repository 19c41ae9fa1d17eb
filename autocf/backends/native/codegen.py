"""Compiles a program's body to one LLVM function: its regions, and the lifetime of each value."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from autocf.backends.native import rules
from autocf.backends.native.assembler import BOOL, I64, POINTER, VOID, Condition, Module, Scalar, Variable
from autocf.backends.native.fusion import fused_operations
from autocf.backends.native.liveness import Liveness, Point
from autocf.backends.native.rules.table import Context, Rule
from autocf.backends.native.runtime import memory
from autocf.backends.native.state_machines import StateMachine, state_machine, tail_of
from autocf.backends.native.values import (
    TYPES,
    Boxed,
    Formula,
    Held,
    List,
    Registers,
    Slot,
    Tensor,
    layout_of,
    owner_of,
)
from autocf.program import Operation, Region, Trait, Value, traits
from autocf.program.counting import counted
from autocf.program.types import TensorType

BODY = "autocf_body"


class Generator(Context):
    """The function takes the state of the call, the boxes of the inputs, and room for those of the outputs.

    Each value on the heap holds one reference, in a variable. The reference is released after the value's last use,
    unless an update or a region's result has moved it out and left null.
    """

    def __init__(self, body: Region, caller: Generator | None = None) -> None:
        self.module: Module = caller.module if caller else Module()
        name = f"autocf_callee_{len(self.module.functions)}" if caller else BODY
        super().__init__(self.module.function(name, VOID, POINTER, POINTER, POINTER), body)
        self._liveness = Liveness(body, lambda a, b: layout_of(self.type_of(a)) is layout_of(self.type_of(b)))
        self._held: dict[Value, Held] = {}
        self._references: dict[Value, Variable] = {}
        self._last_used: dict[Operation, list[Value]] = {}
        self._point = Point(body, 0, None)
        self._declined: str | None = None
        self._callees: dict[Region, Generator] = caller._callees if caller else {}
        if caller:
            self.sites, self.kernels, self.constants = caller.sites, caller.kernels, caller.constants
        (self._as_callee if caller else self._as_program)(body)

    def _as_program(self, body: Region) -> None:
        _, inputs, outputs = self.code.parameters
        for position, value in enumerate(body.inputs):
            with self.scope():
                self._bind(value, Boxed(inputs.load(POINTER, position)))
        self._operations(body, None)
        for position, value in enumerate(body.outputs):
            outputs.store(self.boxed(self._operand(value)), position)

    def _as_callee(self, body: Region) -> None:
        """Arguments and results are words on the caller's stack. The first word of the results is set on success."""
        _, inputs, outputs = self.code.parameters
        for value, (slot, start) in zip(body.inputs, _laid_out(self._slots(body.inputs)), strict=True):
            slot.reload(inputs, start)
            self._own(value, slot.get())
        self._operations(body, None)
        self._leave(body, slots := self._slots(body.outputs))
        for slot, start in _laid_out(slots):
            slot.spill(outputs, start)
        outputs.store(self.code.constant(1))

    def call_function(self, callee: Region, arguments: Sequence[Value]) -> list[Held]:
        if callee not in self._callees:
            self._callees[callee] = Generator(callee, self)
        code, function = self.code, self._callees[callee]
        given, taken = ([Slot(code, function.type_of(x)) for x in side] for side in (callee.inputs, callee.outputs))
        inputs, outputs = (code.array(I64, 1 + sum(slot.words for slot in side)) for side in (given, taken))
        self._pass(arguments, given)
        for slot, start in _laid_out(given):
            slot.spill(inputs, start)
        outputs.store(code.constant(0))
        code.call(function.code.name, VOID, self.call, inputs, outputs)
        with code.when(outputs.load(I64).is_zero(), usually=False):
            code.give()
        for slot, start in _laid_out(taken):
            slot.reload(outputs, start)
        results = [slot.get() for slot in taken]
        for owner in map(owner_of, results):
            if owner is not None:
                self.temporary(owner)
        return results

    def held(self, value: Value) -> Held:
        if value.constant is None:
            return self._held[value]
        kind = self.type_of(value)
        if layout_of(kind) is Registers:
            items = [self.code.constant(item.item(), TYPES[value.dtype]) for item in value.constant.flat]
            return Registers(self.code, value.dtype, value.dimensions, items)
        if layout_of(kind) is Boxed:
            return self.constant_box(value)
        if value not in self._held:
            with self.code.at(self.entry):
                self._held[value] = self.conformed(self.constant_box(value), kind)
        return self._held[value]

    def _operand(self, value: Value) -> Held:
        """For a kernel, which takes a constant as the tensor that was made of it once."""
        return self.held(value) if value.constant is None else self.constant_box(value)

    def take(self, value: Value) -> Held:
        return self._taken(value, self._point.operation.uses.count(value) == 1)

    def _taken(self, value: Value, is_only_use: bool) -> Held:
        held = self.held(value)
        if isinstance(held, (Registers, Formula)):
            return held
        reference = self._references.get(value)
        owner = reference.get() if reference else held.owner
        assert owner is not None
        if reference and is_only_use and self._liveness.is_dead_after(value, self._point):
            reference.set(0)
            if value in self._point.region.producers:
                del self._references[value]
        else:
            memory.retain(owner)
        return replace(held, owner=self.temporary(owner))

    def may_be_unread(self, write: Operation) -> bool:
        return write in self._liveness.unread_writes

    def decline_unless(self, holds: Condition) -> None:
        if holds is not True:
            self._declined = self._declined or self.code.label()
            self.code.jump_unless(holds, self._declined, usually=True)

    def _bind(self, value: Value, held: Held) -> None:
        self._own(value, self.keep(self.conformed(held, self.type_of(value))))

    def _own(self, value: Value, held: Held) -> None:
        self._held[value] = held
        if (owner := owner_of(held)) is not None:
            self._references[value] = self.code.variable(owner)

    def _release(self, values: Sequence[Value], inherited: Collection[Value] = ()) -> None:
        """The outer region releases an inherited value again, for the sake of the other arms."""
        for value in values:
            if reference := self._references.get(value):
                memory.release(self.call, reference.get())
                if value in inherited:
                    reference.set(0)
                else:
                    del self._references[value]

    def _operations(self, region: Region, outer: Point | None, skips_last: bool = False) -> None:
        fused = fused_operations(region)
        # What a branch is the last to use belongs to the arm that runs: a second reference would force a copy.
        given = self._last_used[outer.operation] if outer and outer.operation.kind != "While" else []
        inherited = dict.fromkeys(value for value in given if value in self._references)
        last_uses = dict.fromkeys([*region.inputs, *inherited], -1)
        for position, operation in enumerate(region.operations):
            for value in (*operation.uses, *operation.outputs):
                last_uses[value] = max(last_uses.get(value, -1), fused.get(operation, position))
        dying = collections.defaultdict(list)
        for value, position in last_uses.items():
            is_own = value in region.producers or value in region.inputs or value in inherited
            if is_own and value not in region.outputs:
                dying[position].append(value)
        self._release(dying[-1], inherited)
        for position, operation in enumerate(region.operations):
            self._point, self.operation = Point(region, position, outer), operation
            self._last_used[operation] = dying[position]
            if skips_last and operation is region.operations[-1]:
                return
            self._operation(operation, operation in fused)
            self._release(dying[position], inherited)
        self._point = Point(region, len(region.operations), outer)
        self.operation = outer.operation if outer else None

    def _pass(self, values: Sequence[Value], slots: Sequence[Slot], also_used: Sequence[Value] = ()) -> None:
        """Fills the slots, each with a reference of its own."""
        results = []
        with self.scope():
            for position, (value, slot) in enumerate(zip(values, slots, strict=True)):
                held = self._taken(value, value not in values[position + 1 :] and value not in also_used)
                results.append(self.keep(self.conformed(held, slot.type)))
        for slot, held in zip(slots, results, strict=True):
            slot.set(held)

    def _region(self, region: Region, outer: Point, slots: Sequence[Slot]) -> None:
        self._operations(region, outer)
        self._leave(region, slots)

    def _leave(self, region: Region, slots: Sequence[Slot]) -> None:
        self._pass(region.outputs, slots)
        self._release([x for x in region.outputs if x in region.producers or x in region.inputs])

    def _slots(self, values: Sequence[Value]) -> list[Slot]:
        return [Slot(self.code, self.type_of(value)) for value in values]

    def _operation(self, operation: Operation, is_fused: bool) -> None:
        if operation.kind == "While":
            self._loop(operation, self._point)
        elif operation.regions:
            slots, point = self._slots(operation.outputs), self._point
            for region in self._branches(operation):
                self._region(region, point, slots)
            self._own_all(operation.outputs, slots)
        elif not (rule := rules.rule_for(operation)):
            with self.scope():
                for value, held in zip(operation.outputs, self.call_kernel(operation), strict=True):
                    self._bind(value, held)
        elif is_fused:
            (result,), (tensor,) = operation.outputs, rule.apply(self, operation)
            assert isinstance(tensor, Tensor)
            self._held[result] = self.with_declared_dims(tensor, TensorType(result.dtype, result.shape))
        else:
            self._apply(rule, operation)

    def call_kernel(self, operation: Operation) -> list[Held]:
        return self.run_kernel(operation, [self._operand(value) for value in operation.inputs])

    def _own_all(self, values: Sequence[Value], slots: Sequence[Slot]) -> None:
        for value, slot in zip(values, slots, strict=True):
            self._own(value, slot.get())

    def _apply(self, rule: Rule, operation: Operation) -> None:
        def kept(results: Sequence[Held]) -> list[Held]:
            pairs = zip(results, operation.outputs, strict=True)
            return [self.keep(self.conformed(held, self.type_of(value))) for held, value in pairs]

        with self.scope():
            results = kept(rule.apply(self, operation))
        declined, self._declined = self._declined, None
        if declined is None:
            for value, held in zip(operation.outputs, results, strict=True):
                self._own(value, held)
            return
        slots, end = self._slots(operation.outputs), self.code.label()
        for slot, held in zip(slots, results, strict=True):
            slot.set(held)
        self.code.jump(end)
        self.code.place(declined)
        with self.scope():
            for slot, held in zip(slots, kept(self.call_kernel(operation)), strict=True):
                slot.set(held)
        self.code.place(end)
        self._own_all(operation.outputs, slots)

    def _scalar(self, value: Value) -> Scalar:
        with self.scope():
            held = self.conformed(self.held(value), TensorType(value.dtype, ()))
        assert isinstance(held, Registers)
        return held.items[0]

    def _branches(self, operation: Operation) -> Iterator[Region]:
        code, selector = self.code, self._scalar(operation.inputs[0])
        if operation.kind == "If":
            for side in code.both(selector if selector.type.kind == "b" else selector.is_set()):
                yield operation.regions[not side]
            return
        end = code.label()
        for number, region in enumerate(operation.regions[:-1]):
            with code.when(selector.compare("eq", number)):
                yield region
                code.jump(end)
        yield operation.regions[-1]
        code.place(end)

    def _loop(self, loop: Operation, point: Point) -> None:
        slots = self._slots(loop.regions[1].inputs)
        self._pass(loop.inputs, slots, loop.uses[len(loop.inputs) :])
        if machine := state_machine(loop):
            self._state_machine(machine, point, slots)
        else:
            self._iterations(loop, point, slots)
        with self.scope():
            for value, slot in zip(loop.outputs, slots, strict=True):
                if (owner := owner_of(held := slot.get())) is not None:
                    self.temporary(owner)
                self._bind(value, held)

    def _iterations(self, loop: Operation, point: Point, slots: Sequence[Slot]) -> None:
        test, body = loop.regions
        with self.code.loop() as end:
            state = [slot.get() for slot in slots]
            with self.scope():
                # The test only borrows the state.
                for value, held, carried in zip(test.inputs, state, body.inputs, strict=True):
                    is_same = self.type_of(value) == self.type_of(carried)
                    self._held[value] = held if is_same else self.conformed(held, self.type_of(value))
                self._operations(test, point)
                goes_on = self._scalar(test.outputs[0])
                self._release([value for value in test.outputs if value in test.producers])
            self.code.jump_unless(goes_on if goes_on.type.kind == "b" else goes_on.is_set(), end)
            for value, held in zip(body.inputs, state, strict=True):
                self._own(value, held)
            self._region(body, point, slots)
            self.charge(len(body.operations) + 1)
            if not self._ends_soon(loop):
                self.poll()

    def _state_machine(self, machine: StateMachine, point: Point, slots: Sequence[Slot]) -> None:
        code, outer_references = self.code, set(self._references)
        dispatch, end, labels = code.label(), code.label(), [code.label() for _ in machine.blocks]

        def number(position: int) -> Scalar:
            held = slots[position].get()
            assert isinstance(held, Registers)
            return held.items[0]

        def go_on(path: Region) -> None:
            self._pass(path.outputs, slots)
            for value, reference in self._references.items():
                if value not in outer_references:
                    memory.release(self.call, reference.get())
            successor = machine.successor(path.outputs)
            code.jump(dispatch if successor is None else labels[successor])

        code.place(dispatch)
        code.jump_unless(number(machine.flag).to(BOOL), end)
        for bound, label in zip(machine.bounds[:-1], labels, strict=False):
            code.jump_unless(number(machine.label) >= bound, label)
        code.jump(labels[-1])
        for block, label in zip(machine.blocks, labels, strict=True):
            code.place(label)
            self.charge(len(block.operations) + 1)
            self.poll()
            self._own_all(block.inputs, slots)
            self._paths(block, point, go_on)
            self._references = {x: each for x, each in self._references.items() if x in outer_references}
        code.place(end)

    def _paths(self, region: Region, outer: Point, go_on: Callable[[Region], None]) -> None:
        """Compiles a region whose paths do not meet again. `go_on` ends each."""
        self._operations(region, outer, skips_last=bool(tail := tail_of(region)))
        if tail is None:
            go_on(region)
            return
        point, references = self._point, self._references
        for arm in self._branches(tail):
            self._references = dict(references)
            self._paths(arm, point, go_on)

    def _ends_soon(self, loop: Operation) -> bool:
        """An innermost loop over scalars with a 32-bit count. Polling would keep LLVM from vectorising it."""
        count, body = counted(loop), loop.regions[1]
        if not count or count.limit.dtype.size > 4 or traits(body) & Trait.LOOPS:
            return False
        steps = [step for step in body.walk() if not step.regions]
        is_light = all(layout_of(self.type_of(x)) in (Registers, List) for step in steps for x in step.outputs)
        return is_light and len(steps) < 64 and all(rules.is_constant_time(step) for step in steps)


def _laid_out(slots: Sequence[Slot]) -> Iterator[tuple[Slot, int]]:
    """Each slot with its first word in a frame, whose word 0 is kept for the status."""
    return zip(slots, itertools.accumulate((slot.words for slot in slots), initial=1), strict=False)
