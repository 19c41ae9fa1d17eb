"""Says which private names of TensorFlow's are missing, by reading this package's own source for those that it uses."""

from __future__ import annotations

import ast
import pkgutil
from collections.abc import Iterator
from pathlib import Path

# The range that the tests have been run on.
OLDEST, NEWEST = (2, 20), (2, 22)


def require_supported(version: str) -> None:
    """Raises `ImportError` for a TensorFlow that is too old, or that is newer and lacks something."""
    release = tuple(map(int, version.split(".")[:2]))
    oldest, newest = (f"{major}.{minor}" for major, minor in (OLDEST, NEWEST))
    remedy = f"pip install 'tensorflow=={newest}.*', or tensorflow-cpu"
    if release < OLDEST:
        raise ImportError(f"autocf needs TensorFlow {oldest} or later, and {version} is installed: {remedy}")
    if release > NEWEST and (missing := missing_names()):
        raise ImportError(
            f"TensorFlow {version} lacks {', '.join(missing)}, which autocf uses: upgrade autocf, or {remedy}"
        )


def missing_names() -> list[str]:
    """Of a missing module, only the module is named."""
    used = {name for file in Path(__file__).parent.glob("*.py") for name in _names_used(ast.parse(file.read_bytes()))}
    missing = {name for name in used if not _exists(name)}
    return sorted(name for name in missing if name.rpartition(".")[0] not in missing)


def _names_used(module: ast.Module) -> Iterator[str]:
    """What a module imports from TensorFlow, and each chain of attributes that starts at one of those imports."""
    imported = {"tf": "tensorflow"}
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("tensorflow"):
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    yield from imported.values()
    for node in ast.walk(module):
        path = ""
        while isinstance(node, ast.Attribute):
            path, node = f".{node.attr}{path}", node.value
        if isinstance(node, ast.Name) and node.id in imported:
            yield imported[node.id] + path


def _exists(name: str) -> bool:
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True
