"""What `explain` says of each line."""

import functools
import logging
import random
import time

import numpy as np
import pytest
import tensorflow as tf

import autocf

FLOAT, INT, FLOATS = tf.TensorSpec([]), tf.TensorSpec([], tf.int32), tf.TensorSpec([None])


def sites(report, text):
    return [each for each in report.sites if each.location.text.startswith(text)]


def site(report, text):
    (found,) = sites(report, text)
    return found


def carried(site):
    return {each.name: (each.type, *each.actions) for each in site.carried}


def cautions(function, *args):
    return {each.kind: each for each in autocf.explain(function, *args).cautions}


def test_each_branch_and_loop_gets_its_verdict():
    def mixed(x, training):
        if x[0] > 0:
            x = -x
        if tf.shape(x)[0] == 4:
            x = x + 1
        if training:
            while x[0] < 1:
                x = x * 2
        for scale in (1.0, 2.0, 3.0):
            x = x * scale
        return x

    report = autocf.explain(mixed, tf.TensorSpec([4]), False)
    assert [each.verdict for each in report.sites] == ["staged", "folded", "python", "not traced", "unrolled"]
    assert site(report, "if training").why.endswith("false")
    assert site(report, "for scale").why.endswith("(3)")
    assert report.summary == "1 staged, 1 folded, 1 unrolled, 1 left to Python, 1 not traced"
    assert report.call.endswith("mixed(float32[4], False)")


def test_the_enclosing_predicates_are_named_and_settle_a_repeated_test():
    def nested(x, y):
        positive = x > 0
        if y > 0:
            return y
        if positive:
            x = x + 1
        elif y < -1:
            if not positive:
                x = x - 1
        return x

    report = autocf.explain(nested, FLOAT, FLOAT)
    inner = site(report, "if not positive")
    assert inner.verdict == "folded"
    assert [step.partition(": ")[2] for step in inner.under] == ["if positive:  (false)", "elif y < -1:  (true)"]
    assert inner.after == (f"line {site(report, 'if y > 0').location.line}",)


def test_what_the_balancer_did():
    def balanced(x):
        kept, scale, row = x, 1, tf.zeros([2])
        if x > 0:
            kept, scale, row, late = x * 2, x, tf.zeros([3]), x + 1
        return kept, scale, row, late

    assert carried(site(autocf.explain(balanced, FLOAT), "if x")) == {
        "kept": ("float32[]", "when false: filled from before"),
        "scale": ("float32[]", "when false: filled from before, cast from Python's 1"),
        "row": (
            "float32[None]",
            "when true: widened from float32[3]",
            "when false: filled from before, widened from float32[2]",
        ),
        "late": ("float32[] or unbound", "when false: unbound"),
    }


def test_a_loop_names_the_fields_keys_and_lists_that_it_carries():
    class Tracker:
        def __init__(self):
            self.best = None

    def tracked(xs):
        tracker, stats, seen, pair = Tracker(), {"count": 0}, [], [0, 0.0]
        for x in xs:
            tracker.best = x
            stats["count"] += 1
            pair[0], pair[1] = pair[0] + 1, x
            seen.append(x)
        return 0.0 if tracker.best is None else tracker.best, stats, seen, pair

    found = carried(site(autocf.explain(tracked, FLOATS), "for x"))
    assert {name: each[0] for name, each in found.items()} == {
        "tracker.best": "None or float32[]",
        "stats['count']": "int",
        "seen": "list of float32[]",
        "pair": "[int, float32[]]",
    }


def test_only_the_last_trace_of_a_loop_is_reported():
    def total(xs):
        result = 0
        for x in xs:
            if result > 5:
                break
            result += x
        return result

    report = autocf.explain(total, FLOATS)
    assert site(report, "if result").verdict == "staged"
    assert site(report, "if result").exits == ("break",)


def test_a_loop_that_python_began_is_one_site():
    def halve(x):
        while True:
            x /= 2
            if x < 1:
                return x

    loop = site(autocf.explain(halve, FLOAT), "while True")
    assert loop.verdict == "staged" and loop.why.endswith("the first trip is unrolled")


def test_a_loop_over_a_staged_generator_is_not_called_unrolled():
    def halvings(n):
        while n > 0:
            yield n
            n //= 2

    def total(n):
        result = 0
        for value in halvings(n):
            result += value
        return result

    assert [each.verdict for each in autocf.explain(total, INT).sites] == ["staged", "staged"]


def test_exceptions_are_named_and_their_plumbing_is_not_shown():
    def checked(x):
        if x < 0:
            raise ValueError("negative")
        if x > 9:
            raise ValueError("large")
        assert x != 5
        return max(x, 1.0)

    report = autocf.explain(checked, FLOAT)
    assert [(each.construct, each.exits) for each in report.sites] == [
        ("if", ("raise ValueError",)),
        ("if", ("raise ValueError",)),
        ("assert", ()),
        ("builtin", ()),
    ]


def test_sizes_that_are_equal_and_one_that_is_not():
    def momentum(x, n):
        velocity, history = x * 0, x
        for _ in range(n):
            velocity = 0.9 * velocity + x
            x = x - velocity
            history = tf.concat([history, x], 0)
        return x, velocity, history

    (group,) = site(autocf.explain(momentum, FLOATS, INT), "for _").equal_sizes
    assert set(group) == {"x.shape[0]", "velocity.shape[0]"}


