"""One traced graph, optimised and ready to run on eager tensors."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Sequence

import tensorflow as tf

from autocf import optimize
from autocf.backends import BACKENDS, BUILT_IN, Decision, Rerun, Runner
from autocf.backends.graph.running import may_fold
from autocf.backends.xla.launching import all_xla
from autocf.errors import AutocfError
from autocf.errors.program import XLA_DEVICE
from autocf.passes import Passes, PassFailed, Report
from autocf.program import Program, Value, prune, rewrite
from autocf.program.depth import deep_stack
from autocf.program.reading import Reader, value_like
from autocf.tf_private import execution

Shapes = Sequence[tuple[int, ...] | None]

# These devices compile whatever runs on them, and so would drop its checks.
_XLA_DEVICES = "XLA_CPU", "XLA_GPU", "TPU"


def program_of(concrete: execution.Concrete, jit_compile: bool | None, shapes: Shapes = ()) -> Program:
    """Its inputs are the flat arguments and then the captures. `shapes` sharpens the first of them."""
    reader, inputs = Reader(), [value_like(tensor) for tensor in concrete.graph.inputs]
    for value, captured in zip(reversed(inputs), reversed(concrete.captured_inputs), strict=False):
        if value.dtype == tf.resource and tf.DeviceSpec.from_string(captured.device).device_index:
            value.device = captured.device
    # TensorFlow's gradient of a call gives the graph more outputs.
    body = reader.region(concrete.graph, inputs)
    body = prune(body.returning(body.outputs[: len(concrete.function_type.flat_outputs)]))
    sharper = {x: Value(x.dtype, shape) for x, shape in zip(inputs, shapes, strict=False) if not x.is_static}
    body = rewrite(body, replacements=sharper) if sharper else body
    return Program(concrete.graph.name, body, library=reader.library, jit_compile=jit_compile)


class Executable:
    """Takes the flat arguments and the captures of a concrete function, and gives its flat outputs.

    Attributes:
        program: the optimised program, or None if the graph has no form as one.
        report: which passes fired, and how long each took.
        is_portable: the traced graph runs as it is, since the passes gained nothing or their plan failed.
    """

    def __init__(
        self, concrete: execution.Concrete, passes: Passes, jit_compile: bool | None, shapes: Shapes = ()
    ) -> None:
        self.concrete, self.report, self.is_portable = concrete, Report(), True
        self.program: Program | None = None
        self._passes, self._folds = passes, True
        self._run: Runner | None = None
        self._for_xla_devices: dict[tuple[tuple[int, ...], ...], Executable] = {}
        with deep_stack():
            try:
                program = program_of(concrete, jit_compile, shapes)
            except AutocfError:
                if jit_compile:
                    raise
                return
            self._folds = may_fold(program.body)
            try:
                self.program = program = optimize.DATABASE.select(passes).run(program, self.report)
            except PassFailed as error:
                if jit_compile or error.name not in BUILT_IN:
                    raise
                self._give_up(str(error))
                return
            if program.backend != "native":
                # The pass has only noted why not.
                self.report.fired.pop("native", None)
            if self.report.fired.keys() - optimize.TIDYING:
                self._compile(program)

    def _compile(self, program: Program) -> None:
        try:
            self._run, self.is_portable = BACKENDS[program.backend].compile(program), False
        except Exception as error:
            if program.jit_compile or isinstance(error, AutocfError):
                raise
            self._give_up(f"the {program.backend} back end raised {error!r}")

    @property
    def decisions(self) -> list[Decision]:
        """Which loops are compiled, and why."""
        return list(BACKENDS[self.program.backend].decisions(self.program)) if self.program else []

    def __call__(self, inputs: list[tf.Tensor]) -> Sequence[tf.Tensor]:
        if device := execution.scoped_device():
            if _device_spec(device).device_type in _XLA_DEVICES:
                return self._run_on_xla_device(inputs)
            if self.program and self.program.backend == "native" and not _is_host(device):
                return self._run_traced(inputs)
        if self._run is None:
            return self._run_traced(inputs)
        try:
            return self._run(inputs)
        except Rerun as rerun:
            error = rerun.error
        # The traced graph gives TensorFlow's own error, with the user's lines, or else the answer.
        outputs = self._run_traced(inputs)
        if error:
            self._give_up(error.message)
        return outputs

    def _run_traced(self, inputs: list[tf.Tensor]) -> Sequence[tf.Tensor]:
        return execution.run_traced(self.concrete, inputs, self._folds)

    def _run_on_xla_device(self, inputs: list[tf.Tensor]) -> Sequence[tf.Tensor]:
        """Runs the form that carries its checks out as a status, and after a failed one the traced graph on the CPU."""
        shapes = tuple(tuple(tensor.shape) for tensor in inputs)
        if shapes not in self._for_xla_devices:
            whole = Executable(self.concrete, self._passes, True, shapes)
            if whole.program and not all_xla(whole.program.body):
                location = next(filter(None, (each.location for each in whole.program.body.walk())), None)
                raise XLA_DEVICE("this function needs the host to carry its checks or to grow its lists", location)
            self._for_xla_devices[shapes] = whole
        run = self._for_xla_devices[shapes]._run
        assert run
        try:
            return run(inputs)
        except Rerun:
            pass
        with tf.device("CPU:0"):
            return self._run_traced(inputs)

    def _give_up(self, why: str) -> None:
        self._run, self.is_portable = None, True
        warnings.warn(f"autocf runs {self.concrete.graph.name} unoptimised, as its plan failed: {why}", stacklevel=3)


_device_spec = functools.cache(tf.DeviceSpec.from_string)


def _is_host(name: str) -> bool:
    device = _device_spec(name)
    return device.job in (None, "localhost") and device.device_type in (None, "CPU") and not device.device_index
