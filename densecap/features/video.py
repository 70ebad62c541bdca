"""One video, asked for what is needed. It decodes a file or reads a store; callers cannot tell."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from densecap.errors import InputError
from densecap.events import Event, Segment
from densecap.features.computing import compute_features
from densecap.features.rows import StoredRows, StoredStream, reading, rows_in, write_rows
from densecap.features.spec import Features, FeatureSpec, nearest, row_times
from densecap.features.streams import CHANGE, GRID, SPEECH, changed, speech_features
from densecap.formats.annotations import overruns
from densecap.store import NAMESAKE, SCREEN
from densecap.system.console import log
from densecap.system.files import digest, stamp
from densecap.text import Track
from densecap.text.screen import heading_of, is_flat, read_lines, steady_pictures, timed_lines
from densecap.video import Size, VideoFile
from densecap.video.container import check_stated_length
from densecap.video.sound import Recording

if TYPE_CHECKING:
    from densecap.features.library import VideoLibrary

SLIDE_CHANGE = 0.2  # the share of a slide that new lines, a pointer or a speaker may change
MOMENT, SLIDE_STIR = 0.4, 0.02  # seconds, and the share of its middle that may change in them


@dataclass(frozen=True, eq=False)
class _Timed:
    entry: StoredRows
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
        self,
        id: str,
        file: VideoFile | None,
        library: "VideoLibrary",
        duration: float | None = None,
    ) -> None:
        self.id = id
        self.path: Path | None = file.path if file else None
        self._recording = Recording(file) if file else None
        self._library = library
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
        if recording is None or (self._library.speech and not recording.has_pictures):
            return None
        return recording.file

    @property
    def has_pictures(self) -> bool:
        """Whether there is a file of them, or features made of them."""
        return bool(self.file) or any(stream.spec != SPEECH for stream, _ in self._openers())

    @property
    def is_heard(self) -> bool:
        return self._library.speech is not None

    @cached_property
    def speech(self) -> Track:
        """Empty unless the run listens."""
        speech = self._library.speech
        found = speech.transcript(self.id, self._recording) if speech else Track()
        if self._recording and overruns(found.cues, self._recording.duration):
            log.warning("The transcript of %s runs well past its end. Check its times.", self.id)
        return found

    @property
    def is_read(self) -> bool:
        return self._library.screen

    @cached_property
    def screen(self) -> Track:
        """The lines of text on the screen, read wherever a new, steady picture appears."""
        file, stores = self.file, self._library.stores
        for store in stores:
            kept = store.get(SCREEN, self.id, "rapidocr")
            if kept and (file is None or kept["fingerprint"] == file.fingerprint):
                return Track.of(Event(*cue) for cue in kept["cues"])
        if file is None and not self.has_pictures:
            return Track()
        change = self.features(CHANGE)
        edges = change.edges(self.duration).tolist()
        steady = list(steady_pictures(change.rows[:, : GRID**2]))
        pictures = self.frames(change.times[[row for _, row, _ in steady]])
        cues = timed_lines(pictures, ((edges[first], edges[last]) for first, _, last in steady))
        if file and (keeper := self._library.store or self._library.progress):
            keeper.put(SCREEN, self.id, "rapidocr", fingerprint=file.fingerprint, cues=cues)
        return Track.of(Event(*cue) for cue in cues)

    def heading(self, segment: Segment) -> str:
        """That of the slide or title card that the segment shows, if it shows one."""
        length = segment.end - segment.start
        times = segment.start + length * np.array([0.3, 0.7]) + [[0], [min(MOMENT, length / 4)]]
        early, after_early, late, after_late = self.frames(times.T.ravel())
        if not (is_flat(early) and is_flat(late) and early.shape == after_late.shape):
            return ""
        # Someone who talks before a plain wall, under a name, keeps the middle moving.
        middle = (slice(GRID // 4, -GRID // 4),) * 2
        stir = min(
            changed(*two)[middle].mean() for two in ((early, after_early), (late, after_late))
        )
        is_held = stir < SLIDE_STIR and changed(early, late).mean() < SLIDE_CHANGE
        return heading_of(read_lines(late)) if is_held else ""

    def said(self, segment: Segment) -> str:
        """The words that are spoken in a segment."""
        return self.speech.within(segment)

    @cached_property
    def duration(self) -> float:
        """In seconds."""
        return check_stated_length(self.id, self._find_duration())

    def _find_duration(self) -> float:
        for stream, entry in self._valid_entries():
            if entry.duration and self._is_current(stream, entry):
                return entry.duration
        if self.file:
            return self.file.duration
        if self._recording:
            return self._recording.duration
        if self._annotated_duration:
            return self._annotated_duration
        if self._library.speech and not self.has_pictures:
            if not self.speech.duration:
                raise InputError(f"The transcript of {self.id} is empty. Check its file.")
            return self.speech.duration
        faults = []
        for stream, _ in self._openers():
            try:
                return self._require(stream.spec).duration
            except InputError as fault:
                faults.append(fault)
        raise faults[0]

    @property
    def identity(self) -> str:
        """Changes when the file or the stored features do."""
        facts: list[object] = [self._recording and self._recording.file.fingerprint]
        facts.append(self._annotated_duration)
        if speech := self._library.speech:
            facts.append(speech.identity(self.id))
        for stream, entry in self._valid_entries():
            is_told_by_file = self._recording and stream.store and stream.spec != SPEECH
            if not is_told_by_file:
                facts += [stamp(entry.path), entry.times is not None and entry.times.tobytes()]
        return digest(facts)

    def default_spec(self) -> FeatureSpec:
        """The features to use when no model says which."""
        has_only_words = self._library.speech and not self.has_pictures
        return SPEECH if has_only_words else self._library.default_spec

    def has(self, spec: FeatureSpec) -> bool:
        """Whether these features are stored, or can be computed from the file."""
        return self.can_compute(spec) or self.is_stored(spec)

    def is_stored(self, spec: FeatureSpec) -> bool:
        """Whether a store has a sound and current copy, so that nothing would be computed."""
        try:
            self._require(spec)
        except InputError:
            return False
        return True

    def check(self, spec: FeatureSpec) -> None:
        """Raise the reason why `has` is false. No rows are read, so NaN shows only on reading."""
        if not self.can_compute(spec):
            self._require(spec)

    def prepare(self, specs: Iterable[FeatureSpec], scratch: Path | None = None) -> None:
        """Compute, in one pass over the file, those of `specs` that are not at hand."""
        specs = list(specs)
        if SPEECH in specs and self._library.speech and SPEECH not in self._computed:
            self._computed[SPEECH] = speech_features(self.speech, self.duration)
        missing = [one for one in specs if one not in self._computed and not self.is_stored(one)]
        for spec in missing:
            self.check(spec)
        if missing and self.file:
            self._compute(self.file, missing, scratch)
            try:
                self._keep(missing)
            except InputError as error:  # the work itself is sound
                log.warning("%s", error)

    def store(self, specs: Iterable[FeatureSpec]) -> bool:
        """Add to the library's store what it lacks of `specs`. False if it lacks nothing."""
        new = [s for s in specs if self.can_compute(s) and (s == SPEECH or not self.is_stored(s))]
        if self.file and new:
            self._refuse_namesakes(self.file)
            if of_pictures := [spec for spec in new if spec != SPEECH]:
                self._compute(self.file, of_pictures)
        self.prepare(new)
        self._keep(new)
        return bool(new)

    def _compute(
        self, file: VideoFile, specs: list[FeatureSpec], scratch: Path | None = None
    ) -> None:
        encoders = {spec: self._library.encoder(spec) for spec in specs}
        self._computed |= compute_features(file, encoders, scratch)

    def _keep(self, specs: Iterable[FeatureSpec]) -> None:
        if store := self._library.store:
            if self.file:
                self._refuse_namesakes(self.file)
            for spec in specs:
                precision, duration = self._library.precision(spec), self.duration
                write_rows(
                    store.root, self.id, self._computed[spec], duration, self.file, precision
                )

    def _refuse_namesakes(self, file: VideoFile) -> None:
        store = self._library.store
        stored = rows_in(store.root, self.id) if store and not self._library.overwrite else ()
        if store and any(file.is_namesake_of(entry.whereabouts) for entry in stored):
            raise InputError(NAMESAKE.format(store=store.root, id=self.id, path=file.path))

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

    def some_rows(self, spec: FeatureSpec, times: ArrayLike) -> np.ndarray:
        """`rows_at`, but where no store would keep them, the other rows are not computed."""
        needs_all = self.file is None or self._library.store
        if needs_all or spec in self._computed or self.is_stored(spec):
            return self.rows_at(spec, times)
        encoder = self._library.encoder(spec)
        known = row_times(self.duration, encoder.steps.rate)
        needed, places = np.unique(known[nearest(known, times)], return_inverse=True)
        return encoder.encode(np.stack([*self.frames(needed, (encoder.steps.size,) * 2)]))[places]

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

    def can_compute(self, spec: FeatureSpec) -> bool:
        if spec == SPEECH:
            return self._library.speech is not None
        return self.file is not None and spec.preprocessing is not None

    def _require(self, spec: FeatureSpec) -> _Timed:
        if spec in self._stored:
            return self._stored[spec]
        for stream, open_entry in self._openers():
            if stream.spec == spec and self._is_current(stream, entry := open_entry()):
                if self.can_compute(spec) and not self._library.accepts(spec, entry.precision):
                    continue
                entry.check(self.id, spec)
                return self._stored.setdefault(spec, self._time(entry, spec))
        if any(stream.spec == spec for stream, _ in self._openers()):
            raise InputError(
                f"The stored {spec} features of {self.id} are of a video that has since been "
                "replaced. Extract that stream again."
            )
        others = ", ".join(str(stream.spec) for stream, _ in self._openers()) or "none"
        remedy = "Name the video file, or" if spec.backbone else "Give `features`"
        remedy = "Give `speech`, or" if spec == SPEECH else remedy
        raise InputError(
            f"{self.id} lacks the stream {spec}; stored: {others}. {remedy} a store that has it."
        )

    def _time(self, entry: StoredRows, spec: FeatureSpec) -> _Timed:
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

    def _is_current(self, stream: StoredStream, entry: StoredRows) -> bool:
        """Without the file, the video is the one that was last extracted into the store."""
        if self.file or not stream.store:
            return self.file is None or entry.is_of(self.file)
        beside = [other for of, other in self._valid_entries() if of.store == stream.store]
        return entry.same_video(max(beside, key=lambda other: other.path.stat().st_mtime_ns))

    def _openers(self) -> Iterator[tuple[StoredStream, Callable[[], StoredRows]]]:
        for stream in self._library.streams:
            if (id := stream.index.find(self.id)) is not None:
                yield stream, partial(self._open, stream.entries[id])

    def _valid_entries(self) -> list[tuple[StoredStream, StoredRows]]:
        found = []
        for stream, open_entry in self._openers():
            with suppress(InputError):
                found.append((stream, open_entry()))
        return found
