"""Running networks over videos: this thread decodes while others encode what it has given them."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from densecap.errors import InputError
from densecap.features.sampling import row_times, sample
from densecap.features.spec import Features, FeatureSpec, Preprocessing
from densecap.system.threads import most_threads
from densecap.video import VideoFile

Outcome = dict[FeatureSpec, Features] | InputError
Submit = Callable[[Callable[[], None]], Future[None]]

MAX_WORKERS = 16
BATCHES_AHEAD = 3  # for each worker


@dataclass(frozen=True)
class Encoder:
    """Turns a batch of inputs, made as `steps` says, into rows."""

    steps: Preprocessing
    encode: Callable[[np.ndarray], np.ndarray]
    batch_size: int
    on_cpu: bool


@dataclass(frozen=True)
class Job:
    """With `scratch`, rows are kept there as they are made, for a run that follows a kill."""

    file: VideoFile
    encoders: Mapping[FeatureSpec, Encoder]
    scratch: Path | None = None


def compute_features(
    jobs: Sequence[Job], show: Callable[[VideoFile, float], None] = lambda file, share: None
) -> Generator[Outcome, None, None]:
    """Each job's features, or why it failed. `show` hears what share of a file is done.

    The next video begins while the last is still encoded, but a batch never spans two: a video's
    rows do not depend on its neighbours.
    """
    unfinished: deque[list[_Table] | InputError] = deque()
    on_cpu = all(encoder.on_cpu for job in jobs for encoder in job.encoders.values())
    with _workers(most_threads() if on_cpu else 1) as submit:
        for job in jobs:
            try:
                tables = [_Table(job, spec, submit) for spec in job.encoders]
                for share in _feed(job.file, tables):
                    show(job.file, share)
                    while unfinished and _is_done(unfinished[0]):
                        yield _outcome(unfinished.popleft())
                unfinished.append(tables)
            except InputError as error:
                unfinished.append(InputError(str(error)))  # without the frames in its traceback
        while unfinished:
            yield _outcome(unfinished.popleft())


def _feed(file: VideoFile, tables: list["_Table"]) -> Iterator[float]:
    total = sum(len(table.features.times) for table in tables)
    recipes, kept = [table.encoder.steps for table in tables], [table.kept for table in tables]
    with closing(sample(file, recipes, kept)) as inputs:
        for count, (index, pixels) in enumerate(inputs, sum(kept) + 1):
            tables[index].add(pixels)
            yield count / total
    for table in tables:
        table.flush()


def _is_done(tables: "list[_Table] | InputError") -> bool:
    return isinstance(tables, InputError) or all(
        batch.done() for table in tables for batch, _ in table.under_way
    )


def _outcome(tables: "list[_Table] | InputError") -> Outcome:
    if isinstance(tables, InputError):
        return tables
    for table in tables:
        for batch, _ in table.under_way:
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

    def __init__(self, job: Job, spec: FeatureSpec, submit: Submit) -> None:
        self.encoder = job.encoders[spec]
        times = row_times(job.file.duration, self.encoder.steps.rate)
        self.features = Features(np.empty((len(times), spec.width), np.float32), times, spec)
        self.under_way: deque[tuple[Future[None], int]] = deque()  # each with its end
        self._scratch = job.scratch and job.scratch / f"{spec.digest}.float32"
        self.kept = self._recall()
        self._submit = submit
        self._waiting: list[np.ndarray] = []
        self._edges = [self.kept]  # the rows between which each waiting input holds

    def add(self, pixels: np.ndarray) -> None:
        if self._waiting and np.array_equal(pixels, self._waiting[-1]):
            self._edges[-1] += 1
            return
        if len(self._waiting) == self.encoder.batch_size:
            self.flush()
        self._waiting.append(pixels)
        self._edges.append(self._edges[-1] + 1)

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
