"""Native code is as safe as the graph: errors, signals, threads, memory and the cache on disk."""

import concurrent.futures
import ctypes
import gc
import os
import re
import signal
import threading
import types

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.backends.native import cache
from autocf.tf_private import c_api
from tests.backends.native.comparing import compiled


def staged_natively(function, *arguments, **options):
    staged = autocf.function(function, **options)
    assert staged.executable(*arguments).program.backend == "native"
    return staged


def lookup(table, n):
    kept = [table[0] * 1]
    for i in tf.range(n):
        if i == 5:
            raise KeyError("five")
        kept.append(tf.linalg.l2_normalize(tf.sort(table[i])) + kept[-1])
    return tf.stack(kept)


def test_errors_are_eagers_and_name_the_line():
    short, long = tf.ones([3, 400]), tf.ones([9, 400])
    staged = staged_natively(lookup, short, tf.constant(2))
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"(?s)index 3 of .* out of bounds.*test_safety.py.*table\[i]"
    ):
        staged(short, tf.constant(4))
    with pytest.raises(KeyError, match="five"):
        staged(long, tf.constant(9))
    np.testing.assert_allclose(staged(short, tf.constant(2)), lookup(short, 2), rtol=1e-5)


def test_effects_happen_once_and_in_order_up_to_a_failure(capfd):
    total = tf.Variable(0)

    def noisy(xs, n):
        for i in tf.range(n):
            total.assign(total * 10 + xs[i])
            tf.print("now", total)

    run, _ = compiled(noisy, [tf.TensorSpec([3], tf.int32), tf.TensorSpec([], tf.int32)])
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(tf.constant([1, 2, 3]), tf.constant(5))
    assert total == 123
    assert [line for line in capfd.readouterr().err.splitlines() if "now" in line] == ["now 1", "now 12", "now 123"]


@pytest.mark.parametrize("sizes", [[1 << 45, 4], [1 << 40, 1 << 40], [1 << 62, 2], [-1, -1]])
def test_a_huge_size_is_an_error(sizes):
    run, _ = compiled(lambda sizes: tf.fill(sizes, 1.0), [tf.TensorSpec([2], tf.int64)])
    with pytest.raises((tf.errors.ResourceExhaustedError, tf.errors.InvalidArgumentError)):
        run(tf.constant(sizes, tf.int64))
    assert run(tf.constant([1 << 50, 0], tf.int64))[0].shape == (1 << 50, 0)


def test_an_empty_tensor_with_huge_sizes_is_an_error():
    run, _ = compiled(lambda n: tf.fill([n, n, 0], 1.0), [tf.TensorSpec([], tf.int64)])
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(tf.constant(1 << 40, tf.int64))


def test_a_false_static_shape_is_an_error():
    def claimed(x, n):
        part = x[:n]
        part.set_shape([100])
        return tf.reduce_sum(part)

    run, _ = compiled(claimed, [tf.TensorSpec([200]), tf.TensorSpec([], tf.int32)])
    assert run(tf.ones(200), tf.constant(100))[0] == 100
    with pytest.raises(tf.errors.InvalidArgumentError, match="size 3 is not the 100"):
        run(tf.ones(200), tf.constant(3))


def cycle(n):
    while n != 0:
        n = (n * 5 + 2) | 1
    return n


def test_ctrl_c_ends_an_endless_loop_while_other_threads_run():
    staged = staged_natively(cycle, tf.constant(0))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            staged(tf.constant(1))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert staged(tf.constant(0)) == 0


