"""One run over videos: past bad files, across processes, and losing nothing when it is cut off."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from densecap.errors import InputError
from densecap.features import Video, VideoLibrary
from densecap.formats import VideoResult, output_paths, write_results
from densecap.pipeline.jobs import Job
from densecap.pipeline.journal import Journal
from densecap.system import distributed
from densecap.system.console import log, progress, some_of
from densecap.system.files import check_outputs

# Short clips wait to be captioned in one batch, but no longer than this: a kill loses them.
BATCH_SECONDS = 10.0


@dataclass(frozen=True)
class Draft:
    """A video that has been read, and what the captioner observed of each of its segments."""

    result: VideoResult
    observations: Sequence[Any] = ()


@dataclass(frozen=True)
class Work:
    read: Callable[[Job, Video], Draft]
    finish: Callable[[Sequence[Draft]], list[VideoResult]]
    batch_size: int  # of observations
    sentences: bool
    settings: object  # all else that decides a result


class Run:
    def __init__(self, library: VideoLibrary, work: Work, outputs: Sequence[Path]) -> None:
        self.library, self.work, self.outputs = library, work, outputs
        self.journal: Journal | None = None
        self.done: dict[str, VideoResult] = {}
        self.failures: dict[str, str] = {}
        self.paths: dict[str, Path | None] = {}
        self.waiting: list[tuple[Draft, str]] = []

    def do(
        self, jobs: Sequence[Job], inputs: Sequence[Path]
    ) -> tuple[list[VideoResult], dict[str, str]]:
        """The results and the failures of all processes, in the order of `jobs`."""
        ids = [job.id for job in jobs]
        sentences = self.work.sentences
        targets = (output_paths(output, ids, sentences=sentences) for output in self.outputs)
        check_outputs([path for paths in targets for path in paths], inputs)
        if self.outputs and len(jobs) > 1:
            self.journal = Journal(self.outputs[0], self.work.settings)
        self._do_share(distributed.my_share(jobs), quietly=len(jobs) == 1)

        for done, failures, paths in distributed.gather((self.done, self.failures, self.paths)):
            self.done, self.failures = self.done | done, self.failures | failures
            self.paths |= paths
        results = [
            replace(self.done[job.id], path=self.paths[job.id], references=job.references)
            for job in jobs
            if job.id in self.done
        ]
        if results and distributed.rank() == 0:
            for output in self.outputs:
                log.info(
                    "Wrote %s", some_of([str(p) for p in write_results(results, output, ids=ids)])
                )
        distributed.gather(None)  # under torchrun, one process that exits with 1 ends them all
        return results, {id: self.failures[id] for id in ids if id in self.failures}

    def _do_share(self, jobs: Sequence[Job], quietly: bool) -> None:
        keys = {job.id: key for job in jobs if (key := self._key_unless_settled(job)) is not None}
        if self.done:
            log.info("%d videos are done already, %d to go", len(self.done), len(keys))
        left = [job for job in jobs if job.id in keys]
        # A file's size is the best guess at its work that costs nothing.
        costs = [path.stat().st_size + 1 if (path := self.paths[j.id]) else 1 for j in left]
        since = time.monotonic()
        with progress(f"{len(left)} videos", sum(costs), hidden=quietly) as advance:
            for job, cost in zip(left, costs, strict=True):
                try:
                    self.waiting.append((self.work.read(job, self._video(job)), keys[job.id]))
                except InputError as error:
                    self.failures[job.id] = str(error)
                observed = sum(len(draft.observations) for draft, _ in self.waiting)
                if observed >= self.work.batch_size or time.monotonic() - since > BATCH_SECONDS:
                    self._finish_waiting()
                    since = time.monotonic()
                advance(cost)
            self._finish_waiting()

    def _key_unless_settled(self, job: Job) -> str | None:
        try:
            video = self._video(job)
            self.paths[job.id], _ = video.path, video.fingerprint
            if self.journal is None:
                return ""
            key = self.journal.key(job, video)
            if (result := self.journal.recall(job.id, key)) is None:
                return key
            self.done[job.id] = result
        except InputError as error:
            self.failures[job.id] = str(error)
        return None

    def _video(self, job: Job) -> Video:
        if job.fault:
            raise InputError(job.fault)
        return self.library.video(job.video_id, job.duration)

    def _finish_waiting(self) -> None:
        results = self.work.finish([draft for draft, _ in self.waiting])
        for result, (_, key) in zip(results, self.waiting, strict=True):
            self.done[result.id] = result
            if self.journal:
                self.journal.keep(result, key)
        self.waiting.clear()
