"""The package as a user gets it: built, installed elsewhere, and seen by a type checker."""

import re
import shutil

import pytest

from autocf.tf_private import substitution, versions
from tests.dropin.comparing import ROOT, python

USER = """
import tensorflow as tf
import autocf

@autocf.function
def absolute(x):
    return x if x > 0 else -x

if __name__ == "__main__":
    print(autocf.__file__, [int(absolute(tf.constant(x))) for x in (2, -3)])
"""
TYPED = """
import autocf

@autocf.convert
def converted(x: int) -> str: return ""

@autocf.function(jit_compile=True)
def staged(x: int, *, by: float = 1.0) -> str: return ""

class Model:
    @autocf.function
    def step(self, x: int) -> str: return ""

text: str = converted(1) + staged(1, by=2.0) + Model().step(1)
staged.get_concrete_function(1)
converted("a")  # type: ignore[arg-type]
staged(1, to=2.0)  # type: ignore[call-arg]
Model().step("a")  # type: ignore[arg-type]
number: int = staged(1)  # type: ignore[assignment]
"""


def wheel(folder):
    source = folder / "source"
    shutil.copytree(ROOT / "autocf", source / "autocf", ignore=shutil.ignore_patterns("__pycache__"))
    for file in [ROOT / "pyproject.toml", ROOT / "README.md", *ROOT.glob("LICENSE*")]:
        shutil.copy(file, source)
    python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, source, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_command_and_the_decorator(source, tmp_path):
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--target", site, source(tmp_path), cwd=tmp_path)
    (tmp_path / "user.py").write_text(USER)
    assert (site / "autocf" / "py.typed").exists()
    assert python("user.py", cwd=tmp_path, PYTHONPATH=str(site)) == f"{site / 'autocf' / '__init__.py'} [2, 3]\n"
    assert "[pytest11]" in next(site.glob("*.dist-info/entry_points.txt")).read_text()
    assert "if_exp" in python(site / "bin" / "autocf", "convert", "user.py", cwd=tmp_path, PYTHONPATH=str(site))


def test_decorators_keep_the_signature(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    # Each `ignore` must be needed.
    options = "--warn-unused-ignores", "--follow-imports=silent"
    assert "Success" in python("-m", "mypy", *options, tmp_path / "typed.py")


def test_no_newer_tensorflow_is_blocked_unless_it_lacks_something(monkeypatch):
    declared = set(re.findall(r'"tensorflow(?:-cpu)?>=([^"]+)"', (ROOT / "pyproject.toml").read_text()))
    assert declared == {"{}.{}".format(*versions.OLDEST)}
    for version in ("2.22.0-rc1", "2.23.0", "3.0.0"):
        versions.require_supported(version)
    with pytest.raises(ImportError, match="2.20 or later, and 2.9.1 is installed"):
        versions.require_supported("2.9.1")
    monkeypatch.delattr(substitution.tf_method_target, "TfMethodTarget")
    with pytest.raises(ImportError, match=r"2.23.0 lacks tensorflow[\w.]+TfMethodTarget, which autocf uses"):
        versions.require_supported("2.23.0")
