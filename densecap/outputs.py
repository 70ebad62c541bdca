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
from densecap.formats import is_clips, needs_pictures, output_paths, read_annotations, write_results
from densecap.formats.results import signature
from densecap.formats.writers import folder_of
from densecap.guard import Guard
from densecap.options import Writing
from densecap.store import Store
from densecap.system import distributed
from densecap.system.console import log, progress, some_of
from densecap.system.files import listed, paths_among

MAX_EMBEDDED_BYTES = 20_000_000
_CLIP = re.compile(r"\d{3,}-.*\.mp4")


class Outputs:
    """`ids` are the videos that were asked for: files keep their names though some of them fail."""

    def __init__(
        self, options: Writing, ids: Sequence[str], sentences: bool, fps: float | None = None
    ) -> None:
        paths = {path.resolve(): path for path in paths_among(*listed(options.output))}
        self.guards = [Guard(path, options.overwrite) for path in paths.values()]
        self.ids, self.sentences, self.fps = ids, sentences, fps
        self.pictures = any(needs_pictures(guard.output) for guard in self.guards)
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
            yield
            distributed.gather(None)  # under torchrun, one process that exits with 1 ends them all
        for guard in self.guards:
            guard.report()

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
                self._write(guard, timelines, lost)
        return self._failures

    def _write(self, guard: Guard, timelines: Sequence[Timeline], lost: set[str]) -> None:
        path = guard.output
        if lost and self._targets(path) == [path]:
            timelines = self._with_earlier(path, timelines, lost)
        if needs_pictures(path) and len(timelines) == 1:
            timelines = [_with_media(timelines[0], self.fps)]
        count = sum(len(timeline.events) for timeline in timelines)
        with progress("Cutting clips", count, hidden=not is_clips(path)) as advance:
            cut = partial(self._cut, guard, advance)
            written = write_results(
                timelines, path, ids=self.ids, place=guard.writing, cut=cut, spared=lost
            )
        if written:
            log.info("Wrote %s", some_of([str(guard.diverted.get(one, one)) for one in written]))
        if self._targets(path) != [path]:  # a folder, which loses the files of videos that are gone
            wanted = {
                *written,
                *guard.diverted.values(),
                *output_paths(path, self.ids, sentences=True),
            }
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

    def _targets(self, path: Path, videos: Sequence[Path] | None = None) -> list[Path]:
        targets = output_paths(path, self.ids, sentences=self.sentences)
        if not is_clips(path) or videos is None:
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


def _with_media(timeline: Timeline, fps: float | None) -> Timeline:
    """A page carries a small video without its tags, and of a search only the hits."""
    from densecap.video.clips import bare_copy, excerpts

    if path := timeline.path:
        with suppress(InputError, OSError):  # the results are worth their page without it
            if timeline.ranks:
                spans = [(event.start, event.end) for event in timeline.events]
                return replace(timeline, media=excerpts(path, spans, fps, MAX_EMBEDDED_BYTES))
            return replace(timeline, media=bare_copy(path, MAX_EMBEDDED_BYTES))
    return timeline
