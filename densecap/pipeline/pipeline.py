"""Models loaded once, for any number of calls."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from densecap.captioners.describe import Describer
from densecap.errors import InputError, UsageError
from densecap.events import Event, Segment
from densecap.features import VideoLibrary
from densecap.formats import AnnotationSource, needs_pictures
from densecap.pipeline.arguments import Paths, listed, paths_among, stamp
from densecap.pipeline.jobs import Job, plan
from densecap.pipeline.results import Results
from densecap.pipeline.run import Run, Work
from densecap.pipeline.stages import Captioning, Proposing, Story
from densecap.proposals import DEFAULT_PROPOSER, Proposer
from densecap.registry import Loader, files_behind, load_proposer
from densecap.system.devices import choose_compute
from densecap.system.files import PathLike
from densecap.version import __version__

MAX_BEAM_SIZE = 100


class Pipeline:
    """The options are the command line's flags; docs/cli.md describes them.

    Each model is loaded when it is first needed, and then kept.
    """

    def __init__(
        self,
        captioners: Paths = (),
        *,
        fusion: str = "late",
        fusion_weights: Sequence[float] | None = None,
        prompt: str | None = None,
        beam_size: int | None = None,
        min_score: float = 0.0,
        merge: bool = True,
        proposer: PathLike | None = None,
        overlap: bool = False,
        min_length: float | None = None,
        max_events: int | None = None,
        backbones: str | Sequence[str] = (),
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        _require("`beam_size`", beam_size, 1, MAX_BEAM_SIZE)
        _require("`min_score`", min_score, 0, 1)
        _require("`min_length`", min_length, 0)
        _require("`max_events`", max_events, 1)
        self._compute = choose_compute(device, precision)
        self._loader = Loader(self._compute, prompt)
        self._captioners, self._fusion, self._weights = listed(captioners), fusion, fusion_weights
        self._beam_size, self._min_score, self._merge = beam_size, min_score, merge
        self._proposer_name, self._story = proposer, Story(overlap, min_length, max_events)
        self._backbones = listed(backbones)
        self._model_files = files_behind([*self._captioners, *listed(proposer)])
        self._describers: dict[bool, Describer] = {}
        self._settings = (
            *(__version__, self._captioners, fusion, fusion_weights, prompt, beam_size, min_score),
            *(
                merge,
                proposer,
                self._story,
                self._backbones,
                self._compute.dtype,
                self._compute.int8,
            ),
            [stamp(file) for file in self._model_files],
        )

    def caption(
        self,
        videos: Paths = (),
        *,
        output: Paths = (),
        segments: AnnotationSource | None = None,
        features: Paths = (),
        only: AnnotationSource | None = None,
        split: str | None = None,
        references: AnnotationSource | None = None,
        skip_missing: bool = False,
        fps: float | None = None,
    ) -> list[Event] | Results[Event]:
        """The events of one video file, in order of time; for a folder or a list, `Results`."""
        if segments is not None and (self._proposer_name or self._story != Story()):
            raise UsageError(
                "`segments` takes the proposer's place. Leave out the proposer's flags."
            )
        library = self._library(videos, features, fps)
        jobs = plan(library, listed(videos), segments, only, split, references, skip_missing)
        proposer = self._proposer if segments is None else None
        proposing = Proposing(proposer, self._story, _shows_pictures(output))
        describe = self._describer(with_frames=bool(listed(videos)))
        stages = Captioning(proposing, describe, self._merge and segments is None, self._min_score)
        settings = (self._settings, proposing.pictures, fps, describe.captioner.needs_frames)
        work = Work(stages.read, stages.finish, describe.batch_size, True, settings)
        inputs = paths_among(segments, only, references, *listed(features))
        return self._run(work, library, jobs, videos, output, inputs)

    def propose(
        self,
        videos: Paths = (),
        *,
        top: int | None = None,
        output: Paths = (),
        features: Paths = (),
        only: AnnotationSource | None = None,
        split: str | None = None,
        references: AnnotationSource | None = None,
        skip_missing: bool = False,
        fps: float | None = None,
    ) -> list[Segment] | Results[Segment]:
        """The segments that `caption` would describe, or else the `top` candidates, best first."""
        _require("`top`", top, 1)
        if top is not None and self._story != Story():
            raise UsageError(
                "`top` lists candidates as they are. Leave out the flags that choose events."
            )
        library = self._library(videos, features, fps)
        jobs = plan(library, listed(videos), None, only, split, references, skip_missing)
        stages = Proposing(self._proposer, self._story, _shows_pictures(output), top)
        settings = (self._settings, stages.pictures, fps, "propose", top)
        work = Work(stages.read, stages.finish, 0, False, settings)
        inputs = paths_among(only, references, *listed(features))
        return self._run(work, library, jobs, videos, output, inputs)

    @cached_property
    def _proposer(self) -> Proposer:
        return load_proposer(self._proposer_name or DEFAULT_PROPOSER, self._compute)

    def _describer(self, with_frames: bool) -> Describer:
        if with_frames not in self._describers:
            chosen = self._loader.choose(self._captioners, self._fusion, self._weights, with_frames)
            self._describers[with_frames] = Describer(chosen, self._compute.device, self._beam_size)
        return self._describers[with_frames]

    def _library(self, videos: Paths, features: Paths, fps: float | None) -> VideoLibrary:
        if not listed(videos) and not listed(features):
            raise UsageError("Name a video or a folder of videos, or a store with `features`.")
        return VideoLibrary(
            listed(videos),
            listed(features),
            backbones=self._backbones,
            compute=self._compute,
            fps=fps,
        )

    def _run(
        self,
        work: Work,
        library: VideoLibrary,
        jobs: Sequence[Job],
        videos: Paths,
        output: Paths,
        inputs: Sequence[Path],
    ) -> Any:
        run = Run(library, work, paths_among(*listed(output)))
        results, failures = run.do(jobs, [*library.paths, *self._model_files, *inputs])
        events: dict[str, Any] = {result.id: list(result.events) for result in results}
        if any(not path.is_dir() for path in paths_among(videos)):
            if failures:
                raise InputError(*failures.values())
            return events[jobs[0].id]
        return Results(events, {result.id: result.duration for result in results}, failures)


def _shows_pictures(output: Paths) -> bool:
    return any(map(needs_pictures, listed(output)))


def _require(flag: str, value: float | None, least: float, most: float = float("inf")) -> None:
    if value is not None and not least <= value <= most:
        bounds = f"at least {least}" if most == float("inf") else f"from {least} to {most}"
        raise UsageError(f"{flag} must be {bounds}, not {value}.")
