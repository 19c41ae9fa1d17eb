"""Turns the recorded calls of a program that has ended into findings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import tensorflow as tf

from autocf.api.convert import convert
from autocf.api.function import Function
from autocf.api.switch import convert_model
from autocf.errors import CATALOGUE, AutocfError
from autocf.survey.comparing import Comparing, describe_error, users_line
from autocf.survey.isolation import Stopped, isolated
from autocf.survey.recording import Call, Entry, Recording
from autocf.survey.report import Comparison, Finding, Obstacle, Staging, Today
from autocf.tf_private import substitution

# Of one function: how many of its signatures are staged, and how many of its helpers are tried alone.
_MOST_TRACES, _MOST_HELPERS = 8, 30


def examine(recording: Recording) -> list[Finding]:
    recording.end()
    tf.config.run_functions_eagerly(False)
    with isolated():
        # Staging converts Keras models in place, so all comparing comes first.
        compared = list(_compare_all(recording))
        known, findings = {entry.location for entry in recording.entries.values()}, []
        for comparing, comparison in compared:
            entry = comparing.entry
            obstacles = _obstacles(entry, _stage)
            if comparing.is_spent:  # An error that AutoGraph now meets too says nothing of autocf.
                obstacles = [each if each.name else replace(each, verdict=Staging.UNCHECKED) for each in obstacles]
            findings.append(finding := Finding(entry.name, entry.location, comparison, obstacles))
            if comparison.verdict is Today.DIFFERS or comparing.is_random or finding.obstacles:
                helpers = [each for each in comparing.helpers.values() if each.location not in known]
                known.update(each.location for each in helpers)
                findings += filter(
                    None, (_helper_finding(each, finding, recording) for each in helpers[:_MOST_HELPERS])
                )
    return sorted(findings, key=lambda finding: finding.urgency)


def _compare_all(recording: Recording) -> Iterator[tuple[Comparing, Comparison]]:
    """A function that was only called inside another gets its values from that one's eager runs, so it goes later."""
    entries = list(recording.entries.values())
    while entries:
        entry = max(entries, key=lambda entry: any(call.can_run for call in entry.calls))
        entries.remove(entry)
        comparing = Comparing(entry, recording)
        yield comparing, _comparison(comparing)


def _comparison(comparing: Comparing) -> Comparison:
    try:
        return comparing.result()
    except Exception as error:  # Such as that of a result whose `==` has no truth value.
        return Comparison(Today.UNCHECKED, f"comparing raises {describe_error(error)}")


def _helper_finding(helper: Entry, caller: Finding, recording: Recording) -> Finding | None:
    """A helper is listed if it is the source of a wrong answer, or holds an obstacle that its caller's first hides."""
    comparison = _comparison(Comparing(helper, recording))
    refusals = [each for each in _obstacles(helper, _stage_helper) if each.name] if caller.obstacles else []
    is_new = any(each.location not in [known.location for known in caller.obstacles] for each in refusals)
    if comparison.verdict is Today.DIFFERS or is_new:
        return Finding(helper.name, helper.location, comparison, refusals, caller.name)
    return None


def _obstacles(entry: Entry, stage: Callable[[Call], object]) -> list[Obstacle]:
    signatures = {(id(call.function), _signature(call)): call for call in entry.calls}
    found = [] if signatures else [Obstacle(Staging.UNCHECKED, None, "its arguments could not be kept")]
    for call in list(signatures.values())[:_MOST_TRACES]:
        try:
            stage(call)
        except (Exception, Stopped) as error:
            found.append(_obstacle(error))
    return list({obstacle.location: obstacle for obstacle in found}.values())


def _signature(call: Call) -> tuple[object, ...]:
    leaves = tf.nest.flatten((call.args, call.kwargs))
    return tuple(tf.TensorSpec.from_tensor(leaf) if isinstance(leaf, tf.Tensor) else id(leaf) for leaf in leaves)


def _stage(call: Call) -> None:
    """Traces the call as `autocf run` would."""
    if call.model is not None:
        convert_model(call.model)
        substitution.tf_function(call.subject.python).get_concrete_function(*call.args, **call.kwargs)
    elif call.attempt.is_call:
        _trace_for_call(call.subject.staged, call.args, call.kwargs)
    else:
        call.subject.staged.get_concrete_function(*call.args, **call.kwargs)


def _trace_for_call(staged: Function, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
    """Unlike a concrete function, a direct call may read and write Python state. Nothing is run or written here."""
    if (error := staged.specialization(args, kwargs)[0].error) is not None:
        raise error


def _stage_helper(call: Call) -> None:
    """Inside its caller, a helper may return any value and change the lists that it is given. So it may here."""

    def caller(args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        own_args, own_kwargs = tf.nest.map_structure(lambda leaf: leaf, (args, kwargs))
        convert(call.subject.python)(*own_args, **own_kwargs)

    _trace_for_call(Function(caller, "helper", autograph=False), (call.args, call.kwargs), {})


def _obstacle(error: BaseException) -> Obstacle:
    # Keras raises a copy of an error, which has lost its attributes.
    cause: BaseException | None = error
    while isinstance(cause, AutocfError) and cause.name not in CATALOGUE:
        cause = cause.__context__
    if isinstance(cause, AutocfError):
        words = str(cause).partition(f" [{cause.name}]")[0].removeprefix(f"{cause.location}: ")
        return Obstacle(Staging.REFUSED, cause.location, words, cause.name, CATALOGUE[cause.name].remedy)
    if isinstance(error, Stopped):
        return Obstacle(Staging.UNCHECKED, users_line(error), str(error))
    return Obstacle(Staging.FAILED, users_line(error), describe_error(error))
