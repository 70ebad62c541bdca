import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from densecap.events import Segment
from densecap.formats.writers.page import layout


def test_bars_share_a_lane_unless_they_overlap():
    bars = layout.bars([Segment(5, 12), Segment(0, 5), Segment(2, 3)], 10)
    assert [(b.left, b.width, b.lane) for b in bars] == [(50, 50, 0), (0, 50, 0), (20, 10, 1)]


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=10))
def test_no_bar_covers_another(spans):
    bars = layout.bars([Segment(*span) for span in spans], 20)
    covered = [(b.lane, x) for b in bars for x in range(int(b.left), int(b.left + b.width))]
    assert len(covered) == len(set(covered))


def test_ticks_fall_on_round_times():
    assert layout.ticks(75)[:3] == [(0, "0:00"), (13.333, "0:10"), (26.667, "0:20")]
    assert layout.ticks(7200)[-1] == (87.5, "1:45:00")
    assert layout.ticks(0) == [(0, "0:00.0")]


def test_a_long_curve_is_thinned_and_keeps_its_peak():
    values = np.zeros(100_000)
    values[25_001], values[7] = 1, np.nan
    points = layout.curve(values).split()
    assert len(points) == layout.MOST_CURVE_POINTS + 2
    assert [point for point in points if not point.endswith(",100")] == ["25.06,0"]
