"""`autocf convert`, as a user runs it."""

import os
import pty
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import autocf
from autocf.cli import main

SOURCE = 'def größe(x):\n    if x:\n        return "é"\n    return 0\n\n\ndef other(x):\n    return x or 1\n'
CONVERTED = autocf.to_source(SOURCE)
COMMAND = [sys.executable, "-m", "autocf", "convert"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(autocf.__file__).parent.parent))
    monkeypatch.delenv("NO_COLOR", raising=False)
    for name in ("a.py", "src/b.py", "src/inner/a.py", "src/.hidden/c.py", "src/env/d.py", "src/env/pyvenv.cfg"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(SOURCE, "utf-8")


@pytest.fixture
def convert(capsysbinary):
    """Gives the exit status, standard output and standard error."""

    def convert(*arguments):
        try:
            status = main(["convert", *arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsysbinary.readouterr()
        return status, out.decode(), err.decode()

    return convert


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_text("utf-8") for path in Path(folder).rglob("*") if path.is_file()
    }


def test_standard_output_is_the_default(convert):
    assert convert("a.py") == (0, CONVERTED, "")


def test_standard_input_needs_neither_tensorflow_nor_the_users_imports():
    source = "import not_installed\n" + SOURCE
    done = subprocess.run([COMMAND[0], "-X", "importtime", *COMMAND[1:]], input=source.encode(), capture_output=True)
    assert (done.returncode, done.stdout.decode()) == (0, autocf.to_source(source))
    assert b"tensorflow" not in done.stderr


def test_a_new_file_takes_the_inputs_permissions(convert):
    Path("a.py").chmod(0o755)
    assert convert("a.py", "-o", "out/x.py")[0] == 0
    assert files_in("out") == {"x.py": CONVERTED}
    assert os.access("out/x.py", os.X_OK)


@pytest.mark.parametrize(
    ("inputs", "written"),
    [
        (["src"], ["b.py", "inner/a.py"]),
        (["a.py", "src"], ["a.py", "src/b.py", "src/inner/a.py"]),
        (["a.py"], ["a.py"]),
    ],
)
def test_into_a_folder(convert, inputs, written):
    for _ in range(2):
        assert convert(*inputs, "-o", "src/out/")[0] == 0
    assert files_in("src/out") == dict.fromkeys(written, CONVERTED)


def test_in_place(convert):
    assert convert("src", "--in-place")[0] == 0
    assert Path("src/inner/a.py").read_text("utf-8") == CONVERTED
    assert convert("src", "--check") == (0, "", "2 files: 0 would change, 0 failed\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.py -o a.py", "is an input"),
        ("a.py -o link.py", "is an input"),
        ("src -o src", "is an input"),
        ("src -o a.py", "must name a folder"),
        ("a.py src/inner/a.py -o out", "would both be written"),
        ("- -i", "standard input has no file name"),
        ("a.py -i --emit tree", "does not run"),
        ("a.py -i --only missing", "no function named 'missing' [no-such-function]"),
        ("a.py --stop-after matsch", "did you mean 'match'"),
        ("a.py --passes=-liveness", "which is required"),
    ],
)
def test_wrong_arguments_write_nothing(convert, arguments, message):
    Path("link.py").symlink_to("a.py")
    before = files_in(".")
    status, _, err = convert(*arguments.split())
    assert (status, files_in(".")) == (2, before)
    assert message in err


def test_a_failed_write_leaves_the_old_file_whole(convert, monkeypatch):
    def full_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    before = files_in(".")
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert convert("a.py", "-i") == (1, "", "error: a.py: No space left on device\n")
    assert files_in(".") == before


def test_check_compares_with_the_output(convert):
    assert convert("a.py", "-o", "out.py", "--check") == (1, "", "would change out.py\n")
    assert not Path("out.py").exists()
    convert("a.py", "-o", "out.py")
    assert convert("a.py", "-o", "out.py", "--check") == (0, "", "")


def test_diff_of_one_function(convert):
    status, out, _ = convert("a.py", "--diff", "--only", "other")
    assert status == 0
    assert [row for row in out.splitlines() if row.startswith("-")] == ["--- a.py", "-    return x or 1"]


def test_only_may_name_a_function_of_any_one_file(convert):
    Path("src/new.py").write_text("def fresh(x):\n    return not x\n")
    assert convert("src", "--only", "fresh", "-o", "out")[0] == 0
    assert [name for name, text in files_in("out").items() if "cf." in text] == ["new.py"]


