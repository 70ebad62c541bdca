"""What a score is worth: intervals, and what predictions get that never looked at the video."""

import re
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from densecap.events import Event, Timeline, temporal_iou
from densecap.scoring.lineup import Lineup, quoted, sentences_of
from densecap.scoring.protocols import (
    DETECTION,
    WHOLE_VIDEOS,
    WITHOUT_SENTENCES,
    Scorer,
    activitynet,
    proposals,
)
from densecap.scoring.report import BlindSystem, Difference, Lead, Report
from densecap.scoring.tally import Floats, Scores, Tally
from densecap.system.console import log

ROUNDS = 2000
SEED = 0
_ROUNDS_AT_ONCE = 50
_PERCENTILES = (2.5, 97.5)
_ROUNDING = 1e-12
_LEAST_LEAD = 5e-5  # anything less is printed as 0.00

Draw = Callable[[np.random.Generator, int], np.ndarray]

COUNTS = (1, 2, 3, 4, 6, 8, 12)  # of events; the references' median count is tried too
GRID = 50  # fitted spans start and end at multiples of 1 / GRID of the duration
# A sentence is typical by its F-score of words shared with the others. These weights of recall
# pick short, middling and long ones, as the metrics differ in the length that they like.
RECALL_WEIGHTS = (0.1, 0.5, 0.9)
SENTENCES_PER_WEIGHT = 8
_MOST_FITTED_EVENTS = 4000
_MOST_EVENTS = 100

Span = tuple[float, float]  # as shares of the duration


class Estimate(NamedTuple):
    """A score, and its bootstrap samples. Those of any two draw the same videos, so they pair."""

    value: float
    samples: Floats

    @classmethod
    def mean(cls, parts: Sequence["Estimate"]) -> "Estimate":
        values, samples = zip(*parts, strict=True)
        return cls(float(np.mean(values)), np.mean(samples, axis=0))

    def lead_over(self, control: "Estimate") -> Lead:
        low, high = _interval(self.samples - control.samples)
        return Lead(self.value - control.value, low, high, above=low >= _LEAST_LEAD)


def estimates(tally: Tally) -> dict[str, Estimate]:
    samples = _bootstrap(tally)
    return {name: Estimate(value, samples[name]) for name, value in tally.result().items()}


def bootstrap_intervals(tally: Tally) -> dict[str, tuple[float, float]]:
    return {name: _interval(values) for name, values in _bootstrap(tally).items()}


def paired_differences(first: Tally, second: Tally) -> dict[str, Difference]:
    """Intervals come from a paired bootstrap, and p-values from swapping sides video by video."""
    samples = _bootstrap(first), _bootstrap(second)  # one seed, so both draw the same videos
    moved = _random_sums(second.rows - first.rows, lambda random, n: random.random(n) < 0.5)
    # Rounding must not take a sum of statistics below zero.
    swapped = (
        first.scores((first.total + moved).clip(0)),
        second.scores((second.total - moved).clip(0)),
    )
    results, differences = (first.result(), second.result()), {}
    for name in results[0]:
        value = results[0][name] - results[1][name]
        as_large = np.abs(swapped[0][name] - swapped[1][name]) >= abs(value) - _ROUNDING
        low, high = _interval(samples[0][name] - samples[1][name])
        differences[name] = Difference(value, low, high, (int(as_large.sum()) + 1) / (ROUNDS + 1))
    return differences


def _bootstrap(tally: Tally) -> Scores:
    def times_drawn(random: np.random.Generator, count: int) -> np.ndarray:
        return np.bincount(random.integers(count, size=count), minlength=count)

    return tally.scores(_random_sums(tally.rows, times_drawn))


