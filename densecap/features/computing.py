"""Running networks over videos, while another thread decodes what they need next."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from densecap.errors import InputError
from densecap.features.sampling import row_times, sample
from densecap.features.spec import Features, FeatureSpec, Preprocessing
from densecap.video import VideoFile

T = TypeVar("T")
Outcome = dict[FeatureSpec, Features] | InputError

INPUTS_AHEAD = 32


@dataclass(frozen=True)
class Encoder:
    """Turns a batch of inputs, made as `steps` says, into rows."""

    steps: Preprocessing
    encode: Callable[[np.ndarray], np.ndarray]
    batch_size: int


@dataclass(frozen=True)
class Job:
    file: VideoFile
    encoders: Mapping[FeatureSpec, Encoder]


def compute_features(
    jobs: list[Job], show: Callable[[VideoFile, float], None] = lambda file, share: None
) -> Generator[Outcome, None, None]:
    """Each job's features, or why it failed. `show` hears what share of a file is done.

    A batch never spans two videos, so a video's rows do not depend on its neighbours.
    """
    with closing(_ahead(_inputs(jobs))) as inputs:
        for job in jobs:
            tables: list[_Table] = []
            taken = 0
            while isinstance(item := next(inputs), tuple):
                tables = tables or [_Table(job.file, *pair) for pair in job.encoders.items()]
                tables[item[0]].add(item[1])
                taken += 1
                show(job.file, taken / sum(len(table.times) for table in tables))
            if isinstance(item, InputError):
                yield item
            else:
                yield {table.spec: table.finish() for table in tables}


def _inputs(
    jobs: Iterable[Job],
) -> Generator[tuple[int, np.ndarray] | InputError | Job, None, None]:
    """Each job's inputs, and then the job itself, or its error."""
    for job in jobs:
        try:
            yield from sample(job.file, [encoder.steps for encoder in job.encoders.values()])
        except InputError as error:
            yield error
        else:
            yield job


def _ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """`items`, made in another thread a little before they are asked for."""
    with closing(items):
        worker = ThreadPoolExecutor(1)
        try:
            coming = deque(worker.submit(next, items, None) for _ in range(INPUTS_AHEAD))
            while (item := coming.popleft().result()) is not None:
                coming.append(worker.submit(next, items, None))
                yield item
        finally:
            worker.shutdown(cancel_futures=True)


class _Table:
    """Fills one spec's rows, batch by batch. An input that repeats the last takes its row."""

    def __init__(self, file: VideoFile, spec: FeatureSpec, encoder: Encoder) -> None:
        self.spec = spec
        self.times = row_times(file.duration, encoder.steps.rate)
        self._encoder = encoder
        self._rows = np.empty((len(self.times), spec.width), np.float32)
        self._filled = 0
        self._waiting: list[np.ndarray] = []
        self._repeats: list[int] = []

    def add(self, pixels: np.ndarray) -> None:
        if self._waiting and np.array_equal(pixels, self._waiting[-1]):
            self._repeats[-1] += 1
            return
        if len(self._waiting) == self._encoder.batch_size:
            self._encode()
        self._waiting.append(pixels)
        self._repeats.append(1)

    def finish(self) -> Features:
        self._encode()
        return Features(self._rows, self.times, self.spec)

    def _encode(self) -> None:
        encoded = self._encoder.encode(np.stack(self._waiting))
        for row, repeats in zip(encoded, self._repeats, strict=True):
            self._rows[self._filled : self._filled + repeats] = row
            self._filled += repeats
        self._waiting, self._repeats = [], []
