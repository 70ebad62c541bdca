"""Running networks over a video: this thread decodes while others encode what it has given them."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from av.video.reformatter import VideoReformatter

from densecap.features.spec import Features, FeatureSpec, Preprocessing, row_times
from densecap.features.streams import LAGS, Differences, changed
from densecap.system.console import progress
from densecap.system.process import most_threads
from densecap.video import Frame, VideoFile, flow

Submit = Callable[[Callable[[], None]], Future[None]]

LONG_SECONDS = 60.0
STILL_SHARE = 0.003  # of a picture's pixels
MAX_WORKERS = 16
BATCHES_AHEAD = 3  # for each worker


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
        self._differences = (
            Differences(steps.flow) if steps.flow in ("difference", "motion") else None
        )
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
            grids, self._lead_in = self._differences(taken[0][1]), self._lead_in - 1
            return grids if self._lead_in < 0 else None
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


@dataclass(frozen=True)
class Encoder:
    """Turns a batch of inputs, made as `steps` says, into rows."""

    steps: Preprocessing
    encode: Callable[[np.ndarray], np.ndarray]
    batch_size: int
    on_cpu: bool


def compute_features(
    file: VideoFile, encoders: Mapping[FeatureSpec, Encoder], scratch: Path | None = None
) -> dict[FeatureSpec, Features]:
    """In one pass over the file. With `scratch`, a long video's rows outlast a kill."""
    scratch = scratch if file.duration > LONG_SECONDS else None
    with _workers(most_threads() if all(one.on_cpu for one in encoders.values()) else 1) as submit:
        tables = [_Table(file, *pair, scratch, submit) for pair in encoders.items()]
        recipes, kept = [table.encoder.steps for table in tables], [table.kept for table in tables]
        left = sum(len(table.features.times) for table in tables) - sum(kept)
        with (
            closing(sample(file, recipes, kept)) as inputs,
            progress(
                f"Reading {file.path.name}", left, hidden=file.duration < LONG_SECONDS
            ) as advance,
        ):
            for index, pixels in inputs:
                tables[index].add(pixels)
                advance(1)
        for table in tables:
            table.flush()
        for batch, _ in (batch for table in tables for batch in table.under_way):
            batch.result()
    return {table.features.spec: table.features for table in tables}


@contextmanager
def _workers(threads: int) -> Iterator[Submit]:
    """A core each beats all cores on one batch, which would keep waiting for the decoder's."""
    count, before = min(threads, MAX_WORKERS), torch.get_num_threads()
    queued: deque[Future[None]] = deque()

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call resets its count, so get that over with
        torch.set_num_threads(threads // count)

    def submit(work: Callable[[], None]) -> Future[None]:
        if len(queued) >= BATCHES_AHEAD * count:
            queued.popleft().result()
        queued.append(pool.submit(work))
        return queued[-1]

    pool = ThreadPoolExecutor(count, initializer=take_share)
    try:
        yield submit
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)  # for threads that start later


class _Table:
    """Fills one spec's rows, batch by batch. An input that repeats the last takes its row."""

    def __init__(
        self,
        file: VideoFile,
        spec: FeatureSpec,
        encoder: Encoder,
        scratch: Path | None,
        submit: Submit,
    ) -> None:
        self.encoder = encoder
        times = row_times(file.duration, self.encoder.steps.rate)
        self.features = Features(np.empty((len(times), spec.width), np.float32), times, spec)
        self.under_way: deque[tuple[Future[None], int]] = deque()  # each with its end
        self._scratch = scratch and scratch / f"{spec.digest}.float32"
        self.kept = self._recall()
        self._submit = submit
        self._waiting: list[np.ndarray] = []
        self._edges = [self.kept]  # the rows between which each waiting input holds

    def add(self, pixels: np.ndarray) -> None:
        if self._waiting and self._repeats(pixels, self._waiting[-1]):
            self._edges[-1] += 1
            return
        if len(self._waiting) == self.encoder.batch_size:
            self.flush()
        self._waiting.append(pixels)
        self._edges.append(self._edges[-1] + 1)

    def _repeats(self, pixels: np.ndarray, last: np.ndarray) -> bool:
        """A camera's still picture differs by noise, and by the digits of its clock."""
        if self.encoder.steps.flow or self.encoder.steps.frames > 1:
            return np.array_equal(pixels, last)
        return float(changed(last, pixels).mean()) < STILL_SHARE

    def flush(self) -> None:
        batch, edges = np.stack(self._waiting), self._edges
        self._waiting, self._edges = [], edges[-1:]

        def encode() -> None:
            for index, row in enumerate(self.encoder.encode(batch)):
                self.features.rows[edges[index] : edges[index + 1]] = row

        while self.under_way and self.under_way[0][0].done():
            finished, end = self.under_way.popleft()
            finished.result()
            self._keep(end)
        self.under_way.append((self._submit(encode), edges[-1]))

    def _recall(self) -> int:
        """The last row is always made anew, so that every table has a batch."""
        if not (self._scratch and self._scratch.exists()):
            return 0
        with self._scratch.open("rb") as file:
            return file.readinto(self.features.rows[:-1].data) // self.features.rows[0].nbytes

    def _keep(self, end: int) -> None:
        if self._scratch:
            with suppress(OSError):  # a full disk is reported by what cannot do without
                self._scratch.parent.mkdir(parents=True, exist_ok=True)
                with self._scratch.open("ab") as file:
                    file.truncate(self.features.rows[: self.kept].nbytes)
                    file.write(self.features.rows[self.kept : end].data)
                self.kept = end
