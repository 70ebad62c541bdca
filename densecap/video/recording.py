"""What can be heard or read in a file, with or without pictures. Times are a player's."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

import av

from densecap.errors import InputError
from densecap.events import Event
from densecap.video import limits
from densecap.video.container import has_pictures, open_media, packets
from densecap.video.file import VideoFile
from densecap.video.soundtrack import Soundtrack

_ASS_MARKUP = re.compile(r"\{\\[^}]*\}|\\[Nnh]")
_ASS_FIELDS = 8  # before the text, in what FFmpeg's decoders give


class Recording:
    def __init__(self, file: VideoFile) -> None:
        self.file, self.path = file, file.path

    @property
    def fingerprint(self) -> str:
        return self.file.fingerprint

    @cached_property
    def has_pictures(self) -> bool:
        return self.path.is_dir() or has_pictures(self.path)

    @cached_property
    def has_sound(self) -> bool:
        if self.path.is_dir():
            return False
        with open_media(self.path) as container:
            return any(stream.codec_context for stream in container.streams.audio)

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
            limits.check_length(self.path, float((last - first) * stream.time_base))
            return float(first * stream.time_base), float(last * stream.time_base)

    @contextmanager
    def soundtrack(self, rate: int) -> Iterator[Soundtrack]:
        """In one channel."""
        with open_media(self.path) as container:
            stream: Any = container.streams.best("audio")
            with closing(Soundtrack(container, stream, -self._origin, rate, mono=True)) as sound:
                yield sound

    def subtitles(self) -> list[Event] | None:
        """The default track of text, or else the first. None if there is none."""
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
                cues.append(Event(max(0.0, start), max(0.0, end), _text_of(track, packet)))
            return cues


def _is_text(track: Any) -> bool:
    return bool(track.codec_context and track.codec_context.codec.text_sub)


def _preference(track: Any) -> tuple[bool, bool]:
    """A forced track holds only the foreign lines."""
    marks = av.stream.Disposition
    return bool(track.disposition & marks.forced), not track.disposition & marks.default


def _text_of(track: Any, packet: av.Packet) -> str:
    try:
        lines = [part.ass.decode(errors="replace") for part in track.decode(packet)]
    except av.FFmpegError:  # a damaged cue
        return ""
    return " ".join(_ASS_MARKUP.sub(" ", line.split(",", _ASS_FIELDS)[-1]) for line in lines)
