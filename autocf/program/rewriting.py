"""The replacement in dependency order, which rebuilds the operations whose input types changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from autocf.program.building import Builder, refines, retyped
from autocf.program.ir import Operation, Region, Value, branching
from autocf.program.types import join_shapes

# Gives the values that take the place of the operation's outputs, adding to the builder what they need; or None.
Rule = Callable[[Builder, Operation], Sequence[Value] | None]


def rewrite(region: Region, rule: Rule | None = None, replacements: Mapping[Value, Value] | None = None) -> Region:
    """Offers each operation to `rule`, after those that it depends on and those inside it.

    Each value in `replacements` is replaced wherever it is used. Gives the same region if nothing changed.
    """
    return _Rewriter(rule, dict(replacements or {})).region(region, None)


class _Rewriter:
    def __init__(self, rule: Rule | None, names: dict[Value, Value]) -> None:
        self.rule, self.names = rule, names

    def values(self, values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(self.names.get(value, value) for value in values)

    def region(self, region: Region, outer: Builder | None) -> Region:
        builder = Builder(outer)
        for operation in region.operations:
            rebuilt = self.operation(operation, builder)
            results = self.rule(builder, rebuilt) if self.rule else None
            if results is None:
                results = builder.add(rebuilt)
            self.names.update(zip(operation.outputs, results, strict=True))
        parts = self.values(region.inputs), tuple(builder.operations), self.values(region.outputs)
        return region if parts == (region.inputs, region.operations, region.outputs) else Region(*parts)

    def operation(self, operation: Operation, builder: Builder) -> Operation:
        inputs = self.values(operation.inputs)
        if operation.kind == "While":
            return self.loop(operation, inputs, builder)
        regions = tuple(self.region(region, builder) for region in operation.regions)
        if (inputs, regions) == (operation.inputs, operation.regions):
            return operation
        if operation.kind in ("If", "Case"):
            joined = branching(operation.kind, inputs[0], regions).outputs
            pairs = zip(joined, operation.outputs, strict=True)
            return operation.but(inputs=inputs, regions=regions, outputs=[_kept(new, old) for new, old in pairs])
        if regions or not any(map(_differs, inputs, operation.inputs)):
            return operation.but(inputs=inputs, regions=regions)
        try:
            return retyped(operation, inputs)
        except ValueError:
            # Sharper types show that it fails if it is ever reached. That is for the run to report.
            if not all(map(refines, inputs, operation.inputs)):
                raise
            return operation.but(inputs=inputs)

    def loop(self, loop: Operation, inputs: tuple[Value, ...], builder: Builder) -> Operation:
        """The state starts with the types of the inputs, and widens until the body keeps them."""
        test, body = loop.regions
        state = [_kept(new.like(), old) for new, old in zip(inputs, body.inputs, strict=True)]
        while True:
            self.names.update(zip(body.inputs, state, strict=True))
            new_body = self.region(body, builder)
            widened = [_widened(*three) for three in zip(state, new_body.outputs, body.inputs, strict=True)]
            if widened == state:
                break
            state = widened
        if unchanged := tuple(state) == body.inputs:
            self.names.update(zip(test.inputs, test.inputs, strict=True))
        else:
            self.names.update((old, new.like()) for old, new in zip(test.inputs, state, strict=True))
        regions = self.region(test, builder), new_body
        if (inputs, regions) == (loop.inputs, loop.regions):
            return loop
        outputs = loop.outputs if unchanged else tuple(map(_kept, (value.like() for value in state), loop.outputs))
        return loop.but(inputs=inputs, regions=regions, outputs=outputs)


def _differs(new: Value, old: Value) -> bool:
    known = new.constant is not None and new.dtype.is_integer and new is not old
    return known or new.dtype != old.dtype or new.shape != old.shape


def _kept(new: Value, old: Value) -> Value:
    """The old value, if it has the new one's type."""
    return old if (new.dtype, new.shape) == (old.dtype, old.shape) else new


def _widened(state: Value, result: Value, original: Value) -> Value:
    if state.dtype != result.dtype:
        raise TypeError(f"a loop's state would change from {state} to {result}")
    wide = Value(state.dtype, join_shapes(state.shape, result.shape), element=state.element)
    return _kept(_kept(wide, state), original)
