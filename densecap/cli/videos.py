"""The commands that read videos: caption, propose, chapters, search and extract."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

import densecap
from densecap.cli import flags
from densecap.cli.flags import Many, flag, given, numbers
from densecap.system import distributed
from densecap.system.console import log

TABLE = "-"

Quality = Annotated[str | None, flag("--quality", "fast|default|best", "Trade time for truth.")]
MaxTokens = Annotated[int | None, flag("--max-tokens", "N", "Allow several sentences, this long.")]
Server = Annotated[str | None, flag("--server", "URL", "The address for --captioner server:MODEL.")]
Concurrency = Annotated[int | None, flag("--concurrency", "N", "Requests at once; 4 by default.")]
Proposer = Annotated[str | None, flag("--proposer", "NAME|FILE", "See `densecap list`.")]
Granularity = Annotated[
    str, flag("--granularity", "shots|events|chapters", "How finely a video is divided.")
]
Overlap = Annotated[bool, flag("--overlap", None, "Allow events inside events.")]
MinLength = Annotated[float | None, flag("--min-length", "SECONDS", "The shortest event.")]
MaxEvents = Annotated[int | None, flag("--max-events", "N", "The most events in one video.")]
Only = Annotated[str | None, flag("--only", "ANNOTATIONS", "Do just the videos in this file.")]
References = Annotated[
    str | None, flag("--references", "FILE", "Show these labels too on the HTML page.")
]


def caption(
    videos: flags.Videos = None,
    output: Annotated[
        Many,
        flag(
            "--output -o",
            "OUT",
            ".json, .jsonl, .csv, .srt, .vtt, .html, .mp4, or - for the table. Repeatable.",
        ),
    ] = None,
    quality: Quality = None,
    captioners: flags.Captioners = None,
    fusion: Annotated[str, flag("--fusion", "late|none", "none takes one captioner.")] = "late",
    fusion_weights: Annotated[
        str | None, flag("--fusion-weights", "W,W", "One for each captioner.")
    ] = None,
    prompt: flags.Prompt = None,
    frames: flags.Frames = None,
    max_tokens: MaxTokens = None,
    server: Server = None,
    concurrency: Concurrency = None,
    beam_size: Annotated[int | None, flag("--beam-size", "N", "1 is greedy decoding.")] = None,
    min_score: Annotated[float, flag("--min-score", "X", "Drop events that score less.")] = 0.0,
    merge: Annotated[
        bool, flag("--merge/--no-merge", None, "Join neighbours that get the same sentence.")
    ] = True,
    proposer: Proposer = None,
    segments: Annotated[
        str | None, flag("--segments", "FILE", "Caption this file's segments, as they are.")
    ] = None,
    granularity: Granularity = "events",
    overlap: Overlap = False,
    min_length: MinLength = None,
    max_events: MaxEvents = None,
    references: References = None,
    features: flags.Features = None,
    speech: flags.Speech = None,
    only: Only = None,
    split: flags.Split = None,
    fields: flags.Fields = None,
    skip_missing: flags.SkipMissing = False,
    backbones: flags.Backbones = None,
    fps: flags.Fps = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Find the events in videos and write a sentence for each."""
    options = given(locals() | {"fusion_weights": numbers(fusion_weights)})
    _run(densecap.caption, options)


def propose(
    videos: flags.Videos = None,
    output: Annotated[
        Many, flag("--output -o", "OUT", ".json, .jsonl, .csv, .html, .mp4 or -. Repeatable.")
    ] = None,
    proposer: Proposer = None,
    top: Annotated[int | None, flag("--top", "N", "List the N best candidates instead.")] = None,
    granularity: Granularity = "events",
    overlap: Overlap = False,
    min_length: MinLength = None,
    max_events: MaxEvents = None,
    references: References = None,
    features: flags.Features = None,
    speech: flags.Speech = None,
    only: Only = None,
    split: flags.Split = None,
    fields: flags.Fields = None,
    skip_missing: flags.SkipMissing = False,
    backbones: flags.Backbones = None,
    fps: flags.Fps = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Find the events that `caption` would describe."""
    _run(densecap.propose, given(locals()))


def chapters(
    videos: Annotated[
        Many, typer.Argument(metavar="INPUT", help="Videos, sound files or transcripts.")
    ] = None,
    output: Annotated[
        Many, flag("--output -o", "OUT", ".txt for YouTube, .ffmeta, or as for caption.")
    ] = None,
    speech: flags.Speech = None,
    max_events: MaxEvents = None,
    captioners: flags.Captioners = None,
    prompt: flags.Prompt = None,
    server: Server = None,
    concurrency: Concurrency = None,
    references: References = None,
    features: flags.Features = None,
    only: Only = None,
    split: flags.Split = None,
    fields: flags.Fields = None,
    skip_missing: flags.SkipMissing = False,
    backbones: flags.Backbones = None,
    fps: flags.Fps = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Divide videos, sound files or transcripts into chapters with titles."""
    _run(densecap.chapters, given(locals()))


def search(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="What would be seen, in quotes.")],
    videos: flags.Videos = None,
    output: Annotated[
        Many, flag("--output -o", "OUT", ".json, .jsonl, .csv, .html, .mp4 or -. Repeatable.")
    ] = None,
    features: Annotated[
        Many, flag("--features", "STORE", "Keep the features here; it is then enough alone.")
    ] = None,
    events: Annotated[str | None, flag("--events", "RESULTS", "Match these captions too.")] = None,
    speech: flags.Speech = None,
    top: Annotated[int, flag("--top", "N", "The most hits.")] = 10,
    fields: flags.Fields = None,
    backbones: flags.Backbones = None,
    fps: flags.Fps = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Find the moments that a text describes, across all the videos."""
    options = given(locals())
    from densecap.formats import print_hits

    outputs = options.pop("output", [TABLE])
    hits = densecap.search(output=[output for output in outputs if output != TABLE], **options)
    if TABLE in outputs and distributed.rank() == 0:
        print_hits([(densecap.Segment(hit.start, hit.end, hit.score), hit.video) for hit in hits])
    _fail_for(hits.failures)


def extract(
    output: Annotated[str, flag("--output -o", "STORE", "The folder to write.")],
    videos: flags.Videos = None,
    speech: flags.Speech = None,
    backbones: flags.Backbones = None,
    streams: Annotated[Many, flag("--stream", "NAME", "Only this stream. Repeatable.")] = None,
    fps: flags.Fps = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
) -> None:
    """Compute features once, for training or for many runs."""
    _fail_for(densecap.extract(**given(locals())).failures)


def _run(verb: Callable[..., Any], options: dict[str, Any]) -> None:
    from densecap.formats import VideoResult, print_results

    outputs = options.pop("output", [TABLE])
    results = verb(output=[output for output in outputs if output != TABLE], **options)
    if TABLE in outputs and results and distributed.rank() == 0:
        durations = results.durations
        print_results([VideoResult(id, durations[id], tuple(results[id])) for id in results])
    _fail_for(results.failures)


def _fail_for(failures: Mapping[str, str]) -> None:
    if distributed.rank() == 0:
        if len(failures) > 1:
            log.info("%d videos failed:", len(failures))
        for message in failures.values():
            log.error("%s", message)
    distributed.gather(None)  # torchrun ends every process as soon as one exits with an error
    if failures:
        raise typer.Exit(1)
