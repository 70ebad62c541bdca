"""The verbs that need no model: `read`, `write`, and `convert`, which is one after the other."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from densecap.errors import InputError, UsageError
from densecap.events import Event, Results, Timeline
from densecap.formats import AnnotationSource, GivenFields, IdIndex, is_clips, read_annotations
from densecap.formats.results import details_of, has_sentences
from densecap.formats.spelling import clock
from densecap.formats.writers import WRITERS
from densecap.guard import files_named
from densecap.options import ConvertOptions, verb
from densecap.outputs import Outputs
from densecap.system.console import log, some_of
from densecap.system.files import Paths, listed

_LOST = {
    "score": "scores",
    "checked": "which events are checked",
    "original": "replaced sentences",
    "speech": "speech",
    "screen": "screen text",
    "matched": "what matched",
    "alternatives": "other candidates",
}


def read(path: AnnotationSource, fields: GivenFields = None) -> Results:
    """Any file of results or labels, as a mapping from each video's id to its events."""
    return convert([path], fields=fields)


def write(
    results: AnnotationSource, output: Paths, videos: Paths = (), overwrite: bool = False
) -> None:
    """Write what a verb returned, or a mapping from ids to events. Pages and clips use `videos`."""
    is_one_videos = isinstance(results, list) and all(hasattr(one, "start") for one in results)
    if is_one_videos:  # it takes the name of its video, or else of its file
        results = {Path([*listed(videos), *listed(output), "video"][0]).stem: results}
    if failures := convert([results], output, videos=videos, overwrite=overwrite).failures:
        raise InputError(some_of([*failures.values()], " "))


@verb(ConvertOptions)
def convert(options: ConvertOptions) -> Results:
    """Turn results or labels into other formats. Several inputs are joined."""
    given: Any = options.inputs
    files = _video_files(options)
    joined: dict[str, tuple[str, Timeline]] = {}
    for source in given if isinstance(given, list | tuple) else [given]:
        found = read_annotations(source, _Lengths(files), options.fields).select(options.split)
        for timeline in found.videos.values():
            id = next(iter(files)) if found.anonymous and len(files) == 1 else timeline.id
            name, before = joined.get(key := unicodedata.normalize("NFC", id), ("", None))
            timeline = replace(timeline, id=id)
            if before:
                timeline = _joined(before, timeline, f"{name} and {found.source}")
            joined[key] = found.source, timeline
    timelines, index = [timeline for _, timeline in joined.values()], IdIndex(files)
    outputs = Outputs(options, [one.id for one in timelines], has_sentences(timelines), options.fps)
    with outputs.holding([file.path for file in files.values()], files_named(options)):
        if missing := [one.id for one in timelines if files and not index.find(one.id)]:
            log.warning("There is no video for %s.", some_of(missing))
        timelines = [
            _with_video(t, files.get(index.find(t.id) or ""), outputs.pictures) for t in timelines
        ]
        for guard in outputs.guards:
            _tell_of_losses(timelines, guard.output)
        return Results(timelines, outputs.write(timelines))


class _Lengths(dict[str, Any]):
    """Only a file that leaves its times open asks for them."""

    def __getitem__(self, id: str) -> float:
        return super().__getitem__(id).duration


def _video_files(options: ConvertOptions) -> dict[str, Any]:
    if not options.videos:
        return {}
    from densecap.video import VideoFile, find_videos  # text alone does without FFmpeg

    found = find_videos(listed(options.videos), options.fps, sounds=True)
    return {id: VideoFile(path, options.fps) for id, path in found.items()}


def _with_video(timeline: Timeline, file: Any, pictures: bool) -> Timeline:
    """A sentence about the whole video becomes an event of its length."""
    if file:
        timeline = replace(timeline, path=file.path)
        with suppress(InputError):  # as for a sound file
            timeline = replace(timeline, duration=timeline.duration or file.duration)
    whole = [Event(0.0, timeline.length, text) for text in timeline.descriptions]
    timeline = replace(timeline, events=(*timeline.events, *whole))
    if file and pictures:
        with suppress(InputError):
            middles = [(event.start + event.end) / 2 for event in timeline.events]
            return replace(timeline, thumbnails=tuple(file.thumbnails(middles)))
    return timeline


def _tell_of_losses(timelines: Sequence[Timeline], path: Path) -> None:
    if untimed := [one.id for one in timelines if one.descriptions and not one.length]:
        raise UsageError(
            f"The sentences of {some_of(untimed)} have no times, and {path} needs some. Name the "
            "`videos`, so that they can last as long as those."
        )
    events = [event for timeline in timelines for event in timeline.events]
    held = {name for event in events for name in details_of(event)}
    held |= {"score" for event in events if event.score != 1}
    lacks = () if is_clips(path) else WRITERS[path.suffix.lower()].lacks
    lost = [_LOST[name] for name in lacks if name in held]
    if lost := lost + ["splits"] * any(timeline.split for timeline in timelines):
        log.warning("%s has no room for %s.", path, ", ".join(lost))


def _joined(first: Timeline, second: Timeline, sources: str) -> Timeline:
    """Checked events replace those that they overlap. A reviewer may also have deleted some."""
    kept: dict[object, Event] = {}
    for ours, theirs in (first, second), (second, first):
        same = {_content(event): event for event in theirs.events}
        new = [same[content] for content in same.keys() - {*map(_content, ours.events)}]
        is_reviewed = any(event.checked for event in theirs.events)
        for event in ours.events:
            rivals = [other for other in new if _overlap(event, other)]
            if twin := same.get(_content(event)):
                kept.setdefault(_content(event), twin if twin.checked > event.checked else event)
            elif event.checked and not any(rival.checked for rival in rivals):
                kept[_content(event)] = event
            elif (
                event.checked or not is_reviewed or (rivals and not any(r.checked for r in rivals))
            ):
                raise UsageError(
                    f"{sources} differ on {first.id} at {clock(event.start)}, and "
                    f"{'both are' if event.checked else 'neither is'} checked there. Keep that "
                    "video in one of them."
                )
    events = tuple(sorted(kept.values(), key=lambda event: (event.start, -event.end)))
    descriptions = tuple(dict.fromkeys(first.descriptions + second.descriptions))
    return replace(
        first, duration=first.duration or second.duration, events=events, descriptions=descriptions
    )


def _content(event: Event) -> tuple[float, float, str]:
    """To the millisecond, as tables and subtitles have it."""
    return round(event.start, 3), round(event.end, 3), event.sentence


def _overlap(one: Event, other: Event) -> bool:
    return min(one.end, other.end) - max(one.start, other.start) > 0.002
