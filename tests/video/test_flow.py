import sys

import cv2
import numpy as np
import pytest

from densecap.errors import UsageError
from densecap.video import flow


@pytest.mark.parametrize("method", ["dis", "tvl1"])
def test_flow_is_rightward_then_downward_in_pixels(method):
    if method == "tvl1":
        pytest.importorskip("skimage")
    noise = np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8)
    before = cv2.resize(noise, (64, 64), interpolation=cv2.INTER_CUBIC)
    field = flow.estimator(method)(before, np.roll(before, (-1, 2), (0, 1)))
    assert np.median(field, (0, 1)) == pytest.approx([2, -1], abs=0.1)


def test_tvl1_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.registration", None)
    with pytest.raises(UsageError, match="pip install"):
        flow.estimator("tvl1")


def test_the_drawings_of_flow():
    field = np.array([[[0, 0], [30, 0], [-10, 0]]], np.float32)
    assert flow.as_colours(field).tolist() == [[[255, 255, 255], [255, 0, 0], [0, 255, 255]]]
    assert flow.as_greys(field).tolist() == [[[128, 128], [255, 128], [64, 128]]]
