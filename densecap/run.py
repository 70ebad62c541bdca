"""The one loop over videos, and the stages from a video to its timeline."""

import base64
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from densecap import __version__
from densecap.captioners.base import BatchCaptioner, Caption
from densecap.errors import DensecapError, InputError
from densecap.events import Event, Segment, Timeline
from densecap.features import FeatureSpec, Video, VideoLibrary
from densecap.formats.spelling import clock
from densecap.jobs import Job
from densecap.options import Captioning, Models
from densecap.proposals import RankingProposer, select_events
from densecap.ranking import words_of
from densecap.scoring.metrics.meteor.lexicon import stem
from densecap.store import CAPTIONS, SEGMENTS, Store
from densecap.system import distributed
from densecap.system.console import log, progress, recorded_warnings
from densecap.system.files import digest

T = TypeVar("T")

# Segments wait to be captioned in one batch, but no longer than this: a kill loses them.
BATCH_SECONDS = 20.0
MANY_EVENTS = 8  # the sentences of a video with more are shown as they are written
SHOWN_CANDIDATES = 1000
NEIGHBOURING_SECONDS = 0.5
SCORE_DIGITS = 4


def each_video(
    library: VideoLibrary,
    jobs: Sequence[Job],
    work: Callable[[Job, Video], T],
    finish: Callable[[T], Any] = lambda found: found,
) -> tuple[dict[str, Any], dict[str, str]]:
    """What `work` and then `finish` make of each video, and why the others failed, both by id.

    Under torchrun each process does its share, and all return everything.
    """
    mine, done, failures, fatal = distributed.my_share(jobs), {}, {}, None
    # A file's size is the best guess at its work that costs nothing.
    costs = [file.size if (file := library.file(job.video_id)) else 1 for job in mine]
    try:
        with progress(f"{len(mine)} videos", sum(costs), hidden=len(jobs) == 1) as advance:
            for job, cost in zip(mine, costs, strict=True):
                try:
                    if job.fault:
                        raise InputError(job.fault)
                    done[job.id] = work(job, library.video(job.video_id, job.duration))
                except InputError as error:
                    failures[job.id] = str(error)
                advance(cost)
        done = {id: finish(found) for id, found in done.items()}
    except DensecapError as error:
        done, fatal = {}, error  # torchrun kills the other processes when one fails: wait for them
    for their_done, their_failures, fault in distributed.gather((done, failures, fatal)):
        if fault:
            raise fault
        done, failures = done | their_done, failures | their_failures
    ids = [job.id for job in jobs]
    return {i: done[i] for i in ids if i in done}, {i: failures[i] for i in ids if i in failures}


def fill_store(
    library: VideoLibrary, ids: Sequence[str], specs: Sequence[FeatureSpec]
) -> tuple[dict[str, bool], dict[str, str]]:
    """Compute what the library's store lacks. Tells of each video whether there was any."""
    found = each_video(library, [Job(id, id) for id in ids], lambda _, video: video.store(specs))
    library.read_stores()
    return found


@dataclass(eq=False)
class Part:
    """Segments of one video that are captioned together."""

    video: str
    key: object
    segments: Sequence[Segment]
    is_shown: bool  # as it is written, since its video takes long
    seen: Sequence[Any] = ()
    captions: Sequence[Caption] = ()
    fault: str | None = None


