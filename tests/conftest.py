import gc
import os
import tempfile
import zlib

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")
os.environ.setdefault("AUTOCF_VERIFY", "1")
# Removed when the run ends.
_CACHE = tempfile.TemporaryDirectory()
os.environ.setdefault("AUTOCF_CACHE", _CACHE.name)
os.environ.setdefault("JAX_PLATFORMS", "cpu")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a fixed eighth of the tests that are marked `sampled`")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        left_out = {
            item for item in items if item.get_closest_marker("sampled") and zlib.crc32(item.name.encode()) % 12
        }
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(autouse=True, scope="module")
def frozen_heap():
    """A full collection takes seconds once TensorFlow, Keras and JAX are imported, so it skips what is there by now."""
    gc.collect()
    gc.freeze()
