"""Which frames of a segment a vision-language model is shown."""

import math
from collections.abc import Sequence
from itertools import islice, pairwise

import cv2
import numpy as np

from densecap.events import Segment
from densecap.features import Video
from densecap.video import Size

SPARE_PLACES = (1 / 8, 3 / 8, 5 / 8, 7 / 8)  # within a part, for when its middle will not do
# In grey levels: a blank frame's deviation, a black one's brightest spot, and a real change.
BLANK, BLACK, CHANGED = 4, 24, 12
SOFT = 0.12  # a sharpness that few frames in focus fall below
# A frame is blurred below these shares of the sharpest in its part, and in the whole segment.
BLURRED_IN_PART, BLURRED_IN_SEGMENT = 0.5, 0.2
# For close-ups.
CLOSE_UP_PIXELS, MOTION_GRID, LEAST_MOVING_CELLS = 1280, 128, 8
MOTION_SECONDS = 0.4
MARGIN, MOST_ZOOM = 1.6, 2.5  # a hand alone does not tell what its owner does


class _Look:
    def __init__(self, picture: np.ndarray) -> None:
        self.picture = picture
        grey = _shrunk(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), 192)
        self.spots = _shrunk(grey, 24)
        blank = grey.std() < BLANK or self.spots.max() < BLACK
        # Relative to the contrast, so that a dim scene does not count as blurred.
        self.sharpness = 0.0 if blank else cv2.Laplacian(grey, cv2.CV_32F).std() / grey.std()

    def change_from(self, other: "_Look | None") -> int:
        return 255 if other is None else int(cv2.absdiff(self.spots, other.spots).max())


def shown_frames(video: Video, segment: Segment, count: int, size: Size) -> list[np.ndarray]:
    """One frame from each of `count` equal parts, in order: its middle, if that is any use.

    A blank, blurred or repeated frame gives way to the most different sound one of its part. A
    part with nothing new repeats its neighbour's frame, which then is encoded only once.
    """
    length = (segment.end - segment.start) / count

    def looks(places: Sequence[float]) -> list[_Look]:
        times = [segment.start + place * length for place in places]
        return [_Look(picture) for picture in video.frames(times, size)]

    middles = looks([part + 0.5 for part in range(count)])
    best = max(look.sharpness for look in middles)
    doubtful = [
        part
        for part, (before, look) in enumerate(pairwise([None, *middles]))
        if look and (look.sharpness < max(SOFT, best / 2) or look.change_from(before) < CHANGED)
    ]
    spares = iter(looks([part + place for part in doubtful for place in SPARE_PLACES]))
    parts = [
        [m, *islice(spares, len(SPARE_PLACES) * (n in doubtful))] for n, m in enumerate(middles)
    ]
    sharpest = [max(look.sharpness for look in options) for options in parts]
    chosen: list[_Look] = []
    for options, own in zip(parts, sharpest, strict=True):
        least = max(BLURRED_IN_PART * own, BLURRED_IN_SEGMENT * max(sharpest))
        before = chosen[-1] if chosen else None
        new = [o for o in options if o.sharpness > least and o.change_from(before) >= CHANGED]
        chosen += [max(new, key=lambda look: look.change_from(before))] if new else chosen[-1:]
    chosen = chosen[:1] * (count - len(chosen)) + chosen or middles
    return [look.picture for look in chosen]


def close_ups(video: Video, segment: Segment, count: int, side: int) -> list[np.ndarray]:
    """Squares around what moves, at the moments between those that `shown_frames` takes.

    Where nothing moves, or everything does, they are the largest squares in the middle.
    """
    length = segment.end - segment.start
    gap = min(MOTION_SECONDS, length / (count + 1) / 2)
    moments = [segment.start + length * (part + 1) / (count + 1) for part in range(count)]
    times = [moment + step * gap for moment in moments for step in (-1, 0, 1)]
    pictures, squares = iter(video.frames(times, CLOSE_UP_PIXELS)), []
    for before, now, after in zip(pictures, pictures, pictures, strict=True):
        top, left, span = _around_motion(before, now, after)
        square = now[top : top + span, left : left + span]
        way = cv2.INTER_AREA if span > side else cv2.INTER_CUBIC
        squares.append(cv2.resize(square, (side, side), interpolation=way))
    return squares


def _around_motion(*pictures: np.ndarray) -> tuple[int, int, int]:
    """The top, left and side of a square."""
    shape = np.array(pictures[1].shape[:2])
    small = [cv2.blur(_shrunk(picture, MOTION_GRID), (3, 3)) for picture in pictures]
    change = np.max([cv2.absdiff(*pair).max(axis=2) for pair in pairwise(small)], axis=0)
    places = np.argwhere(change > 2 * CHANGED) * shape / MOTION_GRID
    middle, span = shape / 2, shape.min()
    if len(places) >= LEAST_MOVING_CELLS:
        first, last = np.quantile(places, (0.05, 0.95), axis=0)
        middle = (first + last) / 2
        span = np.clip(MARGIN * (last - first).max(), shape.min() / MOST_ZOOM, shape.min())
    top, left = np.clip(middle - span / 2, 0, shape - span).astype(int)
    return top, left, max(1, int(span))


def tiled(frames: Sequence[np.ndarray], most: int) -> list[np.ndarray]:
    """At most so many pictures, each a grid of neighbouring frames in the order of reading."""
    each = max(1, math.ceil(len(frames) / most))
    columns, grids = math.ceil(math.sqrt(each)), []
    for first in range(0, len(frames), each):
        cells = list(frames[first : first + each])
        cells += [np.zeros_like(cells[0])] * (-len(cells) % columns)
        grids.append(
            np.vstack([np.hstack(cells[at : at + columns]) for at in range(0, len(cells), columns)])
        )
    return grids


def _shrunk(picture: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
