"""The base of the values that stand for what only the run will know, and poison: a value that must not be used."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn, TypeGuard, TypeVar, cast

import tensorflow as tf

from autocf.errors import Location, Refusal
from autocf.errors.staging import NEEDS_VALUE, OUTLIVES_CALL, SHARED_OBJECT
from autocf.lowering.regions import is_symbolic
from autocf.objects.protocol import LEAF, read, register, write
from autocf.staging.trace import here, local, refusal
from autocf.tf_private import structures

ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul".split()
COMPARISONS = "eq ne lt le gt ge".split()
UNARY = "neg pos abs invert".split()
# The only key of a dict whose keys only the run knows. Its value is a `Table`.
ENTRIES = object()
_SIZES = (list.__len__, deque.__len__, dict.__len__)
_Class = TypeVar("_Class", bound="type[Staged]")
_Staged = TypeVar("_Staged", bound="Staged")


class Staged:
    """Base of the values that stand for what only the run will know. Python cannot read them, and is told so."""

    __slots__ = ()
    __array_ufunc__ = None

    def __new__(cls: type[_Staged], *args: object, **kwargs: object) -> _Staged:
        if trace := local.trace:
            trace.staged_values_made += 1
        return object.__new__(cls)

    def describe(self) -> str:
        raise NotImplementedError

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise refusal(NEEDS_VALUE, f"Python needs the value of {self.describe()}, which only the run will know")

    __bool__ = __index__ = __int__ = __float__ = __complex__ = __hash__ = __array__ = _refuse
    __format__ = __str__ = __reduce_ex__ = _refuse

    def __repr__(self) -> str:
        return f"<{self.describe()}>"

    def __copy__(self) -> object:
        return self

    def __deepcopy__(self, memo: dict[int, object]) -> object:
        return self


def refusing_operators(kind: _Class) -> _Class:
    """Python would raise a `TypeError` for a missing operator, which a handler could take for eager's own error."""
    protocols = "len iter reversed contains getitem setitem delitem enter exit round".split()
    conversions = "bool index int float array format str".split()
    for name in (*ARITHMETIC, *(f"r{name}" for name in ARITHMETIC), *COMPARISONS, *UNARY, *protocols, *conversions):
        setattr(kind, f"__{name}__", kind._refuse)
    return kind


def install(kind: type[Staged], **members: object) -> None:
    """For operators and methods that are written in terms of control flow, which is above the values."""
    for name, member in members.items():
        setattr(kind, name, member)


@refusing_operators
class Poison(Staged):
    """Takes the place of a value that no graph can give. Any use of it is refused, for `reason`."""

    __slots__ = ("written", "reason")

    def __init__(
        self, written: Location | None, reason: tuple[Refusal, str] | tuple[Refusal, str, Location | None] | None = None
    ) -> None:
        self.written, self.reason = written, reason

    def describe(self) -> str:
        return f"a value that an earlier call set under a tensor at {self.written}"

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        cause = f"this reads state from before the call, which the call also changes at {self.written}"
        raise refusal(*self.reason or (OUTLIVES_CALL, cause))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith(("_", "autocf_", "is_tensor_like")):
            raise AttributeError(name)
        self._refuse()


class EarlierItems(Poison):
    """The first item of a list, which stands for all that the list held before the call."""

    __slots__ = ()


class Forward(Poison):
    """The only item of a list or dict that has moved into the graph. `target` stands for that container now."""

    __slots__ = ("target",)

    def __init__(self, target: object) -> None:
        super().__init__(here(), (SHARED_OBJECT, f"this reads a container that was stored in the graph at {here()}"))
        self.target = target


def forwarded(value: Any) -> object:
    if issubclass(type(value), (list, deque, dict)) and type(value).__len__ in _SIZES and len(value) == 1:
        first = dict.get(value, ENTRIES) if isinstance(value, dict) else value[0]
        return first.target if type(first) is Forward else value
    return value


def untracked(table: Any) -> Any:
    """The dict inside the proxy that a `tf.Module` makes of one. Any other value is given back."""
    return table.__wrapped__ if type(table) is structures.TrackedDict else table


class TensorBacked(Staged):
    """A string or a NumPy value whose contents are one tensor."""

    __slots__ = ()
    tensor: tf.Tensor

    def eager_class(self) -> type:
        raise NotImplementedError

    def reader(self) -> Callable[[tf.Tensor], object]:
        """Gives a function that makes eager's value of the tensor, after the run."""
        raise NotImplementedError


class Reference:
    """Base of the objects that stand for a row of an arena. Several may stand for the same row."""

    autocf_is_own = True
    autocf_arena: Any
    autocf_row: Any


def is_reference(value: object) -> TypeGuard[Reference]:
    return issubclass(type(value), Reference)


def loaded(value: Any) -> Any:
    """A copy of the list, dict or set that a reference stands for. Other values are given back."""
    value = forwarded(value)
    return cast(Any, value).autocf_load() if is_reference(value) and isinstance(value, Staged) else value


def is_staged(value: object) -> bool:
    """Whether it, or an item of it at any depth, depends on a tensor."""
    if isinstance(value, (list, tuple, dict)):
        return any(map(is_staged, value.values() if isinstance(value, dict) else value))
    return issubclass(type(value), (Staged, Reference)) or is_symbolic(value)


register(LEAF, Staged)
tf.register_tensor_conversion_function(Poison, Poison._refuse)


def poison_contents(container: object, poison: Poison) -> None:
    contents = read(container)
    if isinstance(container, dict):
        write(container, {ENTRIES: poison})
    else:
        write(container, dict.fromkeys(contents, poison) if type(contents) is dict else (poison,))
