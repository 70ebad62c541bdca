"""The command that scores."""

import json
from itertools import pairwise
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import densecap
from densecap.cli import flags
from densecap.cli.flags import flag, given, numbers


class ScoreCommand(TyperCommand):
    """Lets `--meaning` go without a value, which typer's options cannot."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from densecap.scoring.options import MEANING_MODEL

        spelt = [
            f"{word}={MEANING_MODEL}" if word == "--meaning" and after.startswith("-") else word
            for word, after in pairwise([*args, "-"])
        ]
        return super().parse_args(ctx, spelt)


def score(
    predictions: Annotated[str, typer.Argument(metavar="PREDICTIONS", help="What is scored.")],
    references: Annotated[
        list[str], typer.Argument(metavar="REFERENCE", help="What it is scored against.")
    ],
    protocol: Annotated[
        str | None,
        flag(
            "--protocol",
            "NAME",
            "2018, 2021, soda, paragraph, clips or proposals. Without it, what a paper reports.",
        ),
    ] = None,
    tious: Annotated[str | None, flag("--tious", "0.3,0.5", "Thresholds of overlap.")] = None,
    max_proposals_per_video: Annotated[
        int | None, flag("--max-proposals-per-video", "N", "Ignore each video's later events.")
    ] = None,
    soda_references: Annotated[
        str, flag("--soda-references", "mean|merge|best", "How SODA uses several references.")
    ] = "mean",
    split: flags.Split = None,
    fields: flags.Fields = None,
    engine: Annotated[
        str, flag("--engine", "native|reference", "reference is pycocoevalcap, and needs Java.")
    ] = "native",
    only_present: Annotated[
        bool, flag("--only-present", None, "Leave out the videos that the predictions lack.")
    ] = False,
    missing_as_zero: Annotated[
        bool, flag("--missing-as-zero", None, "Count missing videos as 0 in SODA and clips too.")
    ] = False,
    per_video: Annotated[bool, flag("--per-video", None, "Also give each video's scores.")] = False,
    intervals: Annotated[bool, flag("--intervals", None, "Add 95% bootstrap intervals.")] = False,
    controls: Annotated[
        bool, flag("--controls", None, "Also score shuffled and blind predictions, to compare.")
    ] = False,
    meaning: Annotated[
        str | None,
        flag("--meaning", "[MODEL]", "Add the cosine of sentence embeddings. Put it after files."),
    ] = None,
    baseline: Annotated[
        str | None, flag("--baseline", "FILE", "Test the difference from other predictions.")
    ] = None,
    as_json: Annotated[bool, flag("--json", None, "Print JSON, with scores as fractions.")] = False,
) -> None:
    """Score captions or proposals against references."""
    options = given(locals() | {"tious": numbers(tious), "as_json": None})
    from densecap.scoring.display import render

    report = densecap.score(**options) if baseline is None else densecap.compare(**options)
    print(json.dumps(report.to_dict(), indent=2) if as_json else render(report))
