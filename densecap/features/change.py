"""The stream `change`: where the pixels of the picture have changed. It needs no network.

It sees what a backbone overlooks, such as other words on a slide or a figure far from the camera.
"""

from collections import deque

import cv2
import numpy as np

from densecap.features.spec import FeatureSpec, Preprocessing

GRID = 24  # cells along each side of the picture
LAGS = (1, 4)  # a row has a grid for each: the picture against that so many rows earlier
LEAST_LEVELS = 12  # of 255, in any colour: less is noise

_STEPS = Preprocessing(2.0, 6 * GRID, (0.0,) * 3, (1.0,) * 3, flow="difference")
CHANGE = FeatureSpec("change", len(LAGS) * GRID**2, "pixels", preprocessing=_STEPS)


class Differences:
    """Called with each row's picture in turn, it gives the share of each cell that changed."""

    def __init__(self) -> None:
        self._earlier: deque[np.ndarray] = deque(maxlen=max(LAGS))

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        earlier = self._earlier or [picture]
        grids = [_changed(earlier[-min(lag, len(earlier))], picture) for lag in LAGS]
        self._earlier.append(picture)
        return np.ravel(grids)


def _changed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    same = cv2.inRange(cv2.absdiff(before, after), np.zeros(3), np.full(3, float(LEAST_LEVELS)))
    return 1 - cv2.resize(same, (GRID, GRID), interpolation=cv2.INTER_AREA) / np.float32(255)
