"""Optical flow between two grey pictures, and the forms in which networks take it."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from densecap.errors import UsageError

Estimator = Callable[[np.ndarray, np.ndarray], np.ndarray]

FULL_COLOUR_SHARE = 0.2  # of the picture's width; anything that moves further looks the same
CLIPPED_PIXELS = 20.0


def estimator(method: str) -> Estimator:
    """A function from two pictures to each pixel's displacement (H x W x 2: right, down)."""
    if method == "dis":
        solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        no_guess: Any = None
        return lambda before, after: solver.calc(before, after, no_guess)
    try:
        from skimage.registration import optical_flow_tvl1
    except ImportError as error:
        raise UsageError(
            "TV-L1 flow needs the extra tvl1 (pip install scikit-image). Or use the backbone "
            "p3d-flow-dis, whose flow is not what the weights were trained on."
        ) from error
    return lambda before, after: np.dstack(optical_flow_tvl1(before, after)[::-1])


def as_colours(flow: np.ndarray) -> np.ndarray:
    """An RGB picture: white where still; the hue is the direction, its strength the speed."""
    length, degrees = cv2.cartToPolar(flow[..., 0], flow[..., 1], angleInDegrees=True)
    # The root keeps slow movements visible beside fast ones.
    strength = np.sqrt(np.minimum(length / (FULL_COLOUR_SHARE * flow.shape[1]), 1))
    colours = cv2.cvtColor(cv2.merge([degrees, strength, np.ones_like(length)]), cv2.COLOR_HSV2RGB)
    return np.rint(255 * colours).astype(np.uint8)


def as_greys(flow: np.ndarray) -> np.ndarray:
    """Two grey pictures, x then y, as two-stream networks were trained on."""
    return np.rint(127.5 * (np.clip(flow / CLIPPED_PIXELS, -1, 1) + 1)).astype(np.uint8)
