"""The commands that make a model: train and fuse."""

from typing import Annotated, Any

import typer

import densecap
from densecap.cli import flags
from densecap.cli.flags import Many, flag, given
from densecap.system import distributed
from densecap.system.console import printable

train = typer.Typer(help="Train a captioner or a proposer.", rich_markup_mode=None)

Annotations = Annotated[
    str, typer.Argument(metavar="ANNOTATIONS", help="A data set's file, or your own labels.")
]
Output = Annotated[str, flag("--output -o", "MODEL", "The model file to write.")]
Videos = Annotated[Many, flag("--videos", "DIR", "The folder of the videos. Repeatable.")]
Streams = Annotated[Many, flag("--stream", "NAME", "Features to read. Repeat it to join several.")]
Preset = Annotated[str, flag("--preset", "paper|small", "The papers' sizes, or ones for a CPU.")]
Settings = Annotated[Many, flag("--set", "KEY=VALUE", "Change one setting. Repeatable.")]
Epochs = Annotated[int | None, flag("--epochs", "N", "The most passes over the data.")]
Seed = Annotated[int | None, flag("--seed", "N", "The same seed gives the same model.")]
Validation = Annotated[str | None, flag("--validation", "FILE", "Annotations to validate on.")]
ValidationSplit = Annotated[str | None, flag("--validation-split", "NAME", "The split for that.")]
Init = Annotated[str | None, flag("--init", "MODEL", "Start from this model.")]
Resume = Annotated[bool, flag("--resume", None, "Go on with a run that was cut off.")]


@train.command()
def captioner(
    annotations: Annotations,
    output: Output,
    model: Annotated[
        str | None, flag("--model", "NAME", "lstm-t (the default), vit-lstm, lstm-lstm or vlm.")
    ] = None,
    frames: flags.Frames = None,
    vocabulary: Annotated[
        str | None, flag("--vocabulary", "words|vlm", "words, or vlm to fuse with the built-ins.")
    ] = None,
    reward: Annotated[
        str | None, flag("--reward", "cider|meteor", "Learn by reinforcement, after --init.")
    ] = None,
    videos: Videos = None,
    features: flags.Features = None,
    speech: flags.Speech = None,
    streams: Streams = None,
    backbones: flags.Backbones = None,
    split: flags.Split = None,
    fields: flags.Fields = None,
    validation: Validation = None,
    validation_split: ValidationSplit = None,
    preset: Preset = "small",
    settings: Settings = None,
    epochs: Epochs = None,
    seed: Seed = None,
    init: Init = None,
    resume: Resume = False,
    skip_missing: flags.SkipMissing = False,
    fps: flags.Fps = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Learn to write sentences like those of the annotations."""
    _train("captioner", given(locals()))


@train.command()
def proposer(
    annotations: Annotations,
    output: Output,
    videos: Videos = None,
    features: flags.Features = None,
    speech: flags.Speech = None,
    streams: Streams = None,
    backbones: flags.Backbones = None,
    split: flags.Split = None,
    fields: flags.Fields = None,
    validation: Validation = None,
    validation_split: ValidationSplit = None,
    preset: Preset = "small",
    settings: Settings = None,
    epochs: Epochs = None,
    seed: Seed = None,
    init: Init = None,
    resume: Resume = False,
    skip_missing: flags.SkipMissing = False,
    fps: flags.Fps = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Learn to find events like those of the annotations, in three stages."""
    _train("proposer", given(locals()))


def fuse(
    annotations: Annotations,
    output: Output,
    captioners: flags.Captioners,
    metric: Annotated[str, flag("--metric", "NAME", "cider, meteor, bleu or rouge.")] = "cider",
    prompt: flags.Prompt = None,
    videos: Videos = None,
    features: flags.Features = None,
    speech: flags.Speech = None,
    backbones: flags.Backbones = None,
    split: flags.Split = None,
    fields: flags.Fields = None,
    skip_missing: flags.SkipMissing = False,
    fps: flags.Fps = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Tune fusion weights on validation data, and save the result as one captioner."""
    report = densecap.fuse(**given(locals()))
    print(f"{report.metric} on the {report.clips} clips tuned on: {100 * report.score:.1f}, with")
    rivals = {f"{name} alone": score for name, score in report.members.items()}
    for name, weight in report.weights.items():
        print(f"  {weight:.2f} x {printable(name)}")
    if report.default is not None:
        rivals["the default"] = report.default
    for name, score in rivals.items():
        verdict = "beats" if report.score > score else "does not beat"
        print(f"It {verdict} {printable(name)} ({100 * score:.1f}).")
    if report.default is None:
        print("The default cannot read these features, so it was not compared.")


def _train(kind: str, options: dict[str, Any]) -> None:
    pairs = [text.partition("=") for text in options.pop("settings", ())]
    if wrong := [key for key, sign, _ in pairs if not sign]:
        raise typer.BadParameter(f"--set takes KEY=VALUE, not '{wrong[0]}'.")
    report = densecap.train(kind, settings={k.strip(): v.strip() for k, _, v in pairs}, **options)
    if distributed.rank() == 0:
        print(
            f"{printable(options['output'])} holds epoch {report.best_epoch}: "
            f"{report.metric} {100 * report.best_score:.1f} in validation"
        )
