"""Optimises a traced graph, and runs it on flat tensors."""

from autocf.run.concrete import accelerate
from autocf.run.executable import Executable
from autocf.run.export import xla_function

__all__ = ["Executable", "accelerate", "xla_function"]