@dataclass(eq=False)
class CaptionQueue:
    """Lets the segments of several videos share a batch. A part that fails, fails alone."""

    captioner: BatchCaptioner
    store: Store | None
    waiting: list[Part] = field(default_factory=list)
    due: float = 0.0

    def add(self, part: Part, video: Video) -> None:
        if self.store and (kept := self.store.get(CAPTIONS, part.video, part.key)):
            part.captions = [Caption(*caption) for caption in kept["captions"]]
            return
        if not self.waiting:
            self.due = time.monotonic() + BATCH_SECONDS
        part.seen = self.captioner.observe(video, part.segments)
        self.waiting.append(part)
        is_full = sum(len(one.seen) for one in self.waiting) >= self.captioner.batch_size
        if is_full or time.monotonic() > self.due:
            self.flush()

    def flush(self) -> None:
        parts, self.waiting = self.waiting, []
        if parts:
            self._write(parts)

    def _write(self, parts: Sequence[Part]) -> None:
        try:
            captions = iter(self.captioner.write([seen for part in parts for seen in part.seen]))
        except InputError as error:
            if len(parts) == 1:
                parts[0].seen, parts[0].fault = (), str(error)
            for part in parts if len(parts) > 1 else ():  # to find whose fault it is
                self._write([part])
            return
        for part in parts:
            part.seen, part.captions = (), [next(captions) for _ in part.seen]
            if self.store:
                self.store.put(CAPTIONS, part.video, part.key, captions=part.captions)
            if part.is_shown:
                log.info(
                    "%s %s  %s", part.video, clock(part.segments[0].start), part.captions[0][0]
                )


# A video's segments, its captions to come, and by name what each track of text has for an event.
Begun = tuple[Timeline, list[Part], Mapping[str, Callable[[Event], str]]]


class Stages:
    """Without a `captioner` it only proposes; without a `proposer`, the jobs give the segments.

    Each stage is kept in `store` under what decided it, and nothing else.
    """

    def __init__(
        self,
        options: Models,
        proposer: RankingProposer | None,
        captioner: BatchCaptioner | None,
        store: Store | None,
        pictures: bool = False,
        top: int | None = None,
    ) -> None:
        self.options, self.proposer, self.captioner = options, proposer, captioner
        self.store = store if proposer is None or proposer.identity else None
        self.pictures, self.top = pictures, top
        if captioner:
            captioner.store = store
            is_kept = captioner.identity and not captioner.keeps_captions
            self.queue = CaptionQueue(captioner, store if is_kept else None)

    def begin(self, job: Job, video: Video) -> Begun:
        """All that needs the video, so that it can be let go."""
        # Taken before the work, so that a video replaced meanwhile is done again.
        made_of = __version__, self.options.compute.name, video.identity
        tracks = {"speech": video.speech.within} if video.is_heard else {}
        timeline = self._segments(job, video, made_of)
        tracks |= {"screen": video.screen.during} if video.is_read else {}
        parts = self._observe(job.id, video, timeline.events, made_of) if self.captioner else []
        return replace(timeline, path=video.path, references=job.references), parts, tracks

    def finish(self, begun: Begun) -> tuple[Timeline | None, list[str]]:
        """The timeline, unless all its events failed, and the faults of those that did."""
        timeline, parts, tracks = begun
        if self.captioner:
            self.queue.flush()
            captions: list[Caption | None] = []
            for part in parts:
                captions += part.captions or [None for _ in part.segments]
            merge = self.options.merge and self.proposer is not None
            timeline = captioned(timeline, captions, merge, self.options.min_score)
        texts: Any = ({name: of(e) for name, of in tracks.items()} for e in timeline.events)
        events = [replace(event, **own) for event, own in zip(timeline.events, texts, strict=True)]
        timeline = replace(timeline, events=tuple(events))
        faults = [part.fault for part in parts if part.fault]
        return None if parts and len(faults) == len(parts) else timeline, faults

    def _segments(self, job: Job, video: Video, made_of: object) -> Timeline:
        specs = self.proposer.specs(video) if self.proposer else ()
        asked = self.options.selection, self.top, self.pictures, job.segments, job.whole
        key = made_of, self.proposer and self.proposer.identity, [s.digest for s in specs], asked
        if self.store and (kept := self.store.get(SEGMENTS, job.id, key)):
            for message in kept["warnings"]:
                log.warning("%s", message)
        else:
            with recorded_warnings() as warnings:
                scratch = self.store.scratch(video.id) / digest(made_of) if self.store else None
                # In one pass over the file.
                video.prepare([*specs, *(self.captioner.specs if self.captioner else ())], scratch)
                kept = self._propose(job, video)
            if self.store:
                self.store.put(SEGMENTS, job.id, key, **kept, warnings=warnings)
                self.store.finish(video.id)
        return Timeline(
            job.id,
            kept["duration"],
            tuple(Event(start, end, "", score) for start, end, score in kept["segments"]),
            thumbnails=tuple(map(base64.b64decode, kept.get("thumbnails", ()))),
            curves=kept.get("curves", {}),
            candidates=tuple(Segment(*candidate) for candidate in kept.get("candidates", ())),
        )

    def _propose(self, job: Job, video: Video) -> dict[str, Any]:
        """The record of a video's segments, with what a page shows of them."""
        shown: dict[str, Any] = {}
        if self.proposer is None:
            chosen: Sequence[Segment] = job.segments_in(video)
        else:
            proposals, selection = self.proposer.propose(video), self.options.selection
            if self.top:
                chosen = proposals.candidates[: self.top]
            elif proposals.final and selection.keys() <= {"overlap"}:
                chosen = sorted(proposals.candidates, key=lambda s: (s.start, -s.end))
            else:
                chosen = select_events(proposals, video, **selection)
            if self.pictures:
                shown["curves"] = {name: curve.tolist() for name, curve in proposals.curves.items()}
                shown["candidates"] = _rows(proposals.candidates[:SHOWN_CANDIDATES])
        if self.pictures and video.file:
            pictures = video.thumbnails((segment.start + segment.end) / 2 for segment in chosen)
            shown["thumbnails"] = [base64.b64encode(jpeg).decode() for jpeg in pictures]
        return {"duration": video.duration, "segments": _rows(chosen), **shown}

    def _observe(
        self, id: str, video: Video, events: Sequence[Event], made_of: object
    ) -> list[Part]:
        """Looking at frames is slow, so there each segment is a part of its own."""
        captioner, segments = self.queue.captioner, [Segment(e.start, e.end) for e in events]
        asked = self.options.given(*{name for name, _ in Captioning.flags()} - {"captioners"})
        key = made_of, captioner.identity, sorted(asked.items())
        groups = [[s] for s in segments] if captioner.needs_frames else [segments] * bool(segments)
        parts = [Part(id, (key, group), group, len(groups) > MANY_EVENTS) for group in groups]
        with progress(f"Captioning {id}", len(parts)) as advance:
            for part in parts:
                self.queue.add(part, video)
                advance(1)
        return parts


