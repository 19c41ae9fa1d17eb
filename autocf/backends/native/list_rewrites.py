"""Rewrites of the ways in which staging builds lists, where those would cost native code a copy or a long compile."""

from __future__ import annotations

import collections

import tensorflow as tf

from autocf.backends.native.indices import SMALL
from autocf.backends.native.values import TYPES
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Region, Value, constant, rewrite
from autocf.program.aliasing import grows
from autocf.program.ir import branching


def with_list_literals(body: Region) -> Region:
    """Makes a list of one tensor where staging fills it item by item, as thousands of writes take long to compile."""

    def literal(builder: Builder, last: Operation) -> Answer:
        if last.kind != "TensorListSetItem" or not (found := builder.notes.get(last.inputs[0], _start(builder, last))):
            return None
        (reserve, items), (_, index, item) = found, last.inputs
        if index.shape != () or not index.is_all(len(items)) or not item.is_static or item.dtype not in TYPES:
            return None
        # The note moves on to the new version of the list, so that no other write extends the same items.
        builder.notes[last.inputs[0]] = None
        items.append(item)
        if not reserve.inputs[1].is_all(len(items)):
            builder.notes[last.outputs[0]] = found
            return None
        if len(items) <= SMALL or len({x.shape for x in items}) > 1:
            return None
        if all(x.constant is not None for x in items):
            rows = constant([x.constant for x in items], item.dtype)
        else:
            rows = builder.call(_repeated, item, len(items)) if len(set(items)) == 1 else builder.call(_stacked, *items)
        return [builder.call(_as_list, rows, reserve.inputs[0])]

    return rewrite(body, literal)


def _start(builder: Builder, write: Operation) -> tuple[Operation, list[Value]] | None:
    reserve = builder.source(write.inputs[0], "TensorListReserve")
    return (reserve, []) if reserve else None


def _repeated(item: tf.Tensor, count: int) -> tf.Tensor:
    return tf.broadcast_to(item, [count, *item.shape])


def _stacked(*items: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.Pack(values=items)


def _as_list(rows: tf.Tensor, element_shape: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.TensorListFromTensor(tensor=rows, element_shape=element_shape)


def with_forwarded_appends(body: Region) -> Region:
    """Answers a read after an append from the item or from the old list, if the longer list is only read.

    The old list is then still in use, so making the longer one would copy it.
    """
    readers: dict[Value, list[Operation | None]] = collections.defaultdict(list)
    for step in (None, *body.walk()):
        for value in (*step.inputs, *(x for inner in step.regions for x in inner.outputs)) if step else body.outputs:
            readers[value].append(step)
    only_read: set[Operation | None] = set()
    for step in reversed(list(body.walk())):
        if grows(step) and (step.inputs[2].size or SMALL + 1) <= SMALL and step.inputs[2].dtype in TYPES:
            if all(x in only_read or (x and x.kind == "TensorListGetItem") for x in readers[step.outputs[0]]):
                only_read.add(step)
    # Rewriting keeps the outputs of an operation whose input types stay the same.
    forwarded = {step.outputs[0] for step in only_read if step}

    def forward(builder: Builder, step: Operation) -> Answer:
        if step.outputs and step.outputs[0] in forwarded:
            builder.call_all(_require_index, step.inputs[1])
        elif step.kind == "TensorListGetItem" and step.inputs[0] in forwarded:
            return [_read(builder, step, forwarded)]
        return None

    return rewrite(body, forward) if forwarded else body


def _read(builder: Builder, read: Operation, forwarded: set[Value]) -> Value:
    items, index, shape = read.inputs
    if items not in forwarded:
        return builder.add(read.but(outputs=[read.outputs[0].like()]))[0]
    old, written, item = builder.producers[items].inputs
    is_in_gap = builder.call(_is_between, index, _length(builder, old, forwarded), written)
    chosen = builder.call(tf.where, is_in_gap, builder.call(tf.zeros_like, item), item)
    earlier = Builder(builder)
    found = _read(earlier, read.but(inputs=[old, index, shape]), forwarded)
    is_new = builder.call(tf.logical_or, is_in_gap, builder.call(tf.equal, index, written))
    return builder.add(branching("If", is_new, [Region((), (), (chosen,)), earlier.region((), [found])]))[0]


def _length(builder: Builder, items: Value, forwarded: set[Value]) -> Value:
    if items not in forwarded:
        return builder.call(_list_length, items)
    old, written, _ = builder.producers[items].inputs
    return builder.call(tf.maximum, _length(builder, old, forwarded), builder.call(tf.add, written, 1))


def _list_length(items: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.TensorListLength(input_handle=items)


def _is_between(index: tf.Tensor, low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
    return (index >= low) & (index < high)


def _require_index(index: tf.Tensor) -> tf.Operation:
    return tf.raw_ops.Assert(condition=index >= 0, data=["Trying to modify element", index])
