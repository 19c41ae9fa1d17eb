"""`explain`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from autocf.api.function import Function
from autocf.backends import Decision, native
from autocf.errors import AutocfError, Location
from autocf.inspection import NEEDS_GRAPHVIZ, SUFFIXES, can_draw, page, templating, text
from autocf.inspection.cautions import cautions_of
from autocf.inspection.findings import Findings
from autocf.inspection.gradients import gradient_cautions
from autocf.inspection.listings import Listing, listings_of, traced_earlier, untraced
from autocf.inspection.recorder import Recorder
from autocf.inspection.sites import Site, file_name
from autocf.inspection.subject import Subject, describe_call
from autocf.program import Program
from autocf.program.depth import deep_stack
from autocf.run.executable import program_of


@dataclasses.dataclass(repr=False, eq=False)
class Explanation(Findings):
    """What staging and the optimiser did to a function. `str()` gives it as text; a notebook shows it as HTML.

    Attributes:
        call: the function's name with the types of its arguments.
        sites: each branch and loop, by function and line.
        passes: how often each pass of the optimiser fired.
        decisions: which back end runs each loop, and why.
        cautions: large unrollings, and the standing differences from eager that touch this function.
        state: by heading, the Python values that are guarded, promoted to inputs and written, and why the function
            was last traced again.
        program: the graph as it was traced, or None if it has no form as a `Program`.
        optimised: the same after the passes.
    """

    concrete: tf.types.experimental.ConcreteFunction
    optimised: Program | None

    def __str__(self) -> str:
        return text.render(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return page.for_notebook(page.fragment(self, self._drawing()), str(self))

    def html(self) -> str:
        """A whole page, which needs no network and follows the reader's light or dark theme."""
        return templating.document(self.call, page.fragment(self, self._drawing()))

    def svg(self) -> str:
        """The traced graph as a flow chart, with a box for each line and a frame for each branch and loop."""
        if self.program is None:
            raise ValueError("this graph has no form as a program, so it cannot be drawn")
        if not can_draw():
            raise ModuleNotFoundError(NEEDS_GRAPHVIZ, name="pygraphviz")
        from autocf.inspection.drawing import draw

        compiled = {each.location: each.backend for each in self.decisions if each.compiled}
        return draw(self.call, self.program.body, self.location, compiled)

    def _drawing(self) -> str:
        return self.svg() if self.program and can_draw() else ""

    def llvm(self) -> str:
        """The LLVM IR that the native back end makes of the function, before LLVM's own passes."""
        if self.optimised is None or self.optimised.backend != "native":
            raise ValueError("this function does not run as native code")
        return native.llvm_ir(self.optimised)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the view that the name's ending picks: `.html`, `.svg` or `.txt`."""
        views: dict[str, Callable[[], str]] = dict(
            zip(SUFFIXES, (self.html, self.svg, lambda: f"{self}\n"), strict=True)
        )
        if (view := views.get(Path(path).suffix.lower())) is None:
            raise ValueError(f"the name must end in {', '.join(SUFFIXES)}, and {os.fspath(path)!r} does not")
        Path(path).write_text(view(), encoding="utf-8")

    def write_tensorboard(self, folder: str | os.PathLike[str]) -> None:
        """Writes the traced graph, for `tensorboard --logdir FOLDER`."""
        os.makedirs(folder, exist_ok=True)
        writer = tf.summary.create_file_writer(os.fspath(folder))
        with writer.as_default():
            tf.summary.graph(self.concrete.graph)
        writer.close()


def explain(function: Callable[..., object], /, *args: object, **kwargs: object) -> Explanation:
    """Traces a function, and says what became of each branch and loop. The graph is not run.

    Args:
        function: a plain function, a method, a callable object, or one with `autocf.function` or `tf.function` on it.
        *args: its arguments. A `tf.TensorSpec` stands for any tensor that fits it. With an input signature, none.
        **kwargs: its keyword arguments, likewise.

    Raises:
        AutocfError: the function is refused.
    """
    subject = Subject(function)
    if not args and not kwargs and subject.staged.input_signature:
        args = tuple(subject.staged.input_signature)
    recorder = Recorder(subject.location)
    with recorder.listening():
        entry, inputs, _ = subject.staged.specialization(args, kwargs)
    if entry.error is not None:
        raise entry.error
    concrete, executable = entry.concrete, entry.executable(inputs)
    # The user's own function knows which values its calls have seen change.
    facts = function.facts(args, kwargs) if isinstance(function, Function) else None
    program = traced_program(concrete)
    sites = recorder.sites()
    if program:
        sites += traced_earlier((each.location for each in program.body.walk() if each.regions), sites)
    if executable.program:
        loops = {each.location for each in executable.program.body.walk() if each.kind == "While"}
        sites = [_placed(site, executable.decisions, loops) for site in sites]
    listings = listings_of(filter(None, [subject.location, *(site.location for site in sites)]))
    sites += [site for listing in listings for site in untraced(listing, sites)]
    sites.sort(key=lambda site: ([not listing.holds(site.location) for listing in listings], site.location))
    return Explanation(
        describe_call(subject.name, args, kwargs),
        subject.location,
        listings,
        sites,
        {name: count for name, count in executable.report.fired.items() if name != "nodes"},
        [dataclasses.replace(each, reason=_shortened(each, listings)) for each in executable.decisions],
        _why_uncompiled(subject.staged, executable.program),
        cautions_of(recorder, program) + (gradient_cautions(concrete, recorder.entered()) if program else []),
        program,
        facts or subject.staged._cache().facts(entry),
        concrete,
        executable.program,
    )


@deep_stack()
def traced_program(concrete: tf.types.experimental.ConcreteFunction) -> Program | None:
    try:
        return program_of(concrete, None)
    except AutocfError:
        return None


def _why_uncompiled(staged: Function, program: Program | None) -> str:
    """For a function with no loop, of which the plan says nothing if it is left to the executor."""
    if program is None:
        return "the graph has no form as a program"
    if program.jit_compile is False:
        return "jit_compile=False" if staged.jit_compile is False else "automatic compilation is off"
    return "; ".join(program.reasons.values()) or "the pass `native` is off"


def _placed(site: Site, decisions: list[Decision], loops: set[Location | None]) -> Site:
    """`loops` holds the lines of those that are left after the passes. The plan is silent on inner compiled ones."""
    if not site.is_graph_loop:
        return site
    if any(each.location == site.location and not each.compiled for each in decisions):
        return dataclasses.replace(site, runs_on="the executor")
    compiler = "native code" if any(each.backend == "native" for each in decisions) else "XLA"
    return dataclasses.replace(site, runs_on=compiler if site.location in loops else "no loop: the passes removed it")


def _shortened(decision: Decision, listings: list[Listing]) -> str:
    reason = decision.reason.removesuffix(f" ({decision.location})")
    for listing in listings:
        reason = reason.replace(listing.start.file, file_name(listing.start.file))
    return reason
