"""Makes a `Compiled` operation of a run of operations."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from autocf.backends.philox import from_bits
from autocf.backends.xla.buffers import Buffers, first_rows
from autocf.backends.xla.checks import NotCompilable, require, with_status, without_messages
from autocf.backends.xla.keys import ranges_apart, strides_apart
from autocf.backends.xla.lengths import with_lengths_checked
from autocf.backends.xla.numerics import like_kernels
from autocf.backends.xla.scans import over_padding
from autocf.backends.xla.subscripts import dynamic_slices
from autocf.backends.xla.variables import whole_variables
from autocf.optimize import branches, folding, loop_state
from autocf.optimize.element_types import with_element_types
from autocf.program import Builder, Operation, Region, Value, constant, prune, rewrite
from autocf.program.rewriting import Rule

# In elements: what lists with no bound get at first, and the most before the executor takes over.
_FIRST_CAPACITY, _MOST_CAPACITY = 1 << 14, 1 << 28
_ROUNDS = 8
_SETTLING = (
    folding.known_shapes,
    folding.constants,
    folding.identities,
    branches.constant_predicates,
    branches.agreeing_outputs,
    loop_state.unchanged_state,
)


def compile_region(builder: Builder, region: Region) -> list[Value]:
    """Adds what computes the outputs of a region with no inputs, by XLA. Adds nothing if it raises `NotCompilable`."""
    lean = prepared(region)
    buffers = Buffers(lean)
    original = _with_stacked_lists(region, lean, buffers)
    lowered = _legalized(_legalized(settled(buffers.lowered(lean)), ranges_apart), with_lengths_checked)
    lowered = settled(with_status(rewrite(lowered, like_kernels)))
    lowered = prune(rewrite(lowered, over_padding))
    inputs = [
        value for value in dict.fromkeys([*original.captures, *lowered.captures]) if value is not buffers.capacity
    ]
    pairs = zip(lowered.outputs, original.outputs, strict=False)
    outputs = [Value(new.dtype, new.shape if new.shape == old.shape else old.shape) for new, old in pairs]
    compiled = Operation("Compiled", tuple(inputs), tuple(outputs), original=_closed(original, inputs))
    if buffers.capacity in lowered.captures:
        capacity = [max(_FIRST_CAPACITY // buffers.row_size, 16), max(_MOST_CAPACITY // buffers.row_size, 16)]
        compiled, inputs = compiled.noting("capacity", list={"i": capacity}), [*inputs, buffers.capacity]
    results = iter(builder.add(compiled.but(regions=[_closed(lowered, inputs)])))
    return [
        builder.call(_as_list, next(results), next(results)) if value.dtype == tf.variant else next(results)
        for value in region.outputs
    ]


def prepared(region: Region) -> Region:
    """The work that XLA would be given, still with its checks and lists."""
    lean = _legalized(without_messages(region), strides_apart)
    sliced = rewrite(rewrite(lean, _simpler), dynamic_slices)
    return lean if sliced is lean else settled(sliced)


def _legalized(region: Region, rule: Rule) -> Region:
    changed = rewrite(region, rule)
    return region if changed is region else settled(changed)


def _simpler(builder: Builder, operation: Operation) -> folding.Answer:
    return from_bits(builder, operation, require) or whole_variables(builder, operation)


def settled(region: Region) -> Region:
    """With every shape and constant that XLA needs worked out, whichever optional passes ran."""
    for _ in range(_ROUNDS):
        before, region = region, prune(rewrite(with_element_types(region), _known))
        if region is before:
            break
    return region


def _known(builder: Builder, operation: Operation) -> folding.Answer:
    return next((answer for rule in _SETTLING if (answer := rule(builder, operation)) is not None), None)


def _with_stacked_lists(region: Region, lean: Region, buffers: Buffers) -> Region:
    """Gives each list among the outputs as a length and a tensor, like the lowered region."""
    builder, outputs = Builder(), []
    builder.operations += region.operations
    for value, lean_value in zip(region.outputs, lean.outputs, strict=True):
        if value.dtype != tf.variant:
            outputs.append(value)
            continue
        aliases = buffers.alias_sets[lean_value]
        if aliases.kind != "list" or aliases.slot().kind != "tensor":
            raise NotCompilable("a list of lists, or what a gradient keeps, is used by code that is not compiled")
        (element,) = buffers.layout(aliases.slot())
        outputs += builder.call_all(_length_and_rows, value, constant(element.shape, tf.int32), element.dtype)
    return builder.region((), outputs)


def _closed(region: Region, captures: Sequence[Value]) -> Region:
    """The region as a function of what it captures."""
    inputs = [value.like() for value in captures]
    closed = rewrite(region, replacements=dict(zip(captures, inputs, strict=True)))
    return Region.of(inputs, closed.operations, closed.outputs)


def _length_and_rows(items: tf.Tensor, shape: tf.Tensor, dtype: tf.DType) -> list[tf.Tensor]:
    rows = tf.raw_ops.TensorListStack(input_handle=items, element_shape=shape, element_dtype=dtype)
    rows.set_shape([None, *tf.get_static_value(shape)])
    return [tf.raw_ops.TensorListLength(input_handle=items), rows]


def _as_list(length: tf.Tensor, buffer: tf.Tensor) -> tf.Tensor:
    shape = tf.constant(buffer.shape[1:].as_list(), tf.int32)
    return tf.raw_ops.TensorListFromTensor(tensor=first_rows(buffer, length), element_shape=shape)
