"""Finding the very frame at which one shot gives way to the next."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from av.video.reformatter import VideoReformatter
from scipy.ndimage import rank_filter

from densecap.video.decoding import ROUNDING_SECONDS
from densecap.video.file import VideoFile

PICTURE = (48, 27)
BLANK_CONTRAST = 4.0  # levels of 255: a picture with less shows nothing, as in the depth of a fade
FADE_SECONDS = 1.0  # a longer blank is a shot of its own
CONTEXT_SECONDS = 0.4  # a picture that is back within this time was only hidden, as by a flash
LEAST_NOVELTY = 0.25
LEAST_STEP = 0.05  # levels of 255, on average over the picture
CONTRAST = 2.0  # a change stands out if it is this many times those around it


@dataclass(frozen=True, eq=False)
class Changes:
    """How each of a run of frames differs from what came before it."""

    times: np.ndarray
    steps: np.ndarray  # the mean difference from the frame before, in levels of 255
    novelty: np.ndarray  # 1 - the best correlation of a frame just before with one from here on

    @property
    def is_cut(self) -> np.ndarray:
        """A fast pan is novel too, but in frame after frame."""
        return self._stands_out(self.novelty, LEAST_NOVELTY)

    def nearest_cut(self, time: float, doubt: float, reach: float) -> float:
        """Where the change seen within `doubt` of `time` lies, or else a cut within `reach`."""
        away = abs(self.times - time)
        near, is_cut = away <= doubt + ROUNDING_SECONDS, self.is_cut
        for fits, merit in (
            (near & (self.novelty >= LEAST_NOVELTY), self.novelty),
            (is_cut & (away <= reach), -away),
            (near & self._stands_out(self.steps, LEAST_STEP), self.steps),  # such as a new slide
        ):
            if fits.any():
                return float(self.times[fits][merit[fits].argmax()])
        return time

    def _stands_out(self, values: np.ndarray, least: float) -> np.ndarray:
        """Against the third greatest nearby, which leaves room for itself and one more cut."""
        spacing = np.median(np.diff(self.times)) if len(values) > 1 else 1
        size = 2 * max(2, round(CONTEXT_SECONDS / spacing)) + 1
        return values >= np.maximum(
            least, CONTRAST * rank_filter(values, -3, size, mode="constant")
        )


def find_cuts(file: VideoFile) -> list[float]:
    """The time of the first frame of every shot but the first. This decodes the whole file."""
    changes = _measure(file.frame_times, _pictures(file, file.frame_times))
    return changes.times[changes.is_cut].tolist()


def onto_cuts(file: VideoFile, times: np.ndarray, doubt: float, reach: float) -> list[float]:
    """`Changes.nearest_cut` for each of `times`, which rise. Only frames near them are decoded."""
    margin, starts = reach + CONTEXT_SECONDS, file.frame_times
    firsts = (np.searchsorted(starts, times - margin) - 1).clip(0)
    lasts = np.searchsorted(starts, times + margin) + 1
    groups = np.split(np.arange(len(times)), np.flatnonzero(firsts[1:] > lasts[:-1]) + 1)
    runs = [starts[firsts[group[0]] : lasts[group[-1]]] for group in groups]
    pictures, moved = _pictures(file, np.concatenate(runs)), []
    for group, run in zip(groups, runs, strict=True):
        changes = _measure(run, islice(pictures, len(run)))
        for index in group:
            own = slice(firsts[index] - firsts[group[0]], lasts[index] - firsts[group[0]])
            around = Changes(run[own], changes.steps[own], changes.novelty[own])
            moved.append(around.nearest_cut(float(times[index]), doubt, reach))
    return moved


def _pictures(file: VideoFile, times: np.ndarray) -> Iterator[np.ndarray]:
    scaler = VideoReformatter()
    for frame in file.frames_at(times):
        yield frame.picture(PICTURE, scaler).astype(np.float32).ravel()


def _measure(times: np.ndarray, pictures: Iterable[np.ndarray]) -> Changes:
    """Correlation ignores brightness, so a fade is a cut in the middle of its blank frames."""
    steps, gaps = np.zeros(len(times)), np.full(len(times), np.inf)
    shown: list[int] = []  # the frames that are not blank; `gaps` is the novelty after each
    patterns: deque[np.ndarray] = deque()  # of the latest of those
    previous = None
    for index, picture in enumerate(pictures):
        if previous is not None:
            steps[index] = abs(picture - previous).mean()
        previous, pattern = picture, picture - picture.mean()
        if (length := (pattern @ pattern) ** 0.5) < BLANK_CONTRAST * len(picture) ** 0.5:
            continue
        pattern /= length
        while len(patterns) > 1 and times[index] - times[shown[-len(patterns)]] > CONTEXT_SECONDS:
            patterns.popleft()
        bridged = gaps[len(shown) - len(patterns) : len(shown)]
        distances = [1 - earlier @ pattern for earlier in patterns]
        np.minimum(bridged, np.minimum.accumulate(distances), out=bridged)
        shown.append(index)
        patterns.append(pattern)
    firsts, lasts = np.array(shown[:-1], int) + 1, np.array(shown[1:], int)
    middles, faded = (firsts + lasts) // 2, times[lasts] - times[firsts] <= FADE_SECONDS
    novelty = np.zeros(len(times))
    for ends in (firsts, lasts):
        novelty[np.where(faded, middles, ends)] = gaps[: len(ends)]
    return Changes(times, steps, novelty)
