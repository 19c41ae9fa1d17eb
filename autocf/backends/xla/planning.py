"""The XLA plan: which runs of operations are compiled. It follows from the program alone, never from timing."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import tensorflow as tf

from autocf.backends import graph
from autocf.backends.interface import Decision, accelerator, outermost_loops
from autocf.backends.philox import DRAWS
from autocf.backends.xla import costs
from autocf.backends.xla.checks import NotCompilable, without_messages
from autocf.backends.xla.compiling import compile_region, prepared, settled
from autocf.backends.xla.support import why_foreign
from autocf.errors.program import NOT_COMPILABLE
from autocf.optimize import folding
from autocf.program import Builder, Operation, Program, Region, Trait, Value, find, operators, prune, rewrite, traits
from autocf.program.aliasing import MAKERS
from autocf.program.counting import may_wait_for
from autocf.program.traits import EFFECT

# With no loop, fewer operations gain too little, and more take too long to compile.
_FEWEST, _MOST = 8, 2000


def whole(program: Program) -> Program:
    """Compiles all of a function with jit_compile=True, and keeps its checks."""
    if not program.jit_compile:
        return program
    body, builder = settled(program.body), Builder()
    try:
        outputs = compile_region(builder, Region((), body.operations, body.outputs))
    except NotCompilable as error:
        raise NOT_COMPILABLE(str(error), error.operation.location if error.operation else None) from None
    return replace(program.with_body(builder.region(body.inputs, outputs)), backend="xla")


def automatic(program: Program) -> Program:
    """Compiles with XLA the loops, and on an accelerator whole functions, where that is safe and pays."""
    if program.jit_compile is not None or program.backend != "graph" or "xla" in program.reasons:
        return program
    if not traits(program.body) & Trait.LOOPS and not accelerator():
        # On the CPU, straight-line code gains too little for the time that XLA takes to compile it.
        return program
    planned = program.with_body(prune(rewrite(_planned(program.body, None), _stacked_again)))
    return replace(planned, backend="xla") if any(x.original for x in planned.body.walk()) else planned


def _stacked_again(builder: Builder, operation: Operation) -> folding.Answer:
    """A list that leaves a compiled region is already one tensor."""
    return folding.identities(builder, operation) if operation.kind == "TensorListStack" else None


def decisions(program: Program, region: Region | None = None) -> Iterator[Decision]:
    """One for each outermost compiled loop, and for each loop that is not compiled."""
    for operation in (region or program.body).operations:
        if operation.original:
            reason = (
                "jit_compile=True"
                if program.jit_compile
                else "; ".join([_why_compiled(operation), *program.reasons.values()])
            )
            loops = [x.location for x in outermost_loops(operation.original)]
            yield from (Decision("loop" if loops else "function", x, "XLA", reason) for x in loops or [None])
            continue
        if operation.kind == "While":
            yield graph.on_executor(program, operation)
        for inner in operation.regions:
            yield from decisions(program, inner)


def _why_compiled(compiled: Operation) -> str:
    region, words = compiled.regions[0], ["every operation compiles"]
    if region.outputs[-1].constant is None:
        words.append("checks are carried out as a status")
    return "; ".join(words + ["lists get more capacity on demand"] * ("capacity" in compiled.attributes))


def _planned(region: Region, outer: Builder | None) -> Region:
    if outer and not traits(region) & Trait.LOOPS:
        return region
    builder, names = Builder(outer), dict[Value, Value]()
    runs, obstacles = _runs(region)
    for steps, outputs in runs:
        why, is_whole = None, outer is None and len(steps) == len(region.operations)
        if not obstacles[steps[0]] and (
            any(traits(x) & Trait.LOOPS for x in steps) or (is_whole and _is_worth_it(region))
        ):
            try:
                results = _compile(builder, rewrite(Region.of((), steps, outputs), replacements=names))
                names.update(zip(outputs, results, strict=True))
                continue
            except NotCompilable as error:
                why = str(error)
        part = rewrite(Region.of((), steps, [x for step in steps for x in step.outputs]), replacements=names)
        names.update(zip((x for step in steps for x in step.outputs), part.outputs, strict=True))
        for old, step in zip(steps, part.operations, strict=True):
            if step.kind == "While":
                step = step.noting("_why", s=(why or obstacles[old] or "").encode())
            inner = tuple(_planned(x, builder) for x in step.regions)
            builder.add(step if inner == step.regions else step.but(regions=inner))
    if tuple(builder.operations) == region.operations:
        return region
    return builder.region(region.inputs, (names.get(value, value) for value in region.outputs))


def _runs(region: Region) -> tuple[list[tuple[list[Operation], list[Value]]], dict[Operation, str | None]]:
    """The runs of operations that XLA can or cannot take, each with what it gives to others; and the obstacles."""
    uses = collections.Counter([*region.outputs, *(x for step in region.operations for x in step.uses)])
    wanted = list(region.outputs)
    while True:
        lean = without_messages(region.returning(wanted))
        needed = {*lean.outputs, *(value for step in lean.operations for value in step.uses)}
        obstacles, runs = {step: _obstacle(step, needed) for step in region.operations}, []
        for _, group in itertools.groupby(obstacles.items(), lambda pair: not pair[1]):
            steps = [step for step, _ in group]
            inside = collections.Counter(value for step in steps for value in step.uses)
            runs.append((steps, [value for step in steps for value in step.outputs if uses[value] > inside[value]]))
        # The text of a check costs nothing only while it stays in one run with that check.
        if not (texts := [value for _, outputs in runs for value in outputs if value not in needed]):
            return runs, obstacles
        wanted += texts


def _is_worth_it(region: Region) -> bool:
    steps = list(region.walk())
    return len(steps) <= _MOST and (len(steps) >= _FEWEST or any(step.regions for step in steps))


def _compile(builder: Builder, region: Region) -> Sequence[Value]:
    if costs.running_cost(lean := prepared(region)) > graph.cost(lean):
        raise NotCompilable(f"{costs.slowest(lean).kind} at this size is slower under XLA")
    # A list that was made earlier is made again inside, where it can be a buffer.
    inner, lists = Builder(), {}
    for value in region.captures:
        if value.dtype == tf.variant and (maker := builder.source(value, *MAKERS)):
            if all(x.is_static for x in maker.inputs):
                (lists[value],) = inner.inline(Region((), (maker,), maker.outputs))
    region = rewrite(region, replacements=lists)
    return compile_region(builder, Region.of((), [*inner.operations, *region.operations], region.outputs))


def obstacle(region: Region) -> str | None:
    """What keeps a loop of the region out of XLA."""
    obstacles = _runs(region)[1]
    return next((why for step, why in obstacles.items() if why and traits(step) & Trait.LOOPS), None)


def _obstacle(operation: Operation, needed: set[Value]) -> str | None:
    """What keeps it, or an operation inside it, out of XLA."""
    steps = [operation]
    if operation.regions or operation.kind in _LOWERED or not operation.outputs:
        steps = list(prepared(Region.of((), steps, (x for x in operation.outputs if x in needed))).walk())
    elif needed.isdisjoint(operation.outputs) and not traits(operation) & EFFECT:
        return None
    for step in steps:
        if why := why_foreign(step) or _unknown_shape(step) or _polling(step):
            return f"{why} ({step.location})" if step.location and operation.regions else why
    return None


def _polling(loop: Operation) -> str | None:
    """XLA reads a variable once, before the region starts, so it would never see another thread's write."""
    if loop.kind != "While":
        return None
    written = {value for step in find(loop, Trait.WRITES) for value in step.inputs}
    read = (step.inputs[0] for step in find(loop, Trait.READS) if step.inputs[0] not in written)
    return "another thread may end the loop by a variable" if any(may_wait_for(loop, x) for x in read) else None


def _unknown_shape(step: Operation) -> str | None:
    inputs = step.inputs[:1] if step.kind == "Assert" else step.inputs
    for value in (*inputs, *step.outputs):
        held = value.element if value.dtype == tf.resource else value
        if value.dtype != tf.variant and not (held and held.is_static):
            return f"{step.kind} works on a shape that is known only at run time"
        if value.dtype == tf.variant and not step.regions and step.kind not in _ON_CONTAINERS:
            return f"{step.kind} works on a list"
        if value.dtype == tf.resource and (step.regions or value in step.outputs):
            return "a variable is chosen at run time"
    return None


_LOWERED = {*DRAWS, "ResourceGatherNd", "Slice", "StridedSlice", "TensorStridedSliceUpdate"}
_ON_CONTAINERS = operators.CONTAINERS | {"AddN", "Identity", "ZerosLike"}
