"""The choices that change a score."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real

from densecap.errors import UsageError, unknown

PROTOCOLS = ("2018", "2021", "soda", "paragraph", "clips", "proposals")
SODA_REFERENCES = ("mean", "merge", "best")
ENGINES = ("native", "reference")


@dataclass(frozen=True)
class Options:
    """None stands for the protocol's own default."""

    protocol: str | None
    tious: tuple[float, ...] | None
    max_proposals_per_video: int | None
    soda_references: str
    split: str | None
    engine: str
    only_present: bool
    missing_as_zero: bool

    def __post_init__(self) -> None:
        for kind, name, known in (
            ("protocol", self.protocol, PROTOCOLS),
            ("way to combine SODA's references", self.soda_references, SODA_REFERENCES),
            ("engine", self.engine, ENGINES),
        ):
            if name is not None and name not in known:
                raise unknown(kind, name, known)
        limit = self.max_proposals_per_video
        if limit is not None and not (isinstance(limit, Integral) and 1 <= limit <= 10**9):
            raise UsageError(
                f"The most proposals per video is {limit!r}. Give a whole number from 1 to 10^9."
            )
        if self.only_present and self.missing_as_zero:
            raise UsageError("`only_present` and `missing_as_zero` contradict. Give one of them.")


def as_thresholds(tious: Iterable[float] | float | None) -> tuple[float, ...] | None:
    if tious is None:
        return None
    given = tuple(tious) if isinstance(tious, Iterable) else (tious,)
    if not given or not all(isinstance(tiou, Real) and 0 <= float(tiou) <= 1 for tiou in given):
        raise UsageError(f"The tIoU thresholds are {tious!r}. Give numbers from 0 to 1.")
    return tuple(map(float, given))
