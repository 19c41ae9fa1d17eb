"""Shows that the random programs have teeth: python -m tests.random_programs.planted [NAME ...]

Each fault is planted in a copy of the package, one at a time, and a search must fail on it.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
# For each: the kind of batch to search, the file, its text, and the text with the fault.
FAULTS = {
    "liveness forgets the next iteration": (
        "convert", "frontend/analysis/liveness.py", "| after | node.reads_at_head |", "| after |"),
    "liveness forgets what a handler reads": (
        "convert", "frontend/analysis/liveness.py", "ended, targets._replace(on_raise=caught))", "ended, targets)"),
    "liveness forgets closures": (
        "convert", "frontend/analysis/liveness.py", " - self.function.captured - live", " - live"),
    "the heap does not undo a list": (
        "convert", "staging/heap/snapshot.py", "for key in self.without_setup():",
        "for key in [k for k, (x, _) in self.without_setup().items() if type(x) is not list]:"),
    "the heap misses a new key": (
        "convert", "objects/protocol.py",
        "    if len(a) != len(b) or (", "    if type(a) is dict and len(a) > len(b) > 1:\n"
        "        return all(a.get(key) is b[key] for key in b)\n    if len(a) != len(b) or ("),
    "the balancer copies a shared object": (
        "aliases", "staging/balancer/grouping.py", "is_worth_copying = not all(peers.values()) or (",
        "return is_function or len(peers) == 1\n        is_worth_copying = ("),
    "the balancer drops a test from a flag": (
        "convert", "staging/balancer/join.py", "return registry.and_(test, first)", "return first"),
    "the balancer takes a loop for settled at once": (
        "convert", "staging/balancer/invariants.py", "return earlier_places == self.places and",
        "return [(key, len(f.slots)) for key, f in earlier_places.items()] == "
        "[(key, len(f.slots)) for key, f in self.places.items()] and"),
    "a pass hoists a read over a write": (
        "arrays", "optimize/hoisting.py", "if not traits(loop) & Trait.WRITES and not", "if not"),
    "a pass loses checks under XLA": (
        "xla", "backends/xla/conditions.py",
        "return builder.call(tf.reduce_all, inputs[0]) if inputs[0].shape != () else inputs[0]",
        "return None"),
    "a guard forgets the globals": ("sequences", "jit/attempt.py", "        writer.globals()\n", ""),
    "a guard takes one number for another": (
        "sequences", "jit/guards.py", "{self.constant(is_equal)}({name}, {saved})", "type({name}) is type({saved})"),
    "a guard forgets an attribute that is also written": (
        "sequences", "jit/attempt.py", "if pair[1] not in usage().loaded and pair[0]", "if pair[0]"),
    "a guard forgets aliases": ("sequences", "jit/guard_inputs.py", "if len(names) > 1:", "if False:"),
    "write-back drops an append": (
        "sequences", "jit/write_back.py", "extend(target(filling), added(filling))", "extend(target(filling), [])"),
    "write-back drops what precedes a raise": (
        "sequences", "jit/attempt.py", "            for run in runs:", "            for run in runs * (not raises):"),
    "write-back keeps a removed key": (
        "sequences", "jit/write_back.py", "base_of(type(owner)).pop(owner, key, None)", "pass"),
}  # fmt: skip
SEARCH = """
import os, sys, threading, time
from tests.random_programs.search import Tally, search
tally = Tally()
def watch(judged=-1):
    while judged < (judged := len(tally.sources)):
        time.sleep(60)
    print(f"found after {judged + 1} programs, by a run that does not end", flush=True)
    os._exit(0)
threading.Thread(target=watch, daemon=True).start()
try:
    for seed in range(10):
        search(seed, 200, sys.argv[1], tally, shrink=False)
except Exception as error:
    print(f"found after {len(tally.sources) + 1} programs, by {type(error).__name__}")
"""


def find(mode, file, text, fault):
    with tempfile.TemporaryDirectory() as folder:
        for part in ("autocf", "tests"):
            shutil.copytree(ROOT / part, Path(folder, part))
        path = Path(folder, "autocf", file)
        path.write_text(path.read_text().replace(text, fault))
        done = subprocess.run([sys.executable, "-c", SEARCH, mode], cwd=folder, capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else f"the search broke: {done.stderr[-500:]}"


if __name__ == "__main__":
    missed = 0
    for name in sys.argv[1:] or FAULTS:
        verdict = find(*FAULTS[name])
        missed += not verdict.startswith("found")
        print(f"{name}: {verdict or 'MISSED'}", flush=True)
    raise SystemExit(missed)
