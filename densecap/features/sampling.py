"""From the frames of a video, as they go by, to the inputs of networks."""

import math
from collections.abc import Generator, Sequence
from itertools import pairwise

import numpy as np
from av.video.reformatter import VideoReformatter

from densecap.features.change import LAGS, Differences
from densecap.features.spec import Preprocessing
from densecap.video import Frame, VideoFile, flow


def row_times(duration: float, rate: float) -> np.ndarray:
    """Row i stands for (i + 1/2) / rate. A video too short for that has one, at its middle."""
    count = math.ceil(duration * rate - 0.5)
    return (np.arange(count) + 0.5) / rate if count > 0 else np.array([duration / 2])


def sample(
    file: VideoFile, recipes: Sequence[Preprocessing], first_rows: Sequence[int]
) -> Generator[tuple[int, np.ndarray], None, None]:
    """Each recipe's inputs from its first row on, with its index, in one pass over the file."""
    samplers = [_Sampler(*pair) for pair in zip(recipes, first_rows, strict=True)]
    wanted = [sampler.moments(file.duration) for sampler in samplers]
    moments = np.concatenate(wanted)
    owners = np.repeat(np.arange(len(wanted)), [len(own) for own in wanted])
    order = np.argsort(moments, kind="stable")
    for owner, frame in zip(owners[order], file.frames_at(moments[order]), strict=True):
        if (pixels := samplers[owner].feed(frame)) is not None:
            yield owner, pixels


class _Sampler:
    def __init__(self, steps: Preprocessing, first_row: int) -> None:
        self._steps = steps
        self._differences = Differences() if steps.flow == "difference" else None
        self._lead_in = min(first_row, max(LAGS)) if self._differences else 0
        self._first_row = first_row - self._lead_in
        self._flow = flow.estimator(steps.flow) if steps.flow and not self._differences else None
        self._pictures = steps.frames + (self._flow is not None)
        self._taken: list[tuple[float, np.ndarray]] = []  # for the row under way
        self._last: tuple[float, np.ndarray] | None = None
        self._scaler = VideoReformatter()

    def moments(self, duration: float) -> np.ndarray:
        """When pictures are taken: around each row's time."""
        offsets = (np.arange(self._pictures) - (self._pictures - 1) / 2) * self._steps.gap
        return (row_times(duration, self._steps.rate)[self._first_row :, None] + offsets).ravel()

    def feed(self, frame: Frame) -> np.ndarray | None:
        """The input that `frame` completes, if any: uint8, (frames x) size x size x channels."""
        if self._last is None or self._last[0] != frame.start:
            self._last = frame.start, self._picture(frame)
        self._taken.append(self._last)
        if len(self._taken) < self._pictures:
            return None
        taken, self._taken = self._taken, []
        if self._differences:
            changed, self._lead_in = self._differences(taken[0][1]), self._lead_in - 1
            return changed if self._lead_in < 0 else None
        if self._flow:
            pictures = [self._draw_flow(*before, *after) for before, after in pairwise(taken)]
        else:
            pictures = [picture for _, picture in taken]
        return pictures[0] if len(pictures) == 1 else np.stack(pictures)

    def _picture(self, frame: Frame) -> np.ndarray:
        format = "gray" if self._flow else "bgr24" if self._steps.bgr else "rgb24"
        side, (width, height) = self._steps.size, frame.size()
        if self._steps.short_side is None:
            return frame.picture((side, side), self._scaler, format)
        scale = self._steps.short_side / min(width, height)
        width, height = round(width * scale), round(height * scale)
        top, left = (height - side) // 2, (width - side) // 2
        picture = frame.picture((width, height), self._scaler, format)
        return picture[top : top + side, left : left + side].copy()

    def _draw_flow(
        self, start: float, before: np.ndarray, end: float, after: np.ndarray
    ) -> np.ndarray:
        if self._flow and end > start and not np.array_equal(before, after):
            # Frames seldom lie exactly one gap apart; the speed shown must not depend on that.
            field = self._flow(before, after) * (self._steps.gap / (end - start))
        else:
            field = np.zeros((*before.shape, 2), np.float32)
        return flow.as_colours(field) if len(self._steps.mean) == 3 else flow.as_greys(field)