def _rows(segments: Sequence[Segment]) -> list[list[float]]:
    return [[float(one.start), float(one.end), float(one.score)] for one in segments]


def captioned(
    timeline: Timeline, captions: Sequence[Caption | None], merge: bool, min_score: float
) -> Timeline:
    """With a sentence for each segment that has one, merged and then filtered."""
    events: dict[int, Event] = {}  # by the segment that begins each
    last = -1
    for index, (segment, caption) in enumerate(zip(timeline.events, captions, strict=True)):
        if caption is None:
            continue
        score, others = round(caption.score, SCORE_DIGITS), tuple(caption.alternatives)
        event = Event(segment.start, segment.end, caption.sentence, score, alternatives=others)
        before = events.get(last) if merge else None
        touches = before and event.start <= before.end + NEIGHBOURING_SECONDS
        if before and touches and _say_the_same(event.sentence, before.sentence):
            end, score = max(before.end, event.end), max(before.score, event.score)
            events[last] = replace(before, end=end, score=score)
        else:
            events[last := index] = event
    if joined := sum(map(bool, captions)) - len(events):
        message = "%s: merged %d of %d events into neighbours with the same sentence (`merge`)."
        log.info(message, timeline.id, joined, len(captions))
    kept = {index: event for index, event in events.items() if event.score >= min_score}
    thumbnails = timeline.thumbnails and tuple(timeline.thumbnails[index] for index in kept)
    return replace(timeline, events=tuple(kept.values()), thumbnails=thumbnails)


def _say_the_same(*sentences: str) -> bool:
    """Whatever their articles and endings: "A man walks" and "The man is walking"."""
    one, other = ([*map(stem, words_of(sentence))] for sentence in sentences)
    return one == other
