"""SRT and WebVTT."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from densecap.events import Event, Segment
from densecap.formats.clock import clock
from densecap.formats.escaping import to_srt, to_vtt
from densecap.formats.results import VideoResult, sentence_of
from densecap.formats.writers.writer import Writer


def _srt(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    for number, (times, sentence) in enumerate(_cues(results), start=1):
        yield f"{number}\n{times.replace('.', ',')}\n{to_srt(sentence)}\n\n"


def _vtt(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for times, sentence in _cues(results):
        yield f"{times}\n{to_vtt(sentence)}\n\n"


def _cues(results: Sequence[VideoResult]) -> Iterator[tuple[str, str]]:
    (result,) = results
    events: Sequence[Event | Segment] = result.events
    for event in sorted(events, key=lambda event: event.start):  # as WebVTT demands
        start, end = (clock(time, 3, padded=True) for time in (event.start, event.end))
        yield f"{start} --> {end}", sentence_of(event)


SRT = Writer(_srt, one_video=True, needs_sentences=True)
VTT = Writer(_vtt, one_video=True, needs_sentences=True)
