"""The routes of the device checks: StableHLO through PJRT on the CPU, and the TPU compiler where it is installed."""

import importlib.util
import json
import re
import subprocess
import sys

import pytest
import tensorflow as tf

from autocf.targets import check, export, pjrt
from tests.targets import devices

pytest.importorskip("jax")
needs_libtpu = pytest.mark.skipif(not importlib.util.find_spec("libtpu"), reason="needs the `tpu` extra")
# The runner must do without these.
BARE = """
import runpy, sys
sys.modules.update(tensorflow=None, autocf=None)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def run(folder, platform):
    command = [sys.executable, "-c", BARE, folder / "pjrt.py", folder, "--platform", platform]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("exported"), devices.programs()
    assert devices.export_all(folder, cases) == {}
    return folder, len(cases)


def test_the_programs_give_eagers_answers_through_pjrt(exported):
    folder, count = exported
    done = run(folder, "cpu")
    assert done.stdout.endswith(f"{count} of {count} programs give eager's answers on cpu\n"), done.stdout + done.stderr


@needs_libtpu
def test_the_programs_compile_for_a_tpu(exported):
    folder, count = exported
    done = run(folder, "v5e")
    assert int(re.search(r"(\d+) of \d+ programs compile", done.stdout)[1]) >= 0.9 * count, done.stdout + done.stderr


@needs_libtpu
def test_check_uses_the_tpu_compiler():
    verdict = check(lambda x: x if x > 0 else -x, tf.constant(1.0), target="tpu")
    assert verdict and verdict.compiler.startswith("libtpu")


def test_the_route_for_tensorflows_own_devices():
    assert devices.run_with_tensorflow("CPU", dict(list(devices.programs().items())[::16])) == []


def test_the_runner_notices_a_wrong_answer_and_a_dropped_error(tmp_path):
    total = tf.Variable(tf.zeros(2, tf.bfloat16))

    def positives(x):
        if x[0] == 0:
            raise ValueError("zero")
        total.assign_add(x)
        return {"kept": [each for each in x if each > 0], "nothing": None}

    examples = [(tf.constant(x, tf.bfloat16),) for x in ([1, 2], [-1, 3], [0, 1])]
    export(positives, examples, tmp_path / "right.json")
    export(lambda x: x + 1, examples, tmp_path / "wrong.json", reference=lambda x: x + 2)
    export(lambda x: x + 1, examples, tmp_path / "unchecked.json", reference=lambda x: 1 / 0)
    done = run(tmp_path, "cpu")
    assert done.returncode == 1 and "ok   right" in done.stdout, done.stdout + done.stderr
    assert "FAIL wrong: on example 0, result 0 is [2.0, 3.0], where eager gives [3.0, 4.0]" in done.stdout
    assert "FAIL unchecked: on example 0, eager raises" in done.stdout
    assert len(json.loads((tmp_path / "right.json").read_text())["modules"]) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="libtpu is built for Linux")
def test_the_tpu_compiler_is_only_started_offline(tmp_path, monkeypatch):
    (tmp_path / "any.json").touch()
    started = []

    def start(command, env):
        started.append((command, env))
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(pjrt.subprocess, "run", start)
    monkeypatch.setattr(pjrt, "Device", None)
    pjrt.main([str(tmp_path), "--platform", "v5e"])
    ((command, environment),) = started
    assert command[0] == "unshare" and "-n" in command and environment["TPU_SKIP_MDS_QUERY"] == "1"


def test_bad_input(tmp_path):
    with pytest.raises(ValueError, match="ends in .json"):
        export(abs, [(1,)], tmp_path / "module.txt")
    with pytest.raises(SystemExit):
        pjrt.main([str(tmp_path), "--platform", "cpu"])
