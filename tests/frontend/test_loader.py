"""Finding the source of live functions, and what the converted function keeps."""

import functools
import inspect
import os
import subprocess
import sys
import textwrap
import traceback
import zipfile
from pathlib import Path

import pytest

import autocf
from autocf import loader
from autocf.passes import PassError

SIGN = "def sign(x):\n    if x < 0:\n        return -1\n    return 1\n"
REPORT = "import autocf; print('converted:', hasattr(autocf.convert(sign), 'autocf_original'))"


def rewritten(function):
    converted = autocf.convert(function)
    assert converted.autocf_original is function
    return converted


def python(*arguments, **options):
    environment = {**os.environ, "PYTHONPATH": str(Path(autocf.__file__).parent.parent)}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_converting_and_running_import_no_tensorflow():
    program = f"{SIGN}import autocf, sys\nprint(autocf.convert(sign)(-2), 'tensorflow' in sys.modules)"
    assert python("-c", program) == "-1 False\n"


def test_python_dash_c():
    assert "converted: True" in python("-c", SIGN + REPORT, "an argument")


def test_the_prompt_where_it_keeps_source():
    assert f"converted: {sys.version_info >= (3, 13)}" in python("-i", input=f"{SIGN}\n{REPORT}\n")


def test_zip_import(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("zipped.py", SIGN)
    program = f"import sys; sys.path.append('all.zip'); from zipped import sign; {REPORT}"
    assert "converted: True" in python("-c", program, cwd=tmp_path)


def test_doctest(tmp_path):
    example = ">>> " + SIGN.strip().replace("\n", "\n... ") + f"\n>>> {REPORT}\nconverted: True\n"
    (tmp_path / "example.txt").write_text(example)
    assert "2 passed" in python("-m", "doctest", "-v", tmp_path / "example.txt")


def test_ipython_cell(tmp_path):
    cell = f"import math\n%pwd\ndef sign(x):\n    return math.copysign(1, x) if x else 0\n{REPORT}"
    shell = f"from IPython import InteractiveShell; InteractiveShell.instance(ipython_dir='.').run_cell({cell!r})"
    assert "converted: True" in python("-c", shell, cwd=tmp_path)


def test_lambdas_on_one_line_are_told_apart(load):
    module = load("every = [lambda x: x or 1, lambda x: x or 1.0, lambda x: x and 1, lambda x: lambda: x or 4]")
    results = [rewritten(each)(0) for each in module.every]
    assert [*map(repr, results[:3]), results[3]()] == ["1", "1.0", "0", 4]


def test_a_closure_shares_its_cells():
    count = 0

    def bump(times):
        nonlocal count
        for _ in range(times):
            count += 1

    rewritten(bump)(3)
    assert count == 3


def test_a_decorated_function_keeps_its_wrapper_and_signature():
    def doubling(function):
        @functools.wraps(function)
        def wrapper(*args):
            return 2 * function(*args)

        return wrapper

    @doubling
    def magnitude(x: int, *, unit=1) -> int:
        """Documented."""
        return x * unit if x > 0 else -x

    converted = rewritten(magnitude)
    assert (converted(-2), converted.__doc__) == (4, "Documented.")
    assert inspect.signature(converted) == inspect.signature(magnitude)
    assert rewritten(magnitude.__wrapped__)(2, unit=3) == 6


def test_a_class_is_converted_in_place():
    @autocf.convert
    class Box:
        def __init__(self, size):
            self.__size = size or 1

        @property
        def size(self):
            return self.__size if self.__size < 9 else 9

        @classmethod
        def of(cls, items):
            return cls(len(items))

    assert (Box.of([]).size, Box(20).size) == (1, 9)
    assert all(hasattr(each, "autocf_original") for each in (Box.__init__, Box.size.fget, Box.of))


@pytest.mark.parametrize("header", ["alias = super", "import os"])
def test_what_else_the_module_holds_does_not_hide_a_function(load, header):
    module = load(f"""
        {header}
        class Child(dict):
            def size(self):
                return super().__len__() or os.getpid()
        def outside(child):
            return super(Child, child).__len__()
    """)
    assert rewritten(module.Child.size)(module.Child(a=1)) == rewritten(module.outside)(module.Child(a=1)) == 1


def test_tracebacks_show_the_users_line(load):
    module = load("def f(x):\n    for i in range(2):\n        if i:\n            return i / x\n")
    with pytest.raises(ZeroDivisionError) as caught:
        rewritten(module.f)(0)
    frames = [frame for frame in traceback.extract_tb(caught.tb) if frame.filename == module.__file__]
    assert [frame.lineno for frame in frames[-3:]] == [2, 3, 4]
    assert frames[-1].line == "return i / x"
    assert {frame.name for frame in frames} == {"f"}


def test_pdb_stops_at_the_users_line(tmp_path):
    (tmp_path / "program.py").write_text(f"import autocf\n@autocf.convert\n{SIGN}sign(-7)\n")
    shown = python("-m", "pdb", "program.py", cwd=tmp_path, input="break 5\ncontinue\nquit\ny\n")
    assert "program.py(5)sign()\n-> return -1" in shown


def test_inner_definitions_keep_their_qualified_names(load):
    module = load("def f():\n    if f:\n        class Inner: pass\n        return Inner.__qualname__\n")
    assert rewritten(module.f)() == module.f()


@pytest.mark.parametrize(
    "edit",
    [
        ("x += 1", "x += 2"),
        ("x += 1", "x -= 1"),
        ("        x *= 3", "    x *= 3"),
        ("def f", "\ndef f"),
        ("def f", "def ("),
    ],
)
def test_an_edited_file_is_never_believed(load, edit):
    source = "def f(x):\n    if x:\n        x += 1\n        x *= 3\n    x **= 2\n    return x, x, x, x, x\n"
    module = load(source)
    Path(module.__file__).write_text(source.replace(*edit))
    assert "has changed" in str(loader.conversion_of(module.f).obstacle)
    assert autocf.convert(module.f)(1) == module.f(1)


def test_conversions_are_cached_by_code_object():
    def make():
        return lambda x: x or 1

    assert rewritten(make()).__code__ is rewritten(make()).__code__


def test_converting_twice_or_after_opting_out_changes_nothing(load):
    sign = load(SIGN).sign
    once, opted_out = autocf.convert(sign), autocf.do_not_convert(sign)
    assert autocf.convert(once) is once
    assert autocf.convert(opted_out) is opted_out
    assert loader.conversion_of(load(autocf.to_source(SIGN)).sign) == loader.Conversion(None, None)


def test_a_converted_inner_function_is_not_converted_again(load):
    make = load(autocf.to_source("def make():\n" + textwrap.indent(SIGN + "return sign\n", "    "))).make
    assert autocf.convert(make)()(-5) == -1


def test_libraries_are_not_converted():
    assert loader.is_library(textwrap.dedent)
    assert not loader.is_library(rewritten)
    assert not loader.is_library_module("some_vendor.core")
    loader.add_library("some_vendor")
    assert loader.is_library_module("some_vendor.core")


def test_half_converted_code_is_not_run(load):
    with pytest.raises(PassError, match="half-converted"):
        autocf.convert(load(SIGN).sign, passes="@expressions")