def test_where_each_loop_runs_and_why():
    def loops(n, text):
        while n > 100:
            n //= 2
        while tf.strings.length(text) < n:
            text = text + "!"
        return text

    report = autocf.explain(loops, INT, tf.TensorSpec([], tf.string))
    assert [each.runs_on for each in report.sites] == ["XLA", "the executor"]
    assert "string" in report.decisions[1].reason.lower()
    assert report.passes["xla"] == 1
    off = autocf.explain(autocf.function(loops, jit_compile=False), INT, tf.TensorSpec([], tf.string))
    assert [each.runs_on for each in off.sites] == ["the executor"] * 2


def test_a_large_unrolling_counts_nested_loops():
    def unrolled(x, rows):
        for _ in range(rows):
            for _ in range(10):
                x = x + 1
        return x

    assert "120 times" in cautions(unrolled, FLOAT, 12)["unrolling"].text
    assert not cautions(unrolled, FLOAT, 3)


def test_the_standing_differences_are_pointed_out_at_their_lines():
    def noisy(x):
        logging.getLogger(__name__).debug("step")
        noise = tf.random.normal([])
        if x * 3 > 1:
            return x + noise
        return noise

    found = cautions(noisy, FLOAT)
    lines = {kind: [at.line - noisy.__code__.co_firstlineno for at in each.locations] for kind, each in found.items()}
    assert lines == {"trace-time": [1], "random": [2], "rounding": [3], "gradient": []}
    assert "`x`" in found["gradient"].text


def test_no_caution_where_no_difference_applies():
    def steady(x, n):
        for factor in (2.0, 3.0):
            x = x * factor
            if n > factor:
                break
        if n < 0:
            raise ValueError("negative")
        return x

    assert not cautions(steady, FLOAT, tf.TensorSpec([], tf.float32))


def test_a_function_that_takes_a_gradient_through_a_loop():
    def slope(xs, w):
        with tf.GradientTape() as tape:
            tape.watch(w)
            h = tf.zeros([2])
            for x in xs:
                h = tf.tanh(h * w + x)
        return tape.gradient(h, w)

    assert site(autocf.explain(slope, tf.TensorSpec([None, 2]), tf.TensorSpec([2])), "for x").verdict == "staged"


class Clip(tf.Module):
    def __call__(self, x, limit=1.0):
        return limit if x > limit else x

    @tf.function(input_signature=[FLOAT])
    def signed(self, x):
        return self(x)


@pytest.mark.parametrize(
    "make",
    [Clip, lambda: Clip().__call__, lambda: functools.partial(Clip(), limit=2.0), lambda: autocf.function(Clip())],
)
def test_any_kind_of_callable(make):
    assert autocf.explain(make(), FLOAT).summary == "1 staged"


def test_an_input_signature_stands_for_the_arguments():
    clip = Clip()
    assert autocf.explain(clip.signed).call == "Clip.signed(float32[])"


def test_nothing_is_run_and_the_users_function_keeps_its_traces():
    calls = tf.Variable(0)

    @autocf.function
    def counted(x):
        calls.assign_add(1)
        return -x if x < 0 else x

    counted(tf.constant(1.0))
    assert autocf.explain(counted, tf.constant(1.0)).summary == "1 staged"
    assert (int(calls), counted.experimental_get_tracing_count()) == (1, 1)


def test_bad_input():
    def needs_value(x):
        return x.numpy().tobytes()

    with pytest.raises(autocf.AutocfError, match=r"test_explain.py:\d+"):
        autocf.explain(needs_value, FLOAT)
    with pytest.raises(TypeError, match="expected a function"):
        autocf.explain("model.py")


def test_clocks_and_pythons_random_numbers_need_no_caution():
    def noisy(x):
        return x + random.random() + np.random.default_rng().normal() + time.time()

    assert not autocf.explain(noisy, FLOAT).cautions


def test_a_callee_that_already_has_a_graph():
    @autocf.function
    def halve(n):
        while n > 3:
            n //= 2
        return n

    halve(tf.constant(9))
    assert site(autocf.explain(lambda n: halve(n) + 1, INT), "while n").runs_on == "native code"


def test_a_model_that_makes_its_variables_is_reported_once():
    class Shrink(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = tf.keras.layers.Dense(3)

        def call(self, x):
            while tf.norm(x) > 1:
                x = self.dense(x) / 3
            return x

    assert len(autocf.explain(Shrink(), tf.TensorSpec([None, 3])).sites) == 1


def test_a_ragged_spec():
    def total(rows):
        result = 0
        for row in rows:
            result += tf.reduce_sum(row)
        return result

    assert autocf.explain(total, tf.RaggedTensorSpec([None, None], tf.int32)).summary == "1 staged"


def test_a_librarys_own_lines_are_not_listed():
    assert autocf.explain(tf.nn.relu, FLOAT).sites == []


def test_native_code_names_its_kernels_and_shows_its_llvm_ir():
    def spread(x):
        while tf.reduce_max(x) > 1:
            x = tf.math.bessel_i0e(x * x) + x / 2
        return x

    report = autocf.explain(spread, tf.TensorSpec([50]))
    assert "is compiled to native code: it calls the kernels of BesselI0e" in " ".join(str(report).split())
    assert "fmul float" in report.llvm()
