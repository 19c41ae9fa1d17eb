"""`GradientTape.gradient`, which in eager is None on the inputs whose path does not use the source.

A graph gives zeros there. Walking back from the target finds the regions through which it depends on each source.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import MethodType, NoneType
from typing import Any, cast

import tensorflow as tf

from autocf.lowering.barriers import is_differentiable
from autocf.lowering.regions import is_symbolic
from autocf.objects.classes import is_variable
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.boundary.results import gradient_locations, is_optional_gradient
from autocf.overloads.table import FINDERS, overload
from autocf.staging.balancer.arms import inner_regions
from autocf.staging.balancer.identity import compared_tensors
from autocf.staging.registry import Predicate
from autocf.staging.trace import active, here
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.staged import Staged
from autocf.staging.values.union import choose, options_of, without
from autocf.tf_private import backprop, keras_calls, tracing

# A tensor is needed where all the regions of one of these sets have run. A region goes by the id of its graph.
Need = frozenset[frozenset[int]]
_ALWAYS: Need = frozenset([frozenset()])
_MOST_ALTERNATIVES = 64


class _Dependence:
    def __init__(self, predicates: Mapping[int, Predicate]) -> None:
        self.needs: dict[int, Need] = {}
        self._predicates = predicates
        self._other_arm: dict[int, int] = {}

    def add(self, tensor: tf.Tensor, need: Need) -> bool:
        """Says whether the tensor is now needed more often."""
        before = self.needs.get(id(tensor), frozenset())
        if need <= before or before == _ALWAYS:
            return False
        self.needs[id(tensor)] = self._simplified(before | need)
        return self.needs[id(tensor)] != before

    def _simplified(self, need: Need) -> Need:
        """Both arms of a branch together are no condition, and a set says nothing beside a smaller one."""
        if len(need) > _MOST_ALTERNATIVES:
            return _ALWAYS
        for regions in need:
            for arm in regions & self._other_arm.keys():
                rest = regions - {arm}
                if any(other <= rest | {self._other_arm[arm]} for other in need if self._other_arm[arm] in other):
                    return self._simplified(need - {regions} | {rest})
        return frozenset(regions for regions in need if not any(other < regions for other in need))

    def walk_back(self, graph: tf.Graph) -> None:
        for op in reversed(graph.get_operations()):
            needs = [self.needs.get(id(output)) for output in op.outputs]
            if not any(needs):
                continue
            regions = tracing.regions_of(op)
            if regions and all(id(region) in self._predicates for region in regions):
                (self._branch if len(regions) == 2 else self._loop)(op, regions, needs)
            elif backprop.has_gradient(op):
                for tensor in filter(_carries_gradient, backprop.real_inputs(op)):
                    self.add(tensor, frozenset().union(*filter(None, needs)))

    def _branch(self, op: tf.Operation, arms: Sequence[tf.Graph], needs: Sequence[Need | None]) -> None:
        for arm, other in (arms, arms[::-1]):
            self._other_arm[id(arm)] = id(other)
        for arm, other in (arms, arms[::-1]):
            for number, need in enumerate(needs):
                if need:
                    # What the other arm pads is read only where this one has run.
                    self.add(arm.outputs[number], need if number in other.autocf_padded else _within(need, arm))
            self.walk_back(arm)
            for inner, outer in zip(arm.inputs, op.inputs[1:], strict=True):
                self.add(outer, self.needs.get(id(inner), frozenset()))

    def _loop(self, op: tf.Operation, regions: Sequence[tf.Graph], needs: Sequence[Need | None]) -> None:
        (body,) = regions
        for need, first, last in zip(needs, op.inputs, body.outputs, strict=False):
            if need:
                self.add(first, need)
                self.add(last, _within(need, body))
        has_grown = True
        while has_grown:
            self.walk_back(body)
            carried = zip(body.inputs, body.outputs, strict=False)
            has_grown = any([self.add(last, self.needs.get(id(inner), frozenset())) for inner, last in carried])
        for inner, first in zip(body.inputs, op.inputs, strict=False):
            self.add(first, self.needs.get(id(inner), frozenset()))

    def predicate(self, need: Need) -> Predicate:
        registry = active().registry
        sets = sorted(sorted(regions) for regions in need)
        return registry.any(
            functools.reduce(registry.and_, map(self._predicates.__getitem__, each), True) for each in sets
        )


def _within(need: Need, region: tf.Graph) -> Need:
    return frozenset(regions | {id(region)} for regions in need)


def _carries_gradient(tensor: tf.Tensor) -> bool:
    return is_differentiable(tensor) or tensor.dtype in (tf.resource, tf.variant)


def _gradient(method: MethodType, target: object, sources: object, *args: object, **options: object) -> object:
    gradients = call_foreign(method, target, sources, *args, **options)
    graphs = [tracing.default_graph()]
    while graphs[-1] is not active().graph:
        graphs.append(graphs[-1].outer_graph)
    predicates = {id(region): active().resolve(flag) for graph in graphs for region, flag in inner_regions(graph)}
    unconnected = tf.UnconnectedGradients(options.get("unconnected_gradients", args[1] if args[1:] else "none"))
    if not predicates or unconnected is tf.UnconnectedGradients.ZERO or is_dynamic(sources):
        return gradients
    dependence = _Dependence(predicates)
    for tensor in filter(is_symbolic, tf.nest.flatten(target)):
        dependence.add(tensor, _ALWAYS)
    for graph in graphs:
        dependence.walk_back(graph)
        for outer, inner in graph.captures:
            dependence.add(outer, dependence.needs.get(id(inner), frozenset()))
    predicate, location = functools.cache(dependence.predicate), here()
    gradient_locations().add(location)

    def where_connected(source: object, gradient: object) -> object:
        parts = tf.distribute.get_strategy().experimental_local_results(keras_calls.tf_variable(source))
        keys = [id(part.handle if is_variable(part) else part) for part in parts]
        need = frozenset().union(*(dependence.needs[key] for key in keys if key in dependence.needs)) or _ALWAYS
        if gradient is None or (holds := active().registry.decide(predicate(need))) is True:
            return gradient
        return choose([(holds, gradient), (active().registry.not_(holds), None)], location)

    if any(isinstance(each, Staged) for each in tf.nest.flatten([target, sources, gradients])):
        return gradients
    return tf.nest.pack_sequence_as(
        sources, list(map(where_connected, tf.nest.flatten(sources), tf.nest.flatten(gradients)))
    )


def with_zeros(gradient: object) -> object:
    """A gradient that is None on some paths, as the graph has it there: as zeros."""
    return without(gradient, NoneType) if is_optional_gradient(gradient) else gradient


@overload(tf.clip_by_global_norm, splits=False)
def _clip_by_global_norm(t_list: object, *args: object, **kwargs: object) -> object:
    """Zeros add nothing to the norm, so one call serves all paths."""
    if not isinstance(t_list, (list, tuple)) or not any(map(is_optional_gradient, t_list)):
        return call_foreign(tf.clip_by_global_norm, t_list, *args, **kwargs)
    clipped, norm = call_foreign(tf.clip_by_global_norm, list(map(with_zeros, t_list)), *args, **kwargs)

    def optional(given: Any, made: object) -> object:
        options = ((test, None if option is None else made) for test, option in options_of(given))
        return choose(options, given.autocf_origin) if is_optional_gradient(given) else made

    return list(map(optional, t_list, clipped)), norm


@overload(tf.linalg.global_norm, splits=False)
def _global_norm(t_list: Any, name: str | None = None) -> object:
    return call_foreign(
        tf.linalg.global_norm, list(map(with_zeros, t_list)) if type(t_list) in (list, tuple) else t_list, name
    )


def _jacobian(method: MethodType, *args: object, **options: object) -> object:
    """TensorFlow cannot vectorise the optionals and lists of a region's gradient, so it must go row by row."""
    regions = (op for op in tracing.default_graph().get_operations() if op.type.endswith(("If", "While", "Call")))
    if len(args) < 5 and any(tensor.dtype == tf.variant for op in regions for tensor in (*op.inputs, *op.outputs)):
        options["experimental_use_pfor"] = False
    return call_foreign(method, *args, **options)


def _all_reduce(method: MethodType, reduce_op: object, value: object, options: object = None) -> object:
    """Replicas cannot meet in a branch, so one that has no gradient adds zeros."""
    dense = list(map(with_zeros, value)) if type(value) is list else with_zeros(value)
    return call_foreign(method, reduce_op, dense, options)


def _find(method: object) -> Callable[..., object] | None:
    function = getattr(method, "__func__", None)
    if function is tf.GradientTape.watch:
        # A tape watches a tensor under all its names.
        compared_tensors().append(here())
    if function is tf.distribute.ReplicaContext.all_reduce:
        return partial(_all_reduce, cast(MethodType, method))
    if function in (tf.GradientTape.jacobian, tf.GradientTape.batch_jacobian):
        return partial(_jacobian, cast(MethodType, method))
    return partial(_gradient, cast(MethodType, method)) if function is tf.GradientTape.gradient else None


FINDERS.append(_find)
