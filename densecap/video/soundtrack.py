"""A video's sound on the clock of its pictures, read from start to end."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from densecap.system.console import log
from densecap.video.container import open_video
from densecap.video.timestamps import CLOCK_BACK_SECONDS, CLOCK_FORWARD_SECONDS, Timeline, packets

RATE = 48_000
WARM_UP_SECONDS = 0.5  # a decoder needs the packets before the one that is wanted
JITTER_SECONDS = 0.02  # a smaller gap is a rounded timestamp, and silence there would click


@contextmanager
def open_soundtrack(path: Path, timeline: Timeline) -> Iterator["Soundtrack | None"]:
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
        mono: bool = False,
    ) -> None:
        self.layout = av.AudioLayout("mono" if mono or stream.channels == 1 else "stereo")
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
