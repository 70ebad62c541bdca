"""Events without training: the video is divided into stretches of similar features."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from densecap.events import Segment
from densecap.features import FeatureSpec, Video
from densecap.features.streams import SPEECH
from densecap.proposals.base import Proposals, RankingProposer, best_candidates
from densecap.proposals.idle import change_specs
from densecap.proposals.signal import Floats, Integers, Signal, hierarchy

# Error is in seconds times squared distance between rows of length 1, and prices are in `_unit`s.
PRICE = 4.0  # of a piece
SHORT_PRICE = 3.0  # added to it, over the piece's seconds
JUMP_DISCOUNT, MOST_DISCOUNT = 2.0, 3.0  # taken from it where the piece begins with a jump
NOISE = 0.1  # added to the video's variance, so that the flicker of a still scene does not count
SHORT_VIDEO_SECONDS = 20.0  # in a shorter video, smaller changes matter
# The events of a single take differ only in action, so a short take is divided more finely.
ONE_TAKE_VARIANCE, TAKE_NOISE, SHORT_TAKE_SECONDS = 0.35, 0.3, 80.0
SHORTEST_SECONDS = 2.0  # a flash, a fade or a fast pan is over sooner
LEAST_HEIGHT = 0.4  # an edge that Ward's linkage removes more cheaply is no boundary...
MOST_EDGES = 32  # ...and a piece spans at most this many of the others, to keep the time linear


class Changepoint(RankingProposer):
    identity = "changepoint"

    def specs(self, video: Video) -> tuple[FeatureSpec, ...]:
        return video.default_spec(), *change_specs(video)

    def propose(self, video: Video) -> Proposals:
        found = self._of_stream(video, video.default_spec())
        if found.of_speech or not video.speech.sentences:
            return found
        return replace(found, spoken=lambda: self._of_stream(video, SPEECH))

    def _of_stream(self, video: Video, spec: FeatureSpec) -> Proposals:
        signal = Signal.of(video.features(spec), video.duration)
        spans, heights, cuts = hierarchy(signal.rows, np.diff(signal.edges))
        variance = signal.variances(np.array([[0, video.duration]]))[0]
        spread = variance + NOISE
        unit = spread * min(1, video.duration / SHORT_VIDEO_SECONDS)
        if variance < ONE_TAKE_VARIANCE:
            unit = min(unit, (variance + TAKE_NOISE) * video.duration / SHORT_TAKE_SECONDS)
        level = PRICE * unit
        boundary = 1 - level / (level + cuts)
        # A good event has a boundary at both ends and none inside.
        scores = boundary[spans].min(axis=1) * level / (level + heights)
        edges = _partition(signal, np.flatnonzero(cuts > LEAST_HEIGHT * unit), spread, unit)
        times = signal.edges.tolist()
        pieces = (
            Segment(times[first], times[last], float(min(boundary[first], boundary[last])))
            for first, last in pairwise(edges)
        )
        return Proposals(
            video.duration,
            best_candidates(signal.edges[spans], scores, video.duration),
            {"change": _on_even_steps(boundary[1:-1], signal.edges)},
            signal,
            tuple(pieces),
            of_speech=spec == SPEECH,
        )


def _partition(signal: Signal, edges: Integers, spread: float, unit: float) -> list[int]:
    """Those of `edges` that give the least sum of the pieces' squared errors and prices."""
    times, inner = signal.edges[edges], edges[1:-1]
    coarse = Signal(signal.means(times), times)
    jumps = 1 - np.einsum("ij,ij->i", signal.rows[inner - 1], signal.rows[inner])
    prices = PRICE - np.append(0, JUMP_DISCOUNT * jumps / spread).clip(0, MOST_DISCOUNT)
    shortest = min(SHORTEST_SECONDS, times[-1] / 4)
    totals, previous = np.zeros(len(edges)), [0]
    for last in range(1, len(edges)):
        firsts = np.arange(max(0, last - MOST_EDGES), last)
        lengths = times[last] - times[firsts]
        errors = lengths * coarse.variances(
            np.column_stack([times[firsts], times[firsts * 0 + last]])
        )
        costs = totals[firsts] + errors + unit * (prices[firsts] + SHORT_PRICE / lengths)
        costs += times[-1] * (lengths < shortest)  # more than any error that it could save
        totals[last] = costs.min()
        previous.append(firsts[costs.argmin()])
    chosen = [len(edges) - 1]
    while chosen[-1]:
        chosen.append(previous[chosen[-1]])
    return edges[chosen[::-1]].tolist()


def _on_even_steps(values: Floats, edges: Floats) -> Floats:
    """A curve with the values of the inner edges. Its steps are a third of a row: spikes show."""
    curve = np.zeros(3 * len(edges), np.float32)
    steps = (edges[1:-1] / edges[-1] * len(curve)).astype(int)
    np.maximum.at(curve, steps.clip(max=len(curve) - 1), values)
    return curve
