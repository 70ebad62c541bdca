"""What a caller asks of the scorer."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

from densecap.errors import UsageError, unknown
from densecap.formats import GivenFields

PROTOCOLS = ("2018", "2021", "soda", "paragraph", "clips", "proposals")
SODA_REFERENCES = ("mean", "merge", "best")
ENGINES = ("native", "reference")
MEANING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Options:
    """None stands for the protocol's own default."""

    protocol: str | None
    tious: tuple[float, ...] | None
    max_proposals_per_video: int | None
    soda_references: str
    split: str | None
    fields: GivenFields
    engine: str
    only_present: bool
    missing_as_zero: bool
    per_video: bool
    intervals: bool
    controls: bool
    meaning: str | None  # the model

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From the arguments of `score` or `compare`."""
        given = {field.name: arguments[field.name] for field in fields(cls)}
        given["protocol"] = None if given["protocol"] is None else str(given["protocol"])
        given["tious"] = _as_thresholds(given["tious"])
        given["meaning"] = _as_model(given["meaning"])
        return cls(**given)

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
        if self.controls and self.engine == "reference":
            raise UsageError(
                "`controls` scores dozens of systems, which is too much for the reference "
                "engine. Leave out `engine='reference'`: the native one gives the same scores."
            )


def _as_model(meaning: object) -> str | None:
    if meaning is None or isinstance(meaning, bool):
        return MEANING_MODEL if meaning else None
    if not meaning or not isinstance(meaning, str | os.PathLike):
        raise UsageError(f"`meaning` is {meaning!r}. Give a model's hub name or folder.")
    return str(meaning)


def _as_thresholds(tious: Iterable[float] | float | None) -> tuple[float, ...] | None:
    if tious is None:
        return None
    given = tuple(tious) if isinstance(tious, Iterable) else (tious,)
    if not given or not all(isinstance(tiou, Real) and 0 <= float(tiou) <= 1 for tiou in given):
        raise UsageError(f"The tIoU thresholds are {tious!r}. Give numbers from 0 to 1.")
    return tuple(map(float, given))
