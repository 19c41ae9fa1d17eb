"""Applies the user's hints, and AutoGraph's loop options, to one statement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from autocf.errors.staging import WRONG_HINT
from autocf.lowering.regions import is_symbolic
from autocf.objects.protocol import held_by
from autocf.signals import Hint, Signal, Statements
from autocf.staging.checks import insist
from autocf.staging.control.blocks import run_through
from autocf.staging.control.functions import open_calls
from autocf.staging.control.graph_loop import Cut, loop_statements, open_loops
from autocf.staging.trace import TraceLocal, here, refusal
from autocf.staging.values.staged import Poison
from autocf.staging.values.weak import Weak, is_number, kind_of, tensor_of
from autocf.tf_private import tracing
from autocf.types import WEAK_DTYPES

NO_HINT = Hint()
# A hint that waits for its statement, and the number of calls in progress when it was given.
_waiting: TraceLocal[list[tuple[Hint, int] | None]] = TraceLocal(lambda: [None])


def hinted(hint: Hint, body: Statements) -> Signal:
    outer, _waiting()[0] = _waiting()[0], (hint, len(open_calls()))
    try:
        return body()
    finally:
        _waiting()[0] = outer


def take() -> Hint:
    """The hint that waits for this statement. Those in the functions that it calls do not get it."""
    waiting = _waiting()[0]
    if waiting is None or waiting[1] != len(open_calls()):
        return NO_HINT
    _waiting()[0] = None
    return waiting[0]


class Variables:
    """The variables of a statement that its hint names."""

    def __init__(self, hint: Hint, functions: Sequence[Any]) -> None:
        self.hint, self.location = hint, here()
        own = (f for f in functions if hint is not NO_HINT and getattr(f, "__closure__", None))
        self.cells = {name: cell for f in own for name, cell in zip(f.__code__.co_freevars, f.__closure__, strict=True)}
        for name in (*hint.carry, *hint.leave_out, *hint.shapes):
            if name not in self.cells:
                raise refusal(WRONG_HINT, f"the hint names `{name}`, which this statement does not use")

    def _values(self, names: Iterable[str]) -> Iterator[tuple[str, object]]:
        return ((name, value) for name in names for value in held_by(self.cells[name]))

    def before(self) -> None:
        for name, value in self._values(self.hint.carry):
            if is_number(value) and type(value) is not Weak:
                # Behind an operation that tracing does not see through.
                tensor = tf.raw_ops.Snapshot(input=tensor_of(value, WEAK_DTYPES[kind_of(value)]))
                self.cells[name].cell_contents = Weak(tensor, kind_of(value))
        self.check_shapes()

    def around(self, body: Callable[..., object] | None) -> Callable[..., object]:
        """The body, ending as the hint says."""

        def hinted_body(*arguments: object) -> object:
            before = dict(self._values(self.hint.leave_out))
            try:
                signal = run_through(body, *arguments)
            finally:
                for name, value in self._values(self.hint.leave_out):
                    if before.get(name, before) is not value:
                        self.cells[name].cell_contents = self._left_out(name)
            self.check_shapes()
            return signal

        return hinted_body

    def _left_out(self, name: str) -> Poison:
        marker = Poison(
            self.location, (WRONG_HINT, f"this reads `{name}`, which the hint for {self.location} left out")
        )
        return vars(self).setdefault(f"left out {name}", marker)  # type: ignore[no-any-return]

    def check_shapes(self) -> None:
        named: dict[str, Any] = {}
        for name, value in self._values(self.hint.shapes):
            if (sizes := self.hint.shapes[name]) is None or not isinstance(value, tf.Tensor):
                continue
            shape = tf.TensorShape([size if isinstance(size, int) else None for size in sizes])
            if not shape.is_compatible_with(value.shape):
                raise refusal(WRONG_HINT, f"the hint gives `{name}` the shape {list(sizes)}, but it has {value.shape}")
            if not value.shape.is_subtype_of(shape):
                value = self.cells[name].cell_contents = tf.ensure_shape(value, shape)
            for axis, label in enumerate(sizes):
                if isinstance(label, str):
                    size = tf.shape(value)[axis] if value.shape[axis] is None else value.shape[axis]
                    self._require_equal(named.setdefault(label, size), size, label)

    def _require_equal(self, first: object, other: object, label: str) -> None:
        cause = f"the sizes that the hint names {label!r} differ"
        if isinstance(first, int) and isinstance(other, int) and first != other:
            raise refusal(WRONG_HINT, f"{cause}: {first} and {other}")
        if first is not other and (tf.is_tensor(first) or tf.is_tensor(other)):
            insist(tf.equal(first, other), cause)


def set_loop_options(**options: Any) -> None:
    """AutoGraph's directive, which stands first in the loop's body. Shapes need no invariants here."""
    if (
        not open_loops()
        or open_loops()[-1].depth != len(open_calls())
        or open_loops()[-1].nesting != len(loop_statements())
    ):
        return
    loop = open_loops()[-1]
    loop.parallel_iterations = options.get("parallel_iterations", loop.parallel_iterations)
    if (most := options.get("maximum_iterations")) is not None and not loop.is_cut:
        if is_symbolic(most := getattr(most, "tensor", most)) and most.graph is tracing.default_graph():
            raise refusal(WRONG_HINT, "`maximum_iterations` is computed inside its loop")
        raise Cut(most)
