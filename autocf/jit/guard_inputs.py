"""The part of a guard that fetches the graph's inputs, and checks which of the call's objects are one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from autocf.jit.comparing import overlap
from autocf.jit.guard_code import Guard, GuardCode
from autocf.jit.library_options import LibraryOptions
from autocf.jit.origins import ARGS, Origin
from autocf.jit.promotion import AppendedList, ArrayInput, DictInput, TensorInput
from autocf.jit.substitution import Promoted, Site
from autocf.tf_private import structures
from autocf.tf_private.execution import EagerTensor
from autocf.tf_private.functions import tensor_type


class InputWriter(GuardCode):
    def __init__(self, promoted: Mapping[Site, Promoted]) -> None:
        super().__init__()
        # The values that could be promoted, if they turn out to change.
        self.watched: dict[Origin, object] = {}
        self._promoted = promoted
        # For each object that has been checked, by its id, the variable that holds this call's counterpart.
        self._variables: dict[int, str] = {}
        self._distinct: dict[type, list[str]] = {}
        self._arrays: list[tuple[str, np.ndarray]] = []
        self._fed: dict[Site, str] = {}
        self._library: LibraryOptions | None = None

    def name_of(self, value: object) -> str:
        """An expression for this call's counterpart of an object."""
        return self._variables.get(id(value)) or self.constant(value)

    def _input(self, site: Site, name: str) -> None:
        origin, promotion, value, stand_in, _ = self._promoted[site]
        self.watched[origin], self._fed[site], self._variables[id(stand_in)] = value, name, name
        if type(promotion) is TensorInput and promotion.spec.shape.is_fully_defined() and not promotion.annotations:
            # The usual case, spelled out. `hasattr` on a tensor costs more than all the rest.
            unmarked = f" and not {name}.__dict__"
            typed = f"type({name}) is {self.constant(EagerTensor)}"
            typed += f" and {self.constant(tensor_type)}({name}) == {tensor_type(value)}"
            self.require(
                f"{typed}{unmarked} or {self.constant(promotion.accepts)}({name})", origin, f"is {promotion}", False
            )
        else:
            self.require(f"{self.constant(promotion.accepts)}({name})", origin, f"is {promotion}", False)
        if isinstance(promotion, ArrayInput):
            self._arrays.append((name, cast(np.ndarray, value)))
        elif isinstance(promotion, (AppendedList, DictInput)):
            self._distinct.setdefault(type(value), []).append(name)

    def missed_inputs(self) -> list[Promoted]:
        """The promoted values that the traced code does not name."""
        return [each for site, each in self._promoted.items() if site not in self._fed]

    def same_tensors(self) -> None:
        """Which of the inputs are one tensor."""
        pairs = [
            (name, self._promoted[site].value)
            for site, name in self._fed.items()
            if type(self._promoted[site].value) is EagerTensor
        ]
        found = f"{self.constant(_repeats)}([{', '.join(name for name, _ in pairs)}])"
        self.require(f"{found} == {_repeats([value for _, value in pairs])}", ARGS, "repeat the same tensors")

    def separate_arrays(self) -> bool:
        """A write to one array would miss an input that shares its memory. Says whether none does now."""
        names, arrays = zip(*self._arrays, strict=True) if self._arrays else ((), ())
        self.require(f"not {self.constant(overlap)}({', '.join(names)})", (), "no two arrays share memory")
        return not overlap(*arrays)

    def distinct(self) -> None:
        """Objects that were two are still two, or a write to one would show in the other."""
        for kind, names in self._distinct.items():
            # `tf_keras` has each tracked list among its layers, whoever else names it.
            if self._library and issubclass(kind, list) and kind is not structures.TrackedList:
                shared = f"{self.constant(self._library.holds_any)}({', '.join(names)})"
                self.require(f"not {shared}", (), "no list is also a library's")
            if len(names) > 1:
                self.require(
                    f"len({{{', '.join(f'id({name})' for name in names)}}}) == {len(names)}",
                    (),
                    "no two objects are one",
                )
        self._distinct.clear()

    def finish(self, references: Sequence[object] = ()) -> Guard:
        self.distinct()
        inputs = []
        for site, each in self._promoted.items():
            if site not in self._fed:
                inputs += [self.constant(tensor) for tensor in each.promotion.feed(each.value)]
            elif type(each.promotion) is TensorInput and not each.promotion.annotations:
                inputs.append(self._fed[site])
            else:
                inputs.append(f"*{self.constant(each.promotion.feed)}({self._fed[site]})")
        return self.compiled(inputs, map(self.name_of, references))


def _repeats(values: Sequence[object]) -> list[int]:
    first: dict[int, int] = {}
    return [first.setdefault(id(value), number) for number, value in enumerate(values)]
