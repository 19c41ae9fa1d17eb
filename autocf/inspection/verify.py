"""`verify`."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from autocf.errors import AutocfError, Location
from autocf.errors.printable import printable
from autocf.inspection.cautions import Caution, cautions_of
from autocf.inspection.comparing import Comparer, Difference, show
from autocf.inspection.coverage import Coverage, Untaken
from autocf.inspection.explain import traced_program
from autocf.inspection.recorder import Recorder
from autocf.inspection.running import Run, attempt, copied, differences, functions_run_eagerly, variable_name
from autocf.inspection.sites import short
from autocf.inspection.subject import Subject
from autocf.inspection.variables import Variables


@dataclasses.dataclass(repr=False)
class Verification:
    """What `verify` found. It is true if eager and the graph agree on every example.

    Attributes:
        examples: the arguments of each example that was run. With a difference, it is in the last.
        difference: the first one, with `what`, `eager` and `staged`; or None.
        untaken: the arms that no example took, each with `location` and `what`.
        notes: what may explain the difference, and what the comparison could not see.
    """

    name: str
    location: Location | None
    examples: list[tuple[object, ...]] = dataclasses.field(default_factory=list)
    difference: Difference | None = None
    untaken: list[Untaken] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)

    def __bool__(self) -> bool:
        return self.difference is None

    def __str__(self) -> str:
        count = len(self.examples)
        if self.difference:
            what, eager, staged = self.difference
            call = f"{self.name}({', '.join(map(show, self.examples[-1]))})"
            lines = [f"{call}, example {count}: eager and the graph differ in {what.strip()}"]
            lines += [f"  eager: {eager}", f"  graph: {staged}"]
        else:
            lines = [f"{self.name}: eager and the graph agree on {count} example{'s' * (count != 1)}."]
            lines.append("No example took these:" if self.untaken else "Every branch was taken.")
            lines += [f"  {short(at, self.location)}: {at.text}  ({what})" for at, what in self.untaken]
        return printable("\n".join([*lines, *(f"Note: {note}" for note in self.notes)]))

    __repr__ = __str__


class Mismatch(AssertionError):
    """Eager and the graph differ. `report` is the `Verification`."""

    def __init__(self, report: Verification) -> None:
        super().__init__(report)
        self.report = report


def verify(
    function: Callable[..., object],
    /,
    *examples: object,
    gradients: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    check: bool = True,
) -> Verification:
    """Runs a function eagerly and as a graph, and compares results, errors and the variables that it changes.

    Each run starts from the same variables, Python state and global random generators, and leaves them as they were.

    Args:
        function: a plain function, a method, a callable object, or one with `autocf.function` or `tf.function` on it.
        *examples: for each run, a tuple of arguments. Anything else is the only argument.
        gradients: also compare the gradients for float arguments and trainable variables.
        rtol: the relative tolerance for floats. By default it follows the dtype: 1e-4 for float32, 1e-9 for float64.
        atol: the absolute tolerance. By default a tenth of the default `rtol`.
        check: False returns the report of a difference, in place of raising it.

    Raises:
        Mismatch: the first difference. It is an `AssertionError`.
        AutocfError: the function is refused.
    """
    __tracebackhide__ = True
    if not examples:
        raise TypeError("verify needs at least one example: verify(function, (x, y), (x2, y2))")
    if not tf.executing_eagerly():
        raise RuntimeError("verify runs the function eagerly, so it cannot be called while tracing")
    verifier = _Verifier(Subject(function), Comparer(rtol, atol), gradients)
    report = verifier.run([each if type(each) is tuple else (each,) for each in examples])
    if check and not report:
        raise Mismatch(report)
    return report


class _Verifier:
    def __init__(self, subject: Subject, comparer: Comparer, gradients: bool) -> None:
        self.subject, self.comparer, self.gradients = subject, comparer, gradients
        self.report = Verification(subject.name, subject.location)
        self.recorder, self.variables = Recorder(subject.location), Variables()
        self.coverage = Coverage(subject.location, self.variables.notice)
        self.concrete: tf.types.experimental.ConcreteFunction | None = None
        self.failures: list[BaseException] = []

    def run(self, examples: list[tuple[object, ...]]) -> Verification:
        report = self.report
        for example in examples:
            report.examples.append(arguments := self._arguments(example, len(report.examples) + 1))
            if difference := next(self._differences(arguments), None):
                report.difference = difference
                break
        report.untaken = self.coverage.untaken()
        cautions = filter(self._matters, self._cautions())
        report.notes += [caution.describe(report.location) for caution in cautions]
        if len(self.failures) == len(examples) and report:
            report.notes.append(f"every example raises, so no result was compared: {self.failures[0]!r:.200}")
        leaves = [leaf for example in report.examples for leaf in tf.nest.flatten(example)]
        if leaves and all(isinstance(leaf, (int, float, str)) for leaf in leaves):
            report.notes.append("no argument is a tensor, so each example got a graph of its own; use `tf.constant`")
        report.notes = list(dict.fromkeys(report.notes))
        return report

    def _arguments(self, example: tuple[object, ...], number: int) -> tuple[object, ...]:
        """As the graph will see them."""
        with contextlib.suppress(ValueError):  # Some callables have no signature.
            try:
                inspect.signature(self.subject.eager, follow_wrapped=False).bind(*example)
            except TypeError as error:
                raise TypeError(f"example {number} does not fit {self.subject.name}(): {error}") from None
        if any(isinstance(leaf, tf.TypeSpec) for leaf in tf.nest.flatten(example)):
            raise TypeError(f"example {number} holds a spec, and verify needs values to run on")
        if any(isinstance(leaf, Iterator) for leaf in tf.nest.flatten(example)):
            raise TypeError(f"example {number} holds an iterator, which one run would use up; pass what it runs over")
        specs = self.subject.staged.input_signature or ()
        return tuple(
            tf.convert_to_tensor(value, specs[n].dtype)
            if n < len(specs) and isinstance(specs[n], tf.TensorSpec)
            else tf.nest.map_structure(
                lambda x: tf.constant(x) if isinstance(x, (np.ndarray, np.generic)) else x, value
            )
            for n, value in enumerate(example)
        )

    def _differences(self, arguments: tuple[object, ...]) -> Iterator[Difference]:
        self.variables.keep_python_state([])
        failed_trace = self._trace(arguments)
        eager = attempt(self._eagerly, arguments, self.variables)
        staged = failed_trace or attempt(self.subject.staged, arguments, self.variables)
        yield from differences(eager, staged, self.comparer, self.variables)
        if eager.failed:
            self.failures.append(eager.value)
        elif self.gradients:
            yield from self._gradient_differences(arguments)

    def _trace(self, arguments: tuple[object, ...]) -> Run | None:
        """Notes the variables that the graph uses. Gives the failure, if there is no graph."""
        try:
            with self.recorder.listening(), functions_run_eagerly(False):
                entry, _, references = self.subject.staged.specialization(copied(arguments), {})
        except AutocfError:
            raise
        except Exception as error:
            return Run(error, True, [])
        self.variables.restore()
        self.variables.keep_python_state([store.saved(references) for store in entry.stores])
        self.concrete = entry.concrete
        given = (leaf for leaf in tf.nest.flatten(arguments) if isinstance(leaf, tf.Variable))
        self.variables.add([*given, *self.concrete.variables])
        return None

    def _eagerly(self, *arguments: object) -> object:
        with functions_run_eagerly(True), self.coverage.watching():
            return self.subject.eager(*arguments)

    def _gradient_differences(self, arguments: tuple[object, ...]) -> Iterator[Difference]:
        variables = self.variables.all()
        sources = {
            f"argument {n + 1}" + f", tensor {k + 1}" * tf.nest.is_nested(value): leaf
            for n, value in enumerate(arguments)
            for k, leaf in enumerate(tf.nest.flatten(value))
            if isinstance(leaf, tf.Tensor) and _is_inexact(leaf)
        }
        named = [
            *sources.items(),
            *((variable_name(each), each) for each in variables if each.trainable and _is_inexact(each)),
        ]
        if not named:
            self.report.notes.append("no float argument or trainable variable has a gradient to compare")
            return
        eager, staged = (
            attempt(_with_gradients(call, [source for _, source in named]), arguments, self.variables)
            for call in (self._eagerly, self.subject.staged)
        )
        if eager.failed or staged.failed:
            found = self.comparer.outcomes(eager.value, staged.value, (eager.failed, staged.failed))
            yield from (each._replace(what="the gradient") for each in found)
            self.report.notes.append("taking the gradient raises, so none was compared")
            return
        for (name, source), *pair in zip(named, eager.value, staged.value, strict=True):
            if pair[0] is None and pair[1] is not None:
                self.report.notes.append(f"eager's gradient for {name} is None on some example, and is taken as zero")
            want, got = (tf.zeros_like(source) if each is None else tf.convert_to_tensor(each) for each in pair)
            yield from self.comparer.values(want, got, f"the gradient for {name} ")

    def _cautions(self) -> list[Caution]:
        return cautions_of(self.recorder, traced_program(self.concrete) if self.concrete else None)

    def _matters(self, caution: Caution) -> bool:
        return caution.kind == "trace-time" or (not self.report and caution.kind in ("random", "rounding"))


def _with_gradients(call: Callable[..., object], sources: list[tf.Tensor]) -> Callable[..., list[tf.Tensor]]:
    def gradients(*arguments: object) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(sources)
            leaves = tf.nest.flatten(call(*arguments), expand_composites=True)
            # Unequal weights, since a plain sum has no gradient through a softmax. They go by position among all
            # the numbers, so that a list and its stacked tensor get the same.
            total, position = tf.constant(0.0, tf.float64), 0
            for leaf in leaves:
                if _is_numeric(leaf):
                    size = int(tf.size(leaf)) if tf.is_tensor(leaf) else np.size(leaf)
                    if tf.is_tensor(leaf) and _is_inexact(leaf):
                        numbers = tf.math.real(leaf) + tf.math.imag(leaf) if leaf.dtype.is_complex else leaf
                        weights = 1 + np.sin(np.arange(position, position + size)) / 2
                        total += tf.reduce_sum(tf.cast(tf.reshape(numbers, [-1]), tf.float64) * weights)
                    position += size
        return list(tape.gradient(total, sources))

    return gradients


def _is_numeric(leaf: object) -> bool:
    if isinstance(leaf, (tf.Tensor, tf.Variable)):
        return bool(leaf.dtype != tf.string)
    return isinstance(leaf, (int, float, complex, np.ndarray, np.generic)) and np.asarray(leaf).dtype.kind not in "OSU"


def _is_inexact(value: tf.Tensor | tf.Variable) -> bool:
    return bool(value.dtype.is_floating or value.dtype.is_complex)
