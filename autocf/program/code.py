"""A program as Python that needs only TensorFlow. Every piece of the user's text goes in through `repr`."""

from __future__ import annotations

import builtins
import inspect
import keyword
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from autocf.errors.program import NO_CODE
from autocf.program.building import count_of
from autocf.program.ir import Operation, Region, Value
from autocf.program.printing import Names, implied_attributes, stated_attributes
from autocf.tf_private import execution

# Operations that read better in another form, when none of their attributes is set.
_FORMS = {
    **{"AddV2": "{} + {}", "Sub": "{} - {}", "Mul": "{} * {}", "FloorDiv": "{} // {}", "FloorMod": "{} % {}"},
    **{"Less": "{} < {}", "LessEqual": "{} <= {}", "Greater": "{} > {}", "GreaterEqual": "{} >= {}", "Neg": "-{}"},
    **{"LogicalAnd": "{} & {}", "LogicalOr": "{} | {}", "LogicalNot": "~{}", "MatMul": "{} @ {}"},
    **{"Equal": "tf.equal({}, {})", "NotEqual": "tf.not_equal({}, {})", "RealDiv": "tf.realdiv({}, {})"},
    **{"Maximum": "tf.maximum({}, {})", "Minimum": "tf.minimum({}, {})", "SelectV2": "tf.where({}, {}, {})"},
    **{"Reshape": "tf.reshape({}, {})", "Sum": "tf.reduce_sum({}, {})", "Shape": "tf.shape({})"},
    **{kind: f"tf.{kind.lower()}({{}})" for kind in "Abs Cos Exp Identity Sigmoid Sin Sqrt Square Tanh".split()},
}


def as_code(name: str, body: Region, parameters: Mapping[str, object], result: object) -> str:
    for word in (name, *parameters):
        if not word.isidentifier() or keyword.iskeyword(word) or word == "tf":
            raise ValueError(f"{word!r} cannot be a name in the code")
    coder = _Coder(Names([name, "tf", *dir(builtins)]))
    lines = []
    for parameter, values in coder.names.define_parameters(body.inputs, parameters).items():
        if isinstance(parameters[parameter], tf.TensorSpec):
            lines.append(f"{parameter} = tf.convert_to_tensor({parameter}, {_literal(values[0].dtype)})")
        else:
            lines.append(f"{coder.listed(values)} = tf.nest.flatten({parameter}, expand_composites=True)")
    lines += [*coder.statements(body), f"return {coder.structure(result, iter(body.outputs))}"]
    return "\n".join(
        ["import tensorflow as tf", "", "", f"def {name}({', '.join(parameters)}):", *_indented(lines), ""]
    )