def test_stop_after_and_emit_tree(convert):
    assert "    if x:\n" in convert("a.py", "--stop-after", "liveness")[1]
    tree = convert("a.py", "--emit", "tree")[1]
    assert tree.startswith("Module(") and "name='if_true'" in tree


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "bad.py: No such file or directory"),
        (b"def f(:\n", "bad.py:1:7: invalid syntax"),
        (b"def f():\n    break\n", "bad.py:2:5: 'break' outside loop"),
        (b"\x7fELF\0\1", "bad.py: not Python source"),
        (b"\n\nx = '\xe9'\n", "bad.py:3: not utf-8 text"),
        (b"# coding: klingon\n", "bad.py: unknown encoding"),
        (b"#" * 5_000_001, "bad.py: more than 5,000,000 bytes"),
        (b"x = " + b"-" * 50_000 + b"1", "bad.py:1: the code nests too deeply"),
    ],
    ids=["missing", "syntax", "compile", "binary", "bytes", "coding", "size", "depth"],
)
def test_a_bad_file_gets_one_line_and_stops_nothing(convert, content, message):
    if content:
        Path("bad.py").write_bytes(content)
    status, _, err = convert("bad.py", "a.py", "-o", "out")
    complaint, summary = err.splitlines()
    assert complaint.startswith(f"error: {message}")
    assert (status, summary, files_in("out")) == (1, "2 files: 1 converted, 1 failed", {"a.py": CONVERTED})


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8", "\r")])
def test_a_bom_and_line_endings_are_kept(convert, encoding, newline):
    Path("a.py").write_text(SOURCE, encoding, newline=newline)
    assert convert("a.py", "-o", "out.py")[0] == convert("a.py", "-o", "out.py", "--check")[0] == 0
    assert Path("out.py").read_bytes() == CONVERTED.replace("\n", newline).encode(encoding)
    assert runpy.run_path("out.py")["größe"](1) == "é"


@pytest.mark.parametrize(
    ("encoding", "body", "result", "written_in"),
    [
        ("latin-1", 'return x or "é"', "é", "latin-1"),
        ("latin-1", 'return x or f"é\\u20ac{x}"', "é€0", "utf-8"),
        ("latin-1", "µ = 2\n    if not x:\n        µ += dict(µ=1).popitem()[1]\n    return µ, 'µ'", (3, "µ"), "utf-8"),
        ("cp1252", "return x or f'{(µ := 5)}€'", "5€", "utf-8"),
        ("shift_jis", "ｶ = '表'\n    return x or ｶ", "表", "shift_jis"),
    ],
)
def test_a_coding_line_stays_true(convert, encoding, body, result, written_in):
    Path("a.py").write_text(f"#!/bin/python\n# -*- coding: {encoding} -*-\ndef f(x):\n    {body}\n", encoding)
    assert convert("a.py", "-o", "out.py")[0] == convert("a.py", "-o", "out.py", "--check")[0] == 0
    assert runpy.run_path("out.py")["f"](0) == result
    assert f"coding: {written_in} " in Path("out.py").read_text(written_in)


@pytest.mark.parametrize(
    "imports",
    [
        "from stars import *",
        "try:\n    from stars import *\nexcept ImportError:\n    pass",
        "import stars\nglobals().update(vars(stars))",
    ],
)
def test_an_imported_cf_does_not_replace_the_runtime(convert, monkeypatch, imports):
    Path("stars.py").write_text("cf = 'mine'\n")
    Path("a.py").write_text(f"{imports}\n{SOURCE}", "utf-8")
    monkeypatch.syspath_prepend(".")
    assert convert("a.py", "-o", "out.py")[0] == 0
    made = runpy.run_path("out.py")
    assert (made["other"](0), made["cf"]) == (1, "mine")


def test_the_runtime_does_not_replace_the_cf_of_a_file_that_imports_all(convert, monkeypatch):
    Path("src/exporter.py").write_text(SOURCE, "utf-8")
    Path("src/user.py").write_text("cf = 5\nfrom exporter import *\ndef f(x):\n    return x or cf + other(0)\n")
    assert convert("src", "-o", "out")[0] == 0
    monkeypatch.syspath_prepend("out")
    assert runpy.run_path("out/user.py")["f"](0) == 6


def test_linked_folders_are_followed_and_a_loop_is_named(convert):
    Path("vendor").mkdir()
    Path("vendor/v.py").write_text(SOURCE, "utf-8")
    Path("src/linked").symlink_to("../vendor")
    Path("vendor/back").symlink_to("../src")
    status, _, err = convert("src", "-o", "out")
    assert (status, sorted(files_in("out"))) == (0, ["b.py", "inner/a.py", "linked/v.py"])
    assert "skipped src/linked/back: it links to a folder that holds it" in err
    assert runpy.run_path("out/linked/v.py")["other"](0) == 1


def on_a_terminal(*arguments, until):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as output:
        subprocess.run([*COMMAND, *arguments], stdout=output, stderr=output, timeout=60)
        text = b""
        while until not in text:
            text += shown.read(4096)
    return text


@pytest.mark.parametrize("options", [[], ["--diff"]])
def test_source_cannot_control_a_terminal(convert, options):
    Path("a.py").write_text("def f(x):\n    return x or 1  # \033]0;title\a\n")
    text = on_a_terminal("a.py", "gone\033[2J.py", *options, until=b"failed")
    assert rb"# \x1b]0;title\x07" in text and rb"gone\x1b[2J.py" in text
    assert b"\033]0" not in text and b"\033[2J" not in text
    assert "# \033]0;title\a" in convert("a.py", *options)[1]


def test_a_terminal_gets_colour_and_progress():
    for number in range(10):
        Path(f"src/empty_{number}.py").touch()
    text = on_a_terminal("src", "--diff", "--only", "other", until=b"failed")
    assert b"\033[31m-    return x or 1" in text
    assert b"] 6/12" in text


def test_help_has_examples(convert):
    status, out, _ = convert("--help")
    assert status == 0 and "autocf convert src -o build" in out
