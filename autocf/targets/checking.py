"""`check`: what stops a function from compiling for a target."""

from __future__ import annotations

import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import tensorflow as tf

from autocf.errors import AutocfError, Location
from autocf.errors.base import CATALOGUE
from autocf.errors.program import NOT_COMPILABLE
from autocf.inspection.subject import Subject
from autocf.program.depth import deep_stack
from autocf.targets import pjrt
from autocf.targets.module import GUESSED_SIZE, Module, Traced, as_function
from autocf.targets.obstacles import OPEN_SIGNATURE, Obstacle, obstacles

TARGETS = ("cpu", "gpu", "tpu")


@dataclass
class Verdict:
    """True if nothing stops the function.

    Attributes:
        errors: what stops it, each with a `name`, a `location` and a remedy in its text.
        notes: what compiles, at a cost.
        compiler: the last compiler that was tried, or None if the errors were plain before that.
    """

    function: str
    target: str
    errors: list[AutocfError] = field(default_factory=list)
    notes: list[AutocfError] = field(default_factory=list)
    compiler: str | None = None

    def __bool__(self) -> bool:
        return not self.errors

    def __str__(self) -> str:
        if self.errors:
            last = f"{self.function} does not compile for {self.target}."
        else:
            last = f"{self.function} has no obstacle for {self.target}. Compiled by {self.compiler}."
        return "\n".join([*(f"error: {each}" for each in self.errors), *(f"note: {each}" for each in self.notes), last])


def check(function: Callable[..., object], /, *args: object, target: str = "cpu", **kwargs: object) -> Verdict:
    """Says, at the user's lines, what stops a function from compiling whole for a target. It does not run it.

    Args:
        function: plain, or made by `autocf.function` or `tf.function`.
        args: an example or a `tf.TensorSpec` for each argument; none if the function has an `input_signature`.
        target: "cpu", "gpu" or "tpu". Its own compiler is used if it is installed, and the verdict says which was.
    """
    return check_call(function, args, kwargs, target)


def check_call(
    function: Callable[..., object], args: Sequence[object], kwargs: dict[str, object], target: str
) -> Verdict:
    if target not in TARGETS:
        raise ValueError(f"target must be one of {', '.join(TARGETS)}, not {target!r}")
    staged = as_function(function)
    subject = Subject(staged)
    verdict, start = Verdict(subject.name, target), subject.location
    try:
        traced = Traced(staged, args, kwargs)
        with deep_stack():
            found = obstacles(traced.program(whole=False), target)
    except AutocfError as refusal:
        verdict.errors.append(_located(refusal, start))
        return verdict
    if traced.guessed:
        cause = f"an argument has the shape {traced.guessed[0]}, and XLA compiles again for each size"
        found.insert(0, Obstacle(OPEN_SIGNATURE, f"{cause} (checked with {GUESSED_SIZE})", start, target == "tpu"))
    failure = None
    if not any(each.blocks for each in found):
        try:
            _compile(Module(traced), verdict)
        except AutocfError as refusal:
            failure = refusal
    for each in found:
        blocks = each.blocks or (each.blocks is None and failure is not None)
        (verdict.errors if blocks else verdict.notes).append(each.kind(each.cause, each.location or start))
    if failure and not verdict.errors:
        verdict.errors.append(_located(failure, start))
    return verdict


def _located(refusal: AutocfError, start: Location | None) -> AutocfError:
    if refusal.location or refusal.name not in CATALOGUE:
        return refusal
    return CATALOGUE[refusal.name](str(refusal).partition(f" [{refusal.name}]")[0], start)


def _compile(module: Module, verdict: Verdict) -> None:
    if verdict.target == "tpu" and importlib.util.find_spec("libtpu"):
        verdict.compiler = "libtpu, for a v5e"
        return _compile_for_tpu(module.text())
    has_gpu = verdict.target == "gpu" and tf.config.list_physical_devices("GPU")
    verdict.compiler = "XLA for the GPU" if has_gpu else "XLA for the CPU"
    if verdict.target != "cpu" and not has_gpu:
        missing = "TensorFlow sees no GPU" if verdict.target == "gpu" else "libtpu is not installed"
        verdict.compiler += f" only, since {missing}"
    module.text("optimized_hlo", "GPU" if has_gpu else "CPU")


def _compile_for_tpu(text: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "module.json").write_text(json.dumps({"modules": [text]}))
        command = [sys.executable, pjrt.__file__, folder, "--platform", "v5e"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.stdout.startswith("FAIL"):
        raise NOT_COMPILABLE(f"the TPU compiler says: {done.stdout.splitlines()[0].partition(': ')[2]}")
    if done.returncode:
        raise RuntimeError(f"the TPU compiler did not start:\n{done.stderr.strip()}")
