"""Cutting stretches of a video into MP4 files, encoded anew so as to start at any frame."""

import io
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from densecap.errors import InputError
from densecap.system.files import Placer, replacing
from densecap.video.container import open_video, packets
from densecap.video.decoding import ROUNDING_SECONDS, decode_at, scan
from densecap.video.file import VideoFile
from densecap.video.frame import Frame
from densecap.video.sound import RATE, Soundtrack, open_soundtrack
from densecap.video.stills import Stills

TICKS_PER_SECOND = 90_000
WHOLE_FRAME_SECONDS = 0.05  # an end moves this far to a frame's edge, which keeps the rate even
# Without B-frames, the last frame can last exactly as long as it should.
ENCODING = {"crf": "18", "preset": "veryfast", "bf": "0"}
BROWSER_CONTAINERS = dict.fromkeys((".mp4", ".m4v", ".mov"), "mp4")
BROWSER_CONTAINERS |= dict.fromkeys((".webm", ".mkv"), "matroska")
BT709 = 1  # FFmpeg's number for it, as a matrix, as primaries and as a transfer curve

Media = tuple[tuple[float, str, bytes], ...]  # the start, media type and content of each piece


@dataclass(frozen=True, eq=False)
class _Clip:
    path: Path
    edges: np.ndarray  # in the video's seconds: where each frame begins, and where the last ends


def cut_clips(
    video: Path,
    spans: Mapping[Path, tuple[float, float]],
    fps: float | None = None,
    comment: str = "",
    advance: Callable[[float], None] = lambda count: None,
    place: Placer = replacing,
) -> None:
    """Write each (start, end) to its path, in H.264 and AAC. `advance` hears of each file."""
    frames_at: Callable[[np.ndarray], Iterator[Frame]]
    if fps and video.is_dir():
        stills, timeline = Stills(video, fps), None
        edges, frames_at = np.arange(round(stills.duration * fps) + 1) / fps, stills.frames_at
    else:
        timeline = scan(video)
        edges = np.r_[0, timeline.shown[1:] * float(timeline.tick), timeline.duration]
        frames_at = partial(decode_at, video, timeline)
    for clips in _passes([_Clip(path, _edges(edges, *span)) for path, span in spans.items()]):
        frames = frames_at(np.concatenate([clip.edges[:-1] for clip in clips]))
        with open_soundtrack(video, timeline) if timeline else nullcontext() as soundtrack:
            for clip in clips:
                try:
                    with place(clip.path) as temporary:
                        _write(clip, temporary, frames, soundtrack, comment)
                except av.FFmpegError as error:
                    raise InputError(
                        f"Cannot cut clips from {video} ({error.strerror}). Convert it to "
                        "ordinary H.264."
                    ) from error
                advance(1)


def excerpts(
    video: Path, spans: Sequence[tuple[float, float]], fps: float | None, most_bytes: int
) -> Media:
    """A clip of each span, or none if they are too large together."""
    whole = VideoFile(video, fps)
    if whole.size * sum(end - start for start, end in spans) / whole.duration > most_bytes:
        return ()
    with tempfile.TemporaryDirectory() as folder:
        clips = {Path(folder, f"{number}.mp4"): span for number, span in enumerate(spans)}
        cut_clips(video, clips, fps)
        if sum(path.stat().st_size for path in clips) > most_bytes:
            return ()
        return tuple((start, "video/mp4", path.read_bytes()) for path, (start, _) in clips.items())


def bare_copy(video: Path, most_bytes: int) -> Media:
    """Its pictures and sound as they are, without its tags and other tracks, such as GPS.

    None of a file that is too large, or that no browser plays.
    """
    container = BROWSER_CONTAINERS.get(video.suffix.lower())
    if container is None or video.stat().st_size > most_bytes:
        return ()
    copy = io.BytesIO()
    with suppress(av.FFmpegError, ValueError), open_video(video) as (source, pictures):
        with av.open(copy, "w", container) as file:
            wanted = filter(None, (pictures, source.streams.best("audio")))
            streams = {one: file.add_stream_from_template(one, opaque=True) for one in wanted}
            for packet in packets(source, *streams):
                packet.stream = streams[packet.stream]
                file.mux(packet)
        return ((0.0, "video/webm" if container == "matroska" else "video/mp4", copy.getvalue()),)
    return ()


