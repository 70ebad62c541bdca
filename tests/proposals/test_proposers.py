"""What holds for every built-in proposer, and for each on its own."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

from densecap.errors import InputError
from densecap.features import VideoLibrary
from densecap.proposals import load_proposer, load_proposer_file, select_events
from densecap.registry import PROPOSERS
from densecap.system.devices import Compute
from tests.support.rows import RowVideo, planted, recall, scenes, spans_of

CPU = Compute(torch.device("cpu"))
SIGHTED = [name for name in PROPOSERS.built_in if name != "uniform"]


def story(name, video, **options):
    return select_events(load_proposer(name, CPU).propose(video), **options)


@pytest.mark.parametrize("name", PROPOSERS.built_in)
@pytest.mark.parametrize("seconds", [[0.5], [1, 1], [9, 4, 21.5], [20] * 16])
def test_candidates_are_ranked_spans_of_the_video(name, seconds):
    video, _ = scenes(seconds)
    found = load_proposer(name, CPU).propose(video)
    assert found.duration == video.duration and found.candidates
    assert all(0 <= c.start < c.end <= video.duration for c in found.candidates)
    assert all(1 >= a.score >= b.score >= 0 for a, b in pairwise(found.candidates))
    assert all(curve.min() >= 0 and curve.max() <= 1 for curve in found.curves.values())


@pytest.mark.parametrize("name", PROPOSERS.built_in)
@pytest.mark.parametrize("duration", [0.04, 0.5, 3.0])
def test_one_row_is_one_event(name, duration):
    assert spans_of(story(name, RowVideo(np.ones((1, 4)), duration))).tolist() == [[0, duration]]


@pytest.mark.parametrize("name", SIGHTED)
@pytest.mark.parametrize("seconds", [2, 10, 100, 300, 1100])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_still_scene_is_one_event(name, seconds, noise):
    video, whole = scenes([seconds], noise=noise)
    assert spans_of(story(name, video)).tolist() == whole.tolist()


@pytest.mark.parametrize("name", SIGHTED)
def test_rows_of_zeros_are_one_event(name):
    assert spans_of(story(name, RowVideo(np.zeros((40, 4)), 20.0))).tolist() == [[0, 20]]


@pytest.mark.parametrize("name", SIGHTED)
def test_clear_scenes_are_found_exactly(name):
    video, spans = scenes([9, 4, 21.5, 6, 12])
    assert spans_of(story(name, video)).tolist() == spans.tolist()


@pytest.mark.parametrize("name", SIGHTED)
def test_a_film_has_hundreds_of_events_or_a_dozen_chapters(name):
    video, spans = scenes(np.random.default_rng(0).integers(5, 20, 200).tolist())
    proposals = load_proposer(name, CPU).propose(video)
    assert recall(select_events(proposals), spans) > 0.9
    chapters = spans_of(select_events(proposals, max_events=12))
    assert len(chapters) == 12
    assert [0, *chapters[:, 1]] == [*chapters[:, 0], video.duration]


def test_a_real_clip_is_cut_at_its_shots(bikes):
    video = VideoLibrary(bikes).video("bikes")
    for name in SIGHTED:
        shots = select_events(load_proposer(name, CPU).propose(video), video, granularity="shots")
        assert np.unique(spans_of(shots)) == pytest.approx([0, 1.2, 3.04, 5.48, 7.48, 9.68, 10])


def test_the_change_curve_peaks_at_the_cut():
    curve = load_proposer("changepoint", CPU).propose(scenes([6, 14])[0]).curves["change"]
    assert curve.argmax() / len(curve) == pytest.approx(0.3, abs=0.02)


def test_uniform_needs_only_the_duration():
    video = RowVideo(None, 33.0)
    assert load_proposer("uniform", CPU).specs(video) == ()
    assert spans_of(story("uniform", video)).tolist() == [[0, 11], [11, 22], [22, 33]]


def test_a_trained_proposer_refuses_other_features_by_name(tmp_path):
    np.save(tmp_path / "v_one.npy", np.ones((20, 500)))
    video = VideoLibrary(stores=tmp_path).video("v_one", duration=10.0)
    with pytest.raises(InputError, match=r"lacks the stream frame \(resnet50.*500 wide"):
        story("three-stage", video)
    assert spans_of(story("changepoint", video)).tolist() == [[0, 10]]


def test_a_file_of_format_1_still_opens():
    """It was trained on `planted` features."""
    stored = load_proposer_file(Path(__file__).parents[1] / "stored/proposer-1.safetensors", CPU)
    video, labels = planted(999)
    assert recall(stored.propose(video).candidates[:2], spans_of(labels.events)) == 1
