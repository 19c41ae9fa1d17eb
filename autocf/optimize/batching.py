"""Does for all iterations at once the work that depends only on a loop's element."""

from __future__ import annotations

import collections

import tensorflow as tf

from autocf.optimize import batch_rules
from autocf.optimize.branches import if_converted, is_plain_if
from autocf.optimize.folding import Answer
from autocf.optimize.indexing import known_row, offset_from
from autocf.program import Builder, Operation, Region, Value, operators, prune, rewrite, traits
from autocf.program.counting import Counted, counted
from autocf.program.traits import UNSAFE

# No tensor of the batch may have more elements than this; or, in a loop of unknown length, than a few times its input.
_MOST_ELEMENTS, _MOST_GROWTH = 1 << 22, 4
_EXACT_SUMS = tf.float32, tf.float64, tf.int32, tf.int64


def batched(builder: Builder, loop: Operation) -> Answer:
    """Batches products of the element before the loop, and replaces lists and sums of independent results."""
    if loop.kind != "While" or not (count := counted(loop)) or not count.exact or count.trips in (0, 1):
        return None
    batch = _Batch(builder, count, rewrite(loop.regions[1], _pure_branch))
    body = batch.body
    uses = collections.Counter([*body.outputs, *(value for step in body.operations for value in step.uses)])
    tested = {value for step in loop.regions[0].operations for value in step.uses} | {*loop.regions[0].outputs}
    finished = {}
    for position, (state, result) in enumerate(zip(body.inputs, body.outputs, strict=True)):
        if uses[state] == uses[result] == 1 and loop.regions[0].inputs[position] not in tested:
            if final := batch.final(loop.inputs[position], state, body.producers.get(result)):
                finished[position] = final
    body = prune(body.returning(body.inputs[i] if i in finished else x for i, x in enumerate(body.outputs)))
    rest = {*body.outputs, *(x for step in body.operations if step not in batch.steps for x in step.uses)}

    def looked_up(inner: Builder, step: Operation) -> Answer:
        if not step.outputs or step.outputs[0] not in batch.heavy or step.outputs[0] not in rest:
            return None
        position = inner.call(tf.subtract, count.index, count.start) if count.start else count.index
        return [known_row(inner, batch.all_of(step.outputs[0]), position, step.outputs[0])]

    lighter = rewrite(body, looked_up)
    if not finished and lighter is body:
        return None
    results = builder.add(loop.but(regions=[loop.regions[0], lighter]))
    return [finished.get(position, value) for position, value in enumerate(results)]


def _pure_branch(builder: Builder, operation: Operation) -> Answer:
    if not is_plain_if(operation) or traits(operation) & UNSAFE:
        return None
    if not all(x.is_static and x.dtype not in (tf.variant, tf.resource) for x in operation.outputs):
        return None
    inner = [step for region in operation.regions for step in region.operations]
    is_cheap = all(step.kind in batch_rules.RULES and step.kind not in operators.PRODUCTS for step in inner)
    return if_converted(builder, operation) if is_cheap else None


class _Batch:
    """The part of a loop's body that can be done for all iterations at once.

    Attributes:
        steps: its operations.
        heavy: their outputs that follow from a product, and so are worth batching even if the loop stays.
    """

    def __init__(self, builder: Builder, count: Counted, body: Region) -> None:
        self.builder, self.count, self.body = builder, count, body
        self.steps: set[Operation] = set()
        self.heavy: set[Value] = set()
        self._known, self._done = {count.index}, dict[Value, Value]()
        self._scope = Builder()
        self._scope.producers = body.producers
        largest = 1
        for step in body.operations:
            if traits(step) & UNSAFE or len(step.outputs) != 1 or (size := step.outputs[0].size) is None:
                continue
            varies = [value in body.producers or value in body.inputs for value in step.inputs]
            if not any(varies) or any(x not in self._known for x, v in zip(step.inputs, varies, strict=True) if v):
                continue
            if self._offset(step) is not None and not varies[0]:
                largest = max(largest, size)
            elif not batch_rules.applies(step, varies):
                continue
            elif size * count.trips > _MOST_ELEMENTS if count.trips else size > _MOST_GROWTH * largest:
                continue
            self.steps.add(step)
            self._known.update(step.outputs)
            if step.kind in operators.PRODUCTS or not self.heavy.isdisjoint(step.inputs):
                self.heavy.update(step.outputs)

    def _offset(self, step: Operation) -> int | None:
        is_element = "_in_range" in step.attributes and step.kind == "GatherV2"
        return offset_from(self._scope, step.inputs[1], self.count.index) if is_element else None

    def final(self, first: Value, state: Value, step: Operation | None) -> Value | None:
        """What the state is after the loop, if the step that changes it only collects what can be batched."""
        if not step or state not in step.inputs:
            return None
        if step.kind == "AddV2" and state.dtype in _EXACT_SUMS:
            term = step.inputs[step.inputs[0] is state]
            if term in self._known and term.shape == state.shape:
                return self.builder.call(_plus_sum, first, self.all_of(term))
        elif step.kind == "TensorListSetItem" and step.inputs[2] in self._known and self.count.start == 0:
            reserve = self.builder.source(first, "TensorListReserve")
            in_order = offset_from(self._scope, step.inputs[1], self.count.index) == 0
            if reserve and in_order and reserve.inputs[1] is self.count.limit:
                return self.builder.call(_as_list, self.all_of(step.inputs[2]), reserve.inputs[0])
        return None

    def all_of(self, value: Value) -> Value:
        """Its values in all iterations, stacked."""
        wanted, needed = {value}, []
        for step in reversed(self.body.operations):
            if step.outputs and step.outputs[0] in wanted and step.outputs[0] not in self._done:
                needed.append(step)
                wanted.update(step.inputs if self._offset(step) is None else ())
        start, limit = self.count.start, self.count.limit
        if self.count.index in wanted and self.count.index not in self._done:
            self._done[self.count.index] = self.builder.call(_indices, start, limit)
        for step in reversed(needed):
            if (offset := self._offset(step)) is not None:
                result = self.builder.call(_rows, step.inputs[0], start, limit, offset)
            else:
                inputs = [self._done.get(x, x) for x in step.inputs]
                result = batch_rules.apply(self.builder, step, inputs, [x in self._done for x in step.inputs])
            self._done[step.outputs[0]] = result
        return self._done[value]


def _indices(start: int, limit: tf.Tensor) -> tf.Tensor:
    return tf.range(start, tf.maximum(limit, start), dtype=limit.dtype)


def _rows(source: tf.Tensor, start: int, limit: tf.Tensor, offset: int) -> tf.Tensor:
    known = tf.get_static_value(limit)
    end = tf.maximum(limit, start) + offset if known is None else int(known) + offset
    return source[start + offset : end]


def _plus_sum(first: tf.Tensor, terms: tf.Tensor) -> tf.Tensor:
    return first + tf.reduce_sum(terms, 0)


def _as_list(rows: tf.Tensor, element_shape: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.TensorListFromTensor(tensor=rows, element_shape=element_shape)
