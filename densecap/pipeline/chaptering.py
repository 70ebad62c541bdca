"""The verb `chapters`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from densecap.captioners.loading import Loader
from densecap.captioners.options import Choice
from densecap.captioners.titles import TITLE_PROMPT, Titles
from densecap.errors import InputError, UsageError
from densecap.events import Event
from densecap.formats import AnnotationSource, GivenFields
from densecap.pipeline.loop import Run
from densecap.pipeline.options import Inputs, Options, gathered
from densecap.pipeline.results import Results
from densecap.proposals.chapters import Chapters
from densecap.speech.sources import EXTENSIONS, transcripts_in
from densecap.system.files import PathLike, Paths, listed
from densecap.video.find import has_recordings


def chapters(
    videos: Paths = (),
    *,
    output: Paths = (),
    speech: PathLike | None = None,
    max_events: int | None = None,
    captioners: Choice | Sequence[Choice] = (),
    prompt: str | None = None,
    server: str | None = None,
    concurrency: int | None = None,
    references: AnnotationSource | None = None,
    features: Paths = (),
    only: AnnotationSource | None = None,
    split: str | None = None,
    fields: GivenFields = None,
    skip_missing: bool = False,
    backbones: str | Sequence[str] = (),
    fps: float | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[Event] | Results[Event] | Any:
    """Divide videos, sound files or transcripts into chapters. A title is its event's `sentence`.

    One file gives its chapters in order. A folder or a list gives `Results`.

    Args:
        videos: Videos, sound files or transcripts, or folders of them.
        output: Files to write: .txt for YouTube, .ffmeta for FFmpeg, or any that `caption` writes.
        speech: "whisper" (if left out), "whisper:NAME", "embedded", or transcripts' file or folder.
        max_events: The most chapters in one video.
        captioners: A captioner to write the titles. Without one, they are key phrases.
        prompt: What it is asked, with {speech} for the chapter's words.
        server: The base address for the captioner "server:MODEL".
        concurrency: How many requests it is sent at once; 4 if left out.
        references: Labels to show beside the results on an HTML page.
        features: Stores to read features from. The first keeps what is recognised.
        only: Do just the videos that these annotations list.
        split: Take this split of the annotations.
        fields: The keys of annotations in an unknown layout, as in "start=t0,end=t1,unit=ms".
        skip_missing: Go on without listed videos that are not found.
        backbones: The networks that make features, each as NAME or NAME=WEIGHTS.
        fps: Read folders of numbered pictures as videos, at this rate.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "int8".
    """
    options, given = gathered(Options, locals()), gathered(Inputs, locals())
    if not options.captioners and (asked := options.given("prompt", "server", "concurrency")):
        raise UsageError(f"`{min(asked)}` is for a captioner. Name one with `captioners`.")
    run = Run(replace(options, max_events=None, merge=False), _with_speech(given))
    titles = Titles(_loader(options).chosen, phrases=not options.captioners)
    found = run.do(Chapters(max_events), titles)
    if isinstance(found, Results) and given.is_one_file and len(run.jobs) == 1:
        if found.failures:
            raise InputError(*found.failures.values())
        return found[run.jobs[0].id]
    return found


def _with_speech(inputs: Inputs) -> Inputs:
    paths = [Path(path) for path in listed(inputs.videos)]
    texts = [path for path in paths if _is_transcript(path)]
    if not texts:
        return replace(inputs, speech=inputs.speech or "whisper")
    if inputs.speech or len(texts) < len(paths):
        raise UsageError(
            f"{texts[0]} is text. Name transcripts alone, or name videos and give their "
            "transcripts with `speech`."
        )
    if missing := [path for path in texts if not path.exists()]:
        raise InputError(f"There is no {missing[0]}. Check the path.")
    return replace(inputs, videos=(), speech=texts)


def _is_transcript(path: Path) -> bool:
    if path.is_dir():
        return not has_recordings(path) and bool(transcripts_in(path))
    return path.suffix.lower() in (*EXTENSIONS, ".txt")


def _loader(options: Options) -> Loader:
    """A chat model is asked for a title, and any other captioner's sentence is cut down to one."""
    names = listed(options.captioners)
    chats = len(names) == 1 and str(names[0]).partition(":")[0] in ("vlm", "server")
    prompt = options.prompt or (TITLE_PROMPT if chats else None)
    return Loader(options.compute, replace(options, prompt=prompt))
