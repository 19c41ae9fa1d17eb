"""Runs a traced function on a direct call: by its optimised plan, and by a short way when the call repeats."""

from autocf.run.dispatch import Dispatcher, set_auto_xla
from autocf.run.executable import Executable
from autocf.run.export import xla_function
from autocf.run.garbage import young_collections_only

__all__ = ["Dispatcher", "Executable", "set_auto_xla", "xla_function", "young_collections_only"]
