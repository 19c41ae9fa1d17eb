"""An outcome is all that a traced region did: for each kind of completion, when, with what, and what was written."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from autocf.lowering.regions import is_symbolic
from autocf.objects.protocol import maker_of, parts_of, read, values_in, walk
from autocf.staging.balancer.annotated import annotations_of
from autocf.staging.heap.frozen import put_back
from autocf.staging.heap.reach import Places
from autocf.staging.registry import Fact, Predicate
from autocf.staging.values.dynamic_list import DynamicList
from autocf.staging.values.mixed import where_number
from autocf.staging.values.union import GuardedUnion
from autocf.staging.values.weak import Weak


class Completion(enum.Enum):
    """The completion kinds besides `break` and `continue`. A loop or a function may add private ones."""

    FALL = "falls through"
    RETURN = "returns"
    RAISE = "raises"


FALL, RETURN, RAISE = Completion


class Path(NamedTuple):
    """`writes` lie over the objects as they are now, and mean nothing where `taken` does not hold."""

    taken: Predicate
    writes: Places
    payload: Any = None
    facts: Sequence[Fact] = ()

    def apply(self) -> None:
        for container, contents in self.writes.values():
            put_back(container, contents)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        before = Path(True, {key: (place, read(place)) for key, (place, _) in self.writes.items()})
        self.apply()
        yield
        before.apply()

    def tensors(self) -> Iterator[tf.Tensor]:
        written = (value for _, contents in self.writes.values() for value in values_in(contents))
        return filter(is_symbolic, walk([self.taken, self.payload, *written], _operands))


# Exactly one of the paths is taken.
Outcome = dict[Hashable, Path]


def certain(completion: Hashable, payload: object = None) -> Outcome:
    return {completion: Path(True, {}, payload)}


def _operands(value: object) -> Iterable[object]:
    """What an immutable value is computed from, down to its tensors."""
    if is_symbolic(value):
        return where_number(value), *annotations_of(value)
    if type(value) is Weak:
        return (value.tensor,)
    if type(value) is GuardedUnion:
        return value.autocf_options
    if type(value) is DynamicList:
        return value.start, value.stop, *value.buffers
    return maker.parts(value) if (maker := maker_of(value)) else parts_of(value)
