"""What can be heard or read in a file, with or without pictures. Times are a player's."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from densecap.errors import InputError
from densecap.events import Event
from densecap.formats.readers.subtitles import as_events
from densecap.formats.readers.transcripts import ass_text
from densecap.system.console import log
from densecap.video.container import check_length, has_pictures, open_media, open_video, packets
from densecap.video.decoding import CLOCK_BACK_SECONDS, CLOCK_FORWARD_SECONDS, FrameTimes
from densecap.video.file import VideoFile

RATE = 48_000
WARM_UP_SECONDS = 0.5  # a decoder needs the packets before the one that is wanted
JITTER_SECONDS = 0.02  # a smaller gap is a rounded timestamp, and silence there would click

_PARTIAL = re.compile(r"\b(?:signs?|songs?|forced|foreign)\b", re.IGNORECASE)
_ASS_FIELDS = 8  # before the text, in what FFmpeg's decoders give


@contextmanager
def open_soundtrack(path: Path, timeline: FrameTimes) -> Iterator["Soundtrack | None"]:
    """None for a video without sound."""
    with open_video(path) as (container, video):
        first = next(packets(container, video))
        stamp = next(stamp for stamp in (first.pts, first.dts, 0) if stamp is not None)
        shift = float((int(timeline.stamps[0]) - stamp) * timeline.tick)
    with open_video(path) as (container, _):
        stream: Any = container.streams.best("audio")
        if stream and stream.codec_context:
            with closing(Soundtrack(container, stream, shift)) as soundtrack:
                yield soundtrack
            return
        if container.streams.audio:
            log.warning("The sound of %s cannot be decoded. Its clips are silent.", path)
        yield None


class Soundtrack:
    """`shift`, in seconds, takes the file's timestamps to the video's times."""

    def __init__(
        self,
        container: InputContainer,
        stream: av.AudioStream,
        shift: float,
        rate: int = RATE,
    ) -> None:
        self.layout = av.AudioLayout("mono" if stream.channels == 1 else "stereo")
        self.rate = rate
        self._container, self._stream, self._shift = container, stream, shift
        self._wanted_from = 0.0
        self._pieces = self._decode()
        self._piece: tuple[int, np.ndarray] | None = 0, np.empty((1, 0), np.float32)

    def samples(self, first: int, last: int) -> np.ndarray:
        """Channels x samples, counted at `rate`; silence where the file has none. Never go back."""
        self._wanted_from = first / self.rate
        block = np.zeros((self.layout.nb_channels, last - first), np.float32)
        while self._piece:
            place, piece = self._piece
            low, high = max(place, first), min(place + piece.shape[1], last)
            if low < high:
                block[:, low - first : high - first] = piece[:, low - place : high - place]
            if place + piece.shape[1] > last:
                break
            self._piece = next(self._pieces, None)
        return block

    def mono(self, first: int, last: int) -> np.ndarray:
        """Channels that are out of phase would cancel, so then their difference is taken."""
        left, right = self.samples(first, last)[[0, -1]]
        both, apart = (left + right) / 2, (left - right) / 2
        return apart if np.sum(both**2) < np.sum(apart**2) / 10 else both

    @property
    def ended(self) -> bool:
        return self._piece is None

    def close(self) -> None:
        self._pieces.close()

    def _decode(self) -> Generator[tuple[int, np.ndarray], None, None]:
        """Pieces of sound, each with the place of its first sample."""
        place, kind = 0, None
        for time, packet in self._timed_packets():
            if time < self._wanted_from - WARM_UP_SECONDS:
                kind = None
                continue
            with suppress(av.FFmpegError):  # a damaged packet leaves a gap
                for frame in self._stream.decode(packet):
                    if frame.pts is not None and packet.pts is not None:  # decoders trim and lag
                        time = float(frame.pts * packet.time_base) + self._shift
                    # Broadcasts change between stereo and surround as they go.
                    if kind != (found := (frame.format.name, frame.layout.name, frame.rate)):
                        kind, place = found, round(time * self.rate)
                        resampler = av.AudioResampler("fltp", self.layout, self.rate)
                    if abs(time - place / self.rate) > JITTER_SECONDS:
                        place = round(time * self.rate)
                    time, frame.pts = time + frame.samples / frame.rate, None
                    for piece in resampler.resample(frame):
                        yield place, piece.to_ndarray()
                        place += piece.samples

    def _timed_packets(self) -> Iterator[tuple[float, Any]]:
        """Where two recordings were joined and the clock jumps, the sound just goes on."""
        jumps = av.format.Flags.ts_discont in av.format.Flags(self._container.format.flags)
        due = None
        for packet in packets(self._container, self._stream):
            tick = float(packet.time_base or 0)
            time = (due or 0.0) if packet.pts is None else packet.pts * tick + self._shift
            if jumps and due and not -CLOCK_BACK_SECONDS <= time - due <= CLOCK_FORWARD_SECONDS:
                self._shift, time = self._shift + due - time, due
            due = time + (packet.duration or 0) * tick
            yield time, packet


class Recording:
    def __init__(self, file: VideoFile) -> None:
        self.file, self.path = file, file.path

    @cached_property
    def has_pictures(self) -> bool:
        return self.path.is_dir() or has_pictures(self.path)

    @cached_property
    def sound_tracks(self) -> list[int]:
        """The numbers, from 0, of those that can be decoded. The main one comes first."""
        if self.path.is_dir():
            return []
        with open_media(self.path) as container:
            streams, best = container.streams.audio, container.streams.best("audio")
            known = [number for number, stream in enumerate(streams) if stream.codec_context]
            return sorted(known, key=lambda number: streams[number] is not best)

    @cached_property
    def duration(self) -> float:
        return self.file.duration if self.has_pictures else self._sound_span[1] - self._origin

    @property
    def _origin(self) -> float:
        return self.file.origin if self.has_pictures else self._sound_span[0]

    @cached_property
    def _sound_span(self) -> tuple[float, float]:
        """From the packets, since the length in an MP3's header may be a guess."""
        with open_media(self.path) as container:
            stream: Any = container.streams.best("audio")
            first, last = (stream and stream.start_time) or 0, 0
            for packet in packets(container, stream) if stream else ():
                last = max(
                    last, (last if packet.pts is None else packet.pts) + (packet.duration or 0)
                )
            if last <= first:
                raise InputError(f"{self.path} holds neither pictures nor sound. Check it.")
            check_length(self.path, float((last - first) * stream.time_base))
            return float(first * stream.time_base), float(last * stream.time_base)

    @contextmanager
    def soundtrack(self, rate: int, track: int | None = None) -> Iterator[Soundtrack]:
        with open_media(self.path) as container:
            stream = container.streams.audio[self.sound_tracks[0] if track is None else track]
            with closing(Soundtrack(container, stream, -self._origin, rate)) as sound:
                yield sound

    def subtitles(self) -> list[Event] | None:
        """Of the tracks of text with all the dialogue, the default or else the first, if any."""
        if self.path.is_dir():
            return None
        with open_media(self.path) as container:
            tracks: list[Any] = [s for s in container.streams.subtitles if _is_text(s)]
            if not tracks:
                return None
            track = min(tracks, key=_preference)
            cues = []
            for packet in packets(container, track):
                start = float((packet.pts or 0) * track.time_base) - self._origin
                end = start + float((packet.duration or 0) * track.time_base)
                cues.append(((max(0.0, start), max(0.0, end)), _lines_of(track, packet)))
            return as_events(cues)


def _is_text(track: Any) -> bool:
    return bool(track.codec_context and track.codec_context.codec.text_sub)


def _preference(track: Any) -> tuple[bool, bool]:
    """A forced track holds only the foreign lines, and one of signs only what is written."""
    marks, title = av.stream.Disposition, track.metadata.get("title", "")
    is_partial = track.disposition & marks.forced or (
        _PARTIAL.search(title) and "full" not in title.lower()
    )
    return bool(is_partial), not track.disposition & marks.default


def _lines_of(track: Any, packet: av.Packet) -> list[str]:
    try:
        parts = [part.ass.decode(errors="replace") for part in track.decode(packet)]
    except av.FFmpegError:  # a damaged cue
        return []
    text = "\n".join(ass_text(part.split(",", _ASS_FIELDS)[-1]) for part in parts)
    return [line.strip() for line in text.split("\n") if line.strip()]
