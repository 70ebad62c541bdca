"""What a proposer is, and what it gives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from densecap.events import Segment
from densecap.features import FeatureSpec, Video

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

FEWEST_CANDIDATES = 100
SECONDS_PER_CANDIDATE = 2.0


@dataclass(frozen=True, eq=False)
class Proposals:
    """A video's candidate events, best first, and the evidence for them.

    Each of `curves` runs from 0 to 1. Its values, like the rows of `sketch`, stand for equal
    steps of the duration. `sketch` holds a few numbers a step that are close where the video
    looks alike; it says which events belong in one chapter.
    """

    duration: float
    candidates: tuple[Segment, ...]
    curves: Mapping[str, Floats] = field(default_factory=dict)
    sketch: Floats = field(default_factory=lambda: np.zeros((1, 1)), repr=False)


class Proposer(Protocol):
    def specs(self, video: Video) -> tuple[FeatureSpec, ...]:
        """The features that `propose` will ask of this video."""

    def propose(self, video: Video) -> Proposals: ...


def candidate_budget(duration: float) -> int:
    return max(FEWEST_CANDIDATES, math.ceil(duration / SECONDS_PER_CANDIDATE))


def best_candidates(spans: Floats, scores: Floats, duration: float) -> tuple[Segment, ...]:
    """The best of n x 2 spans in seconds, as many as a video of this length is given."""
    order = np.argsort(-scores, kind="stable")[: candidate_budget(duration)]
    ranked = np.column_stack([spans.clip(0, duration), scores])[order]
    return tuple(Segment(*candidate) for candidate in ranked.tolist())
