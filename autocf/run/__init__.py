"""Optimises a traced graph, and runs it on flat tensors."""

from autocf.run.executable import Executable
from autocf.run.export import xla_function

__all__ = ["Executable", "xla_function"]
