"""A `str` or `bytes` that depends on a tensor."""

from __future__ import annotations

from collections.abc import Callable

import tensorflow as tf

from autocf.objects.protocol import Maker, ObjectType, register
from autocf.staging.values.staged import TensorBacked, refusing_operators
from autocf.staging.values.text import has_mark


@refusing_operators
class String(TensorBacked):
    """`tensor` is a scalar, and holds a `str` as UTF-8."""

    __slots__ = ("tensor", "kind")

    def __init__(self, tensor: tf.Tensor, kind: type = str) -> None:
        self.tensor, self.kind = tensor, kind

    def describe(self) -> str:
        return f"a {self.kind.__name__} that depends on a tensor"

    def eager_class(self) -> type:
        return self.kind

    def reader(self) -> Callable[[tf.Tensor], object]:
        return (lambda tensor: tensor.numpy().decode()) if self.kind is str else lambda tensor: tensor.numpy()


def is_string(value: object) -> bool:
    return type(value) is String or (type(value) in (str, bytes) and not has_mark(value))


def string_kind(value: String | str | bytes) -> type:
    return value.kind if isinstance(value, String) else type(value)


def _maker(model: String) -> Maker:
    return Maker("string", (String, model.kind), lambda each: [each.tensor], lambda parts: String(parts[0], model.kind))


register(ObjectType(maker=_maker), String)
tf.register_tensor_conversion_function(String, lambda value, dtype=None, name=None, as_ref=False: value.tensor)
