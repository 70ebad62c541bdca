"""The blind baseline: equal parts, knowing nothing but the duration."""

import math

import numpy as np

from densecap.features import Video
from densecap.proposals.base import Proposals, RankingProposer, best_candidates, candidate_budget

PART_SECONDS = 10.0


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
