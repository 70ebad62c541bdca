"""The flags that several commands share."""

from typing import Annotated, Any

from typer import Argument, BadParameter, Option


def flag(name: str, metavar: str | None, help: str) -> Any:
    return Option(*name.split(), metavar=metavar, help=help)


def numbers(text: str | None) -> list[float] | None:
    """The value of a flag such as `--tious 0.3,0.5`."""
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise BadParameter(f"'{text}' is not numbers with commas between them.") from None


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """A command's flags are its API call's keywords. Those left out take the API's defaults."""
    return {name: value for name, value in flags.items() if value is not None}


Many = list[str] | None

Videos = Annotated[Many, Argument(metavar="VIDEO", help="Files, folders, or @FILE for a list.")]
Features = Annotated[Many, flag("--features", "STORE", "Read features from here. Repeatable.")]
Speech = Annotated[
    str | None, flag("--speech", "SOURCE", "whisper[:NAME], embedded, or transcripts' path.")
]
Backbones = Annotated[
    Many, flag("--backbone", "NAME[=WEIGHTS]", "The network that makes features. Repeatable.")
]
Captioners = Annotated[
    Many, flag("--captioner", "NAME|FILE", "See `densecap list`. Repeat it to fuse several.")
]
Prompt = Annotated[str | None, flag("--prompt", "TEXT", "What the VLM is asked.")]
Frames = Annotated[int | None, flag("--frames", "N", "How many frames of an event the VLM sees.")]
Split = Annotated[str | None, flag("--split", "NAME", "Take this split of the annotations.")]
Fields = Annotated[
    str | None, flag("--fields", "NAME=KEY,...", "The keys of annotations in an unknown layout.")
]
SkipMissing = Annotated[bool, flag("--skip-missing", None, "Go on without videos not found.")]
Fps = Annotated[float | None, flag("--fps", "X", "Read folders of numbered frames at this rate.")]
Device = Annotated[str, flag("--device", "D", "auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, flag("--precision", "P", "auto, float32, bfloat16 or int8.")]
