"""Features, and the description of how they were made that travels with them."""

import hashlib
import json
import math
import re
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from densecap.errors import InputError


@dataclass(frozen=True)
class Preprocessing:
    """How the video around one moment becomes a network's input."""

    rate: float  # rows a second
    size: int  # side of the square that the network sees
    mean: tuple[float, ...]  # per channel, on the scale 0-255
    std: tuple[float, ...]
    frames: int = 1  # pictures, or flow fields, in one input
    gap: float = 0.0  # seconds between those pictures, or across one field
    short_side: int | None = None  # scale to this and crop the centre; None keeps everything
    flow: str | None = None  # "dis" or "tvl1"; or "difference" or "motion", of pixels
    bgr: bool = False

    def __post_init__(self) -> None:
        channels = (2, 3) if self.flow else (3,)
        short_side = self.size if self.short_side is None else self.short_side
        sound = (
            all(type(count) is int for count in (self.size, self.frames, short_side))
            and isinstance(self.bgr, bool)
            and 0 < self.rate <= 1000
            and 16 <= self.size <= short_side <= 4096
            and 0 < self.frames <= 1000
            and 0 <= self.gap <= 3600
            and self.flow in (None, "dis", "tvl1", "difference", "motion")
            and len(self.mean) == len(self.std) in channels
            and all(map(math.isfinite, (*self.mean, *self.std)))
        )
        if not sound:
            raise ValueError("its preprocessing is unknown or out of range")


@dataclass(frozen=True)
class FeatureSpec:
    """Rows with equal specs can stand in for each other. Other people's have no backbone."""

    stream: str
    width: int
    backbone: str | None = None  # the architecture
    weights: str | None = None  # a hash of their content
    preprocessing: Preprocessing | None = None
    source: str | None = field(default=None, compare=False)  # where the weights were found

    def __post_init__(self) -> None:
        names = (self.backbone, self.weights, self.source)
        if not (
            re.fullmatch(r"[\w-]+", self.stream) and all(isinstance(n, str | None) for n in names)
        ):
            raise ValueError("its names are not plain words")
        if type(self.width) is not int or self.width < 1:
            raise ValueError("its width is not a count")

    def __str__(self) -> str:
        if self.backbone is None:
            return f"{self.stream} ({self.width} wide)"
        return f"{self.stream} ({self.backbone}, {self.digest})"

    @cached_property
    def digest(self) -> str:
        """A short name that equal specs share."""
        identity = json.dumps(self.to_dict() | {"source": None}, sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:12]

    def to_dict(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "FeatureSpec":
        try:
            if (steps := fields.get("preprocessing")) is not None:
                statistics = {name: tuple(steps[name]) for name in ("mean", "std")}
                fields = fields | {"preprocessing": Preprocessing(**steps | statistics)}
            return cls(**fields)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot read a description of features ({error}). If a newer densecap wrote it, "
                "upgrade."
            ) from error


@dataclass(frozen=True, eq=False)
class Features:
    rows: np.ndarray  # float32, n x spec.width
    times: np.ndarray  # float64, n: the centre of each row in seconds, rising
    spec: FeatureSpec

    def edges(self, duration: float) -> np.ndarray:
        """n + 1 times: the video's ends, and halfway between each two rows."""
        return np.r_[0, (self.times[:-1] + self.times[1:]) / 2, duration]


def nearest(row_times: np.ndarray, times: Any) -> np.ndarray:
    """The index of the row closest to each of `times`."""
    return np.asarray(np.searchsorted((row_times[:-1] + row_times[1:]) / 2, times))


def row_times(duration: float, rate: float) -> np.ndarray:
    """Row i stands for (i + 1/2) / rate. A video too short for that has one, at its middle."""
    count = math.ceil(duration * rate - 0.5)
    return (np.arange(count) + 0.5) / rate if count > 0 else np.array([duration / 2])
