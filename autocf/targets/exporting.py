"""Writes a function as StableHLO, with examples and eager's answers, for a machine that has no TensorFlow."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from autocf.targets import pjrt
from autocf.targets.module import Module, Traced, as_function
from autocf.tf_private import flatten_up_to


def export(
    function: Callable[..., object],
    examples: Sequence[Sequence[object]],
    file: str | Path,
    *,
    reference: Callable[..., object] | None = None,
    tolerance: float = 1e-4,
) -> None:
    """Writes `file`, and beside it `pjrt.py`, which runs every such file of its folder on a device.

    The function runs eagerly once on each example, so its variables change as they would.

    Args:
        function: plain, or made by `autocf.function`.
        examples: a tuple of arguments for each call.
        file: ends in `.json`.
        reference: gives the right answers, if not the function itself.
        tolerance: the relative error that floats may have.
    """
    file, staged = Path(file), as_function(function)
    if file.suffix != ".json" or not examples:
        raise ValueError("export needs at least one example, and a file name that ends in .json")
    modules: dict[str, int] = {}
    lowered: dict[Any, int] = {}
    calls = []
    for example in examples:
        traced = Traced(staged, example, {})
        module = Module(traced)
        if (key := (traced.concrete, *(tuple(x.shape) for x in traced.arguments))) not in lowered:
            lowered[key] = modules.setdefault(module.text(), len(modules))
        call = {"module": lowered[key], "inputs": list(map(pjrt.packed, module.inputs())), "padded": module.padded}
        answer = _answer(reference or staged.python_function, example, traced.concrete.structured_outputs)
        if answer is not None:
            answer = list(map(pjrt.packed, [*answer, *module.inputs()[len(module.tensors) :]]))
        calls.append(call | {"results": module.results, "variables": len(module.variables), "answer": answer})
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"modules": list(modules), "calls": calls, "tolerance": tolerance}))
    shutil.copy(pjrt.__file__, file.parent)


def _answer(function: Callable[..., object], example: Sequence[object], staged_result: object) -> list[object] | None:
    """Eager's result as the graph's flat outputs, or None if eager raises."""
    try:
        result = function(*example)
    except Exception:
        return None
    parts = flatten_up_to(staged_result, result, check_types=False)
    tensors = (
        tf.convert_to_tensor(part, dtype_hint=like.dtype) if isinstance(like, tf.Tensor) else part
        for like, part in zip(tf.nest.flatten(staged_result), parts, strict=True)
        if like is not None
    )
    return [tensor.numpy() for tensor in tf.nest.flatten(list(tensors), expand_composites=True)]
