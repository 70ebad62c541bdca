from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import densecap
from densecap.errors import UsageError
from densecap.events import Segment
from densecap.proposals import Proposals, select_events
from densecap.proposals.changepoint import Changepoint
from densecap.proposals.signal import Signal
from tests.support.rows import RowVideo, scenes, spans_of


def selected(*candidates, **options):
    ranked = sorted((Segment(*candidate) for candidate in candidates), key=lambda c: -c.score)
    return spans_of(select_events(Proposals(100.0, tuple(ranked)), **options)).tolist()


def test_good_parts_beat_a_fair_whole_and_the_reverse():
    assert selected((0, 100, 0.6), (0, 40, 0.9), (40, 100, 0.8)) == [[0, 40], [40, 100]]
    assert selected((0, 100, 0.9), (0, 40, 0.6), (40, 100, 0.5)) == [[0, 100]]


def test_a_long_span_wins_over_its_parts_only_if_it_is_one_take():
    parts = [Segment(start, start + 50, 0.6) for start in range(0, 200, 50)]
    candidates = (Segment(0, 200, 0.9), *parts)
    varied, calm = np.eye(4).repeat(5, axis=0), np.ones((20, 1))
    assert select_events(Proposals(200.0, candidates, signal=Signal.even(varied, 200))) == parts
    assert select_events(Proposals(200.0, candidates, signal=Signal.even(calm, 200))) == [
        candidates[0]
    ]


def test_neighbours_that_overlap_a_little_meet_in_the_middle():
    assert selected((0, 52, 0.9), (48, 100, 0.9)) == [[0, 50], [50, 100]]


def test_time_without_a_likely_event_is_left_out():
    assert selected((10, 20, 0.9), (20, 90, 0.1)) == [[10, 20]]


def test_without_any_likely_event_the_whole_video_is_described():
    assert selected((10, 20, 0.01)) == selected() == [[0, 100]]


def test_overlap_adds_nested_events_but_no_near_copies():
    candidates = (0, 40, 0.9), (40, 100, 0.9), (1, 40, 0.8), (10, 20, 0.5)
    assert selected(*candidates, overlap=True) == [[0, 40], [10, 20], [40, 100]]


def test_chapters_join_the_scenes_that_look_alike():
    video, _ = scenes([10] * 6, noise=0.02)
    places, _ = scenes([20, 40], seed=1, noise=0)
    proposals = Changepoint().propose(RowVideo(video.rows + places.rows * 0.9, 60.0))
    assert len(select_events(proposals)) == 6
    assert spans_of(select_events(proposals, max_events=2)).tolist() == [[0, 20], [20, 60]]


def test_a_short_event_joins_the_neighbour_most_like_it():
    candidates = tuple(Segment(*span, 0.9) for span in [(0, 4), (4, 5), (5, 10)])
    for first_rows, expected in ((4, [[0, 4], [4, 10]]), (5, [[0, 5], [5, 10]])):
        signal = Signal.even(np.eye(2)[(np.arange(10) < first_rows).astype(int)], 10)
        found = select_events(Proposals(10.0, candidates, signal=signal), min_length=2)
        assert spans_of(found).tolist() == expected


times = st.floats(0, 100).map(lambda time: round(time, 2))


@given(
    st.lists(st.tuples(times, times, st.floats(0, 1)), max_size=30),
    st.booleans(),
    st.none() | st.floats(0, 150),
    st.none() | st.integers(1, 6),
)
def test_the_story_keeps_its_bounds(drawn, overlap, min_length, max_events):
    candidates = [(min(a, b), max(a, b), score) for a, b, score in drawn]
    spans = selected(*candidates, overlap=overlap, min_length=min_length, max_events=max_events)
    assert 1 <= len(spans) <= (max_events or 45)
    assert all(0 <= start < end <= 100 for start, end in spans)
    assert all(end - start >= min(min_length or 0, 100) for start, end in spans)
    assert all(b[0] >= a[0 if overlap else 1] for a, b in pairwise(spans))


@pytest.mark.parametrize("bounds", [{"min_length": -1}, {"min_length": np.nan}, {"max_events": 0}])
def test_impossible_bounds_are_refused(bounds):
    with pytest.raises(UsageError, match="at least"):
        densecap.propose("video.mp4", **bounds)
