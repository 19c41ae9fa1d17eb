"""Tries the sample programs that are marked `xla=True` on a device.

python -m tests.targets.devices gpu            run them: by TensorFlow if it sees a GPU, else through PJRT
python -m tests.targets.devices cpu            run them through PJRT on the CPU, by the same route
python -m tests.targets.devices tpu            compile them for a TPU v5e, offline
python -m tests.targets.devices export FOLDER  write them out, for a machine with only JAX and NumPy
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import tensorflow as tf

import autocf
from autocf.targets import export
from tests.staging.test_programs import FILES, load
from tests.support import agrees, attempt, traced


def programs():
    return {f"{path.stem}.{name}": case for path in FILES for name, case in load(path).items() if case.xla}


def export_all(folder, cases):
    """Gives the programs that could not be exported, each with its refusal."""
    refused = {}
    for name, case in cases.items():
        examples = [tuple(map(tf.constant, values)) for values in case.inputs]
        write = partial(
            export, case.function, file=folder / f"{name}.json", reference=case.reference, tolerance=case.rtol
        )
        try:
            _write_what_compiles(name, write, examples)
        except autocf.AutocfError as refusal:
            refused[name] = str(refusal).partition("\n")[0]
    return refused


def _write_what_compiles(name, write, examples):
    """XLA refuses to index an empty tensor even in a loop that never runs, where a direct call falls back."""
    try:
        write(examples)
    except autocf.AutocfError:
        write([example for example in examples if all(map(tf.size, example))] or examples)
        print(f"note {name}: exported without its empty inputs")


def run_with_tensorflow(device, cases):
    """Gives the programs that do not answer on the device as eager does on the CPU."""
    wrong = []
    for name, case in cases.items():
        with tf.device("CPU"):
            wanted = [attempt(case.reference or case.function, values) for values in case.inputs]
        with tf.device(device):
            for mode in ("function", "xla"):
                staged = traced(case.function, case.inputs, mode)
                found = [attempt(staged, values) for values in case.inputs]
                if not all(agrees(want, got, case.rtol) for want, got in zip(wanted, found, strict=True)):
                    wrong.append(f"{name} ({mode})")
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("device", choices=("cpu", "gpu", "tpu", "export"))
    parser.add_argument("folder", type=Path, nargs="?")
    options, cases = parser.parse_args(), programs()
    if options.device == "export" and not options.folder:
        parser.error("export needs a folder")
    if options.device == "gpu" and tf.config.list_physical_devices("GPU"):
        tf.config.experimental.enable_tensor_float_32_execution(False)
        wrong = run_with_tensorflow("GPU", cases)
        print(*(f"FAIL {name}" for name in wrong), f"{len(wrong)} of {2 * len(cases)} runs differ from eager", sep="\n")
        return bool(wrong)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        refused = export_all(folder, cases)
        for name, why in refused.items():
            print(f"FAIL {name}: {why}")
        print(f"{len(cases) - len(refused)} of {len(cases)} programs exported", flush=True)
        if options.device == "export":
            return bool(refused)
        platform = "v5e" if options.device == "tpu" else options.device
        status = subprocess.run([sys.executable, folder / "pjrt.py", folder, "--platform", platform]).returncode
        return status or bool(refused)


if __name__ == "__main__":
    sys.exit(main())
