"""JSON, as the ActivityNet challenges take it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from densecap.events import Event, Segment
from densecap.formats.results import VideoResult, signature, speech_of
from densecap.formats.writers.writer import Writer

# The public evaluators demand this field.
_EXTERNAL_DATA = {"used": True, "details": "densecap's models may be pretrained on other data."}


def _render(results: Sequence[VideoResult], path: Path) -> Iterator[str]:
    """One event on each line, so that the file can be read, searched and compared."""
    yield '{\n  "version": "VERSION 1.0",\n  "results": {'
    for number, result in enumerate(results):
        events = ",".join(f"\n      {json.dumps(_fields(e) | speech_of(e))}" for e in result.events)
        yield f"{',' if number else ''}\n    {json.dumps(result.id)}: [{events}\n    ]"
    ours = signature(results) | {"durations": {one.id: float(one.duration) for one in results}}
    rest = json.dumps({"external_data": _EXTERNAL_DATA, "densecap": ours}, indent=2)
    yield f"\n  }},{rest.removeprefix('{')}\n"


def _fields(event: Event | Segment) -> dict[str, object]:
    times = [float(event.start), float(event.end)]
    if isinstance(event, Event):
        return {"timestamp": times, "sentence": event.sentence, "score": float(event.score)}
    return {"segment": times, "score": float(event.score)}


JSON = Writer(_render, by_video=True)
