"""Grouping, pairing and suppression, against values worked out by hand."""

import numpy as np
import pytest

from densecap.proposals.three_stage.spans import (
    Scored,
    distinct,
    nms,
    pair_boundaries,
    snap,
    soft_nms,
    watershed,
)


def as_dict(candidates):
    return dict(zip(map(tuple, candidates.spans.tolist()), candidates.scores, strict=True))


def test_watershed_gives_each_run_and_its_groups_in_both_directions():
    actionness = np.zeros(1000)
    actionness[100:200] = actionness[260:300] = actionness[700:900] = 1
    found = watershed(actionness)
    for start, end, mean in [(100, 200, 1), (260, 300, 1), (700, 900, 1), (100, 300, 0.7)]:
        near = abs(found.spans - (start, end)).max(axis=1) <= 8
        assert found.scores[near].max() == pytest.approx(mean, abs=0.06)
    assert (abs(found.spans - (260, 900)).max(axis=1) <= 8).any()


def test_watershed_of_flat_curves():
    assert as_dict(watershed(np.full(50, 0.5))) == {(0, 50): 0.5}
    assert as_dict(watershed(np.zeros(50))) == {}


def test_peaks_and_the_ends_of_the_video_are_paired():
    start, end = np.array([0.1, 0.2, 0.8, 0.5, 0.1]), np.array([0.1, 0.5, 0.1, 0.1, 0.1])
    peaks = {(0, 2): 0.05, (0, 5): 0.01, (2, 5): 0.08}
    assert as_dict(pair_boundaries(start, end, 1.0, 9)) == pytest.approx(peaks)
    assert as_dict(pair_boundaries(start, end, 0.5, 9)) == pytest.approx(peaks | {(3, 5): 0.05})
    assert list(as_dict(pair_boundaries(start, end, 1.0, 1))) == [(2, 5)]


CANDIDATES = Scored(
    np.array([[0, 50], [0, 100], [0, 95], [100, 110]]), np.array([0.8, 1, 0.9, 0.3])
)


def test_nms_drops_only_near_copies():
    assert as_dict(nms(CANDIDATES, 9)) == {(0, 100): 1, (0, 50): 0.8, (100, 110): 0.3}


def test_soft_nms_lowers_scores_by_each_better_span():
    found = soft_nms(CANDIDATES, 9, 0.5)
    assert found.spans.tolist() == [[0, 100], [0, 50], [100, 110], [0, 95]]
    last = 0.9 * np.exp(-(0.95**2 + (50 / 95) ** 2) / 0.5)
    assert found.scores == pytest.approx([1, 0.8 * np.exp(-0.5), 0.3, last])


def test_ends_snap_to_a_near_cut_and_otherwise_stay():
    cuts = np.zeros(101)
    cuts[[20, 21, 60]] = 0.5, 0.1, 0.3
    spans = np.array([[22, 58], [30, 50], [21, 22], [23, 43]])
    assert snap(spans, cuts, 0.05).tolist() == [[20, 60], [30, 50], [21, 22], [23, 43]]
    assert snap(spans, cuts, 0).tolist() == spans.tolist()


def test_a_repeated_span_keeps_its_best_score():
    repeated = Scored(np.array([[0, 2], [1, 2], [0, 2]]), np.array([0.1, 0.2, 0.3]))
    assert as_dict(distinct(repeated)) == {(0, 2): 0.3, (1, 2): 0.2}