def _edges(edges: np.ndarray, start: float, end: float) -> np.ndarray:
    """Those of the frames that are on the screen from `start` until `end`: one at least."""
    first = int(np.searchsorted(edges[1:-1], start + ROUNDING_SECONDS, "right"))
    last = int(np.searchsorted(edges[:-1], end - ROUNDING_SECONDS))
    own = edges[first : max(last, first + 1) + 1].copy()
    if own[0] + WHOLE_FRAME_SECONDS < start < own[1] - ROUNDING_SECONDS:
        own[0] = start
    if own[-2] + ROUNDING_SECONDS < end < own[-1] - WHOLE_FRAME_SECONDS:
        own[-1] = end
    return own


def _passes(clips: list[_Clip]) -> list[list[_Clip]]:
    """Clips that do not overlap share one pass over the file."""
    passes: list[list[_Clip]] = []
    for clip in sorted(clips, key=lambda clip: clip.edges[0]):
        if room := next((some for some in passes if some[-1].edges[-1] <= clip.edges[0]), None):
            room.append(clip)
        else:
            passes.append([clip])
    return passes


def _write(
    clip: _Clip, path: Path, frames: Iterator[Frame], soundtrack: Soundtrack | None, comment: str
) -> None:
    with av.open(f"file:{path}", "w", "mp4", options={"movflags": "+faststart"}) as file:
        file.metadata["comment"] = comment
        frame = next(frames)
        pictures = _PictureEncoder(file, clip.edges - clip.edges[0], frame.size())
        sound = soundtrack and _SoundEncoder(file, soundtrack, clip.edges[0])
        for index, end in enumerate(clip.edges[1:]):
            pictures.add(next(frames) if index else frame, index)
            if sound:
                sound.add_until(end)
        pictures.finish()
        if sound:
            sound.finish()


class _PictureEncoder:
    """Upright, with square pixels and even sides, as every player takes it."""

    def __init__(self, file: OutputContainer, edges: np.ndarray, size: tuple[int, int]) -> None:
        self._file, self._size = file, (max(2, size[0]), max(2, size[1]))
        self._stamps = np.rint(edges * TICKS_PER_SECOND).astype(int).tolist()
        self._lengths = {start: end - start for start, end in pairwise(self._stamps)}
        self._scalers = VideoReformatter(), VideoReformatter()
        rate = Fraction((len(edges) - 1) / edges[-1]).limit_denominator(1001) or Fraction(1)
        stream: Any = file.add_stream("h264", rate, ENCODING)
        stream.width, stream.height = (side - side % 2 for side in self._size)
        codec = stream.codec_context
        codec.pix_fmt, codec.color_range = "yuv420p", ColorRange.MPEG
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        codec.time_base = stream.time_base = Fraction(1, TICKS_PER_SECOND)
        self._stream = stream

    def add(self, frame: Frame, index: int) -> None:
        if index and self._stamps[index] == self._stamps[index - 1]:
            return
        pixels = frame.picture(self._size, self._scalers[0])
        even = np.ascontiguousarray(pixels[: self._stream.height, : self._stream.width])
        picture = self._scalers[1].reformat(
            av.VideoFrame.from_numpy_buffer(even, "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        picture.pts, picture.time_base = self._stamps[index], Fraction(1, TICKS_PER_SECOND)
        self._encode(picture)

    def finish(self) -> None:
        self._encode(None)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = self._lengths[packet.pts]
            self._file.mux(packet)


class _SoundEncoder:
    def __init__(self, file: OutputContainer, source: Soundtrack, start: float) -> None:
        self._file, self._source = file, source
        self._stream = file.add_stream("aac", RATE, layout=source.layout)
        self._first = self._reached = round(start * RATE)

    def add_until(self, seconds: float) -> None:
        """A second at a time, as one slide can stay for an hour."""
        while (last := min(round(seconds * RATE), self._reached + RATE)) > self._reached:
            samples = self._source.samples(self._reached, last)
            frame = av.AudioFrame.from_ndarray(samples, "fltp", self._source.layout.name)
            frame.rate, frame.pts, self._reached = RATE, self._reached - self._first, last
            self._file.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._file.mux(self._stream.encode(None))
