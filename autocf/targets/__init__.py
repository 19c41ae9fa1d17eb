"""Whether a function compiles for a CPU, a GPU or a TPU, and its export as StableHLO."""

from autocf.targets.checking import Verdict, check
from autocf.targets.exporting import export

__all__ = ["Verdict", "check", "export"]
