"""The examples that a proposer learns from: windows of videos, read when they are needed."""

from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from densecap.features import FeatureSpec, Video
from densecap.formats import VideoLabels
from densecap.proposals.signal import Floats, Signal, unit_rows
from densecap.proposals.three_stage import ThreeStage
from densecap.proposals.three_stage.view import View
from densecap.proposals.three_stage.windows import Window, windows

Labelled = tuple[Video, VideoLabels]
KEPT_BYTES = 768 << 20
SAMPLES_PER_STEP = 4


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=_Sized)


class Kept(Generic[T]):
    """Remembers results until `room` bytes are full. Epochs visit all alike, so none is evicted."""

    def __init__(self, make: Callable[[int], T], room: int) -> None:
        self.make, self.room = make, room
        self.results: dict[int, T] = {}

    def __call__(self, index: int) -> T:
        if index in self.results:
            return self.results[index]
        result = self.make(index)
        if result.nbytes <= self.room:
            self.results[index], self.room = result, self.room - result.nbytes
        return result


class Windows:
    """Every window of every video. Each is a video of its own, with the events cut to fit."""

    def __init__(self, model: ThreeStage, videos: Sequence[Labelled]) -> None:
        self.model = model
        self.windows = [
            (video, labels, window)
            for video, labels in videos
            for window in windows(video.duration, model.settings)
        ]
        self.view = Kept(self._view, KEPT_BYTES)

    def __len__(self) -> int:
        return len(self.windows)

    def events(self, index: int) -> Floats:
        """n x 2, in steps."""
        _, labels, window = self.windows[index]
        return window.in_steps(true_spans(labels))

    def _view(self, index: int) -> View:
        video, _, window = self.windows[index]
        if window.seconds < video.duration:
            streams = [_sampled(video, spec, window) for spec in self.model.features]
        else:
            streams = self.model.streams(video)
        return View.of(streams, window, self.model.settings)


def _sampled(video: Video, spec: FeatureSpec, window: Window) -> Signal:
    """A window's rows, read without the rest of a long video's."""
    edges = np.linspace(window.edges[0], window.edges[-1], SAMPLES_PER_STEP * len(window) + 1)
    return Signal(unit_rows(video.rows_at(spec, (edges[:-1] + edges[1:]) / 2)), edges)


def true_spans(labels: VideoLabels) -> Floats:
    """n x 2, in seconds. Public annotations hold a few events that end before they start."""
    return np.array([(e.start, e.end) for e in labels.events if e.end > e.start]).reshape(-1, 2)
