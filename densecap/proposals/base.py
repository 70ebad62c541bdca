"""What a proposer is and what it gives, and the blind baseline."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from densecap.errors import wrap_errors
from densecap.events import Segment
from densecap.features import FeatureSpec, Video
from densecap.proposals.signal import Floats, Signal

FEWEST_CANDIDATES = 100
SECONDS_PER_CANDIDATE = 2.0

PART_SECONDS = 10.0


@dataclass(frozen=True, eq=False)
class Proposals:
    """A video's candidate events, best first, and the evidence for them.

    Each of `curves` runs from 0 to 1, and its values stand for equal steps of the duration.
    """

    duration: float
    candidates: tuple[Segment, ...]
    curves: Mapping[str, Floats] = field(default_factory=dict)
    signal: Signal | None = field(default=None, repr=False)  # the rows seen; None if blind
    pieces: tuple[Segment, ...] = ()  # a division of the video, to use in place of the candidates
    learnt: bool = False  # from the user's labels, which know best how many events there are
    calibrated: bool = False  # a score is the chance of being right, whatever the length
    of_speech: bool = False  # every sentence is new, so changes of subject cannot be counted
    final: bool = False  # the candidates are the events, unless the user sets limits
    spoken: Callable[[], "Proposals"] | None = None  # makes those of the words, which few need


class Proposer(ABC):
    """Subclass this, and pass an instance as `proposer`. `identity` is as for a `Captioner`."""

    identity: str | None = None

    @abstractmethod
    def propose(self, video: Video) -> Sequence[Segment] | Proposals:
        """The video's events. They are kept as they are, and may overlap."""


class RankingProposer(Proposer):
    """Gives many candidates, from which `select_events` picks the events."""

    def specs(self, video: Video) -> tuple[FeatureSpec, ...]:
        """The features that `propose` will ask of this video."""
        return ()

    @abstractmethod
    def propose(self, video: Video) -> Proposals: ...


class UsersProposer(RankingProposer):
    """A fault in a user's class, or in what it returns, fails only the video at hand."""

    def __init__(self, proposer: Proposer) -> None:
        self.proposer, self.name = proposer, type(proposer).__name__
        self.identity = proposer.identity and f"{self.name} {proposer.identity}"

    def propose(self, video: Video) -> Proposals:
        with wrap_errors(f"On {video.id}, {self.name}.propose"):
            found = self.proposer.propose(video)
            if isinstance(found, Proposals):
                return found
            ranked = sorted((_within(video.duration, s) for s in found), key=lambda s: -s.score)
        return Proposals(video.duration, tuple(ranked), final=True)


def _within(duration: float, segment: Segment) -> Segment:
    start, end, score = float(segment.start), float(segment.end), float(segment.score)
    if not (0 <= start <= min(end, duration) and start <= end < math.inf and 0 <= score <= 1):
        raise ValueError(f"{segment} must lie in 0 to {duration:g} s, with a score from 0 to 1")
    return Segment(start, min(end, duration), score)


def candidate_budget(duration: float) -> int:
    return max(FEWEST_CANDIDATES, math.ceil(duration / SECONDS_PER_CANDIDATE))


def best_candidates(spans: Floats, scores: Floats, duration: float) -> tuple[Segment, ...]:
    """The best of n x 2 spans in seconds, as many as a video of this length is given."""
    order = np.argsort(-scores, kind="stable")[: candidate_budget(duration)]
    ranked = np.column_stack([spans.clip(0, duration), scores])[order]
    return tuple(Segment(*candidate) for candidate in ranked.tolist())


class Uniform(RankingProposer):
    """Parts of about `PART_SECONDS` rank first, then ever coarser and finer divisions."""

    identity = "uniform"

    def propose(self, video: Video) -> Proposals:
        best = max(1, round(video.duration / PART_SECONDS))
        half_octaves = np.arange(
            -math.ceil(2 * math.log2(best)), 2 * math.log2(candidate_budget(video.duration) / best)
        )
        spans, scores = [], []
        for parts in np.unique(np.rint(best * 2 ** (half_octaves / 2)).astype(int)):
            edges = np.linspace(0, video.duration, parts + 1)
            spans.append(np.column_stack([edges[:-1], edges[1:]]))
            scores.append(np.full(parts, 0.5 * min(parts / best, (best / parts) ** 2)))
        candidates = best_candidates(np.concatenate(spans), np.concatenate(scores), video.duration)
        return Proposals(video.duration, candidates)
