"""The verbs that make timelines and features, and `Pipeline`, which keeps their models loaded."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from densecap.captioners.base import BatchCaptioner
from densecap.captioners.titles import TITLE_PROMPT, Titles
from densecap.captioners.topics import Topics
from densecap.errors import InputError, UsageError
from densecap.events import Results
from densecap.features import Features, FeatureSpec, Video, VideoLibrary
from densecap.guard import files_named
from densecap.jobs import Job, in_shard, open_library, plan
from densecap.loading import Loader
from densecap.options import (
    Captioning,
    CaptionInputs,
    CaptionOptions,
    ChapterOptions,
    ExtractOptions,
    Inputs,
    Models,
    ProposeInputs,
    ProposeOptions,
    method,
    verb,
)
from densecap.outputs import Outputs
from densecap.proposals import RankingProposer, load_proposer
from densecap.proposals.chapters import Chapters
from densecap.registry import DEFAULT_PROPOSER
from densecap.run import Stages, each_video, fill_store
from densecap.store import Store
from densecap.system.console import some_of
from densecap.system.files import digest, listed, paths_among, shareable
from densecap.system.process import sharing_cores
from densecap.text.sources import is_transcript


@verb(CaptionOptions)
def caption(options: CaptionOptions) -> Any:
    """Find the events in videos, and write a sentence for each.

    One video file gives a list of `Event`s in order of time. A folder, a list or a store gives
    `Results`.
    """
    return options.part(Pipeline)._caption(options)


@verb(ProposeOptions)
def propose(options: ProposeOptions) -> Any:
    """Find the events that `caption` would describe: `Segment`s, without sentences."""
    return options.part(Pipeline)._propose(options)


class Pipeline(Models):
    """Takes those keywords of `densecap.caption` that choose models; its methods take the rest.

    Each model is loaded when it is first needed, and then kept.
    """

    @method(CaptionInputs)
    def caption(self, inputs: CaptionInputs) -> Any:
        """As `densecap.caption`."""
        return self._caption(inputs)

    @method(ProposeInputs)
    def propose(self, inputs: ProposeInputs) -> Any:
        """As `densecap.propose`."""
        return self._propose(inputs)

    def _caption(self, inputs: CaptionInputs) -> Any:
        if inputs.segments is not None and (self.proposer or self.selection):
            names = ", ".join(f"`{name}`" for name in [*self.selection] or ["proposer"])
            raise UsageError(f"`segments` takes the proposer's place. Leave out {names}.")
        if "{speech}" in (self.prompt or "") and not inputs.speech:
            raise UsageError("The prompt holds {speech}. Say where it comes from with `speech`.")
        if "{screen}" in (self.prompt or "") and not inputs.screen:
            raise UsageError("The prompt holds {screen}. Add `screen`.")
        library, with_frames = open_library(self, inputs), bool(inputs.videos)
        jobs = plan(library, inputs, inputs.segments)
        proposer = self._proposer if inputs.segments is None else None
        if with_frames not in self._captioners:
            self._captioners[with_frames] = Loader(self.compute, self, with_frames).chosen()
        return _run(self, inputs, library, jobs, proposer, self._captioners[with_frames])

    def _propose(self, inputs: ProposeInputs) -> Any:
        if inputs.top and self.selection:
            raise UsageError(
                f"`top` lists candidates as they are. Leave out `{min(self.selection)}`."
            )
        library = open_library(self, inputs)
        return _run(self, inputs, library, plan(library, inputs), self._proposer, None, inputs.top)

    @cached_property
    def _proposer(self) -> RankingProposer:
        return load_proposer(self.proposer or DEFAULT_PROPOSER, self.compute)

    @cached_property
    def _captioners(self) -> dict[bool, BatchCaptioner]:
        return {}


@verb(ChapterOptions)
def chapters(options: ChapterOptions) -> Any:
    """Divide videos, sound files or transcripts into chapters. A title is its event's `sentence`.

    Without `speech`, Whisper listens. Without `captioners`, a small model names the topics.
    """
    names = listed(options.captioners)
    if not names and (asked := options.given("prompt", "server", "concurrency")):
        raise UsageError(f"`{min(asked)}` is for a captioner. Name one with `captioners`.")
    # A chat model is asked for a title, and any other captioner's sentence is cut down to one.
    chats = len(names) == 1 and str(names[0]).partition(":")[0] in ("vlm", "server")
    prompt = options.prompt or (TITLE_PROMPT if chats else None)
    loader = Loader(options.compute, options.part(Captioning, prompt=prompt))
    titles = Titles(loader.chosen, None if names else Topics(options.compute))
    library = open_library(options, _with_speech(options))
    models = options.part(Models, max_events=None, merge=False)
    return _run(
        models, options, library, plan(library, options), Chapters(options.max_events), titles
    )


def _with_speech(options: ChapterOptions) -> ChapterOptions:
    paths = [Path(path) for path in listed(options.videos)]
    texts = [path for path in paths if is_transcript(path)]
    if not texts:
        return replace(options, speech=options.speech or "whisper")
    if options.speech or len(texts) < len(paths):
        raise UsageError(
            f"{texts[0]} is text. Name transcripts alone, or name videos and give their "
            "transcripts with `speech`."
        )
    if missing := [path for path in texts if not path.exists()]:
        raise InputError(f"There is no {missing[0]}. Check the path.")
    return replace(options, videos=(), speech=texts)


@sharing_cores()
def _run(
    models: Models,
    inputs: Inputs,
    library: VideoLibrary,
    jobs: Sequence[Job],
    proposer: RankingProposer | None,
    captioner: BatchCaptioner | None,
    top: int | None = None,
) -> Any:
    ids = [job.id for job in jobs]
    is_alone = len(ids) == 1 and not (
        inputs.append and any(Path(v).is_dir() for v in listed(inputs.videos))
    )
    outputs = Outputs(inputs, ids, bool(captioner), inputs.fps, inputs.append, is_alone)
    with outputs.holding(library.paths, [*library.files_read, *files_named(models, inputs)]):
        jobs = [job for job in jobs if in_shard(job.id, inputs.shard) and outputs.lack(job.id)]
        library.keep_unfinished_in(store := outputs.open_store())
        stages = Stages(models, proposer, captioner, store, outputs.pictures, top)
        try:
            done, failures = each_video(library, jobs, stages.begin, stages.finish)
        finally:
            if captioner:
                captioner.close()
        failures |= {id: some_of(faults, " ") for id, (_, faults) in done.items() if faults}
        made = _provenance(models, inputs, proposer, captioner)
        timelines = [replace(one, provenance=made) for one, _ in done.values() if one]
        failures |= outputs.write(timelines, failed=failures)
    results = Results(timelines, failures, proposed=not captioner)
    if not inputs.is_one_file or len(ids) > 1:
        return results
    if failures:
        raise InputError(*failures.values())
    return results.get(ids[0], [])


def _provenance(
    models: Models,
    inputs: Inputs,
    proposer: RankingProposer | None,
    captioner: BatchCaptioner | None,
) -> dict[str, Any]:
    """The models and the options, as plain JSON. Outputs are shared, so no folder or address."""

    def named(model: object) -> str:
        return shareable(model) if paths_among(model) else type(model).__name__

    private = {"captioners", "proposer", "backbones", "device", "server", "concurrency"}
    options = {name: getattr(models, name) for name, _ in models.flags() if name not in private}
    options["backbones"] = [*map(named, listed(models.backbones))]
    made: dict[str, Any] = {"options": dict(sorted(options.items()))}
    made["identities"] = [digest(model.identity) for model in (proposer, captioner) if model]
    if proposer:
        made["proposer"] = named(models.proposer or DEFAULT_PROPOSER)
    if captioner:
        made["captioners"] = [*map(named, listed(models.captioners))] or ["default"]
        made["pretrained"] = [*map(shareable, captioner.pretrained)]
    if inputs.speech:
        made["speech"] = some_of([*map(shareable, listed(inputs.speech))])
    return json.loads(json.dumps(made, default=str))


@dataclass(frozen=True)
class Extraction:
    """`features` maps id, then stream, to rows and times. It is empty if a store was written."""

    specs: tuple[FeatureSpec, ...]
    done: tuple[str, ...]
    kept: tuple[str, ...]  # already in the store
    failures: dict[str, str]  # id to message
    features: dict[str, dict[str, Features]] = field(default_factory=dict, repr=False)


@verb(ExtractOptions)
@sharing_cores()
def extract(options: ExtractOptions) -> Extraction:
    """Compute features once, for training or for many runs. Without `output`, they are returned."""
    library = open_library(options, options)
    if not library.ids:
        raise UsageError("There is nothing to extract. Name a video file or a folder.")
    if options.output is not None:
        Store(Path(options.output)).open()  # before any weights are loaded
    specs = library.specs(listed(options.streams))
    if options.output is not None:
        library.exact, library.overwrite = True, options.overwrite
        library.keep_in(Path(options.output))
        computed, failures = fill_store(library, library.ids, specs)
        done, kept = (
            tuple(i for i in computed if computed[i] == is_new) for is_new in (True, False)
        )
        return Extraction(specs, done, kept, failures)
    if len({spec.stream for spec in specs}) < len(specs):
        raise UsageError(
            "Two backbones give the same stream. Name an output, or call once for each."
        )

    def compute(_: Job, video: Video) -> dict[str, Features]:
        video.prepare(wanted := [spec for spec in specs if video.can_compute(spec)])
        return {spec.stream: video.features(spec) for spec in wanted}

    features, failures = each_video(library, [Job(id, id) for id in library.ids], compute)
    return Extraction(specs, tuple(features), (), failures, features)
