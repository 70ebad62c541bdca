"""What predictions score that cannot have come from looking at the video."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from densecap.events import Event
from densecap.formats import VideoLabels
from densecap.scoring import blind
from densecap.scoring.lineup import Lineup, quoted
from densecap.scoring.protocols import DETECTION, WHOLE_VIDEOS, Scorer, activitynet
from densecap.scoring.report import BlindSystem, Report
from densecap.scoring.resampling import SEED, Estimate, estimates
from densecap.scoring.tally import Tally
from densecap.system.console import log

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
            video = lineup.predictions[other] or VideoLabels()
            column[place] = _scaled(video, durations[place] / durations[other])
        shuffled = replace(lineup, predictions=column)
        draws.append({n: e for one in scorers for n, e in estimates(one.tally(shuffled)).items()})
    return {name: Estimate.mean([draw[name] for draw in draws]) for name in draws[0]}


def _scaled(video: VideoLabels, by: float) -> VideoLabels:
    events = (Event(e.start * by, e.end * by, e.sentence, e.score) for e in video.events)
    return VideoLabels(tuple(events), video.descriptions)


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
            blind.choose(_part(lineup, places), [durations[p] for p in places], scorer, found)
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
