"""Chapters: stretches of one topic that cover a video, each beginning with a sentence."""

import math
import re
from collections.abc import Sequence
from itertools import islice, pairwise

import numpy as np

from densecap.events import Event, Segment
from densecap.features import FeatureSpec, Video
from densecap.features.streams import embed
from densecap.proposals.base import Proposals, RankingProposer
from densecap.proposals.changepoint import Changepoint
from densecap.proposals.selection import chapter_count, select_events
from densecap.proposals.signal import Floats, Signal, merges, unit_rows

SHORTEST_SECONDS = 10.0  # YouTube's rule
LEAST_TALK = 0.2  # the share of a video that must be speech, for its words to lead
PICTURE_SECONDS = 15.0  # on each side of a sentence's start

# Prices, in units of a sentence's squared distance from the mean of all.
LENGTH_PRICE = 1.0  # times the squared logarithm of a chapter's length over the usual one
OPENING_DISCOUNT = 0.3  # for beginning with words that open a topic
PICTURE_DISCOUNT = 1.0  # for beginning where the picture changes wholly
FULL_WORDS = 12  # a shorter sentence says less about its topic
MOST_USUAL_LENGTHS = 4

_OPENING = re.compile(
    r"(?:(?:okay|ok|all ?right|and|so|well),? )*"
    r"(?:now|next|finally|first|second|third|another|let'?s|let me|moving on|speaking of"
    r"|what|how)\b",
    re.IGNORECASE,
)


class Chapters(RankingProposer):
    def __init__(self, most: int | None = None) -> None:
        self.most, self.identity = most, f"chapters {most}"
        self.pictures = Changepoint()

    def specs(self, video: Video) -> tuple[FeatureSpec, ...]:
        return self.pictures.specs(video) if video.has_pictures else ()

    def propose(self, video: Video) -> Proposals:
        duration = video.duration
        sentences = [s for s in video.speech.sentences if s.start < duration]
        talk = sum(sentence.end - sentence.start for sentence in sentences)
        if video.has_pictures and talk < LEAST_TALK * duration:
            found = self._by_pictures(video, sentences)
        else:
            starts = np.array([0, *(sentence.start for sentence in sentences[1:]), duration])
            found = self._by_topic(sentences, starts, _picture_changes(video, starts))
        return Proposals(duration, tuple(Segment(*span) for span in pairwise(found)), final=True)

    def _by_pictures(self, video: Video, sentences: Sequence[Event]) -> list[float]:
        chapters = select_events(
            self.pictures.propose(video),
            video,
            granularity="chapters",
            min_length=SHORTEST_SECONDS,
            max_events=self.most,
        )
        edges = [0.0]
        for chapter in chapters[1:]:
            begun = (s.start for s in sentences if s.start < chapter.start < s.end)
            start = next(begun, chapter.start)
            if edges[-1] + SHORTEST_SECONDS <= start <= video.duration - SHORTEST_SECONDS:
                edges.append(start)
        return [*edges, video.duration]

    def _by_topic(self, sentences: Sequence[Event], starts: Floats, changes: Floats) -> list[float]:
        duration = float(starts[-1])
        count = min(chapter_count(duration), self.most or math.inf)
        if len(sentences) < 2 or self.most == 1:
            return [0.0, duration]
        texts = [sentence.sentence for sentence in sentences]
        weights = np.array([min(1, len(text) / 5 / FULL_WORDS) for text in texts])
        rows = embed(texts)
        rows = unit_rows(rows - np.average(rows, axis=0, weights=weights))
        opens = np.array([bool(_OPENING.match(text)) for text in texts])
        discounts = OPENING_DISCOUNT * opens + PICTURE_DISCOUNT * changes
        edges = _partition(rows, weights, starts, -discounts, duration / count)
        sizes = np.add.reduceat(weights, edges[:-1])
        means = np.add.reduceat(rows * weights[:, None], edges[:-1]) / sizes[:, None]
        excess = max(0, len(means) - (self.most or len(means)))
        joined = {merge.cut for merge in islice(merges(means, sizes), excess)}
        return [float(starts[edge]) for index, edge in enumerate(edges) if index not in joined]


def _partition(
    rows: Floats, weights: Floats, starts: Floats, prices: Floats, usual: float
) -> list[int]:
    """The sentences that begin chapters, and the end: the least sum of errors and prices."""
    sums = np.vstack([np.zeros(rows.shape[1]), np.cumsum(rows * weights[:, None], axis=0)])
    masses, squares = np.append(0, np.cumsum(weights)), np.einsum("ij,ij->i", sums, sums)
    totals, previous = np.zeros(len(starts)), [0]
    for last in range(1, len(starts)):
        earliest = np.searchsorted(starts, starts[last] - MOST_USUAL_LENGTHS * usual)
        firsts = slice(max(0, min(earliest - 1, last - 1)), last)
        lengths = np.maximum(starts[last] - starts[firsts], 1e-3)
        # Any mean explains about one sentence's worth by chance, which is given back.
        explained = squares[last] - 2 * sums[firsts] @ sums[last] + squares[firsts]
        explained = explained / (masses[last] - masses[firsts]) - 1
        costs = totals[firsts] - explained + LENGTH_PRICE * np.log(lengths / usual) ** 2
        costs += prices[firsts] + 1e6 * (lengths < SHORTEST_SECONDS)
        totals[last] = costs.min()
        previous.append(firsts.start + int(costs.argmin()))
    chosen = [len(starts) - 1]
    while chosen[-1]:
        chosen.append(previous[chosen[-1]])
    return chosen[::-1]


def _picture_changes(video: Video, starts: Floats) -> Floats:
    """From 0 to 1 for each sentence: how the picture after its start differs from that before."""
    changes = np.zeros(len(starts) - 1)
    if video.has_pictures:
        signal = Signal.of(video.features(video.default_spec()), video.duration)
        for index, start in enumerate(starts[1:-1], 1):
            spans = (start - PICTURE_SECONDS, start), (start, start + PICTURE_SECONDS)
            before, after = (signal.between(*span).mean(axis=0) for span in spans)
            changes[index] = np.sum((before - after) ** 2)
    # The most that it ever changes counts as whole, so that a new slide does, but noise does not.
    return changes / max(changes.max(), 0.02)
