"""One video, asked for what is needed. It decodes a file or reads a store; callers cannot tell."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from operator import call
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from densecap.errors import InputError
from densecap.events import Segment
from densecap.features.computing import Encoder, Job, compute_features
from densecap.features.entries import Entry, Shelf, reading
from densecap.features.spec import Features, FeatureSpec, nearest
from densecap.features.speech import SPEECH, speech_features
from densecap.formats.labels import overruns
from densecap.speech import Speech, Transcript
from densecap.system.console import log
from densecap.system.files import digest, stamp
from densecap.video import Size, VideoFile
from densecap.video.limits import check_stated_length
from densecap.video.recording import Recording


class Sources(Protocol):
    """What a video needs of its library."""

    @property
    def shelves(self) -> Sequence[Shelf]: ...

    @property
    def speech(self) -> Speech | None: ...

    def encoder(self, spec: FeatureSpec) -> Encoder: ...

    def default_spec(self) -> FeatureSpec: ...


@dataclass(frozen=True, eq=False)
class _Timed:
    entry: Entry
    times: np.ndarray
    duration: float


class _Pictures(Sequence[np.ndarray]):
    def __init__(self, file: VideoFile, times: list[float], size: Size) -> None:
        self.file, self.times, self.size = file, times, size

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Pictures(self.file, self.times[index], self.size)
        return next(self.file.pictures([self.times[index]], self.size))

    def __iter__(self) -> Iterator[np.ndarray]:
        for rising in np.split(self.times, np.flatnonzero(np.diff(self.times) < 0) + 1):
            yield from self.file.pictures(rising.tolist(), self.size)


class Video:
    """What a captioner or a proposer is handed.

    `id`, `path`, `duration`, `frames` and `said` are public. `path` is None without a file.
    """

    def __init__(
        self, id: str, file: VideoFile | None, sources: Sources, duration: float | None = None
    ) -> None:
        self.id = id
        self.path: Path | None = file.path if file else None
        self._recording = Recording(file) if file else None
        self._sources = sources
        self._annotated_duration = duration
        self._computed: dict[FeatureSpec, Features] = {}
        self._stored: dict[FeatureSpec, _Timed] = {}
        self._open = cache(call)  # each stored file is opened once

    def __repr__(self) -> str:
        return f"Video({self.id!r})"

    @cached_property
    def file(self) -> VideoFile | None:
        """None if there are only features or words."""
        recording = self._recording
        if recording is None or (self._sources.speech and not recording.has_pictures):
            return None
        return recording.file

    @property
    def has_pictures(self) -> bool:
        """Whether there is a file of them, or features made of them."""
        return bool(self.file) or any(shelf.spec != SPEECH for shelf, _ in self._openers())

    @cached_property
    def transcript(self) -> Transcript:
        """Empty unless the run listens."""
        speech = self._sources.speech
        found = speech.transcript(self.id, self._recording) if speech else Transcript()
        if self._recording and overruns(found.cues, self._recording.duration):
            log.warning("The transcript of %s runs well past its end. Check its times.", self.id)
        return found

    def said(self, segment: Segment) -> str:
        """The words that are spoken in a segment."""
        return self.transcript.said(segment)

    @cached_property
    def duration(self) -> float:
        """In seconds."""
        return check_stated_length(self.id, self._find_duration())

    def _find_duration(self) -> float:
        for shelf, entry in self._sound_entries():
            if entry.duration and self._is_current(shelf, entry):
                return entry.duration
        if self.file:
            return self.file.duration
        if self._recording:
            return self._recording.duration
        if self._annotated_duration:
            return self._annotated_duration
        if self._sources.speech and not self.has_pictures:
            if not self.transcript.duration:
                raise InputError(f"The transcript of {self.id} is empty. Check its file.")
            return self.transcript.duration
        faults = []
        for shelf, _ in self._openers():
            try:
                return self._require(shelf.spec).duration
            except InputError as fault:
                faults.append(fault)
        raise faults[0]

    @property
    def identity(self) -> str:
        """Changes when the file or the stored features do."""
        facts: list[object] = [self._recording and self._recording.fingerprint]
        facts.append(self._annotated_duration)
        if speech := self._sources.speech:
            facts.append(speech.identity(self.id))
        for _, entry in self._sound_entries():
            facts += [stamp(entry.path), entry.times is not None and entry.times.tobytes()]
        return digest(facts)

    def default_spec(self) -> FeatureSpec:
        """The features to use when no model says which."""
        has_only_words = self._sources.speech and not self.has_pictures
        return SPEECH if has_only_words else self._sources.default_spec()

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

    def prepare(self, specs: Iterable[FeatureSpec], scratch: Path | None = None) -> None:
        """Compute, in one pass over the file, those of `specs` that are not at hand."""
        specs = list(specs)
        if SPEECH in specs and self._sources.speech and SPEECH not in self._computed:
            self._computed[SPEECH] = speech_features(self.transcript, self.duration)
        missing = [one for one in specs if one not in self._computed and not self.is_stored(one)]
        for spec in missing:
            self.check(spec)
        if missing and self.file:
            job = Job(self.file, {spec: self._sources.encoder(spec) for spec in missing}, scratch)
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

    def frames(self, times: Iterable[float], size: Size = None) -> Sequence[np.ndarray]:
        """The upright RGB picture (height x width x 3, uint8) on the screen at each of `times`.

        `size` is (width, height), or a bound on the longer side. Pictures are decoded as they are
        read, which is quickest in order of time.
        """
        return _Pictures(self._require_file(), [float(time) for time in times], size)

    def thumbnails(self, times: Iterable[float]) -> list[bytes]:
        """Small JPEG pictures. Times that `frames` has passed need no decoding."""
        return self._require_file().thumbnails(list(times))

    def _require_file(self) -> VideoFile:
        if self.file is None:
            raise InputError(
                f"Frames of {self.id} are needed, but only its features or words are here. "
                "Name the video file too."
            )
        return self.file

    def _can_compute(self, spec: FeatureSpec) -> bool:
        if spec == SPEECH:
            return self._sources.speech is not None
        return self.file is not None and spec.preprocessing is not None

    def _require(self, spec: FeatureSpec) -> _Timed:
        if spec in self._stored:
            return self._stored[spec]
        for shelf, open_entry in self._openers():
            if shelf.spec == spec and self._is_current(shelf, entry := open_entry()):
                entry.check(self.id, spec)
                return self._stored.setdefault(spec, self._time(entry, spec))
        if any(shelf.spec == spec for shelf, _ in self._openers()):
            raise InputError(
                f"The stored {spec} features of {self.id} are of a video that has since been "
                "replaced. Extract that stream again."
            )
        others = ", ".join(str(shelf.spec) for shelf, _ in self._openers()) or "none"
        remedy = "Name the video file, or" if spec.backbone else "Give `features`"
        remedy = "Give `speech`, or" if spec == SPEECH else remedy
        raise InputError(
            f"{self.id} lacks the stream {spec}; stored: {others}. {remedy} a store that has it."
        )

    def _time(self, entry: Entry, spec: FeatureSpec) -> _Timed:
        known = self._annotated_duration
        if self.file and not (known or entry.duration):
            known = self.file.duration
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

    def _is_current(self, shelf: Shelf, entry: Entry) -> bool:
        """Without the file, the video is the one that was last extracted into the store."""
        if self.file or not shelf.store:
            return entry.fingerprint in (None, self.file and self.file.fingerprint)
        beside = [other for of, other in self._sound_entries() if of.store == shelf.store]
        return entry.same_video(max(beside, key=lambda other: other.path.stat().st_mtime_ns))

    def _openers(self) -> Iterator[tuple[Shelf, Callable[[], Entry]]]:
        for shelf in self._sources.shelves:
            if (id := shelf.index.find(self.id)) is not None:
                yield shelf, partial(self._open, shelf.entries[id])

    def _sound_entries(self) -> list[tuple[Shelf, Entry]]:
        found = []
        for shelf, open_entry in self._openers():
            with suppress(InputError):
                found.append((shelf, open_entry()))
        return found
