"""Systems that know only a video's duration, and finding the best of them for each metric."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, pairwise

import numpy as np

from densecap.events import Event, temporal_iou
from densecap.formats import VideoLabels
from densecap.scoring.lineup import Lineup, sentences_of
from densecap.scoring.protocols import WITHOUT_SENTENCES, Scorer, activitynet, proposals
from densecap.scoring.report import BlindSystem

COUNTS = (1, 2, 3, 4, 6, 8, 12)  # of events; the references' median count is tried too
GRID = 50  # fitted spans start and end at multiples of 1 / GRID of the duration
# A sentence is typical by its F-score of words shared with the others. These weights of recall
# pick short, middling and long ones, as the metrics differ in the length that they like.
RECALL_WEIGHTS = (0.1, 0.5, 0.9)
SENTENCES_PER_WEIGHT = 8
_MOST_FITTED_EVENTS = 4000
_MOST_EVENTS = 100

Span = tuple[float, float]  # as shares of the duration


@dataclass(frozen=True)
class Layout:
    name: str
    spans: tuple[Span, ...]  # best first


@dataclass(frozen=True)
class System:
    layout: Layout
    sentence: str

    def predict(self, duration: float) -> VideoLabels:
        spans = self.layout.spans
        return VideoLabels(
            tuple(Event(start * duration, end * duration, self.sentence) for start, end in spans)
        )

    @property
    def described(self) -> BlindSystem:
        return BlindSystem(self.layout.name, self.sentence)


def choose(
    lineup: Lineup, durations: Sequence[float], scorer: Scorer, settled: Container[str]
) -> dict[str, System]:
    """For each metric not yet settled: the best sentence for the whole video, then its layout."""

    @cache
    def scores(system: System) -> Mapping[str, float]:
        predictions = [system.predict(duration) for duration in durations]
        return scorer.tally(replace(lineup, predictions=predictions)).result()

    def best(metric: str, systems: Sequence[System]) -> System:
        return max(systems, key=lambda system: scores(system)[metric])

    layouts = _layouts(lineup, durations, scorer)
    sentences = [] if scorer.protocol in WITHOUT_SENTENCES else _typical_sentences(lineup)
    whole = [System(layouts[0], sentence) for sentence in sentences or [""]]
    chosen = {}
    for metric in (name for name in scores(whole[0]) if name not in settled):
        sentence = best(metric, whole).sentence
        chosen[metric] = best(metric, [System(layout, sentence) for layout in layouts])
    return chosen


def _layouts(lineup: Lineup, durations: Sequence[float], scorer: Scorer) -> list[Layout]:
    """The first is the whole video."""
    if scorer.protocol == "clips":
        return [_equal_parts(1)]
    videos = [(v, d) for p, d in enumerate(durations) for v in lineup.references_of(p)]
    usual = int(np.median([len(video.events) for video, _ in videos]).clip(1, _MOST_EVENTS))
    counts = sorted({*COUNTS, usual})
    layouts = list(map(_equal_parts, counts))
    if scorer.protocol == "paragraph":  # where only the number of sentences matters
        return layouts
    tious: Sequence[float] = activitynet.TIOUS
    if scorer.protocol == "proposals":
        tious = proposals.TIOUS
        counts.append(scorer.options.max_proposals_per_video or proposals.BUDGET)
    events = [(e.start / d, e.end / d) for video, d in videos for e in video.events]
    spans = _fitted_spans(events[:_MOST_FITTED_EVENTS], scorer.options.tious or tious, max(counts))
    return layouts + [Layout(_counted(len(spans[:n]), "fitted span"), spans[:n]) for n in counts]


def _equal_parts(count: int) -> Layout:
    spans = tuple(pairwise(part / count for part in range(count + 1)))
    return Layout(_counted(count, "equal part") if count > 1 else "the whole video", spans)


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def _fitted_spans(events: Sequence[Span], tious: Sequence[float], count: int) -> tuple[Span, ...]:
    """Greedily: each span is the one that adds most to the recall of those before it."""
    spans = np.column_stack(np.triu_indices(GRID + 1, 1)) / GRID
    # Spans x events: how many thresholds the overlap passes, and no span taken so far does.
    gains = np.searchsorted(np.sort(tious), temporal_iou(spans, events)).astype(np.int16)
    tie_break = gains.sum(axis=1) / (gains.sum() + 1)
    taken = []
    for _ in range(min(count, len(spans))):
        best = int(np.argmax(gains.sum(axis=1) + tie_break))
        gains, tie_break[best] = (gains - gains[best]).clip(0), -1
        taken.append((float(spans[best, 0]), float(spans[best, 1])))
    return tuple(taken)


def _typical_sentences(lineup: Lineup) -> list[str]:
    """Those that share most words, and pairs of words, with the references as a whole."""
    videos = filter(None, chain(*lineup.references))
    texts = [text.strip() for video in videos for text in sentences_of(video)]
    grams = {text: _words_and_pairs(text) for text in texts}
    if not any(grams.values()):
        return texts[:1]
    frequency = Counter(gram for text in texts for gram in grams[text])
    shared = np.array([sum(frequency[gram] - 1 for gram in own) for own in grams.values()])
    sizes, distinct = np.array([len(own) for own in grams.values()]), list(grams)
    ranks = (
        np.argsort(-shared / ((1 - weight) * sizes + weight * sizes.mean()), kind="stable")
        for weight in RECALL_WEIGHTS
    )
    return list(dict.fromkeys(distinct[n] for rank in ranks for n in rank[:SENTENCES_PER_WEIGHT]))


def _words_and_pairs(text: str) -> set[object]:
    words = re.findall(r"\w+", text.lower())
    return {*words, *pairwise(words)}
