"""The catalogue is whole. `docs/limits.md` has a refused program for most entries, and runs as a test."""

import importlib
import pkgutil
import re
from pathlib import Path

import pytest
import tensorflow as tf

import autocf
from autocf import errors
from autocf.errors.base import CATALOGUE

ROOT = Path(__file__).parents[2]
importlib.import_module("autocf.targets.checking")
for module in pkgutil.iter_modules(errors.__path__):
    importlib.import_module(f"autocf.errors.{module.name}")


def test_each_entry_has_a_section():
    sections = re.findall(r"^### (.*)", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    findings = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/devices.md").read_text(), re.MULTILINE)
    assert {*sections, *findings} == set(CATALOGUE)


def test_each_entry_is_expected_by_a_test():
    text = "".join(path.read_text() for pattern in ("tests/**/*.py", "docs/*.md") for path in ROOT.glob(pattern))
    assert not [name for name in CATALOGUE if not re.search(rf"""(refused: |["'\[]){name}\b""", text)]


def test_a_library_that_tests_a_tensor_is_refused_at_the_users_line():
    import statistics

    def middle(x):
        return statistics.median_low([x, -x, x * 2])

    with pytest.raises(autocf.AutocfError, match=r"test_refusals\.py:\d+") as caught:
        autocf.function(middle)(tf.constant(1.0))
    assert caught.value.name == "unconverted-branch"


def test_a_refusal_leaves_the_users_objects_as_they_were():
    log, table = [1], {"a": 1}

    def function(x):
        log.append(x)
        table["b"] = x
        if x > 0:
            log.pop(0)
            return f"{x}".upper()
        return ""

    with pytest.raises(autocf.AutocfError):
        autocf.function(function)(tf.constant(1.0))
    assert (log, table) == ([1], {"a": 1})


@pytest.mark.parametrize("message", ["plain", 'a "quote", a \\n and\na new line', "naïve ✓"])
def test_a_direct_call_raises_the_class_with_its_message(message):
    class Failure(Exception):
        pass

    def function(x):
        if x > 0:
            raise Failure(message)
        return x

    with pytest.raises(Failure) as caught:
        autocf.function(function)(tf.constant(1.0))
    assert caught.value.args == (message,)


def test_operations_that_share_state_by_name_have_no_program():
    def function(x):
        table = tf.raw_ops.MutableHashTableV2(key_dtype=tf.int32, value_dtype=tf.int32, use_node_name_sharing=True)
        return tf.raw_ops.LookupTableFindV2(table_handle=table, keys=x, default_value=x)

    with pytest.raises(autocf.AutocfError, match=r"\[no-program]"):
        autocf.trace_function(function, {"x": tf.constant(1)})


@pytest.mark.parametrize("key", [None, lambda x: (x, 1)], ids=["numbers", "tuples"])
def test_a_sort_refuses_the_runs_that_meet_a_nan(key):
    staged = autocf.function(lambda xs: sorted(xs, key=key), [tf.TensorSpec([None])])
    assert staged([2.0, 1.0]).numpy().tolist() == [1, 2]
    with pytest.raises(autocf.AutocfError, match="NaN"):
        staged([3.0, float("nan"), 1.0])


def test_a_message_that_cannot_be_made_is_refused_only_on_its_path():
    class TooLarge(Exception):
        def __init__(self, size):
            super().__init__(hash(str(size)))

    @autocf.function
    def checked(x):
        if x > 3:
            raise TooLarge(int(x))
        return x + 1

    assert checked(tf.constant(1)) == 2
    with pytest.raises(autocf.AutocfError, match="needs-value"):
        checked(tf.constant(5))
