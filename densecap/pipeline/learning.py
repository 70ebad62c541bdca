"""The verbs that make a model: `train` and `fuse`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from densecap.captioners.protocol import Captioner
from densecap.errors import UsageError, unknown
from densecap.features import FeatureSpec
from densecap.formats import Annotations, AnnotationSource
from densecap.fusion import LateFusion
from densecap.pipeline.arguments import Paths, listed, paths_among
from densecap.pipeline.sources import Sources
from densecap.registry import Loader, files_behind, load_trainable
from densecap.system import distributed
from densecap.system.console import log
from densecap.system.devices import choose_compute
from densecap.system.files import PathLike, check_output
from densecap.training.captioner import CaptionerTraining
from densecap.training.data import Labelled, clips_of, hold_out, usual_split
from densecap.training.evaluation import METRICS
from densecap.training.fusion import FusionReport, tune
from densecap.training.loop import TrainingReport
from densecap.training.proposer import train_proposer

KINDS = ("captioner", "proposer")


def train(
    kind: str,
    annotations: AnnotationSource,
    output: PathLike,
    *,
    videos: Paths = (),
    features: Paths = (),
    split: str | None = None,
    validation: AnnotationSource | None = None,
    validation_split: str | None = None,
    model: str | None = None,
    streams: str | Sequence[str] = (),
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
    """Train a "captioner" or a "proposer", and write its best epoch to `output`."""
    if kind not in KINDS:
        raise unknown("kind of model", kind, KINDS)
    if kind == "proposer" and (model or vocabulary or reward):
        raise UsageError("A proposer has no model, vocabulary or reward to choose. Leave them out.")
    output, compute = Path(output), choose_compute(device, precision)
    named = {"epochs": epochs, "seed": seed}
    changes = {**(settings or {}), **{key: v for key, v in named.items() if v is not None}}
    parent = load_trainable(init) if init and kind == "captioner" else None
    if kind == "captioner":
        captioner = CaptionerTraining(model, vocabulary, reward, preset, changes, parent)

    sources = Sources(videos, features, output, backbones, compute, fps, skip_missing)
    inputs = [*paths_among(annotations, validation, *listed(features)), *sources.library.paths]
    check_output(output, [*inputs, *files_behind(listed(init))])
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
        return captioner.run(clips, held_out_clips, specs, output, compute, resume)
    return train_proposer(
        *(training, held_out, specs, output),
        preset=preset,
        changes=changes,
        compute=compute,
        init=Path(init) if init else None,
        resume=resume,
    )


def fuse(
    annotations: AnnotationSource,
    captioners: Paths,
    output: PathLike,
    *,
    videos: Paths = (),
    features: Paths = (),
    split: str | None = None,
    metric: str = "cider",
    prompt: str | None = None,
    backbones: str | Sequence[str] = (),
    skip_missing: bool = False,
    fps: float | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> FusionReport:
    """Find the weights at which `captioners` score best together, and save them as one."""
    names = list(dict.fromkeys(map(os.fspath, listed(captioners))))
    if len(names) < 2:
        raise UsageError("Fusion takes two captioners or more. Name each with `captioners`.")
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if distributed.world_size() > 1:
        raise UsageError("fuse runs in one process. Start it without torchrun.")
    output, compute = Path(output), choose_compute(device, precision)
    sources = Sources(videos, features, output, backbones, compute, fps, skip_missing)
    inputs = [*paths_among(annotations, *listed(features)), *sources.library.paths]
    check_output(output, [*inputs, *files_behind(names)])

    loader = Loader(compute, prompt)
    together = loader.choose(names, with_frames=sources.has_files)
    assert isinstance(together, LateFusion)
    chosen = usual_split(sources.read(annotations), split, "validation")
    labelled = sources.labelled(chosen, together.specs)
    default = _default_for(labelled, loader, sources.has_files)
    members = dict(zip(names, together.members, strict=True))
    clips = clips_of(labelled, chosen.source)
    fused, report = tune(members, default, clips, METRICS[metric], compute.device)
    fused.to_file().write(output)
    log.info("Wrote %s", output)
    return report


def _specs(
    sources: Sources, streams: Sequence[str], inherited: tuple[FeatureSpec, ...]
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
    sources: Sources,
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


def _default_for(labelled: Sequence[Labelled], loader: Loader, has_files: bool) -> Captioner | None:
    """What `caption` would use on these videos, if it can read them."""
    default = loader.without_prompt().choose([], with_frames=has_files)
    return default if all(v.has(spec) for v, _ in labelled for spec in default.specs) else None
