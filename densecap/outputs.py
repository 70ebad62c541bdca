"""A call's outputs: checked before the work, and written after it."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from densecap.errors import InputError, UsageError
from densecap.events import Event, Timeline
from densecap.formats import (
    IdIndex,
    is_clips,
    needs_pictures,
    output_paths,
    read_annotations,
    write_results,
)
from densecap.formats.results import signature
from densecap.formats.writers import WRITERS, folder_of
from densecap.formats.writers.clip_folder import clip_sources
from densecap.guard import Guard
from densecap.options import ConvertOptions, Writing
from densecap.store import Store
from densecap.system import distributed
from densecap.system.console import log, progress, some_of
from densecap.system.files import listed, paths_among

MAX_EMBEDDED_BYTES = 20_000_000
_CLIP = re.compile(r"\d{3,}-.*\.mp4")


class Outputs:
    """`ids` are the videos that were asked for: files keep their names though some of them fail."""

    def __init__(
        self,
        options: Writing | ConvertOptions,
        ids: Sequence[str],
        sentences: bool,
        fps: float | None = None,
        append: bool = False,
        is_alone: bool | None = None,
    ) -> None:
        """The subtitles of a video that `is_alone` are a file, and not a folder."""
        paths = {path.resolve(): path for path in paths_among(*listed(options.output))}
        converts = isinstance(options, ConvertOptions)
        self.guards = [
            Guard(path, options.overwrite or append, converts) for path in paths.values()
        ]
        self.ids, self.sentences, self.fps, self.append = ids, sentences, fps, append
        self.is_alone = len(ids) == 1 if is_alone is None else is_alone
        self.pictures = any(needs_pictures(guard.output) for guard in self.guards)
        self._held: dict[Guard, set[str]] = {}  # the videos that each output has, when appending
        self._failures: dict[str, str] = {}  # of the videos that could not be cut into clips

    @contextmanager
    def holding(self, videos: Sequence[Path], others: Iterable[Path]) -> Iterator[None]:
        """`videos` and `others` are the files that the call reads."""
        read = [*videos, *others] if self.guards else []
        targets = {guard: self._targets(guard.output, videos) for guard in self.guards}
        with ExitStack() as held:
            # In one order, or two runs could each wait for the other.
            for guard in sorted(self.guards, key=lambda guard: guard.ledger):
                held.enter_context(guard.holding(targets[guard], read))
                if self.append:
                    self._held[guard] = self._videos_in(guard.output)
                    guard.ours = not self._held[guard]  # it may hold corrections, and the past
            yield
            distributed.gather(None)  # under torchrun, one process that exits with 1 ends them all
        for guard in self.guards:
            guard.report()

    def lack(self, id: str) -> bool:
        return not self.append or any(id not in held for held in self._held.values())

    def _videos_in(self, path: Path) -> set[str]:
        if is_clips(path):
            return set(clip_sources(folder_of(path)).values())
        if WRITERS[path.suffix.lower()].one_video:
            files = zip(self.ids, self._files(path), strict=True)
            return {id for id, file in files if _has_content(file)}
        if not _has_content(path):
            return set()
        index = IdIndex(read_annotations(path).videos)
        list(WRITERS[path.suffix.lower()].extend([], path))  # refuses a layout that is not ours
        return {*index.ids, *filter(index.find, self.ids)}

    def _files(self, path: Path) -> list[Path]:
        return output_paths(path, self.ids, sentences=self.sentences, is_alone=self.is_alone)

    def open_store(self) -> Store | None:
        """Where work is kept: beside the first output."""
        for guard in self.guards:
            (store := Store(Path(f"{guard.output}.progress"))).open()
            return store
        return None

    def write(self, timelines: Sequence[Timeline], failed: Collection[str] = ()) -> dict[str, str]:
        """What an output has of a video that `failed` stays. Gives the faults of cutting clips."""
        lost = set(failed) - {timeline.id for timeline in timelines}
        if distributed.rank() == 0 and (timelines or not lost):
            # Clips come last: they take longest, and the results should not wait for them.
            for guard in sorted(self.guards, key=lambda guard: is_clips(guard.output)):
                held = self._held.get(guard, set())
                if (new := [one for one in timelines if one.id not in held]) or not held:
                    self._write(guard, new, lost, held, [*failed])
        return self._failures

    def _write(
        self,
        guard: Guard,
        timelines: Sequence[Timeline],
        lost: set[str],
        held: set[str],
        failed: list[str],
    ) -> None:
        path, is_folder = guard.output, self._files(guard.output) != [guard.output]
        if lost and not is_folder and not self.append:
            timelines = self._with_earlier(path, timelines, lost)
        if any(event.checked for timeline in timelines for event in timeline.events):
            guard.ours = guard.ours and "converted"
        if needs_pictures(path):
            timelines = _for_page(timelines, failed, self.fps, embeds=not held)
        count = sum(len(timeline.events) for timeline in timelines)
        with progress("Cutting clips", count, hidden=not is_clips(path)) as advance:
            written = write_results(
                *(timelines, path, self.is_alone, guard.writing),
                cut=partial(self._cut, guard, advance),
                spared=lost | held,
                append=bool(held) and not is_folder,
            )
        if written:
            log.info("Wrote %s", some_of([str(guard.diverted.get(one, one)) for one in written]))
        if is_folder and not self.append:  # it loses the files of videos that are gone
            wanted = {*written, *guard.diverted.values(), *self._files(path)}
            found = sorted(filter(Path.is_file, folder_of(path).rglob(f"*{path.suffix}")))
            if others := guard.remove_own(file for file in found if file not in wanted):
                names = [file.relative_to(folder_of(path)).as_posix() for file in others]
                message = "%s also holds files that are not from this run: %s"
                log.warning(message, folder_of(path), some_of(names))

    def _with_earlier(
        self, path: Path, timelines: Sequence[Timeline], lost: set[str]
    ) -> list[Timeline]:
        earlier: Mapping[str, Timeline] = {}
        with suppress(InputError):  # there is none, or it is somebody else's
            earlier = read_annotations(path).videos
        if stay := [id for id in self.ids if id in lost and id in earlier]:
            log.warning("%s keeps its earlier result for %s.", path, some_of(stay))
        now = {id: earlier[id] for id in stay} | {timeline.id: timeline for timeline in timelines}
        return [now[id] for id in self.ids if id in now]

    def _targets(self, path: Path, videos: Sequence[Path]) -> list[Path]:
        targets = self._files(path)
        if not is_clips(path):
            return targets
        folder = folder_of(path)
        if not videos:
            raise UsageError(f"The clips of {path} are cut from the video files. Name them too.")
        if any(video.resolve().is_relative_to(folder.resolve()) for video in videos):
            raise UsageError(
                f"{folder} is where the clips would go, but it holds videos of this call. "
                "Write the clips to a place outside the folders that are read."
            )
        return [*targets, *(clip for clip in folder.glob("*.mp4") if _CLIP.fullmatch(clip.name))]

    def _cut(
        self,
        guard: Guard,
        advance: Callable[[float], None],
        timeline: Timeline,
        clips: Mapping[Path, Event],
    ) -> bool:
        from densecap.video.clips import cut_clips  # writing text does without FFmpeg

        spans = {path: (event.start, event.end) for path, event in clips.items()}
        try:
            if timeline.path is None:
                raise InputError(f"The clips of {timeline.id} are cut from its file. Name it too.")
            comment = json.dumps(signature([timeline]))
            cut_clips(timeline.path, spans, self.fps, comment, advance, guard.writing)
        except InputError as error:
            self._failures[timeline.id] = str(error)
        return timeline.id not in self._failures


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _for_page(
    timelines: Sequence[Timeline], failed: list[str], fps: float | None, embeds: bool
) -> list[Timeline]:
    """The page of one small video carries it without its tags; a search's, only the hits."""
    shown = [replace(one, provenance={**one.provenance, "failed": failed}) for one in timelines]
    if len(timelines) != 1 or not embeds or not (path := timelines[0].path):
        return shown if failed else list(timelines)
    from densecap.video.clips import bare_copy, excerpts

    (only,) = shown if failed else timelines
    with suppress(InputError, OSError):  # the results are worth their page without it
        spans = [(event.start, event.end) for event in only.events]
        media = (
            excerpts(path, spans, fps, MAX_EMBEDDED_BYTES)
            if only.ranks
            else bare_copy(path, MAX_EMBEDDED_BYTES)
        )
        return [replace(only, media=media)]
    return [only]
