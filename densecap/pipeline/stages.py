"""What is done to each video: features, proposals, observations, sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from densecap.captioners.describe import Describer
from densecap.captioners.vlm import moments_of
from densecap.events import Event, Segment
from densecap.features import FeatureSpec, Video
from densecap.formats import VideoResult
from densecap.pipeline.jobs import Job
from densecap.pipeline.run import Draft
from densecap.pipeline.timeline import tidied
from densecap.proposals import Proposer, choose_story
from densecap.system.console import log

SHOWN_CANDIDATES = 1000


@dataclass(frozen=True)
class Story:
    """Which of a proposer's candidates become events."""

    overlap: bool = False
    min_length: float | None = None
    max_events: int | None = None


@dataclass(frozen=True)
class Proposing:
    proposer: Proposer | None  # None where the segments are given
    story: Story
    pictures: bool
    top: int | None = None

    def read(self, job: Job, video: Video) -> Draft:
        return Draft(self.pictured(self.segments(job, video), video))

    def finish(self, drafts: Sequence[Draft]) -> list[VideoResult]:
        return [draft.result for draft in drafts]

    def segments(self, job: Job, video: Video, also: Sequence[FeatureSpec] = ()) -> VideoResult:
        """The features `also` are extracted in the same pass as the proposer's."""
        if self.proposer is None:
            video.prepare(also)
            return VideoResult(job.id, video.duration, _given_segments(job, video))
        video.prepare([*self.proposer.specs(video), *also])
        proposals = self.proposer.propose(video)
        if self.top is None:
            chosen = tuple(choose_story(proposals, **vars(self.story)))
        else:
            chosen = proposals.candidates[: self.top]
        result = VideoResult(job.id, proposals.duration, chosen)
        if not self.pictures:
            return result
        curves = {name: curve.tolist() for name, curve in proposals.curves.items()}
        return replace(result, curves=curves, candidates=proposals.candidates[:SHOWN_CANDIDATES])

    def pictured(self, result: VideoResult, video: Video) -> VideoResult:
        if not (self.pictures and video.path and result.events):
            return result
        times = [moments_of(event)[0] for event in result.events]  # the VLM has decoded these
        return replace(result, thumbnails=tuple(video.thumbnails(times)))


@dataclass(frozen=True)
class Captioning:
    proposing: Proposing
    describe: Describer
    merge: bool
    min_score: float

    def read(self, job: Job, video: Video) -> Draft:
        captioner = self.describe.captioner
        result = self.proposing.segments(job, video, captioner.specs)
        segments = [Segment(event.start, event.end) for event in result.events]
        observations = captioner.observe(video, segments) if segments else ()
        return Draft(self.proposing.pictured(result, video), observations)

    def finish(self, drafts: Sequence[Draft]) -> list[VideoResult]:
        """The segments of all these videos go through the beam search together."""
        sentences = iter(self.describe([seen for draft in drafts for seen in draft.observations]))
        results = []
        for draft in drafts:
            events = [Event(s.start, s.end, *next(sentences)) for s in draft.result.events]
            results.append(tidied(draft.result, events, self.merge, self.min_score))
        return results


def _given_segments(job: Job, video: Video) -> tuple[Segment, ...]:
    segments = (Segment(0.0, video.duration),) if job.whole else job.segments or ()
    if late := sum(segment.start > video.duration for segment in segments):
        log.warning(
            "%s ends at %.1f s, before %d of its segments begin. Check their times.",
            *(job.id, video.duration, late),
        )
    return segments
