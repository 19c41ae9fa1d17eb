"""The text that a graph itself prints or raises, where no Python runs to make it."""

from __future__ import annotations

import tensorflow as tf

from autocf.overloads.strings.formatting import staged_format
from autocf.overloads.syntax.tensors import as_tensor
from autocf.overloads.syntax.text import Shown, ShownTable, is_record, is_unknown
from autocf.staging.control.splitting import split
from autocf.staging.trace import active
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.text import Formatted, has_mark, pieces
from autocf.staging.values.union import GuardedUnion, narrow
from autocf.staging.values.weak import Weak


def printable(value: object) -> object:
    """A Python string, or a scalar string tensor."""
    if type(value) is Formatted:
        value, spec = narrow(value.value), value.spec
        if spec[:1] not in ("", "!") and (text := staged_format(value, spec)) is not None:
            return tf.convert_to_tensor(text)
    if type(value) is ShownTable:
        return f"<{value.kind.__name__}>"
    if has_mark(value):
        return tf.strings.join([printable(piece) for piece in pieces(value)])
    if not is_unknown(value := narrow(value)):
        return str(value)
    if active().compiles_whole:
        return "<tensor>"
    if type(value) is GuardedUnion:
        return split(value, lambda option: tf.convert_to_tensor(printable(option)))
    if type(value) is Weak:
        if value.kind is bool:
            return tf.where(value.tensor, "True", "False")
        value = value.tensor
    if is_record(value) or (isinstance(value, (list, tuple, dict)) and not is_dynamic(value)):
        return printable(repr(Shown(value)))
    tensor = as_tensor(value)
    return (
        tensor
        if tensor.dtype == tf.string and tensor.shape.rank == 0
        else tf.strings.format("{}", tensor, summarize=10)
    )
