import itertools
import textwrap
import types

import pytest


@pytest.fixture
def load(tmp_path):
    """Writes text to a new file and runs it as a module."""
    numbers = itertools.count()

    def load(text):
        path = tmp_path / f"program_{next(numbers)}.py"
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        module = types.ModuleType("program")
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        return module

    return load
