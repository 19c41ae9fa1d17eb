"""`autocf --version` and `autocf passes`."""

import pytest

import autocf
from autocf import frontend, optimize
from autocf.cli import main


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"autocf {autocf.__version__}\n"


def test_passes_lists_both_databases(capsys):
    assert main(["passes"]) == 0
    listed = {row.split()[0] for row in capsys.readouterr().out.splitlines() if row}
    assert listed == frontend.DATABASE.names() | optimize.DATABASE.names()


def test_passes_marks_what_a_query_turns_off(capsys):
    assert main(["passes", "--passes=-optimize"]) == 0
    assert "(off)" in capsys.readouterr().out
