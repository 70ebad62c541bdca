import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from densecap.features import Features
from densecap.proposals.signal import Signal
from tests.support.rows import SPEC


def test_a_row_holds_until_halfway_to_the_next_and_rows_past_the_end_are_dropped():
    rows = np.float32([[3, 4], [0, 2], [0, 0], [1, 0]])
    signal = Signal.of(Features(rows, np.array([1.0, 2.0, 6.0, 20.0]), SPEC), 8.0)
    assert signal.edges.tolist() == [0, 1.5, 4, 8]
    np.testing.assert_allclose(signal.rows, [[0.6, 0.8], [0, 1], [0.5**0.5] * 2], atol=1e-6)
    assert rows[0].tolist() == [3, 4]


@given(st.integers(1, 20), st.integers(1, 20))
def test_resampling_weighs_every_row_by_its_time(count, steps):
    rows = np.random.default_rng(count).normal(size=(count, 2))
    expected = rows.repeat(steps, axis=0).reshape(steps, count, 2).mean(axis=1)
    found = Signal.even(rows, 7.0).means(np.linspace(0, 7, steps + 1))
    np.testing.assert_allclose(found, expected, atol=1e-9)
