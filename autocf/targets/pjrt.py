"""Runs or compiles exported programs through PJRT. It needs JAX and NumPy, and nothing else.

    python pjrt.py FOLDER --platform gpu     run each module, and compare with eager TensorFlow's answers
    python pjrt.py FOLDER --platform cpu     the same on the CPU
    python pjrt.py FOLDER --platform v5e     only compile, for a TPU v5e that need not be there

`autocf.targets.export` writes the programs into the folder, and a copy of this file beside them.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

# With these, libtpu takes the chip's kind from us and does not ask a cloud's metadata server.
OFFLINE_TPU = {
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "JAX_PLATFORMS": "cpu",
}
_TOPOLOGY = "v5e:2x2"


class Device:
    def __init__(self, platform: str) -> None:
        import jax
        from jax.experimental import topologies
        from jax.extend import backend

        # Otherwise JAX narrows 64-bit inputs.
        jax.config.update("jax_enable_x64", True)
        self.runs = platform != "v5e"
        devices = jax.devices(platform) if self.runs else topologies.get_topology_desc(_TOPOLOGY, "tpu").devices
        self.device, self.put = devices[0], jax.device_put
        self.options = backend.get_compile_options(num_replicas=1, num_partitions=1)

    def compile(self, text: str) -> object:
        from jax.interpreters import mlir
        from jaxlib import xla_client

        client = self.device.client
        with mlir.make_ir_context():
            compile_ = client.compile_and_load if self.runs else client.compile
            return compile_(mlir.ir.Module.parse(text), xla_client.DeviceList((self.device,)), self.options)

    def run(self, executable: Any, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [np.asarray(output) for output in executable.execute([self.put(x, self.device) for x in inputs])]


def packed(value: object) -> dict[str, object]:
    array = np.asarray(value)
    return {"dtype": array.dtype.name, "shape": array.shape, "bytes": array.tobytes().hex()}


def unpacked(record: dict[str, Any]) -> np.ndarray:
    import ml_dtypes  # Comes with JAX, and has bfloat16.

    dtype = getattr(ml_dtypes, record["dtype"], record["dtype"])
    return np.frombuffer(bytes.fromhex(record["bytes"]), dtype).reshape(record["shape"])


def difference(call: dict[str, Any], outputs: list[np.ndarray], tolerance: float) -> str | None:
    """How the module's outputs differ from eager's answer, if they do."""
    count = call["results"] + call["variables"]
    status = int(outputs[count])
    if call["answer"] is None:
        return None if status else "eager raises an error, but the status is 0"
    if status:
        return f"the status is {status}, where eager has an answer"
    for position, shape in zip(call["padded"], outputs[count + 1 :], strict=False):
        outputs[position] = outputs[position][tuple(map(slice, shape))]
    for position, (want, got) in enumerate(zip(map(unpacked, call["answer"]), outputs, strict=False)):
        if want.dtype.kind in "biu":
            is_same = np.array_equal(want, got)
        else:
            pair = got.astype(complex), want.astype(complex)
            is_same = want.shape == got.shape and np.allclose(*pair, tolerance, tolerance / 10, equal_nan=True)
        if not is_same:
            return f"result {position} is {got.tolist()}, where eager gives {want.tolist()}"
    return None


def fault(program: dict[str, Any], device: Device) -> str | None:
    try:
        executables = [device.compile(text) for text in program["modules"]]
        for number, call in enumerate(program["calls"] if device.runs else ()):
            outputs = device.run(executables[call["module"]], [unpacked(each) for each in call["inputs"]])
            if found := difference(call, outputs, program["tolerance"]):
                return f"on example {number}, {found}"
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0]
    return None


def offline_command(folder: Path) -> list[str]:
    """Compiles for a TPU in a process that has no network. It also needs `OFFLINE_TPU` in its environment."""
    isolate = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-r", "-n"]
    return [*isolate, sys.executable, __file__, str(folder), "--platform", "v5e"]


def _is_offline() -> bool:
    has_settings = all(os.environ.get(name) == value for name, value in OFFLINE_TPU.items())
    if not has_settings or not os.path.exists("/proc/self/ns/net"):
        return False
    return os.environ.get("AUTOCF_OUTER_NETWORK") not in (None, os.readlink("/proc/self/ns/net"))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--platform", choices=("cpu", "gpu", "v5e"), required=True)
    options = parser.parse_args(arguments)
    if not (files := sorted(options.folder.glob("*.json"))):
        parser.error(f"{options.folder} holds no exported programs")
    if options.platform == "v5e" and not _is_offline():
        if sys.platform != "linux":
            parser.error("the TPU compiler runs only on Linux")
        environment = os.environ | OFFLINE_TPU | {"AUTOCF_OUTER_NETWORK": os.readlink("/proc/self/ns/net")}
        return subprocess.run(offline_command(options.folder), env=environment).returncode
    if options.platform == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    elif options.platform == "gpu":
        # Left to itself, JAX would also start libtpu wherever that is installed.
        os.environ["JAX_PLATFORMS"] = "cuda"
        # A recent GPU otherwise multiplies float32 matrices with 10 bits of mantissa.
        os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    try:
        device = Device(options.platform)
    except Exception as error:
        parser.error(f"JAX offers no {options.platform} here ({error!r})")
    failed = 0
    for file in files:
        found = fault(json.loads(file.read_text()), device)
        failed += found is not None
        print(f"FAIL {file.stem}: {found}" if found else f"ok   {file.stem}", flush=True)
    did = "give eager's answers on" if device.runs else "compile for"
    print(f"{len(files) - failed} of {len(files)} programs {did} {device.device.device_kind}")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
