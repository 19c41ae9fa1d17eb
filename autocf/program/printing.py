"""A program as text, and the names that its values get there and in code."""

from __future__ import annotations

import collections
import keyword
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from autocf.program.aliasing import AliasSets
from autocf.program.ir import Operation, Region, Value, decode
from autocf.tf_private import execution

_REGION_NAMES = {"If": ("then", "else"), "While": ("test", "body"), "Compiled": ("xla", "executor"), "Xla": ("xla",)}


class Names:
    """Gives each value an identifier of its own."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.of: dict[Value, str] = {}
        self._taken = set(taken)
        self._counts: collections.Counter[str] = collections.Counter()

    def fresh(self, hint: str) -> str:
        name = stem = re.sub(r"\W", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"V\d$", "", hint))).lower()
        while name in self._taken or keyword.iskeyword(name):
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name

    def define(self, values: Sequence[Value], hint: str) -> list[str]:
        self.of.update((value, self.fresh(hint)) for value in values)
        return [self.of[value] for value in values]

    def define_parameters(self, values: Sequence[Value], parameters: Mapping[str, object]) -> dict[str, list[Value]]:
        """Names the inputs after their keywords, and says which belong to each."""
        self._taken.update(parameters)
        rest, groups = list(values), {}
        for name, specs in parameters.items():
            count = len(tf.nest.flatten(specs, expand_composites=True))
            groups[name], rest = rest[:count], rest[count:]
            if isinstance(specs, tf.TensorSpec):
                self.of[groups[name][0]] = name
            else:
                self.define(groups[name], name)
        self.define(rest, "input")
        return groups


class _TypedNames(Names):
    def __init__(self, body: Region) -> None:
        super().__init__()
        self._alias_sets = AliasSets(body)

    def typed(self, values: Sequence[Value]) -> str:
        return ", ".join(f"{self.of[value]}: {self._alias_sets.type_of(value)}" for value in values)


def implied_attributes(kind: str) -> set[str]:
    """Those that follow from the inputs."""
    return {name for x in execution.op_def(kind).input_arg for name in (x.type_attr, x.number_attr, x.type_list_attr)}


def stated_attributes(operation: Operation) -> dict[str, object]:
    """Those that follow neither from the inputs nor from a default, as Python values."""
    if operation.regions:
        return {}
    definition, implied = execution.op_def(operation.kind), implied_attributes(operation.kind)
    return {
        attribute.name: decode(value)
        for attribute in definition.attr
        if attribute.name not in implied and (value := operation.attributes.get(attribute.name)) is not None
        if not attribute.HasField("default_value") or value != attribute.default_value
    }


def listing(name: str, body: Region, parameters: Mapping[str, object], constants: Sequence[Value]) -> str:
    names = _TypedNames(body)
    names.define_parameters(body.inputs, parameters)
    lines = [f"program {name}({names.typed(body.inputs)}):"]
    for value in constants:
        names.of[value] = names.fresh("c")
        text = " ".join(np.array2string(value.array, separator=", ", threshold=8).split())
        lines.append(f"  {names.typed([value])} = {text}")
    return "\n".join([*lines, *_lines(body, names, "  ", "return")])


def _lines(region: Region, names: _TypedNames, indent: str, ending: str) -> Iterator[str]:
    for operation in region.operations:
        arguments = [names.of[value] for value in operation.inputs]
        arguments += [f"{key}={_brief(value)}" for key, value in stated_attributes(operation).items()]
        names.define(operation.outputs, operation.kind)
        targets = f"{names.typed(operation.outputs)} = " if operation.outputs else ""
        yield f"{indent}{targets}{operation.kind}({', '.join(arguments)})"
        labels = _REGION_NAMES.get(operation.kind) or [f"case {i}" for i in range(len(operation.regions))]
        for label, inner in zip(labels, operation.regions, strict=False):
            names.define(inner.inputs, "state")
            yield f"{indent}  {label}({names.typed(inner.inputs)}):" if inner.inputs else f"{indent}  {label}:"
            yield from _lines(inner, names, indent + "    ", "yield")
    yield f"{indent}{ending} {', '.join(names.of[value] for value in region.outputs)}".rstrip()


def _brief(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]"
    return getattr(value, "name", None) or repr(value)
