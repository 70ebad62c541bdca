"""The one loop over videos: propose, observe, write, and lose nothing when it is cut off."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from densecap.captioners.base import BatchCaptioner
from densecap.errors import InputError
from densecap.events import Event, Segment
from densecap.features import FeatureSpec, Video
from densecap.formats import VideoResult
from densecap.pipeline.jobs import Job, plan
from densecap.pipeline.journal import Journal
from densecap.pipeline.merging import tidied
from densecap.pipeline.options import Inputs, Options
from densecap.pipeline.outputs import Outputs
from densecap.pipeline.results import Results
from densecap.proposals import RankingProposer, choose_story
from densecap.registry import DEFAULT_PROPOSER
from densecap.system import distributed
from densecap.system.console import log, progress, recorded_warnings
from densecap.system.files import digest, listed, paths_among
from densecap.version import __version__

# Short clips wait to be captioned in one batch, but no longer than this: a kill loses them.
BATCH_SECONDS = 10.0
SHOWN_CANDIDATES = 1000


@dataclass(frozen=True)
class Draft:
    """A video that has been read, and what the captioner observed of each of its segments."""

    result: VideoResult
    observations: Sequence[Any]
    warnings: Sequence[str]


class Run:
    """With no `captioner` it only proposes; with no `proposer`, the inputs give the segments."""

    def __init__(self, options: Options, inputs: Inputs, top: int | None = None) -> None:
        self.options, self.inputs, self.top = options, inputs, top
        self.library = options.library(inputs)
        self.jobs = plan(self.library, inputs)
        self.outputs = Outputs(inputs.output, [job.id for job in self.jobs], inputs.fps)
        self.pictures = self.outputs.pictures
        self.done: dict[str, VideoResult] = {}
        self.failures: dict[str, str] = {}
        self.paths: dict[str, Path | None] = {}
        self.keys: dict[str, str] = {}

    def do(self, proposer: RankingProposer | None, captioner: BatchCaptioner | None) -> Any:
        """The events of one file, or `Results` in the order of the jobs, from all processes."""
        self.proposer, self.captioner = proposer, captioner
        ids, read = [job.id for job in self.jobs], [*self.options.files, *self.inputs.files]
        self.outputs.check(self.library.paths, read, sentences=bool(captioner))
        self.identities = [model.identity for model in (proposer, captioner) if model]
        resumable = self.outputs.paths and len(ids) > 1 and all(self.identities)
        self.journal = Journal(self.outputs.paths[0]) if resumable else None

        self._loop([job for job in distributed.my_share(self.jobs) if not self._recalled(job)])

        for done, failures, paths in distributed.gather((self.done, self.failures, self.paths)):
            self.done, self.failures = self.done | done, self.failures | failures
            self.paths |= paths
        results = [
            replace(self.done[job.id], path=self.paths[job.id], references=job.references)
            for job in self.jobs
            if job.id in self.done
        ]
        self.outputs.write(results or None, self._provenance())
        self.failures |= self.outputs.failures
        distributed.gather(None)  # under torchrun, one process that exits with 1 ends them all
        events: dict[str, Any] = {result.id: list(result.events) for result in results}
        failures = {id: self.failures[id] for id in ids if id in self.failures}
        if not self.inputs.is_one_file:
            return Results(events, {result.id: result.duration for result in results}, failures)
        if failures:
            raise InputError(*failures.values())
        return events[ids[0]]

    def _provenance(self) -> dict[str, Any]:
        """The models as they were named, and the options, as plain JSON."""

        def named(model: object) -> str:
            return str(model) if paths_among(model) else type(model).__name__

        made: dict[str, Any] = {"options": self.options.settings, "identities": self.identities}
        if self.proposer:
            made["proposer"] = named(self.options.proposer or DEFAULT_PROPOSER)
        if self.captioner:
            made["captioners"] = [*map(named, listed(self.options.captioners))] or ["default"]
        return json.loads(json.dumps(made, default=str))

    def _loop(self, jobs: Sequence[Job]) -> None:
        if self.done:
            log.info("%d videos are done already, %d to go", len(self.done), len(jobs))
        # A file's size is the best guess at its work that costs nothing.
        costs = [path.stat().st_size + 1 if (path := self.paths[j.id]) else 1 for j in jobs]
        waiting: list[Draft] = []
        batch_size, since = self.captioner.batch_size if self.captioner else 0, time.monotonic()
        with progress(f"{len(jobs)} videos", sum(costs), hidden=len(self.jobs) == 1) as advance:
            for job, cost in zip(jobs, costs, strict=True):
                try:
                    waiting.append(self._read(job))
                except InputError as error:
                    self.failures[job.id] = str(error)
                observed = sum(len(draft.observations) for draft in waiting)
                if observed >= batch_size or time.monotonic() - since > BATCH_SECONDS:
                    self._finish(waiting)
                    waiting, since = [], time.monotonic()
                advance(cost)
            self._finish(waiting)

    def _read(self, job: Job) -> Draft:
        """All that needs the video, so that it can be let go."""
        video = self.library.video(job.video_id, job.duration)
        with recorded_warnings() as warnings:
            video.prepare(self._specs(video))  # in one pass over the file
            result = self._propose(job, video)
            segments = [Segment(event.start, event.end) for event in result.events]
            seen = self.captioner.observe(video, segments) if self.captioner and segments else ()
            if self.pictures and video.path and segments:
                middles = [(segment.start + segment.end) / 2 for segment in segments]
                result = replace(result, thumbnails=tuple(video.thumbnails(middles)))
        return Draft(result, seen, warnings)

    def _propose(self, job: Job, video: Video) -> VideoResult:
        if self.proposer is None:
            return VideoResult(job.id, video.duration, job.segments_in(video))
        proposals, story = self.proposer.propose(video), self.options.story
        if self.top:
            chosen = proposals.candidates[: self.top]
        elif proposals.final and story.keys() <= {"overlap"}:
            chosen = tuple(sorted(proposals.candidates, key=lambda s: (s.start, -s.end)))
        else:
            chosen = tuple(choose_story(proposals, video, **story))
        result = VideoResult(job.id, proposals.duration, chosen)
        if not self.pictures:
            return result
        curves = {name: curve.tolist() for name, curve in proposals.curves.items()}
        return replace(result, curves=curves, candidates=proposals.candidates[:SHOWN_CANDIDATES])

    def _finish(self, drafts: Sequence[Draft]) -> None:
        """The segments of all these videos are captioned together."""
        seen = [observation for draft in drafts for observation in draft.observations]
        captions = iter(self.captioner.write(seen) if self.captioner else ())
        for draft in drafts:
            result = draft.result
            if self.captioner:
                events = [Event(s.start, s.end, *next(captions)) for s in result.events]
                merge = self.options.merge and self.proposer is not None
                result = tidied(result, events, merge, self.options.min_score)
            self.done[result.id] = result
            if self.journal:
                self.journal.keep(result, self.keys[result.id], draft.warnings)

    def _recalled(self, job: Job) -> bool:
        """Whether the job is settled without work: done before, or bound to fail."""
        try:
            if job.fault:
                raise InputError(job.fault)
            video = self.library.video(job.video_id, job.duration)
            self.paths[job.id], identity = video.path, video.identity
            if self.journal is None:
                return False
            # Taken before the work, so that a video replaced meanwhile is done again.
            specs = [spec.digest for spec in (*self._specs(video), *self.library.named_specs())]
            settings = self.options.settings, self.options.compute.dtype, self.inputs.fps, self.top
            models = __version__, self.identities, bool(self.captioner), specs, self.pictures
            self.keys[job.id] = digest((models, settings, identity, job.segments, job.whole))
            if result := self.journal.recall(job.id, self.keys[job.id]):
                self.done[job.id] = result
        except InputError as error:
            self.failures[job.id] = str(error)
        return job.id in self.done or job.id in self.failures

    def _specs(self, video: Video) -> list[FeatureSpec]:
        of_proposer = self.proposer.specs(video) if self.proposer else ()
        return [*of_proposer, *(self.captioner.specs if self.captioner else ())]
