"""The streams that need no backbone: where pixels change, and what is being said.

`change` sees what a backbone overlooks, such as other words on a slide. `movement` is the part of
it that light and shadow do not explain.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from densecap.features.spec import Features, FeatureSpec, Preprocessing, row_times
from densecap.models.embedding import SentenceEmbedder
from densecap.options import MEANING_MODEL
from densecap.text import Track

GRID = 24  # cells along each side of the picture
LAGS = (1, 4)  # a row has a grid for each: the picture against that so many rows earlier
LEAST_LEVELS = 12  # of 255, in any colour: less is noise

_STEPS = Preprocessing(2.0, 6 * GRID, (0.0,) * 3, (1.0,) * 3, flow="difference")
CHANGE = FeatureSpec("change", len(LAGS) * GRID**2, "pixels", preprocessing=_STEPS)
MOVEMENT = FeatureSpec("movement", GRID**2, "pixels", preprocessing=replace(_STEPS, flow="motion"))
OF_PIXELS = CHANGE, MOVEMENT
_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 24)  # the 24 hides the noise of the dark
LEAST_CONTRAST, SURROUNDINGS = 0.25, (15, 15)  # a ratio's logarithm; pixels

SPEECH = FeatureSpec("speech", 384, "all-MiniLM-L6-v2", source=MEANING_MODEL)
ROWS_PER_SECOND = 1.0
HELD_SECONDS = 2.0  # a sentence lasts through a pause this long


class Differences:
    """Called with each row's picture in turn, it gives the share of each cell that changed."""

    def __init__(self, kind: str) -> None:
        self._compare = moved if kind == "motion" else changed
        self._lags: Sequence[int] = LAGS[:1] if kind == "motion" else LAGS
        self._earlier: deque[np.ndarray] = deque(maxlen=max(LAGS))

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        earlier = self._earlier or [picture]
        grids = [self._compare(earlier[-min(lag, len(earlier))], picture) for lag in self._lags]
        self._earlier.append(picture)
        return np.ravel(grids)


def moved(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The share of each cell that grew lighter or darker than its surroundings did."""
    ratios = cv2.LUT(after, _LOGARITHMS) - cv2.LUT(before, _LOGARITHMS)
    return _beyond(cv2.absdiff(ratios, cv2.blur(ratios, SURROUNDINGS)), LEAST_CONTRAST)


def changed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The share of each cell that differs by more than noise does."""
    return _beyond(cv2.absdiff(before, after), LEAST_LEVELS)


def _beyond(differences: np.ndarray, least: float) -> np.ndarray:
    same = cv2.inRange(differences, np.zeros(3), np.full(3, float(least)))
    return 1 - cv2.resize(same, (GRID, GRID), interpolation=cv2.INTER_AREA) / np.float32(255)


def embed(texts: Sequence[str]) -> np.ndarray:
    """A row of length 1 for each text."""
    return _embedder()(texts)


def speech_features(transcript: Track, duration: float) -> Features:
    """Rows of silence are zeros."""
    times = row_times(duration, ROWS_PER_SECOND)
    rows, sentences = np.zeros((len(times), SPEECH.width), np.float32), transcript.sentences
    if sentences:
        for sentence, row in zip(sentences, embed([s.sentence for s in sentences]), strict=True):
            first, last = np.searchsorted(times, (sentence.start, sentence.end + HELD_SECONDS))
            rows[first:last] = row
    return Features(rows, times, SPEECH)


@cache
def _embedder() -> SentenceEmbedder:
    return SentenceEmbedder(MEANING_MODEL)
