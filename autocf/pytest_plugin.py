"""`pytest --autocf`: runs a test suite with autocf in place of `tf.function`."""

from __future__ import annotations

import pytest

import autocf


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--autocf", action="store_true", help="put autocf in place of tf.function, and convert Keras layers"
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This runs before any `conftest.py` can import the code under test."""
    if early_config.known_args_namespace.autocf:
        autocf.enable()
        early_config.add_cleanup(autocf.disable)


def pytest_report_header(config: pytest.Config) -> list[str]:
    return [f"autocf {autocf.__version__} stands in for tf.function"] * config.getoption("autocf")
