"""The verbs that make a model: `train` and `fuse`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from densecap.captioners.fusion import LateFusion
from densecap.captioners.loading import Loader, load_trainable
from densecap.errors import UsageError, unknown
from densecap.features import FeatureSpec
from densecap.formats import Annotations, AnnotationSource, GivenFields
from densecap.pipeline.labelled import LabelledVideos
from densecap.pipeline.options import Inputs, Options, gathered
from densecap.system import distributed
from densecap.system.console import log
from densecap.system.files import PathLike, Paths, check_outputs, listed, paths_among
from densecap.system.threads import sharing_cores
from densecap.training.captioner import CaptionerTraining, TrainOptions
from densecap.training.data import Labelled, clips_of, hold_out, usual_split
from densecap.training.evaluation import METRICS
from densecap.training.fusion_weights import FusionReport, tune
from densecap.training.loop import TrainingReport
from densecap.training.proposer import train_proposer

KINDS = ("captioner", "proposer")


@sharing_cores(adapt=False)  # another number of threads would round differently
def train(
    kind: str,
    annotations: AnnotationSource,
    output: PathLike,
    *,
    videos: Paths = (),
    features: Paths = (),
    speech: PathLike | None = None,
    split: str | None = None,
    fields: GivenFields = None,
    validation: AnnotationSource | None = None,
    validation_split: str | None = None,
    model: str | None = None,
    streams: str | Sequence[str] = (),
    frames: int | None = None,
    vocabulary: str | None = None,
    reward: str | None = None,
    preset: str = "small",
    settings: Mapping[str, object] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    backbones: str | Sequence[str] = (),
    init: PathLike | None = None,
    resume: bool = False,
    skip_missing: bool = False,
    fps: float | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> TrainingReport:
    """Train a model, and write its best epoch.

    Args:
        kind: "captioner" or "proposer".
        annotations: A data set's file, or your own labels.
        output: The model file to write.
        videos: The videos that the annotations are about, or their folder.
        features: Stores to read features from, rather than compute them.
        speech: The source of the stream "speech": "whisper", "embedded", or transcripts.
        split: The split to train on; by default the training split, if there are splits.
        fields: The keys of annotations in an unknown layout, as in "start=t0,end=t1,unit=ms".
        validation: Annotations to validate on. With none, some videos are held out.
        validation_split: The split to validate on.
        model: The captioner's architecture: "lstm-t", "vit-lstm", "lstm-lstm" or "vlm".
        streams: The kinds of features that the model reads, such as "frame" and "flow".
        frames: How many frames of an event a "vlm" sees.
        vocabulary: "words", or "vlm" for a model that can be fused with the built-in ones.
        reward: "cider" or "meteor", to learn by reinforcement after `init`.
        preset: "paper" for the papers' sizes, or "small" for ones that suit a CPU.
        settings: Single settings to change, by name.
        epochs: The most passes over the data.
        seed: The same seed gives the same model.
        backbones: The networks that make features, each as NAME or NAME=WEIGHTS.
        init: A model to start from.
        resume: Go on with a run that was cut off.
        skip_missing: Go on without videos that cannot be used.
        fps: Read folders of numbered pictures as videos, at this rate.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "int8".
    """
    options = gathered(Options, locals())
    if kind not in KINDS:
        raise unknown("kind of model", kind, KINDS)
    if kind == "proposer" and (model or vocabulary or reward):
        raise UsageError("A proposer has no model, vocabulary or reward to choose. Leave them out.")
    output, compute = Path(output), options.compute
    named = {"epochs": epochs, "seed": seed}
    changes = {**(settings or {}), **{key: v for key, v in named.items() if v is not None}}
    if frames is not None:
        if kind == "proposer" or not (model == "vlm" or init):
            raise UsageError("Only a VLM takes `frames`. Leave it out, or add `model='vlm'`.")
        changes["frames"] = frames
    parent = None
    if kind == "captioner":
        wanted = gathered(TrainOptions, locals())
        if start := init or ("vlm" if model == "vlm" else None):
            parent = load_trainable(start, compute)
        captioner = CaptionerTraining(wanted, parent)

    sources = _sources(options, locals(), annotations, validation, init)
    if parent and parent.needs_frames:
        if listed(streams) or not sources.has_files:
            raise UsageError("A VLM looks at the videos: give `videos`, and leave out `streams`.")
        specs: tuple[FeatureSpec, ...] = ()
    else:
        specs = _specs(sources, listed(streams), parent.specs if parent else ())
    everything = sources.read(annotations)
    for_training = usual_split(everything, split, "train")
    for_validation = _validation(
        everything, None if validation is None else sources.read(validation), validation_split
    )
    training, held_out = _divide(sources, specs, for_training, for_validation)

    if kind == "captioner":
        clips = clips_of(training, everything.source)
        held_out_clips = clips_of(held_out, (for_validation or everything).source)
        return captioner.run(clips, held_out_clips, specs, output, compute)
    return train_proposer(
        *(training, held_out, specs, output),
        preset=preset,
        changes=changes,
        compute=compute,
        init=Path(init) if init else None,
        resume=resume,
    )


@sharing_cores()
def fuse(
    annotations: AnnotationSource,
    captioners: Paths,
    output: PathLike,
    *,
    videos: Paths = (),
    features: Paths = (),
    speech: PathLike | None = None,
    split: str | None = None,
    fields: GivenFields = None,
    metric: str = "cider",
    prompt: str | None = None,
    backbones: str | Sequence[str] = (),
    skip_missing: bool = False,
    fps: float | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> FusionReport:
    """Find the weights at which captioners score best together, and save them as one.

    Args:
        annotations: Labels that none of the captioners was trained on.
        captioners: Two or more names or model files.
        output: The model file to write.
        videos: The videos that the annotations are about, or their folder.
        features: Stores to read features from, rather than compute them.
        speech: The source of the stream "speech": "whisper", "embedded", or transcripts.
        split: The split to tune on; by default the validation split, if there are splits.
        fields: The keys of annotations in an unknown layout, as in "start=t0,end=t1,unit=ms".
        metric: "cider", "meteor", "bleu" or "rouge".
        prompt: What a vision-language model is asked.
        backbones: The networks that make features, each as NAME or NAME=WEIGHTS.
        skip_missing: Go on without videos that cannot be used.
        fps: Read folders of numbered pictures as videos, at this rate.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "int8".
    """
    options = gathered(Options, locals())
    if options.question.is_free:
        raise UsageError("A fusion takes one prompt for all events. Leave out the placeholders.")
    names = list(dict.fromkeys(listed(options.captioners)))
    if len(names) < 2:
        raise UsageError("Fusion takes two captioners or more. Name each with `captioners`.")
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if distributed.world_size() > 1:
        raise UsageError("fuse runs in one process. Start it without torchrun.")
    output, sources = Path(output), _sources(options, locals(), annotations)
    together = Loader(
        options.compute, replace(options, captioners=names), sources.has_files
    ).chosen()
    assert isinstance(together, LateFusion)
    chosen = usual_split(sources.read(annotations), split, "validation")
    labelled = sources.labelled(chosen, together.specs)
    default = Loader(options.compute, with_frames=sources.has_files).chosen()
    readable = all(video.has(spec) for video, _ in labelled for spec in default.specs)
    members = dict(zip(together.names, together.members, strict=True))
    clips = clips_of(labelled, chosen.source)
    fused, report = tune(members, default if readable else None, clips, METRICS[metric])
    fused.to_file().write(output)
    log.info("Wrote %s", output)
    return report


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


def _sources(options: Options, keywords: Mapping[str, Any], *read: object) -> LabelledVideos:
    if not any(keywords[name] for name in ("videos", "features", "speech")):
        raise UsageError("Name the videos with `videos`, or their features with `features`.")
    inputs, output = gathered(Inputs, keywords), Path(keywords["output"])
    sources = LabelledVideos(options, inputs, output)
    taken = [*paths_among(*read), *inputs.files, *options.files, *sources.library.paths]
    check_outputs([output], taken)
    return sources
