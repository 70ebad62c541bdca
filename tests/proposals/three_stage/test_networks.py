from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from densecap.features import FeatureSpec
from densecap.proposals.signal import Signal, unit_rows
from densecap.proposals.three_stage import ThreeStage
from densecap.proposals.three_stage.inputs import PRESETS, View, Window, changes
from densecap.proposals.three_stage.stages import (
    AnchorNetwork,
    CurveNetwork,
    _highest,
    decode,
    describe,
    encode,
)
from tests.support.rows import SPEC, scenes


def test_the_paper_preset_has_the_published_layers():
    with torch.device("meta"):
        networks = ThreeStage(PRESETS["paper"], [FeatureSpec("c3d", 500)]).networks
    shapes = {name: tuple(tensor.shape) for name, tensor in networks.state_dict().items()}
    expected = {
        "curves.pointwise.0.weight": (2048, 500),
        "curves.pairwise.3.weight": (1, 2048),
        "curves.lstm.weight_hh_l0": (4 * 1024, 1024),
        "anchors.base.0.weight": (2048, 500, 3),
        "anchors.base.1.weight": (1024, 2048, 3),
        "anchors.levels.8.weight": (512, 512, 3),
        "anchors.heads.8.weight": (15, 512, 3),
        "reranker.0.weight": (1024, 5 * 500 + 3),
    }
    assert expected.items() <= shapes.items()
    assert networks["anchors"].cells == [4, 8, 16, 32, 64, 128, 256, 512, 1024]


@pytest.mark.parametrize("count", [1, 2, 37, 101])
@torch.no_grad()
def test_padding_changes_no_output(count):
    torch.manual_seed(0)
    mask = (torch.arange(130) < count).float()[None]
    steps = torch.randn(1, 130, 5) * mask[..., None]
    alone = steps[:, :count], mask[:, :count]
    curves, anchors = CurveNetwork(5, 16).eval(), AnchorNetwork(5, 16, 256)
    torch.testing.assert_close(curves(steps, mask).curves()[:, :count], curves(*alone).curves())
    real = anchors.anchors(130)[1] < count
    for batched, single in zip(anchors(steps, mask), anchors(*alone), strict=True):
        torch.testing.assert_close(batched[:, real], single)


def test_anchors_are_centred_on_their_cells_and_offsets_lead_back_to_the_event():
    anchors = AnchorNetwork(1, 4, 8).anchors(8)[0]
    assert anchors[3:].tolist() == [[4, 8], [3.5, 8.5], [3, 9], [0, 8], [-1, 9], [-2, 10]]
    events = np.tile([1.0, 7.5], (len(anchors), 1))
    np.testing.assert_allclose(decode(anchors, encode(anchors, events)), events)


def test_the_reranker_pools_five_regions_with_zeros_beyond_the_video():
    view = View(np.arange(1, 11, dtype=np.float32)[:, None], np.zeros((10, 0)), (), np.zeros(11))
    (row,) = describe(view, np.zeros((10, 0)), np.array([[1, 5]]))
    assert row == pytest.approx([3.5, 2.5, 4.5, 0.5, 6.5, 0.1, 0.5, 0.4])


@given(st.integers(1, 40), st.data())
def test_likeness_and_maxima_equal_the_direct_ones(count, data):
    rows = unit_rows(np.random.default_rng(count).normal(size=(count, 4)))
    stretch = st.lists(st.integers(0, count), min_size=2, max_size=2, unique=True).map(sorted)
    a, b = data.draw(stretch), data.draw(stretch)
    direct = np.linalg.norm(rows[slice(*a)].mean(axis=0) - rows[slice(*b)].mean(axis=0))
    assert changes(rows)[1].distance(a, b) == pytest.approx(direct, abs=1e-5)
    assert (_highest(rows, *np.array([a]).T) == rows[slice(*a)].max(axis=0)).all()


def test_changes_do_not_depend_on_what_the_features_mean():
    video, _ = scenes([5, 8, 3])
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(SPEC.width,) * 2))[0]
    window = Window(np.linspace(0, 16, 33))
    plain, rotated = (
        View.of([Signal.even(rows, 16.0)], window, PRESETS["small"]).changes
        for rows in (video.rows, 50 * video.rows @ rotation)
    )
    np.testing.assert_allclose(plain, rotated, atol=0.02)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("off", [(), ("curves",), ("anchors",), ("reranker",)])
@pytest.mark.parametrize("seconds", [[0.5], [3, 4], [30] * 9])
def test_any_stages_propose_on_any_length(preset, off, seconds):
    small = {"width": 8, "steps": 128, "window_seconds": 64.0}
    settings = replace(PRESETS[preset], **small, **dict.fromkeys(off, False))
    video, _ = scenes(seconds)
    found = ThreeStage(settings, [SPEC, FeatureSpec("other", 5)]).propose(video)
    assert found.candidates
    assert all(0 <= c.start < c.end <= video.duration for c in found.candidates)
    assert list(found.curves) == ([] if "curves" in off else ["actionness", "start", "end"])
