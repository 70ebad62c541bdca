"""What scoring returns. Scores are fractions; papers print them times 100."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Coverage:
    """How many videos both sides have, and how many only one has."""

    scored: int
    missing: int  # from the predictions
    unknown: int  # to the references


@dataclass(frozen=True)
class Lead:
    """One score of the predictions less that of a control."""

    value: float
    low: float  # the ends of its paired 95% interval
    high: float
    above: bool  # the whole interval is above zero


@dataclass(frozen=True)
class BlindSystem:
    """It gives every video the same events, in proportion to its duration."""

    layout: str  # such as "3 equal parts"
    sentence: str


@dataclass(frozen=True)
class Report:
    signature: str  # all that two scores must share to be comparable
    scores: Mapping[str, float]
    per_tiou: Mapping[str, tuple[float, ...]]  # a value for each of `tious`
    tious: tuple[float, ...]
    videos: Coverage
    intervals: Mapping[str, tuple[float, float]] | None = None  # 95%
    per_video: Mapping[str, Mapping[str, float]] | None = field(default=None, repr=False)
    controls: Mapping[str, Mapping[str, float]] | None = None  # "shuffled" and "blind": scores
    leads: Mapping[str, Mapping[str, Lead]] | None = field(default=None, repr=False)  # likewise
    # For each metric, the systems that the two halves of the videos chose.
    blind_systems: Mapping[str, tuple[BlindSystem, ...]] | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `densecap score --json` prints it."""
        data: dict[str, Any] = {
            "signature": self.signature,
            "scores": dict(self.scores),
            "per_tiou": {name: list(values) for name, values in self.per_tiou.items()},
            "videos": asdict(self.videos),
        }
        if self.intervals is not None:
            data["intervals"] = {name: list(ends) for name, ends in self.intervals.items()}
        if self.per_video is not None:
            data["per_video"] = {id: dict(scores) for id, scores in self.per_video.items()}
        if self.controls and self.leads and self.blind_systems:
            data["controls"] = {kind: dict(scores) for kind, scores in self.controls.items()}
            data["leads"] = {
                kind: {name: asdict(lead) for name, lead in leads.items()}
                for kind, leads in self.leads.items()
            }
            data["blind_systems"] = {
                name: list(map(asdict, systems)) for name, systems in self.blind_systems.items()
            }
        return data


@dataclass(frozen=True)
class Difference:
    """One score of the predictions less that of the baseline."""

    value: float
    low: float  # the ends of its 95% interval
    high: float
    p_value: float  # two-sided


@dataclass(frozen=True)
class Comparison:
    predictions: Report
    baseline: Report
    differences: Mapping[str, Difference]

    def to_dict(self) -> dict[str, Any]:
        """The report of the predictions, and beside it `baseline` and `differences`."""
        return {
            **self.predictions.to_dict(),
            "baseline": self.baseline.to_dict(),
            "differences": {name: asdict(found) for name, found in self.differences.items()},
        }
