"""Carries the attributes that a library hangs on a tensor and reads later, as Keras does a mask."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import tensorflow as tf

from autocf.errors import Refusal
from autocf.staging.balancer.abstract import AbstractValue, Leaf
from autocf.staging.heap.snapshot import View
from autocf.staging.trace import Trace, local
from autocf.staging.values.staged import Poison
from autocf.staging.values.union import GuardedUnion

# For each such attribute, the refusal for a library that reads it where only some paths have it.
ANNOTATIONS: dict[str, tuple[Refusal, str]] = {}


class UndecidedAnnotation(Poison):
    """Stands for an annotation that differs by path, since a library would take the union for one that is there.

    Converted code of the same trace takes the union back out.
    """

    union: GuardedUnion
    trace: Trace | None = None


def unreadable(union: GuardedUnion, name: str, trace: Trace | None = None) -> UndecidedAnnotation:
    poison = UndecidedAnnotation(union.autocf_origin, (*ANNOTATIONS[name], union.autocf_origin))
    poison.union, poison.trace = union, trace
    return poison


def readable(annotation: object) -> object:
    is_ours = type(annotation) is UndecidedAnnotation and annotation.trace and annotation.trace is local.trace
    return cast(UndecidedAnnotation, annotation).union if is_ours else annotation


def annotations_of(tensor: object) -> tuple[Any, ...]:
    return tuple(readable(getattr(tensor, name, None)) for name in ANNOTATIONS)


def is_annotated(tensor: tf.Tensor) -> bool:
    return any(annotation is not None for annotation in annotations_of(tensor))


def is_undecided(value: object) -> bool:
    """Whether a tensor has an annotation on some paths only. A call of a library must then be split."""
    return isinstance(value, tf.Tensor) and GuardedUnion in map(type, annotations_of(value))


def with_annotations(tensor: tf.Tensor, values: Iterable[object]) -> tf.Tensor:
    tensor = tf.identity(tensor)
    for name, value in zip(ANNOTATIONS, values, strict=True):
        if value is not None:
            setattr(tensor, name, unreadable(value, name, local.trace) if type(value) is GuardedUnion else value)
    return tensor


@dataclass
class AbstractAnnotated(AbstractValue):
    tensor: AbstractValue
    values: AbstractValue

    def parts(self) -> Iterable[AbstractValue]:
        return self.tensor, self.values

    def flatten(self, value: object, view: View) -> list[Leaf]:
        return self.tensor.flatten(value, view) + self.values.flatten(annotations_of(value), view)

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> tf.Tensor:
        return with_annotations(self.tensor.build(leaves), self.values.build(leaves))

    def __str__(self) -> str:
        return f"{self.tensor} with Keras marks"