def test_calls_from_several_threads_do_not_meet():
    table = tf.random.uniform([9, 400])
    staged = staged_natively(lookup, table, tf.constant(1))
    wanted = [lookup(table, n) for n in range(5)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for n, got in enumerate(pool.map(lambda n: staged(table, tf.constant(n % 5)), range(400))):
            np.testing.assert_allclose(got, wanted[n % 5], rtol=1e-5)


def test_a_result_outlives_its_function():
    table = tf.ones([9, 400])
    result = staged_natively(lambda x, n: lookup(x, n), table, tf.constant(3))(table, tf.constant(3))
    gc.collect()
    np.testing.assert_allclose(result, lookup(table, 3), rtol=1e-5)


class MallocInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def bytes_in_use():
    read = ctypes.CFUNCTYPE(MallocInfo)(("mallinfo2", ctypes.CDLL(None)))
    gc.collect()
    return read().counts[4] + read().counts[7]


def test_memory_is_flat_over_calls_of_which_some_fail():
    tables, n = [tf.ones([rows, 400]) for rows in (3, 9, 9)], [tf.constant(n) for n in (4, 4, 9)]
    staged = staged_natively(lookup, tables[0], n[0])

    def failures(calls):
        count = 0
        for call in range(calls):
            try:
                staged(tables[call % 3], n[call % 3])
            except (tf.errors.InvalidArgumentError, KeyError):
                count += 1
        return count

    failures(300)
    before = bytes_in_use()
    assert failures(6000) == 4000
    assert bytes_in_use() - before < 100_000


def test_draws_follow_the_seed_and_their_distributions():
    def drawn(n):
        rows = []
        for i in tf.range(n):
            die = tf.cast(tf.random.uniform([], i, i + 6, tf.int32) - i, tf.float32)
            rows.append(tf.concat([tf.random.uniform([2]), [tf.random.uniform([]), tf.random.normal([]), die]], 0))
        return tf.stack(rows)

    tf.random.set_seed(1)
    staged = staged_natively(drawn, count := tf.constant(20_000))
    first, second = staged(count).numpy(), staged(count).numpy()
    tf.random.set_seed(1)
    assert (staged(count).numpy() == first).all() and (first != second).mean() > 0.9
    tf.random.set_seed(None)
    np.testing.assert_allclose(first.mean(0), [0.5, 0.5, 0.5, 0, 2.5], atol=0.05)
    np.testing.assert_allclose(np.corrcoef(np.hstack([first, np.roll(first, 1, 0)]).T), np.eye(10), atol=0.04)
    np.testing.assert_allclose(np.quantile(first[:, 3], [0.0228, 0.1587, 0.6915, 0.9772]), [-2, -1, 0.5, 2], atol=0.06)
    assert set(first[:, 4]) == set(range(6)) and len(set(first[:, 3])) > 19_900


def test_without_the_c_functions_another_back_end_runs_and_says_why(monkeypatch):
    monkeypatch.setattr(c_api, "missing_functions", lambda: ["TFE_Execute"])
    staged = autocf.function(cycle)
    assert staged(tf.constant(0)) == 0
    assert "does not export TFE_Execute" in " ".join(str(autocf.explain(staged, tf.constant(0))).split())


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOCF_CACHE", str(tmp_path))
    state = types.SimpleNamespace(count=0, folder=tmp_path / "native")

    def fetch(key):
        def build():
            state.count += 1
            return key.encode() * 9

        assert cache.fetch(key, build) == key.encode() * 9
        return state.count

    state.fetch = fetch
    return state


def test_the_cache_builds_again_what_is_damaged_or_misplaced(builds):
    assert [builds.fetch(key) for key in "aba"] == [1, 2, 2]
    first, second = builds.folder.iterdir()
    first.write_bytes(second.read_bytes())
    second.write_bytes(second.read_bytes()[:-1])
    assert [builds.fetch(key) for key in "abab"] == [3, 4, 4, 4]


def test_the_cache_is_not_used_if_others_could_write_it(builds):
    assert builds.fetch("a") == 1 and not builds.folder.stat().st_mode & 0o077
    os.chmod(builds.folder, 0o777)
    assert builds.fetch("a") == 2


def test_the_text_of_a_check_is_made_only_when_it_fails():
    def total(xs):
        result = 0
        for x in xs:
            tf.debugging.Assert(x < 9, [tf.strings.join([tf.as_string(x), " is ", tf.as_string(x + 1)])])
            result += x
        return result

    staged = staged_natively(total, tf.constant([1, 2]))
    assert staged(tf.constant([1, 2])) == 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="12 is 13"):
        staged(tf.constant([1, 12]))
    (loop,) = (x for x in staged.executable(tf.constant([1, 2])).program.operations if x.kind == "While")
    assert "AsString" not in {operation.kind for operation in loop.regions[1].operations}


def test_a_failed_assert_has_the_kernels_text():
    def check(text):
        tf.raw_ops.Assert(condition=text == "", data=[text])

    run, _ = compiled(check, [tf.TensorSpec([], tf.string)])
    text, messages = tf.constant("a\n\t\x01\x7f'\"\\ é"), []
    for each in (check, run):
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            each(text)
        messages.append(re.search(r"assertion failed: \[.*?]", caught.value.message)[0])
    assert messages[0] == messages[1]
