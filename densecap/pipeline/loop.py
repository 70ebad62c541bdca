"""The one loop over videos: propose, observe, write, and lose little when it is cut off."""

import json
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from densecap.captioners.base import BatchCaptioner, Caption
from densecap.errors import InputError
from densecap.events import Event, Segment, with_speech
from densecap.features import FeatureSpec, Video
from densecap.formats import VideoResult
from densecap.formats.clock import clock
from densecap.pipeline.jobs import Job, plan
from densecap.pipeline.journal import Journal
from densecap.pipeline.merging import tidied
from densecap.pipeline.options import Inputs, Options
from densecap.pipeline.outputs import Outputs
from densecap.pipeline.results import Results
from densecap.proposals import RankingProposer, choose_story
from densecap.registry import DEFAULT_PROPOSER
from densecap.speech import Transcript
from densecap.system import distributed
from densecap.system.console import log, progress, recorded_warnings
from densecap.system.files import digest, listed, paths_among
from densecap.system.threads import sharing_cores
from densecap.version import __version__

# Segments wait to be captioned in one batch, but no longer than this: a kill loses them.
BATCH_SECONDS = 20.0
LONG_SECONDS = 60.0  # the features of a longer video are kept while they are computed
SHOWN_CANDIDATES = 1000


@dataclass(eq=False)
class Draft:
    """A video whose segments are known, and those of its captions that are written."""

    result: VideoResult
    transcript: Transcript | None
    warnings: list[str]
    captions: dict[int, Caption] = field(default_factory=dict)
    waiting: dict[int, Any] = field(default_factory=dict)  # what the captioner has observed
    is_read: bool = False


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
        self.drafts: list[Draft] = []

    @sharing_cores()
    def do(self, proposer: RankingProposer | None, captioner: BatchCaptioner | None) -> Any:
        """The events of one file, or `Results` in the order of the jobs, from all processes."""
        self.proposer, self.captioner = proposer, captioner
        ids, read = [job.id for job in self.jobs], [*self.options.files, *self.inputs.files]
        self.outputs.check(self.library.paths, read, sentences=bool(captioner))
        self.identities = [model.identity for model in (proposer, captioner) if model]
        resumable = self.outputs.paths and all(self.identities)
        self.journal = Journal(self.outputs.paths[0]) if resumable else None
        if captioner:
            captioner.notebook = self.journal.notebook if self.journal else None
        try:
            self._loop([job for job in distributed.my_share(self.jobs) if not self._recalled(job)])
        finally:
            if captioner:
                captioner.close()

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
        if self.journal and len(ids) == 1 and not self.failures:
            self.journal.forget(ids[0])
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
        if self.inputs.speech:
            made["speech"] = self.inputs.speech
        return json.loads(json.dumps(made, default=str))

    def _loop(self, jobs: Sequence[Job]) -> None:
        if self.done:
            log.info("%d videos are done already, %d to go", len(self.done), len(jobs))
        # A file's size is the best guess at its work that costs nothing.
        costs = [path.stat().st_size + 1 if (path := self.paths[j.id]) else 1 for j in jobs]
        self.due = time.monotonic() + BATCH_SECONDS
        with progress(f"{len(jobs)} videos", sum(costs), hidden=len(self.jobs) == 1) as advance:
            for job, cost in zip(jobs, costs, strict=True):
                try:
                    self._read(job)
                except InputError as error:
                    self._fail(job.id, error)
                if self._is_due() or not self.captioner:
                    self._write()
                advance(cost)
            self._write()

    def _read(self, job: Job) -> None:
        """All that needs the video, so that it can be let go."""
        video = self.library.video(job.video_id, job.duration)
        with recorded_warnings() as warnings:
            begun = self.journal and self.journal.recall(job.id, f"begun {self.keys[job.id]}")
            result = begun or self._segments(job, video)
            draft = Draft(result, video.transcript if self.inputs.speech else None, warnings)
            self.drafts.append(draft)
            if self.captioner:
                self._observe(self.captioner, video, draft)
            if self.pictures and video.file and result.events:
                middles = [(segment.start + segment.end) / 2 for segment in result.events]
                draft.result = replace(result, thumbnails=tuple(video.thumbnails(middles)))
            draft.warnings, draft.is_read = list(warnings), True

    def _segments(self, job: Job, video: Video) -> VideoResult:
        scratch = None
        if self.journal and video.duration > LONG_SECONDS:
            scratch = self.journal.scratch(job.id) / self.keys[job.id]
        video.prepare(self._specs(video), scratch)  # in one pass over the file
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

    def _observe(self, captioner: BatchCaptioner, video: Video, draft: Draft) -> None:
        """Looking at frames is slow, so a long video is captioned while it is read."""
        id, notebook = draft.result.id, captioner.notebook
        for index in range(len(draft.result.events)) if notebook else ():
            if kept := notebook and notebook.recall(id, (self.keys[id], index)):
                draft.captions[index] = kept
        left = [index for index in range(len(draft.result.events)) if index not in draft.captions]
        parts = [[index] for index in left] if captioner.needs_frames else [left] * bool(left)
        with progress(f"Captioning {id}", len(parts)) as advance:
            for part in parts:
                if self._is_due():
                    self._write()
                    if id in self.failures:
                        return
                spans = [draft.result.events[index] for index in part]
                seen = captioner.observe(video, [Segment(span.start, span.end) for span in spans])
                draft.waiting |= dict(zip(part, seen, strict=True))
                advance(1)

    def _is_due(self) -> bool:
        waiting = sum(len(draft.waiting) for draft in self.drafts)
        is_full = self.captioner is not None and waiting >= self.captioner.batch_size
        return is_full or time.monotonic() > self.due

    def _write(self) -> None:
        """Caption all that waits, from any videos, and finish the videos that are whole."""
        drafts = list(self.drafts)
        try:
            self._caption(drafts)
        except InputError:  # to find whose fault it is
            for draft in drafts:
                try:
                    self._caption([draft])
                except InputError as error:
                    self._fail(draft.result.id, error)
        for draft in self.drafts:
            if draft.is_read:
                self._finish(draft)
        self.drafts = [draft for draft in self.drafts if not draft.is_read]
        self.due = time.monotonic() + BATCH_SECONDS

    def _caption(self, drafts: Sequence[Draft]) -> None:
        seen = [observation for draft in drafts for observation in draft.waiting.values()]
        captions = iter(self.captioner.write(seen) if self.captioner and seen else ())
        for draft in drafts:
            new = {index: next(captions) for index in draft.waiting}
            is_long = bool(draft.captions) or not draft.is_read
            draft.captions, draft.waiting = draft.captions | new, {}
            if new and is_long:
                self._keep_part(draft, new)

    def _keep_part(self, draft: Draft, captions: dict[int, Caption]) -> None:
        """Of a video that takes several batches, events are shown and kept as they are written."""
        id = draft.result.id
        if self.journal and len(draft.captions) == len(captions):
            self.journal.keep(draft.result, f"begun {self.keys[id]}", draft.warnings)
        for index, caption in captions.items():
            log.info("%s %s  %s", id, clock(draft.result.events[index].start), caption[0])
            if self.journal and self.captioner and not self.captioner.keeps_captions:
                self.journal.notebook.keep(id, (self.keys[id], index), caption)

    def _finish(self, draft: Draft) -> None:
        result = draft.result
        if self.captioner:
            spans = [(segment.start, segment.end) for segment in result.events]
            events = [Event(*span, *draft.captions[index]) for index, span in enumerate(spans)]
            merge = self.options.merge and self.proposer is not None
            result = tidied(result, events, merge, self.options.min_score)
        if said := draft.transcript:
            spoken: Any = tuple(with_speech(event, said.said(event)) for event in result.events)
            result = replace(result, events=spoken)
        self.done[result.id] = result
        if self.journal:
            self.journal.keep(result, self.keys[result.id], draft.warnings)
            shutil.rmtree(self.journal.scratch(result.id), ignore_errors=True)
            if not (self.captioner and self.captioner.is_paid):
                self.journal.notebook.forget(result.id)

    def _fail(self, id: str, error: InputError) -> None:
        self.failures[id] = str(error)
        self.drafts = [draft for draft in self.drafts if draft.result.id != id]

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
            settings = self.options.settings, self.options.compute.name, self.inputs.fps, self.top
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
