"""Tuning the weights of late fusion on validation data."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, compress

from densecap.captioners.base import BatchCaptioner
from densecap.captioners.decoder import Decoder
from densecap.fusion.late import LateFusion
from densecap.system.console import printable, progress
from densecap.training.data import Clip, caption_scores, describe_clips, observe_clips

MOST_TRIALS = 21
FINEST_STEPS = 10
CLIPS_AT_ONCE = 128

Weights = tuple[float, ...]


@dataclass(frozen=True)
class FusionReport:
    """Scores are fractions, on the clips that the weights were tuned on."""

    metric: str
    weights: dict[str, float]
    score: float
    members: dict[str, float]  # each one alone
    default: float | None  # None where the default captioner cannot read these videos
    clips: int

    def summary(self) -> str:
        lines = [f"{self.metric} on the {self.clips} clips tuned on: {100 * self.score:.1f}, with"]
        lines += [f"  {weight:.2f} x {name}" for name, weight in self.weights.items()]
        rivals = {f"{name} alone": score for name, score in self.members.items()}
        for name, score in (rivals | {"the default": self.default}).items():
            if score is None:
                lines.append("The default cannot read these features, so it was not compared.")
            else:
                verdict = "beats" if self.score > score else "does not beat"
                lines.append(f"It {verdict} {name} ({100 * score:.1f}).")
        return "\n".join(map(printable, lines))


def tune(
    members: Mapping[str, Decoder],
    default: BatchCaptioner | None,
    clips: Sequence[Clip],
    metric: str,
) -> tuple[LateFusion, FusionReport]:
    """Try a grid of weights. Each member observes each clip once, whatever the number of trials."""
    names, captioners = list(members), list(members.values())
    trials = {w: LateFusion(names, captioners, w) for w in weight_grid(len(members))}
    sentences: dict[Weights | None, list[str]] = {weights: [] for weights in (*trials, None)}
    with progress("Trying weights", len(clips) * len(trials)) as advance:
        for first in range(0, len(clips), CLIPS_AT_ONCE):
            batch = clips[first : first + CLIPS_AT_ONCE]
            seen = [observe_clips(captioner, batch) for captioner in captioners]
            for weights, fused in trials.items():
                used = zip(*compress(seen, weights), strict=True)
                sentences[weights] += [one.sentence for one in fused.write(list(used))]
                advance(len(batch))
            if default:
                sentences[None] += describe_clips(default, batch)

    scores = {key: caption_scores(said, clips)[metric] for key, said in sentences.items() if said}
    # Of equals, the one nearest to equal weights.
    best = max(trials, key=lambda weights: (scores[weights], -max(weights)))
    alone = {name: scores[tuple(float(other == name) for other in names)] for name in names}
    weights_by_name = dict(zip(names, best, strict=True))
    report = FusionReport(
        metric, weights_by_name, scores[best], alone, scores.get(None), len(clips)
    )
    return trials[best], report


def weight_grid(count: int) -> list[Weights]:
    """Equal weights, each member alone, and the finest even grid that `MOST_TRIALS` allows."""
    sizes = {steps: math.comb(steps + count - 1, steps) for steps in range(1, FINEST_STEPS + 1)}
    steps = max((steps for steps, size in sizes.items() if size <= MOST_TRIALS), default=1)
    shares = map(Counter, combinations_with_replacement(range(count), steps))
    grid = [tuple(share[member] / steps for member in range(count)) for share in shares]
    return list(dict.fromkeys([(1 / count,) * count, *grid]))
