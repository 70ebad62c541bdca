"""What a caller asks for, gathered once. `densecap.caption` explains each field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from densecap.captioners.options import CaptionerOptions
from densecap.errors import UsageError, require_range, unknown
from densecap.features import VideoLibrary
from densecap.formats import AnnotationSource, GivenFields
from densecap.proposals import Proposer
from densecap.proposals.story import GRANULARITIES
from densecap.system.devices import Compute, choose_compute
from densecap.system.files import PathLike, Paths, files_in, listed, paths_among
from densecap.video.find import is_list_file, with_lists_read

T = TypeVar("T")


def gathered(kind: type[T], keywords: Mapping[str, Any]) -> T:
    """The dataclass `kind`, from those of a verb's keywords that are its fields."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: keywords[name] for name in names if name in keywords})


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Which videos a call is about, and where its results go."""

    videos: Paths = ()
    features: Paths = ()
    speech: Paths | None = None
    output: Paths = ()
    segments: AnnotationSource | None = None
    only: AnnotationSource | None = None
    references: AnnotationSource | None = None
    split: str | None = None
    fields: GivenFields = None
    skip_missing: bool = False
    fps: float | None = None

    def __post_init__(self) -> None:
        # A generator, such as Path.glob gives, can be read only once.
        for name in ("videos", "features", "output"):
            if not paths_among(getattr(self, name)):
                object.__setattr__(self, name, listed(getattr(self, name)))
        if any(map(is_list_file, listed(self.videos))):
            object.__setattr__(self, "videos", with_lists_read(listed(self.videos)))
        if not self.videos and not self.features and not self.speech:
            raise UsageError("Name a video or a folder of videos, or a store with `features`.")

    @property
    def is_one_file(self) -> bool:
        return any(not path.is_dir() for path in paths_among(self.videos))

    @property
    def files(self) -> list[Path]:
        """Those that are read, other than videos."""
        return paths_among(
            self.segments, self.only, self.references, *listed(self.speech), *listed(self.features)
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Options(CaptionerOptions):
    """Which models are used, and how."""

    min_score: float = 0.0
    merge: bool = True
    proposer: PathLike | Proposer | None = None
    granularity: str = "events"
    overlap: bool = False
    min_length: float | None = None
    max_events: int | None = None
    backbones: str | Sequence[str] = ()
    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("`min_score`", self.min_score, 0, 1)
        require_range("`min_length`", self.min_length, 0)
        require_range("`max_events`", self.max_events, 1)
        if self.granularity not in GRANULARITIES:
            raise unknown("granularity", self.granularity, GRANULARITIES)
        _ = self.compute  # a wrong device is refused at once

    @cached_property
    def compute(self) -> Compute:
        return choose_compute(self.device, self.precision)

    @property
    def story(self) -> dict[str, Any]:
        """Those of `choose_story`'s keywords that were given."""
        given = {name: getattr(self, name) for name in ("min_length", "max_events")}
        given["granularity"] = None if self.granularity == "events" else self.granularity
        given["overlap"] = self.overlap or None
        return {name: value for name, value in given.items() if value is not None}

    @property
    def settings(self) -> dict[str, Any]:
        """All but the models, which have identities of their own."""
        names = {field.name for field in fields(self)}
        names -= {"captioners", "proposer", "device", "server", "concurrency"}
        return {name: getattr(self, name) for name in sorted(names)}

    @property
    def files(self) -> list[Path]:
        """The model files named."""
        named = paths_among(*listed(self.captioners), self.proposer)
        return [file for path in named for file in files_in(Path(str(path).removeprefix("vlm:")))]

    def library(self, inputs: Inputs) -> VideoLibrary:
        return VideoLibrary(
            inputs.videos,
            inputs.features,
            speech=inputs.speech,
            fields=inputs.fields,
            backbones=self.backbones,
            compute=self.compute,
            fps=inputs.fps,
        )
