"""Which frames of a segment a vision-language model is shown."""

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


def _shrunk(grey: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)
