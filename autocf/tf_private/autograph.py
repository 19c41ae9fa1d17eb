"""AutoGraph's switch, which `tf.data`, `tf.distribute` and `tf_keras` read before they convert a callback."""

from __future__ import annotations

from typing import Any

from tensorflow.python.autograph.core import ag_ctx


def disabled() -> Any:
    return ag_ctx.ControlStatusCtx(ag_ctx.Status.DISABLED)
