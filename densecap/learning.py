"""The verbs that make a model: `train` and `fuse`."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from densecap.captioners.chat import Question
from densecap.errors import InputError, UsageError
from densecap.features import FeatureSpec, Video
from densecap.formats import Annotations, AnnotationSource, read_annotations
from densecap.formats.annotations import overruns
from densecap.fusion.late import LateFusion
from densecap.fusion.tuning import FusionReport, tune
from densecap.guard import Guard, files_named
from densecap.jobs import Durations, open_library
from densecap.loading import Loader, load_trainable
from densecap.options import Captioning, FuseOptions, Learning, TrainOptions, verb
from densecap.run import fill_store
from densecap.system import distributed
from densecap.system.console import log, some_of
from densecap.system.files import Placer, listed
from densecap.system.process import sharing_cores
from densecap.text.sources import is_recognised
from densecap.training.captioner import CaptionerTraining
from densecap.training.data import (
    METRICS,
    Labelled,
    clips_of,
    hold_out,
    repaired,
    reviewed,
    usual_split,
)
from densecap.training.loop import TrainingReport
from densecap.training.proposer import train_proposer

FEW_CORRECTIONS, WATCHED_CLIPS = 100, 8  # whoever corrects so few means each to be learnt
ABSENT = "Add them to the videos or the features given, under the same names."


class LabelledVideos:
    """Features of video files are extracted once, by default into `OUTPUT.features`."""

    def __init__(self, options: Learning, output: Path) -> None:
        if not (options.videos or options.features or options.speech):
            raise UsageError("Name the videos with `videos`, or their features with `features`.")
        self.options, self.store = options, Path(f"{output}.features")
        self.library, self.has_files = open_library(options, options), bool(options.videos)
        self.fields, self.skip_missing = options.fields, options.skip_missing
        if self.has_files and is_recognised(options.speech) and not self.library.store:
            self.library.keep_in(self.store)

    @contextmanager
    def guarding(self, output: Path, overwrite: bool = False) -> Iterator[Placer]:
        guard = Guard(output, overwrite or self.options.overwrite)
        with guard.holding([output], [*self.library.files_read, *files_named(self.options)]):
            yield guard.writing
        guard.report()

    def read(self, source: AnnotationSource) -> Annotations:
        return read_annotations(source, Durations(self.library), self.fields)

    def labelled(self, annotations: Annotations, specs: Sequence[FeatureSpec]) -> list[Labelled]:
        """Each usable video of `annotations` with its labels, in the order of their ids."""
        labels = dict(sorted(repaired(annotations).videos.items()))
        if annotations.anonymous and len(self.library.ids) == 1:
            labels = {self.library.ids[0]: next(iter(labels.values()))}
        found, faults, late = [], {}, []
        self._refuse(annotations, {id: ABSENT for id in labels if id not in self.library})
        self._extract(list(labels), specs)
        for id, of_video in labels.items():
            try:
                video = self.library.video(id, of_video.duration)
                self._check(video, specs)
                if of_video.events and overruns(of_video.events, video.duration):
                    late.append(id)
                found.append((video, of_video))
            except InputError as fault:
                faults[id] = str(fault)
        self._refuse(annotations, faults)
        if faults:
            log.warning("Skipping %d videos: %s", len(faults), some_of(list(faults)))
        if late:
            log.warning("Events end well after their video in %s. Check them.", some_of(late))
        return found

    def _extract(self, ids: Sequence[str], specs: Sequence[FeatureSpec]) -> None:
        """A file that fails here fails again, and is reported, when it is checked."""
        specs = [spec for spec in specs if spec.preprocessing]
        if self.has_files and specs:
            videos = (self.library.video(id) for id in ids if id in self.library)
            needed = [video.id for video in videos if not all(map(video.is_stored, specs))]
            if needed:
                if not self.library.store:
                    self.library.keep_in(self.store)
                fill_store(self.library, needed, specs)

    def _check(self, video: Video, specs: Sequence[FeatureSpec]) -> None:
        video.prepare(specs)
        if not specs:  # the model reads the file itself
            next(iter(video.frames([0], size=16)))
        if self.skip_missing:  # NaN shows only when the rows are read, which takes longer
            for spec in specs:
                video.features(spec)

    def _refuse(self, annotations: Annotations, faults: Mapping[str, str]) -> None:
        some_left = len(faults) < len(annotations.videos)
        if faults and not (self.skip_missing and some_left):
            raise InputError(
                f"{len(faults)} of the {len(annotations.videos)} videos in {annotations.source} "
                f"cannot be used ({some_of(list(faults))}). {next(iter(faults.values()))}"
                + " Or go on without them, with `skip_missing`."
                * some_left
            )


@verb(TrainOptions)
@sharing_cores(adapt=False)  # another number of threads would round differently
def train(options: TrainOptions) -> TrainingReport:
    """Train a model, and write its best epoch."""
    is_captioner, output = options.kind == "captioner", Path(options.output)
    if not is_captioner and options.given("model", "vocabulary", "reward"):
        raise UsageError("A proposer has no model, vocabulary or reward to choose. Leave them out.")
    if options.frames and not (is_captioner and (options.model == "vlm" or options.init)):
        raise UsageError("Only a VLM takes `frames`. Leave it out, or add `model='vlm'`.")
    start = options.init or ("default" if options.model == "vlm" else None)
    parent = load_trainable(start, options.compute) if start and is_captioner else None
    captioner = CaptionerTraining(options, parent) if is_captioner else None
    sources, streams = LabelledVideos(options, output), listed(options.streams)
    if parent and parent.needs_frames:
        if listed(streams) or not sources.has_files:
            raise UsageError("A VLM looks at the videos: give `videos`, and leave out `streams`.")
        specs: tuple[FeatureSpec, ...] = ()
    else:
        specs = _specs(sources, listed(streams), parent.specs if parent else ())
    # The model of a run that is being resumed is that run's own.
    with sources.guarding(output, options.resume and any(_states_of(output))) as place:
        everything = sources.read(options.annotations)
        own = None if options.validation is None else sources.read(options.validation)
        everything = reviewed(everything) if captioner else everything
        for_training = usual_split(everything, options.split, "train")
        for_validation = _validation(everything, own, options.validation_split)
        checked = sum(e.checked for one in for_training.videos.values() for e in one.events)
        if captioner and for_validation is None and 0 < checked < FEW_CORRECTIONS:
            log.info("None is held out: some of them choose the epoch, which flatters the scores")
            clips = clips_of(sources.labelled(for_training, specs), everything.source)
            some = clips[:: 1 + len(clips) // WATCHED_CLIPS]
            return captioner.run(clips, some, specs, output, options.compute, place)
        training, held_out = _divide(sources, specs, for_training, for_validation)
        if captioner:
            clips = clips_of(training, everything.source)
            held_out_clips = clips_of(held_out, (for_validation or everything).source)
            return captioner.run(clips, held_out_clips, specs, output, options.compute, place)
        return train_proposer(
            *(training, held_out, specs, output),
            preset=options.preset,
            changes=options.changes,
            compute=options.compute,
            init=Path(options.init) if options.init else None,
            resume=options.resume,
            place=place,
        )


@verb(FuseOptions)
@sharing_cores()
def fuse(options: FuseOptions) -> FusionReport:
    """Find the weights at which captioners score best together, and save them as one.

    None of the captioners should have been trained on the annotations.
    """
    if Question(options.prompt).is_free:
        raise UsageError("A fusion takes one prompt for all events. Leave out the placeholders.")
    names = list(dict.fromkeys(listed(options.captioners)))
    if len(names) < 2:
        raise UsageError("Fusion takes two captioners or more. Name each with `captioners`.")
    if distributed.world_size() > 1:
        raise UsageError("fuse runs in one process. Start it without torchrun.")
    sources = LabelledVideos(options, output := Path(options.output))
    with sources.guarding(output) as place:
        asked = options.part(Captioning, captioners=names)
        loader = Loader(options.compute, asked, sources.has_files)
        members = {str(name): loader.decoder(name) for name in names}
        together = loader.suited(LateFusion([*members], [*members.values()], [1] * len(names)))
        chosen = usual_split(sources.read(options.annotations), options.split, "validation")
        labelled = sources.labelled(chosen, together.specs)
        default = Loader(options.compute, with_frames=sources.has_files).chosen()
        readable = all(video.has(spec) for video, _ in labelled for spec in default.specs)
        clips = clips_of(labelled, chosen.source)
        fused, report = tune(members, default if readable else None, clips, METRICS[options.metric])
        fused.to_file().write(output, place)
    log.info("Wrote %s", output)
    return report


def _states_of(output: Path) -> Iterator[Path]:
    return output.parent.glob(f"{glob.escape(output.name)}*.state")


def _specs(
    sources: LabelledVideos, streams: Sequence[str], inherited: tuple[FeatureSpec, ...]
) -> tuple[FeatureSpec, ...]:
    if inherited and not streams:
        return inherited
    specs = tuple(map(sources.library.spec, streams or [sources.library.default_stream()]))
    if inherited and specs != inherited:
        theirs = ", ".join(map(str, inherited))
        raise UsageError(f"The `init` model reads other features: {theirs}. Leave out `streams`.")
    return specs


def _validation(
    everything: Annotations, own: Annotations | None, split: str | None
) -> Annotations | None:
    if own is not None:
        return usual_split(own, split, "validation")
    if split is None and not everything.has_split("validation"):
        return None
    return everything.select(split or "validation")


def _divide(
    sources: LabelledVideos,
    specs: Sequence[FeatureSpec],
    for_training: Annotations,
    for_validation: Annotations | None,
) -> tuple[list[Labelled], list[Labelled]]:
    training = sources.labelled(for_training, specs)
    if for_validation is None:
        return hold_out(training)
    if shared := len(for_training.videos.keys() & for_validation.videos.keys()):
        log.warning("%d videos are in both training and validation, which flatters scores.", shared)
    return training, sources.labelled(for_validation, specs)
