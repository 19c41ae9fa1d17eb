"""Runs batches of random programs. Hypothesis shrinks the first one that fails."""

import collections
import traceback
from dataclasses import dataclass, field

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st

from tests.random_programs import aliases, arrays, data, grammar, sequences
from tests.random_programs.judge import MODES, judge
from tests.random_programs.writer import programs

_FEWEST_LINES = 15
_SAME_START = 400
# What a batch may be of: for each name, the mode and the grammar.
BATCHES = {**{mode: (mode, grammar) for mode in MODES}, "arrays": ("function", arrays), "aliases": ("convert", aliases)}
BATCHES["sequences"] = "function", sequences
BATCHES |= {"data": ("function", data), "data-convert": ("convert", data)}


@dataclass
class Tally:
    """The distinct programs that were judged, and why those that were refused were."""

    sources: set = field(default_factory=set)
    refusals: dict = field(default_factory=dict)
    failures: list = field(default_factory=list)
    modes: collections.Counter = field(default_factory=collections.Counter)

    def __str__(self):
        modes = ", ".join(f"{mode} {count}" for mode, count in sorted(self.modes.items()))
        share = len(self.refusals) / len(self.sources)
        verdicts = f"{len(self.failures)} wrong or broken, {len(self.refusals)} refused ({share:.1%})"
        return f"{len(self.sources)} programs ({modes}): {verdicts}"


def search(seed, count, batch, tally, shrink=True, statements=9):
    """Raises on a wrong answer or an internal error."""
    failures, (mode, pieces) = [], BATCHES[batch]
    is_sequence = pieces is sequences
    # A sequence is traced several times, so its program is shorter.
    statements, fewest_lines = (statements // 2, _FEWEST_LINES // 2) if is_sequence else (statements, _FEWEST_LINES)
    header = data.HEADER if pieces is data else ""
    calls = sequences.calls() if is_sequence else st.none()

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        deadline=None,
        database=None,
        phases=[Phase.generate, *[Phase.shrink] * shrink],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    @hypothesis.given(programs(statements, mode != "xla", pieces), st.sampled_from([False] * 4 + [True]), calls)
    def answers_as_eager(source, is_thorough, sequence):
        """A thorough test of a program takes gradients too, and that of a sequence optimises each trace."""
        hypothesis.note(source)
        # Hypothesis also draws tiny programs and near copies. They do not count, but a failure shrinks through them.
        if not failures and (source.count("\n") < fewest_lines or source[:_SAME_START] in tally.sources):
            return
        try:
            if sequence:
                refusal = sequences.judge(source, sequence, is_thorough)
            else:
                refusal = judge(header + source, mode, is_thorough)
        except Exception as error:
            failures.append(error)
            raise
        tally.sources.add(source[:_SAME_START])
        tally.refusals.update({source: refusal} if refusal else {})
        tally.modes[batch] += 1

    answers_as_eager()


def search_until(total, seed, tally, kinds, **options):
    """The kinds of batch take turns. A failure ends its batch, and is printed."""
    for batch in range(total):
        if len(tally.sources) >= total:
            return
        count = min(200, 20 + 2 * (total - len(tally.sources)))
        try:
            search(seed + batch, count, kinds[batch % len(kinds)], tally, **options)
        except Exception as error:
            tally.failures.append(error)
            traceback.print_exc(limit=-6)
        yield tally
