"""SRT and WebVTT."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from densecap.formats.clock import clock
from densecap.formats.escaping import to_srt, to_vtt
from densecap.formats.results import VideoResult, sentence_of, signature
from densecap.formats.writers.cues import cues
from densecap.formats.writers.writer import Writer


def _srt(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    for number, (times, text) in enumerate(_cues(results, to_srt), start=1):
        yield f"{number}\n{times.replace('.', ',')}\n{text}\n\n"


def _vtt(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    yield "WEBVTT\n\n"
    if results[0].provenance:
        note = json.dumps(signature(results)).replace(">", r"\u003e")  # --> would end it
        yield f"NOTE densecap {note}\n\n"
    for times, text in _cues(results, to_vtt):
        yield f"{times}\n{text}\n\n"


def _cues(
    results: Sequence[VideoResult], escape: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    (result,) = results
    split = (cues(one.start, one.end, sentence_of(one), result.duration) for one in result.events)
    # In order of time, as WebVTT demands.
    for cue in sorted((cue for some in split for cue in some), key=lambda cue: cue.start):
        start, end = (clock(time / 1000, 3, padded=True) for time in (cue.start, cue.end))
        yield f"{start} --> {end}", "\n".join(map(escape, cue.lines))


SRT = Writer(_srt, by_video=True, one_video=True, needs_sentences=True)
VTT = Writer(_vtt, by_video=True, one_video=True, needs_sentences=True)
