"""JSON lines: an event on each. A line stands alone, so files can be joined, split and shuffled."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from densecap.formats.results import VideoResult, has_sentences, sentence_of, signature
from densecap.formats.writers.writer import Writer


def _render(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    keys = ["start", "end", *["sentence"] * has_sentences(results), "score"]
    for result in results:
        shared = {"video_duration": float(result.duration), "densecap": signature(results)}
        events = [
            {
                "start": float(event.start),
                "end": float(event.end),
                "sentence": sentence_of(event),
                "score": float(event.score),
            }
            for event in result.events
        ]
        for event in events or [{}]:  # a video without events has one line of nulls
            own = {key: event.get(key) for key in keys}
            yield json.dumps({"video": result.id} | own | shared) + "\n"


JSONL = Writer(_render)
