"""One video, asked for what is needed. It decodes a file or reads a store; callers cannot tell."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from densecap.errors import InputError
from densecap.features.computing import Encoder, Job, compute_features
from densecap.features.entries import Entry, Shelf, reading
from densecap.features.spec import Features, FeatureSpec, nearest
from densecap.video import Size, VideoFile


class Sources(Protocol):
    """What a video needs of its library."""

    @property
    def shelves(self) -> Sequence[Shelf]: ...

    def encoder(self, spec: FeatureSpec) -> Encoder: ...

    def default_spec(self) -> FeatureSpec: ...


@dataclass(frozen=True, eq=False)
class _Timed:
    entry: Entry
    times: np.ndarray
    duration: float


class Video:
    """Made by `VideoLibrary.video`. It keeps what it computes, and nothing that a store holds."""

    def __init__(
        self, id: str, file: VideoFile | None, sources: Sources, duration: float | None = None
    ) -> None:
        self.id = id
        self.path: Path | None = file.path if file else None
        self._file = file
        self._sources = sources
        self._annotated_duration = duration
        self._computed: dict[FeatureSpec, Features] = {}
        self._stored: dict[FeatureSpec, _Timed] = {}

    def __repr__(self) -> str:
        return f"Video({self.id!r})"

    @cached_property
    def duration(self) -> float:
        """In seconds."""
        for entry in self._sound_entries():
            if entry.duration and self._is_current(entry):
                return entry.duration
        if self._file:
            return self._file.duration
        if self._annotated_duration:
            return self._annotated_duration
        faults = []
        for shelf, _ in self._openers():
            try:
                return self._require(shelf.spec).duration
            except InputError as fault:
                faults.append(fault)
        raise faults[0]

    @property
    def fingerprint(self) -> str:
        """Changes when the file or the stored features do."""
        facts: list[object] = [self._file and self._file.fingerprint, self._annotated_duration]
        for entry in self._sound_entries():
            status = entry.path.stat()
            facts += [entry.rows.shape, status.st_size, status.st_mtime_ns]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    def default_spec(self) -> FeatureSpec:
        """The features to use when no model says which."""
        return self._sources.default_spec()

    def has(self, spec: FeatureSpec) -> bool:
        """Whether these features are stored, or can be computed from the file."""
        return self._can_compute(spec) or self.is_stored(spec)

    def is_stored(self, spec: FeatureSpec) -> bool:
        """Whether a store has a sound and current copy, so that nothing would be computed."""
        try:
            self._require(spec)
        except InputError:
            return False
        return True

    def check(self, spec: FeatureSpec) -> None:
        """Raise the reason why `has` is false. No rows are read, so NaN shows only on reading."""
        if not self._can_compute(spec):
            self._require(spec)

    def prepare(self, specs: Iterable[FeatureSpec]) -> None:
        """Compute, in one pass over the file, those of `specs` that are not at hand."""
        missing = [one for one in specs if one not in self._computed and not self.is_stored(one)]
        for spec in missing:
            self.check(spec)
        if missing and self._file:
            job = Job(self._file, {spec: self._sources.encoder(spec) for spec in missing})
            (outcome,) = compute_features([job])
            if isinstance(outcome, InputError):
                raise outcome
            self._computed |= outcome

    def features(self, spec: FeatureSpec) -> Features:
        self.prepare([spec])
        if spec in self._computed:
            return self._computed[spec]
        times = self._stored[spec].times
        return Features(self._read(spec, np.arange(len(times))), times, spec)

    def rows_at(self, spec: FeatureSpec, times: ArrayLike) -> np.ndarray:
        """The row nearest to each time. From a store, only those rows are read."""
        self.prepare([spec])
        if features := self._computed.get(spec):
            return features.rows[nearest(features.times, times)]
        indices = nearest(self._stored[spec].times, times)
        needed, places = np.unique(indices, return_inverse=True)
        return self._read(spec, needed)[places.reshape(indices.shape)]

    def frames(self, times: Iterable[float], size: Size = None) -> Iterator[np.ndarray]:
        """Upright RGB pictures, one for each of `times` in rising order, decoded as asked for.

        `size` is (width, height), or a bound on the longer side.
        """
        return self._require_file().pictures(sorted(times), size)

    def thumbnails(self, times: Iterable[float]) -> list[bytes]:
        """Small JPEG pictures. Times that `frames` has passed need no decoding."""
        return self._require_file().thumbnails(list(times))

    def _require_file(self) -> VideoFile:
        if self._file is None:
            raise InputError(
                f"Frames of {self.id} are needed, but only its features are here. Name the video "
                "file too."
            )
        return self._file

    def _can_compute(self, spec: FeatureSpec) -> bool:
        return self._file is not None and spec.preprocessing is not None

    def _require(self, spec: FeatureSpec) -> _Timed:
        if spec in self._stored:
            return self._stored[spec]
        for shelf, open_entry in self._openers():
            if shelf.spec == spec and self._is_current(entry := open_entry()):
                entry.check(self.id, spec)
                return self._stored.setdefault(spec, self._time(entry, spec))
        others = ", ".join(str(shelf.spec) for shelf, _ in self._openers()) or "none"
        remedy = "Name the video file, or" if spec.backbone else "Give `features`"
        raise InputError(
            f"{self.id} lacks the stream {spec}; stored: {others}. {remedy} a store that has it."
        )

    def _time(self, entry: Entry, spec: FeatureSpec) -> _Timed:
        known = self._annotated_duration
        if self._file and not (known or entry.duration):
            known = self._file.duration
        if timing := entry.timing(known):
            return _Timed(entry, *timing)
        raise InputError(
            f"The {spec.stream} features of {self.id} do not record time. Give the video's "
            "duration with `only`."
        )

    def _read(self, spec: FeatureSpec, indices: np.ndarray) -> np.ndarray:
        entry = self._stored[spec].entry
        if not len(indices):
            return np.empty((0, spec.width), np.float32)
        with reading(entry.path), np.errstate(all="ignore"):
            rows = entry.rows[indices].astype(np.float32, copy=False)
        if not np.isfinite(rows).all():
            raise InputError(
                f"The {spec.stream} features of {self.id} in {entry.path} hold NaN or infinity. "
                "Extract them again."
            )
        return rows

    def _is_current(self, entry: Entry) -> bool:
        return self._file is None or entry.fingerprint in (None, self._file.fingerprint)

    def _openers(self) -> Iterator[tuple[Shelf, Callable[[], Entry]]]:
        for shelf in self._sources.shelves:
            if (id := shelf.index.find(self.id)) is not None:
                yield shelf, shelf.entries[id]

    def _sound_entries(self) -> Iterator[Entry]:
        for shelf, open_entry in self._openers():
            with suppress(InputError):
                yield self._stored[shelf.spec].entry if shelf.spec in self._stored else open_entry()
