"""The table of the operations that have code of their own. Every other one calls its TensorFlow kernel."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from autocf.backends.native.assembler import Code, Condition, Index
from autocf.backends.native.emitter import Emitter
from autocf.backends.native.indices import as_index
from autocf.backends.native.values import TYPES, Array, Held, Registers, Tensor
from autocf.program import Operation, Region, Value
from autocf.program.aliasing import AliasSets

# With more elements than this, TensorFlow's threaded kernels can beat one thread.
THREADED = 1 << 18


class Context(Emitter, abc.ABC):
    """What a rule may ask of the code generator.

    Attributes:
        entry: a bookmark at the start of the function.
    """

    def __init__(self, code: Code, body: Region) -> None:
        super().__init__(code)
        self.type_of, self.entry = AliasSets(body).type_of, code.bookmark()
        updates = (step for step in body.walk() if step.kind.startswith(("TensorScatter", "TensorStridedSlice")))
        self._updated = {(step.outputs[0].dtype, step.outputs[0].shape) for step in updates}

    @abc.abstractmethod
    def held(self, value: Value) -> Held:
        """The value, borrowed."""

    @abc.abstractmethod
    def take(self, value: Value) -> Held:
        """The value as a temporary, which is the only reference if nothing will read the value again."""

    @abc.abstractmethod
    def may_be_unread(self, write: Operation) -> bool:
        """Whether the list that this writes may have no block, which it then need not write."""

    @abc.abstractmethod
    def decline_unless(self, holds: Condition) -> None:
        """Leaves the operation to its kernel unless it holds. This must come before the rule has any temporary."""

    @abc.abstractmethod
    def call_kernel(self, operation: Operation) -> list[Held]:
        """Runs TensorFlow's kernel."""

    @abc.abstractmethod
    def call_function(self, callee: Region, arguments: Sequence[Value]) -> list[Held]:
        """Gives temporaries. The callee takes over the arguments that nothing will read again."""

    def may_view(self, value: Value) -> bool:
        """Whether a part may share the value's memory. A view that outlived an update would force a whole copy."""
        return (value.dtype, value.shape) not in self._updated


# Takes the context, the operation and its inputs. Gives the output, or a sequence of them.
Emit = Callable[..., Held | Sequence[Held]]
_Emit = TypeVar("_Emit", bound=Emit)


@dataclass(frozen=True)
class Rule:
    """How to compile one kind of operation.

    Attributes:
        takes: whether it can compile this operation, whose tensors all have a known rank and a native dtype.
        gives_formula: whether its result may stay a `Formula`. It then makes no temporary, and never declines.
        reads_once: whether it reads each element of this input once, so that the input may be a `Formula`.
        updates: it may change an input in place.
        any_type: it also works on lists and on boxed tensors.
    """

    emit: Emit
    takes: Callable[[Operation], object]
    gives_formula: Callable[[Operation], bool]
    reads_once: Callable[[Operation, Value], bool]
    updates: bool
    any_type: bool

    def apply(self, context: Context, operation: Operation) -> Sequence[Held]:
        inputs = () if self.any_type else map(context.held, operation.inputs)
        results = self.emit(context, operation, *inputs)
        return results if isinstance(results, Sequence) else [results]


RULES: dict[str, Rule] = {}


def always(*_: object) -> bool:
    return True


def never(*_: object) -> bool:
    return False


def rule(
    *kinds: str,
    takes: Callable[[Operation], object] = always,
    gives_formula: Callable[[Operation], bool] = never,
    reads_once: Callable[[Operation, Value], bool] = never,
    updates: bool = False,
    any_type: bool = False,
) -> Callable[[_Emit], _Emit]:
    def register(emit: _Emit) -> _Emit:
        RULES.update(dict.fromkeys(kinds, Rule(emit, takes, gives_formula, reads_once, updates, any_type)))
        return emit

    return register


def is_native(value: Value) -> bool:
    return value.dtype in TYPES and value.shape is not None


def rank_of(value: Value) -> int:
    return len(value.shape or ())


def is_light(operation: Operation) -> bool:
    """Whether none of its tensors is known to be large enough for threads."""
    return all((value.size or 0) <= THREADED for value in (*operation.inputs, *operation.outputs))


def axis_in(value: Value, rank: int) -> int | None:
    """The axis that a constant names, counted from the front; None if it is no constant or no axis."""
    if value.constant is None or value.constant.size != 1 or not -rank <= value.constant.item() < rank:
        return None
    return int(value.constant.item()) % rank


def integers(vector: Tensor) -> list[Index]:
    """The elements of a scalar, or of a vector of static length."""
    assert isinstance(vector, (Registers, Array))
    if isinstance(vector, Registers):
        return [as_index(item) for item in vector.items]
    (length,) = vector.dims
    assert isinstance(length, int)
    return [as_index(vector.at([position])) for position in range(length)]