class _Coder:
    def __init__(self, names: Names) -> None:
        self.names = names

    def value(self, value: Value) -> str:
        if value.constant is None:
            return self.names.of[value]
        content = value.constant
        if (
            content.size > 1
            and value.dtype != tf.string
            and content.tobytes() == content.flat[:1].tobytes() * content.size
        ):
            return f"tf.constant({_literal(content.flat[0])}, {_literal(value.dtype)}, {list(content.shape)})"
        shape = "" if content.size else f", {list(content.shape)}"
        return f"tf.constant({_literal(content)}, {_literal(value.dtype)}{shape})"

    def listed(self, values: Sequence[Value]) -> str:
        return f"[{', '.join(map(self.value, values))}]"

    def operands(self, operation: Operation) -> list[str]:
        """Beside a tensor, a plain number takes that tensor's dtype."""
        has_tensor = any(value.constant is None for value in operation.inputs)
        return [
            _literal(x.constant) if has_tensor and x.constant is not None and _is_number(x) else self.value(x)
            for x in operation.inputs
        ]

    def statements(self, region: Region) -> Iterator[str]:
        for operation in region.operations:
            if operation.regions:
                yield from self.control_flow(operation)
                continue
            call, arguments = self.call(operation), execution.op_def(operation.kind).output_arg
            rest, targets = self.names.define(operation.outputs, operation.kind), []
            for argument in arguments:
                count = count_of(argument, operation.attributes)
                group, rest = ", ".join(rest[:count]), rest[count:]
                targets.append(f"[{group}]" if argument.number_attr or argument.type_list_attr else group)
            yield f"{', '.join(targets)} = {call}" if targets else call

    def call(self, operation: Operation) -> str:
        definition, attributes = execution.op_def(operation.kind), stated_attributes(operation)
        if any("func" in attribute.type for attribute in definition.attr) or "PyFunc" in operation.kind:
            raise NO_CODE(f"{operation.kind} calls a function that has no Python form")
        if attributes == {"incompatible_shape_error": False}:
            return f" {'==' if operation.kind == 'Equal' else '!='} ".join(self.operands(operation))
        if operation.kind == "Cast" and attributes.keys() == {"DstT"}:
            return f"tf.cast({self.value(operation.inputs[0])}, {_literal(attributes['DstT'])})"
        if (form := _FORMS.get(operation.kind)) and not attributes:
            return form.format(*(self.operands(operation) if form[0] == "{" else map(self.value, operation.inputs)))
        rest, arguments = operation.inputs, {}
        for argument in definition.input_arg:
            count = count_of(argument, operation.attributes)
            is_list = argument.number_attr or argument.type_list_attr
            arguments[argument.name], rest = self.listed(rest[:count]) if is_list else self.value(rest[0]), rest[count:]
        arguments.update((name, _literal(value)) for name, value in attributes.items())
        renamed = _python_names(operation.kind)
        keywords = (f"{renamed.get(name, name)}={text}" for name, text in arguments.items())
        return f"tf.raw_ops.{operation.kind}({', '.join(keywords)})"

    def control_flow(self, operation: Operation) -> Iterator[str]:
        kind = operation.kind
        if kind not in ("If", "Case", "While"):
            raise NO_CODE("a region that is planned for XLA has no Python form")
        hints = {"If": ("if_true", "if_false"), "While": ("loop_test", "loop_body")}.get(kind)
        functions = [self.names.fresh(hint) for hint in hints or ["case"] * len(operation.regions)]
        for function, region in zip(functions, operation.regions, strict=True):
            yield from ("", f"def {function}({', '.join(self.names.define(region.inputs, 'state'))}):")
            is_test = kind == "While" and region is operation.regions[0]
            yield from _indented(self.statements(region))
            yield f"    return {self.value(region.outputs[0]) if is_test else self.listed(region.outputs)}"
        if kind == "If":
            call = f"tf.cond({self.value(operation.inputs[0])}, {', '.join(functions)})"
        elif kind == "Case":
            call = f"tf.switch_case({self.value(operation.inputs[0])}, [{', '.join(functions)}])"
        elif not operation.inputs:
            call = f"tf.while_loop(lambda _: {functions[0]}(), lambda _: {functions[1]}() + [_], [0])"
        else:
            state = operation.regions[1].inputs
            shapes = ", ".join(f"tf.TensorShape({None if x.shape is None else list(x.shape)})" for x in state)
            invariants = "" if all(value.is_static for value in state) else f", shape_invariants=[{shapes}]"
            call = f"tf.while_loop({', '.join(functions)}, {self.listed(operation.inputs)}{invariants})"
        self.names.define(operation.outputs, "result")
        yield from ("", f"{self.listed(operation.outputs)} = {call}" if operation.outputs else call)

    def structure(self, result: object, outputs: Iterator[Value]) -> str:
        """Named tuples and other containers of the user's come back as tuples and dicts."""
        if result is None:
            return "None"
        if isinstance(result, tf.TensorSpec):
            return self.value(next(outputs))
        if isinstance(result, Mapping):
            parts = {key: self.structure(result[key], outputs) for key in sorted(result)}
            return f"{{{', '.join(f'{_literal(key)}: {parts[key]}' for key in result)}}}"
        if isinstance(result, (list, tuple)):
            items = ", ".join(self.structure(item, outputs) for item in result)
            return f"[{items}]" if isinstance(result, list) else f"({items}{',' * (len(result) == 1)})"
        parts_of = [self.value(next(outputs)) for _ in tf.nest.flatten(result, expand_composites=True)]
        if isinstance(result, tf.RaggedTensorSpec):
            return f"tf.RaggedTensor.from_nested_row_splits({parts_of[0]}, [{', '.join(parts_of[1:])}])"
        if isinstance(result, tf.SparseTensorSpec):
            return f"tf.SparseTensor({', '.join(parts_of)})"
        return f"[{', '.join(parts_of)}]"


def _python_names(kind: str) -> dict[str, str]:
    """The parameters that `tf.raw_ops` calls otherwise than the operation does, such as `axis` for `split_dim`."""
    definition = execution.op_def(kind)
    implied = implied_attributes(kind)
    own = [part.name for part in (*definition.input_arg, *definition.attr) if part.name not in implied]
    python = list(inspect.signature(getattr(tf.raw_ops, kind)).parameters)
    return dict(zip((x for x in own if x not in python), (x for x in python if x not in own), strict=False))


def _is_number(value: Value) -> bool:
    return value.shape == () and value.dtype in (tf.int32, tf.int64, tf.float32, tf.float64)


def _literal(value: object) -> str:
    if isinstance(value, (np.ndarray, np.generic)):
        return _literal(value.tolist())
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, tf.DType):
        return f"tf.{value.name}"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, complex):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    return repr(value)


def _indented(lines: Iterable[str]) -> list[str]:
    return [line and f"    {line}" for line in lines]
