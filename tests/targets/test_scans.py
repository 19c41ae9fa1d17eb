"""Running sums over a list of run-time length, which some builds of XLA get wrong by themselves."""

import pytest
import tensorflow as tf

import autocf
from tests.dropin.comparing import assert_same


@pytest.mark.filterwarnings("error:autocf runs")
@pytest.mark.parametrize("scan", [tf.cumsum, tf.math.cumprod, tf.math.cumulative_logsumexp])
@pytest.mark.parametrize(("exclusive", "reverse"), [(False, False), (True, True)])
def test_scan(scan, exclusive, reverse):
    def running(x):
        rows = [x]
        for _ in tf.range(6):
            if tf.reduce_max(x) > 1:
                x = x / 2
                rows.append(x)
        return scan(tf.stack(rows), 0, exclusive, reverse)

    staged = autocf.function(running, jit_compile=True)
    for x in map(tf.constant, ([5.0, 1.0], [0.5, 0.25], [40.0, 2.0])):
        assert_same(running(x), staged(x), 1e-4)
