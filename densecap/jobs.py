"""Which videos a run does, and what is known of each beforehand."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from densecap.errors import UsageError
from densecap.events import Event, Segment, Timeline
from densecap.features import Video, VideoLibrary
from densecap.formats import Annotations, AnnotationSource, IdIndex, read_annotations
from densecap.formats.annotations import overruns
from densecap.options import Inputs, Networks, Reading
from densecap.system.console import log, some_of
from densecap.system.files import digest, listed
from densecap.text.sources import Hearing
from densecap.training.data import repaired
from densecap.video.find import named_paths


@dataclass(frozen=True)
class Job:
    id: str  # as the output spells it: like the annotations, if there are any
    video_id: str
    duration: float | None = None
    segments: tuple[Segment, ...] | None = None  # None leaves them to the proposer
    whole: bool = False  # the one segment is the whole video
    references: tuple[Event, ...] = ()
    fault: str | None = None  # why it cannot be done

    def segments_in(self, video: Video) -> tuple[Segment, ...]:
        segments = (Segment(0.0, video.duration),) if self.whole else self.segments or ()
        if late := sum(segment.start > video.duration for segment in segments):
            log.warning(
                "%s ends at %.1f s, before %d of its segments begin. Check their times.",
                *(self.id, video.duration, late),
            )
        elif overruns(segments, video.duration):
            message = "%s ends at %.1f s, well before its segments do. Check their times."
            log.warning(message, self.id, video.duration)
        return segments


class Durations(Mapping[str, float]):
    """For files whose times depend on the videos. `stated` helps where a store has none."""

    def __init__(self, library: VideoLibrary, stated: Annotations | None = None) -> None:
        self.library, self.stated = library, stated.videos if stated else {}
        self.index = IdIndex(self.stated)

    def __getitem__(self, id: str) -> float:
        found = self.index.find(id)
        return self.library.video(id, self.stated[found].duration if found else None).duration

    def __iter__(self) -> Iterator[str]:
        return iter(self.library.ids)

    def __len__(self) -> int:
        return len(self.library.ids)


def open_library(networks: Networks, given: Reading) -> VideoLibrary:
    return VideoLibrary(
        getattr(given, "videos", ()),
        getattr(given, "features", ()),
        speech=given.speech,
        fields=getattr(given, "fields", None),
        backbones=networks.backbones,
        compute=networks.compute,
        fps=given.fps,
        exact=networks.precision != "auto",
        screen=getattr(given, "screen", False),
        hearing=Hearing(given.language, given.audio_track),
    )


def plan(
    library: VideoLibrary, inputs: Inputs, segments: AnnotationSource | None = None
) -> list[Job]:
    only, split = inputs.only, inputs.split
    jobs = [Job(id, id) for id in library.ids]
    given = [] if only is None else [read_annotations(only, Durations(library), inputs.fields)]
    durations = Durations(library, *given)
    given += [] if segments is None else [read_annotations(segments, durations, inputs.fields)]
    if split is not None:
        if not given:
            raise UsageError("`split` chooses from a file. Give one with `only` or `segments`.")
        divided = [file for file in given if file.splits] or given
        given = [file.select(split) if file in divided else file for file in given]
    if given:
        jobs = _listed_in(given, jobs, inputs)
    if segments is not None:
        timed = any(labels.events for labels in given[-1].videos.values())
        if timed and given[-1].has_only_placeholders:
            log.warning("%s seems to hold only placeholders, as test sets do.", given[-1].source)
        found = _labels_of(jobs, repaired(given[-1]))
        jobs = [_with_segments(job, found.get(job.id), timed) for job in jobs]
    if inputs.references is not None:
        found = _labels_of(jobs, read_annotations(inputs.references, durations, inputs.fields))
        if not found:
            log.warning("The references are of other videos, so none are shown.")
        jobs = [replace(j, references=found.get(j.id, Timeline()).events) for j in jobs]
    return jobs


def _listed_in(files: list[Annotations], jobs: list[Job], inputs: Inputs) -> list[Job]:
    """The videos at hand that the files list. One asked for and not found is a failure."""
    leading, index = files[0], IdIndex(job.id for job in jobs)
    if leading.anonymous:
        if len(jobs) != 1:
            raise UsageError(f"{leading.source} names no video. Use it with a single video.")
        leading = replace(leading, videos={jobs[0].id: next(iter(leading.videos.values()))})
    names = IdIndex(leading.videos)
    wanted = [Job(*_ids(id, index, names), v.duration) for id, v in leading.videos.items()]
    for file in files[1:]:
        found = _labels_of(wanted, file)
        wanted = [
            replace(job, duration=job.duration or found[job.id].duration)
            for job in wanted
            if job.id in found
        ]
    chosen, missing = [j for j in wanted if j.video_id], [j.id for j in wanted if not j.video_id]
    if not chosen:
        raise UsageError(
            f"None of the videos ({some_of([job.id for job in jobs])}) is in {files[-1].source}, "
            f"which lists {some_of(list(files[-1].videos)) or 'none'}. Check the names."
        )
    videos = named_paths(listed(inputs.videos))
    named = [video for video in videos if not video.is_dir()]
    if missing and not videos and not inputs.skip_missing:
        fault = f"in {leading.source}, but not among the features. `skip_missing` leaves it out."
        chosen += [Job(id, id, fault=f"{id} is {fault}") for id in missing]
    elif missing and (not videos or len(named) < len(videos)):
        log.warning("Skipping %d missing videos: %s", len(missing), some_of(missing))
    unlisted = {index.find(path.stem) for path in named} - {job.video_id for job in chosen}
    chosen += [
        replace(job, fault=f"{job.id} is not in {files[-1].source}. Check its name.")
        for job in jobs
        if job.id in unlisted
    ]
    return chosen


def _ids(name: str, videos: IdIndex, names: IdIndex) -> tuple[str, str]:
    """The output's id and the video's. A path takes the video's, unless another fits it too."""
    found = videos.find(name) or ""
    if name.replace("\\", "/").count("/") <= found.count("/"):
        return name, found
    return (found, found) if names.find(found) == name else (name, "")


def _labels_of(jobs: list[Job], annotations: Annotations) -> dict[str, Timeline]:
    if annotations.anonymous and len(jobs) == 1:
        return {jobs[0].id: next(iter(annotations.videos.values()))}
    index = IdIndex(annotations.videos)
    return {job.id: annotations.videos[id] for job in jobs if (id := index.find(job.id))}


def _with_segments(job: Job, labels: Timeline | None, timed: bool) -> Job:
    if labels is None:
        return job
    whole = not labels.events and (bool(labels.descriptions) or not timed)
    return replace(job, segments=tuple(Segment(e.start, e.end) for e in labels.events), whole=whole)


def in_shard(id: str, shard: str | None) -> bool:
    """By the id alone, so that a video stays in its part as others come and go."""
    part, parts = map(int, (shard or "0/1").split("/"))
    return int(digest(unicodedata.normalize("NFC", id)), 16) % parts == part
