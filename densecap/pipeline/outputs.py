"""A call's outputs: checked before the work, and written after it."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from densecap.errors import InputError, UsageError
from densecap.events import Event, Segment
from densecap.formats import VideoResult, is_clips, needs_pictures, output_paths, write_results
from densecap.formats.results import signature
from densecap.pipeline.journal import tidy_outputs
from densecap.system import distributed
from densecap.system.console import log, progress, some_of
from densecap.system.files import Paths, check_outputs, listed, paths_among
from densecap.video.clips import cut_clips


class Outputs:
    def __init__(self, output: Paths, ids: Sequence[str], fps: float | None) -> None:
        self.paths, self.ids, self.fps = paths_among(*listed(output)), ids, fps
        self.pictures = any(map(needs_pictures, self.paths))
        self.failures: dict[str, str] = {}  # of the videos that could not be cut into clips

    def check(self, videos: Sequence[Path], others: Sequence[Path], sentences: bool) -> None:
        """`videos` and `others` are the files that the call reads."""
        targets = {path: output_paths(path, self.ids, sentences=sentences) for path in self.paths}
        for path in filter(is_clips, self.paths):
            folder = targets[path][0].parent
            if not videos:
                raise UsageError(
                    f"The clips of {path} are cut from the video files. Name them too."
                )
            if any(video.resolve().is_relative_to(folder.resolve()) for video in videos):
                raise UsageError(
                    f"{folder} is where the clips would go, but it holds videos of this call. "
                    "Write the clips to a place outside the folders that are read."
                )
        check_outputs([path for paths in targets.values() for path in paths], [*videos, *others])

    def write(self, results: Sequence[VideoResult] | None, provenance: Mapping[str, Any]) -> None:
        """`results` is None if every video failed, which leaves an earlier output as it is."""
        clips = sum(len(result.events) for result in results or ())
        # Clips come last: they take longest, and the results should not wait for them.
        for path in sorted(self.paths, key=is_clips) if distributed.rank() == 0 else ():
            written = []
            if results is not None:
                with progress("Cutting clips", clips, hidden=not is_clips(path)) as advance:
                    cut = partial(self._cut, advance)
                    written = write_results(
                        results, path, ids=self.ids, provenance=provenance, cut=cut
                    )
            if written:
                log.info("Wrote %s", some_of([str(path) for path in written]))
            tidy_outputs(path, written)

    def _cut(
        self,
        advance: Callable[[float], None],
        result: VideoResult,
        clips: Mapping[Path, Event | Segment],
    ) -> bool:
        assert result.path
        spans = {path: (event.start, event.end) for path, event in clips.items()}
        try:
            cut_clips(result.path, spans, self.fps, json.dumps(signature([result])), advance)
        except InputError as error:
            self.failures[result.id] = str(error)
            for path in clips:  # the table will not list them
                path.unlink(missing_ok=True)
        return result.id not in self.failures
