"""The frames that are on the screen at given times, for as little decoding as possible."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

import av
import numpy as np
from av.video.stream import VideoStream

from densecap.errors import InputError
from densecap.system.console import log
from densecap.video.container import open_video, packets, pixel_aspect
from densecap.video.frame import Frame, Orientation
from densecap.video.timestamps import Timeline

MAX_THREADS = 4
FROZEN_SECONDS = 0.5


def decode_at(path: Path, timeline: Timeline, times: np.ndarray) -> Iterator[Frame]:
    """One frame for each of `times`, which rise."""
    stamps = timeline.stamps_at(times)
    done = 0
    if len(stamps) and not timeline.misordered:
        with suppress(av.FFmpegError), closing(_sparingly(path, timeline, stamps)) as frames:
            for stamp, frame in frames:
                while done < len(stamps) and stamps[done] == stamp:
                    done += 1
                    yield frame
                if done == len(stamps) or stamps[done] < stamp:
                    break
    # A frame did not come as promised: the file is damaged, or stores fields, or lies about keys.
    if done < len(stamps):
        yield from _thoroughly(path, timeline, stamps[done:])


def _sparingly(
    path: Path, timeline: Timeline, stamps: np.ndarray
) -> Generator[tuple[int, Frame], None, None]:
    """Leave out every packet on which no wanted frame depends."""
    wanted = np.isin(timeline.stamps, stamps)
    needed = timeline.needed_for(wanted)
    needed = np.append(needed[: np.flatnonzero(wanted)[-1] + 1], False)
    with open_video(path) as (container, stream):
        decoder = _Decoder(path, stream, timeline, min(MAX_THREADS, (os.cpu_count() or 2) // 2))
        for index, packet in zip(range(len(needed) - 1), packets(container, stream), strict=False):
            if needed[index]:
                yield from decoder.decode(packet, index, wanted[index])
                if not needed[index + 1]:
                    yield from decoder.drain()


def _thoroughly(path: Path, timeline: Timeline, stamps: np.ndarray) -> Iterator[Frame]:
    """Where a frame is lost, the one before it stays on the screen, as in a player."""
    with closing(_every_frame(path, timeline)) as frames:
        current, coming = next(frames, None), next(frames, None)
        if current is None:
            raise InputError(f"No frame of {path} can be decoded. Copy or download it again.")
        warned = False
        for stamp in stamps:
            while coming and coming[0] <= stamp:
                current, coming = coming, next(frames, None)
            if not warned and (stamp - current[0]) * float(timeline.tick) > FROZEN_SECONDS:
                warned = True
                message = "%s is damaged after %.1f s. The last good frame stands in for lost ones."
                log.warning(message, path, current[1].start)
            yield current[1]


def _every_frame(path: Path, timeline: Timeline) -> Generator[tuple[int, Frame], None, None]:
    with open_video(path) as (container, stream):
        # One thread, so that damage is hidden in the same way on every run.
        decoder = _Decoder(path, stream, timeline, threads=1)
        indices = range(len(timeline.stamps))
        for index, packet in zip(indices, packets(container, stream), strict=False):
            with suppress(av.FFmpegError):
                yield from decoder.decode(packet, index)
        with suppress(av.FFmpegError):
            yield from decoder.drain()


class _Decoder:
    """Decodes packets under the timeline's stamps."""

    def __init__(self, path: Path, stream: VideoStream, timeline: Timeline, threads: int) -> None:
        self._path, self._timeline = path, timeline
        self._aspect = pixel_aspect(stream)
        self._orientation: Orientation | None = None
        self._in_order = iter(timeline.shown.tolist() if timeline.misordered else ())
        self._codec = stream.codec_context
        self._codec.thread_type, self._codec.thread_count = "AUTO", max(1, threads)

    def decode(self, packet: av.Packet, index: int, wanted: bool = True) -> list[tuple[int, Frame]]:
        # In HEVC a "non-reference" frame may still be needed by a higher temporal layer.
        if self._codec.name == "h264":
            self._codec.skip_frame = "DEFAULT" if wanted else "NONREF"
        packet.pts = int(self._timeline.stamps[index])
        return self._stamped(self._codec.decode(packet))

    def drain(self) -> list[tuple[int, Frame]]:
        """Give what is held back, and be ready for any key frame."""
        frames = self._codec.decode(None)
        self._codec.flush_buffers()
        return self._stamped(frames)

    def _stamped(self, decoded: list[av.VideoFrame]) -> list[tuple[int, Frame]]:
        frames = []
        for picture in decoded:
            self._orientation = self._orientation or Orientation.of(picture)
            if (stamp := next(self._in_order, picture.pts)) is not None:
                start = float(stamp * self._timeline.tick)
                frame = Frame(self._path, start, picture, self._aspect, self._orientation)
                frames.append((stamp, frame))
        return frames