def _random_sums(rows: Floats, draw: Draw) -> Floats:
    random, sums = np.random.default_rng(SEED), []
    for _ in range(ROUNDS // _ROUNDS_AT_ONCE):
        weights = [draw(random, len(rows)) for _ in range(_ROUNDS_AT_ONCE)]
        sums.append(np.array(weights, np.float64) @ rows)
    return np.concatenate(sums)


def _interval(values: Floats) -> tuple[float, float]:
    low, high = np.nanpercentile(values, _PERCENTILES)
    return float(low), float(high)


@dataclass(frozen=True)
class Layout:
    name: str
    spans: tuple[Span, ...]  # best first


@dataclass(frozen=True)
class System:
    layout: Layout
    sentence: str

    def predict(self, duration: float) -> Timeline:
        spans = self.layout.spans
        return Timeline(
            events=tuple(
                Event(start * duration, end * duration, self.sentence) for start, end in spans
            )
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


SHUFFLES = 3
# The most videos of a half that choose a blind system. Scoring sentences is what takes time.
CHOOSE_SENTENCES_ON, CHOOSE_TIMES_ON = 250, 1000

Durations = dict[int, float]  # of the predicted videos, by their places in the lineup
Estimates = dict[str, Estimate]
Chosen = dict[str, tuple[BlindSystem, ...]]


class Controls:
    """A control covers the videos that the predictions cover, so that both miss the same."""

    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self._scorers = scorers
        self._blind: dict[object, tuple[Estimates, Chosen]] = {}  # a baseline can share it

    def added_to(self, report: Report, lineup: Lineup, tallies: Sequence[Tally]) -> Report:
        durations = _durations(lineup, timed=self._scorers[0].protocol not in WHOLE_VIDEOS)
        if (videos := tuple(durations.items())) not in self._blind:
            self._blind[videos] = _blind(lineup, durations, self._scorers)
        of_blind, chosen = self._blind[videos]
        found = {"shuffled": _shuffled(lineup, durations, self._scorers), "blind": of_blind}
        ours = {name: one for tally in tallies for name, one in estimates(tally).items()}
        scores = {kind: {n: found[kind][n].value for n in ours} for kind in found}
        leads = {kind: {n: ours[n].lead_over(found[kind][n]) for n in ours} for kind in found}
        systems = {name: chosen[name] for name in ours}
        return replace(report, controls=scores, leads=leads, blind_systems=systems)


def _durations(lineup: Lineup, timed: bool) -> Durations:
    """In a random order, which the order of the files does not change."""
    places = sorted(np.flatnonzero(lineup.present).tolist(), key=lineup.ids.__getitem__)
    durations, guessed = {}, []
    for place in np.random.default_rng(SEED).permutation(places).tolist():
        references = lineup.references_of(place)
        sides = (*references, lineup.predictions[place])
        stated = next((video.duration for video in sides if video and video.duration), None)
        ends = (event.end for video in references for event in video.events if event.end > 0)
        durations[place] = (stated or max(ends, default=1.0)) if timed else 1.0
        guessed += [lineup.ids[place]] if timed and not stated else []
    if guessed:
        log.warning(
            "No file gives the duration of %s, so the controls take the last reference's end. "
            "That tells them a little of the truth, and can raise their scores.",
            quoted(sorted(guessed)),
        )
    return durations


def _shuffled(lineup: Lineup, durations: Durations, scorers: Sequence[Scorer]) -> Estimates:
    """In draw k, each video gets the predictions of the one k places later: never its own."""
    places, draws = list(durations), []
    for shift in range(1, min(SHUFFLES, len(places) - 1) + 1):
        column = list(lineup.predictions)
        for place, other in zip(places, places[shift:] + places[:shift], strict=True):
            video = lineup.predictions[other] or Timeline()
            column[place] = _scaled(video, durations[place] / durations[other])
        shuffled = replace(lineup, predictions=column)
        draws.append({n: e for one in scorers for n, e in estimates(one.tally(shuffled)).items()})
    return {name: Estimate.mean([draw[name] for draw in draws]) for name in draws[0]}


def _scaled(video: Timeline, by: float) -> Timeline:
    events = (Event(e.start * by, e.end * by, e.sentence, e.score) for e in video.events)
    return Timeline(events=tuple(events), descriptions=video.descriptions)


def _blind(
    lineup: Lineup, durations: Durations, scorers: Sequence[Scorer]
) -> tuple[Estimates, Chosen]:
    """Each half gets the system that did best on the other, and all are scored as one set."""
    halves = list(durations)[::2], list(durations)[1::2]
    if scorers[0].protocol in activitynet.FILLERS:  # its scores of times alone are far quicker
        scorers = [replace(scorers[0], protocol=DETECTION, engine=None, meaning=None), *scorers]
    found: Estimates = {}
    chosen: Chosen = {}
    for scorer in scorers:
        most = CHOOSE_SENTENCES_ON if scorer.engine else CHOOSE_TIMES_ON
        first, second = (
            choose(_part(lineup, places), [durations[p] for p in places], scorer, found)
            for places in (half[:most] for half in halves)
        )
        pairs = {name: (first[name], second[name]) for name in first}
        for pair in dict.fromkeys(pairs.values()):
            column = list(lineup.predictions)
            for system, other_half in zip(pair, reversed(halves), strict=True):
                for place in other_half:
                    column[place] = system.predict(durations[place])
            scores = estimates(scorer.tally(replace(lineup, predictions=column, unknown={})))
            found |= {name: scores[name] for name in pairs if pairs[name] == pair}
        chosen |= {name: tuple(system.described for system in pairs[name]) for name in pairs}
    return found, chosen


def _part(lineup: Lineup, places: Sequence[int]) -> Lineup:
    """Some videos' references, with nothing predicted."""
    return Lineup(
        [lineup.ids[place] for place in places],
        [None] * len(places),
        [[column[place] for place in places] for column in lineup.references],
        unknown={},
        source=lineup.source,
    )
