"""Making a video's captions read as a timeline."""

from collections.abc import Sequence
from dataclasses import replace

from densecap.events import Event
from densecap.formats import VideoResult
from densecap.system.console import log

NEIGHBOURING_SECONDS = 0.5
SCORE_DIGITS = 4


def tidied(
    draft: VideoResult, events: Sequence[Event], merge: bool, min_score: float
) -> VideoResult:
    """`draft` with `events`, one for each of its segments, merged and filtered."""
    runs = runs_of_one_sentence(events) if merge else [[index] for index in range(len(events))]
    merged = [(_joined([events[index] for index in run]), run[0]) for run in runs]
    if joined := len(events) - len(runs):
        message = "%s: merged %d of %d events into neighbours with the same sentence (`merge`)."
        log.info(message, draft.id, joined, len(events))
    kept = [(event, first) for event, first in merged if event.score >= min_score]
    return replace(
        draft,
        events=tuple(event for event, _ in kept),
        thumbnails=draft.thumbnails and tuple(draft.thumbnails[first] for _, first in kept),
    )


def runs_of_one_sentence(events: Sequence[Event]) -> list[list[int]]:
    """The indices of `events`, which are in order of time, grouped where neighbours agree."""
    runs: list[list[int]] = []
    end = 0.0
    for index, event in enumerate(events):
        touches = bool(runs) and event.start <= end + NEIGHBOURING_SECONDS
        if touches and event.sentence == events[index - 1].sentence:
            runs[-1].append(index)
            end = max(end, event.end)
        else:
            runs.append([index])
            end = event.end
    return runs


def _joined(run: Sequence[Event]) -> Event:
    score = round(max(event.score for event in run), SCORE_DIGITS)
    return Event(run[0].start, max(event.end for event in run), run[0].sentence, score)
