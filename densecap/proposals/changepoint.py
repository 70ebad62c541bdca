"""Events without training: stretches of similar features, merged into a hierarchy."""

from dataclasses import dataclass

import numpy as np

from densecap.features import FeatureSpec, Video
from densecap.proposals.base import Floats, Proposals, RankingProposer, best_candidates
from densecap.proposals.signal import Signal
from densecap.proposals.ward import hierarchy

LONGEST_CONTEXT_SECONDS = 120.0  # beyond this, a longer video gets more events, not longer ones


@dataclass(frozen=True)
class Changepoint(RankingProposer):
    """A boundary counts if removing it would add `share` of the video's variance to the error.

    `noise` is added to that variance, so that the flicker of an unchanging scene does not count,
    and `least` to the error, so that the movement in a few seconds of one shot does not.
    """

    identity = "changepoint"

    share: float = 0.04
    noise: float = 0.1
    least: float = 0.3  # in seconds times squared distance between rows of length 1

    def specs(self, video: Video) -> tuple[FeatureSpec, ...]:
        return (video.default_spec(),)

    def propose(self, video: Video) -> Proposals:
        signal = Signal.of(video.features(video.default_spec()), video.duration)
        spans, heights, cuts = hierarchy(signal.rows, np.diff(signal.edges))
        level = self._level(signal)
        boundary = 1 - level / (level + cuts)
        # A good event has a boundary at both ends and none inside.
        scores = boundary[spans].min(axis=1) * level / (level + heights)
        return Proposals(
            video.duration,
            best_candidates(signal.edges[spans], scores, video.duration),
            {"change": _on_even_steps(boundary[1:-1], signal.edges)},
            signal.sketch(),
        )

    def _level(self, signal: Signal) -> float:
        """The height at which the hierarchy is cut."""
        duration = signal.edges[-1]
        mean = signal.means(signal.edges[[0, -1]])[0]
        variance = max(0.0, 1 - float(mean @ mean))
        context = min(duration, LONGEST_CONTEXT_SECONDS)
        return self.least + self.share * (variance + self.noise) * context


def _on_even_steps(values: Floats, edges: Floats) -> Floats:
    """A curve with the values of the inner edges. Its steps are a third of a row: spikes show."""
    curve = np.zeros(3 * len(edges), np.float32)
    steps = (edges[1:-1] / edges[-1] * len(curve)).astype(int)
    np.maximum.at(curve, steps.clip(max=len(curve) - 1), values)
    return curve
