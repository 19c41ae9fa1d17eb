"""What a type checker knows of a function under `autocf.function`."""

from __future__ import annotations

from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

Parameters = ParamSpec("Parameters")
Rest = ParamSpec("Rest")
Result = TypeVar("Result", covariant=True)


class Staged(Protocol[Parameters, Result]):
    """It keeps the function's signature, also as a method, and has the attributes of a `tf.function`."""

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result: ...
    def __getattr__(self, name: str) -> Any: ...
    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Staged[Parameters, Result]: ...
    @overload
    def __get__(
        self: Staged[Concatenate[Any, Rest], Result], instance: object, owner: type | None = None
    ) -> Staged[Rest, Result]: ...
