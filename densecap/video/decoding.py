"""When each frame is shown, and decoding as little as possible to get those at given times."""

import os
from array import array
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from densecap.errors import InputError
from densecap.system.console import log
from densecap.video.container import check_length, open_video, packets, pixel_aspect, tracks
from densecap.video.frame import Frame, Orientation

ROUNDING_SECONDS = 1e-3  # containers round timestamps, Matroska to the millisecond
CLOCK_BACK_SECONDS = 0.5  # further than this, and two recordings were joined
CLOCK_FORWARD_SECONDS = 10.0  # likewise, in formats whose clock may jump
MISSING_SECONDS = 0.5
LATE_SECONDS = 0.25  # encoders start the sound of most files a little before the picture
OTHER_CLOCK_SECONDS = 60.0  # in a broadcast, sound this far ahead belongs to another programme
USUAL_FRAME_RATE = 25
_CLOCK_MAY_JUMP: Any = av.format.Flags.ts_discont.value

MAX_THREADS = 4
FROZEN_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class FrameTimes:
    stamps: np.ndarray  # of each packet in the file's order, in ticks from the start
    keys: np.ndarray  # the packets at which decoding can begin
    shown: np.ndarray  # the stamps that are on the screen, rising
    tick: Fraction  # in seconds
    duration: float
    misordered: bool  # stamps follow the order of decoding and not of showing, as in AVI
    origin: float  # the start, in seconds on the container's clock

    @property
    def frame_times(self) -> np.ndarray:
        return self.shown * float(self.tick.numerator) / self.tick.denominator

    def stamps_at(self, times: np.ndarray) -> np.ndarray:
        """The stamp of the frame that is on the screen at each time."""
        after = np.searchsorted(self.shown, (times + ROUNDING_SECONDS) / float(self.tick), "right")
        return self.shown[np.maximum(after - 1, 0)]

    def needed_for(self, wanted: np.ndarray) -> np.ndarray:
        """Which packets lie between a wanted one and the key frame that it builds on."""
        targets = np.flatnonzero(wanted)
        keys = np.concatenate([[0], self.keys])
        places = np.searchsorted(keys, targets, "right") - 1
        # A frame shown before its key frame also leans on the group before.
        places -= self.stamps[targets] < self.stamps[keys[places]]
        edges = np.zeros(len(wanted) + 1, int)
        np.add.at(edges, keys[np.maximum(places, 0)], 1)
        edges[targets + 1] -= 1
        return np.cumsum(edges[:-1]) > 0


def scan(path: Path) -> FrameTimes:
    with open_video(path) as (container, stream):
        jumps = bool(container.format.flags & _CLOCK_MAY_JUMP)
        declared = 0 if jumps else (container.duration or 0) / av.time_base
        check_length(path, declared)
        clock = _Clock(stream, jumps)
        reached, cut_short = 0.0, False
        for packet in packets(container):
            if packet.stream is stream:
                clock.add(packet)
                cut_short = packet.is_corrupt
                check_length(path, 0, len(clock.stamps))
            if packet.pts is not None and packet.time_base:
                end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                reached = max(reached, end)
        timeline = clock.timeline(path, container, len(clock.stamps) - cut_short)
    check_length(path, timeline.duration)
    if cut_short or max(reached, timeline.duration) < declared - MISSING_SECONDS:
        whole = f" of {declared:.1f}" if declared > timeline.duration + MISSING_SECONDS else ""
        log.warning(
            "%s is cut off after %.1f%s s. Using the readable part.", path, timeline.duration, whole
        )
    return timeline


def is_plain(path: Path) -> bool:
    """Whether the video is the file's largest track, timed from its first frame. Reads little."""
    with open_video(path) as (container, stream):
        assert stream.time_base
        keys = (packet.pts for packet in packets(container, stream) if packet.is_keyframe)
        first = max(next(keys, None) or 0, stream.start_time or 0) * stream.time_base
        return stream is tracks(container)[0] and not _lead(container, first)


def _lead(container: InputContainer, first_frame: Fraction) -> Fraction:
    """For how many seconds a player plays the sound before the first frame comes."""
    leads = [
        first_frame - max(sound.start_time, 0) * sound.time_base
        for sound in container.streams.audio
        if sound.start_time is not None and sound.time_base
    ]
    most = OTHER_CLOCK_SECONDS if container.format.flags & _CLOCK_MAY_JUMP else np.inf
    return max((lead for lead in leads if LATE_SECONDS < lead < most), default=Fraction())


class _Clock:
    """Gives every packet a stamp, where the file has none or its clock jumps too."""

    def __init__(self, stream: VideoStream, jumps: bool) -> None:
        assert stream.time_base
        self.stamps, self._lengths, self._keys = array("d"), array("d"), array("q")
        self._hidden: list[int] = []
        self._tick = stream.time_base
        self._reorders = bool(stream.codec_context.has_b_frames)
        self._usual = 1 / abs(float((stream.guessed_rate or USUAL_FRAME_RATE) * self._tick))
        self._back = -CLOCK_BACK_SECONDS / self._tick
        self._forward = CLOCK_FORWARD_SECONDS / self._tick if jumps else np.inf
        self._last: float | None = None  # when the last packet was due for decoding
        self._shift = 0.0

    def add(self, packet: av.Packet) -> None:
        following = self.stamps[-1] + self._lengths[-1] if self.stamps else 0
        due = packet.dts
        stamp = packet.pts if packet.pts is not None else due
        if due is not None and stamp is not None:
            if self._last is not None and not self._back <= due - self._last <= self._forward:
                self._shift = max(self.stamps[-32:]) + self._lengths[-1] - stamp
            self._last = due
        if packet.is_keyframe:
            self._keys.append(len(self.stamps))
        if packet.is_discard:  # trimmed away by an edit list
            self._hidden.append(len(self.stamps))
        self.stamps.append(following if stamp is None else stamp + self._shift)
        self._lengths.append(max(packet.duration or 0, 0) or self._usual)

    def timeline(self, path: Path, container: InputContainer, count: int) -> FrameTimes:
        """Of the first `count` packets."""
        stamps = np.rint(self.stamps[:count]).clip(-(2**53), 2**53).astype(np.int64)
        keys = np.array([key for key in self._keys if key < count], int)
        visible = ~np.isin(np.arange(count), self._hidden)
        if len(keys):  # a recording that begins between key frames
            visible &= stamps >= stamps[keys[0]]
        if not visible.any():
            raise InputError(f"{path} holds no frames. Copy or download it again.")
        last = np.flatnonzero(visible)[stamps[visible].argmax()]
        first = int(stamps[visible].min())
        origin = first - round(_lead(container, first * self._tick) / self._tick)
        stamps -= origin
        duration = float((int(stamps[last]) + Fraction(self._lengths[last])) * self._tick)
        misordered = self._reorders and not self._hidden and bool((np.diff(stamps) >= 0).all())
        shown, tick = np.unique(stamps[visible]), self._tick
        return FrameTimes(stamps, keys, shown, tick, duration, misordered, float(origin * tick))


def decode_at(path: Path, timeline: FrameTimes, times: np.ndarray) -> Iterator[Frame]:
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
    path: Path, timeline: FrameTimes, stamps: np.ndarray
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


def _thoroughly(path: Path, timeline: FrameTimes, stamps: np.ndarray) -> Iterator[Frame]:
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


def _every_frame(path: Path, timeline: FrameTimes) -> Generator[tuple[int, Frame], None, None]:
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

    def __init__(self, path: Path, stream: VideoStream, timeline: FrameTimes, threads: int) -> None:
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
