"""Carries the mask and logits that Keras hangs on a tensor and reads in later layers and losses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from autocf.errors.staging import KERAS_MARK
from autocf.staging.balancer.forms import Form, Leaf
from autocf.staging.journal.snapshot import View
from autocf.staging.trace import Trace, local
from autocf.staging.values.choice import Choice, Stale

NAMES = ("_keras_mask", "_keras_logits")


class Unreadable(Stale):
    """Stands for a mark that differs by path, since Keras would take a choice for a mark that is there.

    Converted code of the same trace takes the choice back out.
    """

    choice: Choice
    trace: Trace | None = None


def unreadable(choice: Choice, what: str, trace: Trace | None = None) -> Unreadable:
    cause = f"Keras reads the {what} of a tensor that has one on only some paths from here"
    mark = Unreadable(choice.autocf_origin, (KERAS_MARK, cause, choice.autocf_origin))
    mark.choice, mark.trace = choice, trace
    return mark


def shown(mark: Any) -> Any:
    return mark.choice if type(mark) is Unreadable and mark.trace and mark.trace is local.trace else mark


def of(tensor: Any) -> tuple[Any, ...]:
    return tuple(shown(getattr(tensor, name, None)) for name in NAMES)


def has_marks(tensor: tf.Tensor) -> bool:
    return any(mark is not None for mark in of(tensor))


def is_undecided(value: Any) -> bool:
    """Whether a tensor has a mark on some paths only. A call of a library must then be split."""
    return isinstance(value, tf.Tensor) and any(type(mark) is Choice for mark in of(value))


def marked(tensor: tf.Tensor, marks: Iterable[Any]) -> tf.Tensor:
    tensor = tf.identity(tensor)
    for name, mark in zip(NAMES, marks, strict=True):
        if mark is not None:
            setattr(
                tensor,
                name,
                unreadable(mark, name.removeprefix("_keras_"), local.trace) if type(mark) is Choice else mark,
            )
    return tensor


@dataclass
class MarkedForm(Form):
    tensor: Form
    marks: Form

    def parts(self) -> Iterable[Form]:
        return self.tensor, self.marks

    def flatten(self, value: Any, view: View) -> list[Leaf]:
        return self.tensor.flatten(value, view) + self.marks.flatten(of(value), view)

    def build(self, leaves: Iterator[Leaf], frozen: bool = False) -> Any:
        return marked(self.tensor.build(leaves), self.marks.build(leaves))

    def __str__(self) -> str:
        return f"{self.tensor} with Keras marks"
