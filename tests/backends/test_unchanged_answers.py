"""What no back end may change: rounding, checks, and what other threads and devices do."""

import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.program.writing import Writer
from tests.optimize.plans import checked

OPTIONS = {"default": {}, "xla": {"jit_compile": True}, "graph": {"jit_compile": False}}
ARITHMETIC = {
    "equal products cancel": (lambda a, b, c: tf.sqrt(a * a - b * b) + tf.sqrt(-(b * b) + tf.square(a)), 0.1, 0.1, 1.0),
    "two divisions": (lambda a, b, c: a / b / c * 1e20, 1e30, 1e25, 1e25),
    "a quotient divides": (lambda a, b, c: a / (b / c), 1e30, 1e25, 1e25),
}


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", ARITHMETIC)
def test_each_operation_rounds_by_itself(name, options):
    formula, *numbers = ARITHMETIC[name]

    def summed(a, b, c):
        total = 0.0
        for i in tf.range(20.0):
            total += formula(a + i, b + i, c + i)
        return total

    checked(summed, tuple(numbers), (2.0, 1.0, 3.0), **OPTIONS[options])


@pytest.mark.parametrize("options", ["default", "graph"])
@pytest.mark.parametrize(
    "pin",
    [
        lambda x: tf.reshape(x, [3]),
        lambda x: tf.nn.bias_add(x[None], tf.zeros(3)),
        lambda x: tf.add_n([x, tf.zeros(3)]),
    ],
)
def test_an_operation_that_changes_nothing_still_checks_its_size(pin, options):
    checked(lambda x: pin(x) * 2, [1.0, 2.0, 3.0], [1.0, 2.0], **OPTIONS[options])


@pytest.mark.parametrize("bound", [None, 2**31 - 1])
def test_a_loop_sees_another_threads_write(bound):
    stop = tf.Variable(True)

    @autocf.function
    def spin():
        turns = tf.constant(0, tf.int64)
        if bound is None:
            while not stop:
                turns += 1
        else:
            for _ in tf.range(bound):
                if stop:
                    break
                turns += 1
        return turns

    assert spin() == 0
    stop.assign(False)
    threading.Thread(target=lambda: (time.sleep(0.1), stop.assign(True))).start()
    assert spin() < 2**31 - 1


def test_an_empty_string_constant():
    def joined(words):
        kept = tf.zeros([0], tf.string)
        for word in words:
            if word != "":
                kept = tf.concat([kept, [word]], 0)
        return tf.strings.reduce_join(kept)

    checked(joined, ["a", "", "b"], ["", "", ""])


def test_xla_takes_the_offset_of_a_slice_at_run_time():
    def window(xs, offset):
        return tf.slice(xs, [offset], [2])

    executable = checked(window, *((np.arange(5), offset) for offset in (0, 3, 4, -1)), jit_compile=True)
    assert "XlaDynamicSlice" in {operation.kind for operation in executable.program.body.walk()}


def test_a_profile_shows_the_users_names():
    def halved(x):
        with tf.name_scope("halving"):
            return tf.divide(x, 2, name="half")

    writer = Writer("halved")
    function = writer.function(autocf.trace_function(halved, {"x": tf.TensorSpec([])}).body)
    assert "halved" in function.signature.name and function.node_def[-1].name.startswith("halving/half")


DEVICES = """
import os, warnings
os.environ["TF_XLA_FLAGS"] = "--tf_xla_enable_xla_devices"
import pytest, tensorflow as tf, autocf
warnings.filterwarnings("error", "autocf")
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

def lookup(table, index):
    total = 0
    for step in tf.range(20):
        if index < 0:
            raise ValueError("negative")
        total += table[index + step % 2]
    return total

staged, table = autocf.function(lookup), tf.constant([1, 2, 3])
for device, is_sync in [("/device:XLA_CPU:0", True), ("CPU:1", True), ("CPU:0", False), ("CPU:1", False)]:
    tf.config.experimental.set_synchronous_execution(is_sync)
    with tf.device(device):
        with pytest.raises(tf.errors.InvalidArgumentError):
            staged(table, tf.constant(7))
        with pytest.raises(ValueError, match="negative"):
            staged(table, tf.constant(-1))
        assert staged(table, tf.constant(0)).numpy() == 30
tf.config.experimental.set_synchronous_execution(True)

def halvings(x):
    kept = []
    while x > 1:
        kept.append(x := x / 2)
    return tf.stack(kept)

with tf.device("/device:XLA_CPU:0"), pytest.raises(autocf.AutocfError, match=r"devices.py:.*\\[xla-device]"):
    autocf.function(halvings)(tf.constant(9.0))

with tf.device("CPU:1"):
    steps = tf.Variable(0)

def count(n):
    for _ in tf.range(n):
        steps.assign_add(2)
    return steps.value()

assert autocf.function(count)(tf.constant(5)) == 10
"""


def test_other_devices_and_asynchronous_execution(tmp_path):
    (script := tmp_path / "devices.py").write_text(DEVICES)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-3000:]
