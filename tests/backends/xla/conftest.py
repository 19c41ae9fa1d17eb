import pytest

from autocf.backends import native


@pytest.fixture(autouse=True)
def without_native_code(monkeypatch):
    """As on a platform or device for which there is none."""
    monkeypatch.setattr(native, "unavailable", lambda: "this is a test of XLA")
