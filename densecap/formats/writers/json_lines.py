"""JSON lines: an event on each. A line stands alone, so files can be joined, split and shuffled."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from densecap.events import Event, Segment
from densecap.formats.results import VideoResult, has_sentences, signature, speech_of
from densecap.formats.writers.writer import Writer


def _render(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    sentences = has_sentences(results)
    for result in results:
        shared = {"video_duration": float(result.duration), "densecap": signature(results)}
        nulls = dict.fromkeys(["start", "end", *["sentence"] * sentences, "score"])
        # A video without events has one line too.
        for own in [_fields(event) for event in result.events] or [nulls]:
            yield json.dumps({"video": result.id} | own | shared) + "\n"


def _fields(event: Event | Segment) -> dict[str, object]:
    sentence = {"sentence": event.sentence} if isinstance(event, Event) else {}
    times = {"start": float(event.start), "end": float(event.end)}
    return {**times, **sentence, "score": float(event.score), **speech_of(event)}


JSONL = Writer(_render)
