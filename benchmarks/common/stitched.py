"""Stitched videos: clips of MSR-VTT joined end to end, so that their events are known."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import av
import numpy as np

from benchmarks.common import need
from densecap.events import Event, Timeline
from densecap.features import Features, FeatureSpec
from densecap.features.spec import nearest
from densecap.formats import read_annotations
from densecap.system.files import replacing
from densecap.text import Track

FRAME_RATE = 3  # of the clips
ROW_RATE = 2  # of the frame stream
Piece = tuple[str, int, int]  # a clip, its first frame, and the frame after its last


def plans(data: Path, split: str) -> dict[str, list[Piece]]:
    return json.loads(need(data / "msrvtt" / "stitched.json").read_bytes())[split]


def piece_edges(pieces: Sequence[Piece]) -> np.ndarray:
    """In seconds."""
    return np.cumsum([0, *(last - first for _, first, last in pieces)]) / FRAME_RATE


def write_videos(data: Path, work: Path, split: str) -> tuple[Path, Path]:
    """The folder of a split's videos, and their references: each clip's first caption."""
    folder = work / "stitched-videos" / split
    clips = read_annotations(need(data / "msrvtt" / "videodatainfo.json")).videos
    references = {}
    for id, pieces in plans(data, split).items():
        if not (folder / f"{id}.mp4").exists():
            frames = (frame for piece in pieces for frame in clip_frames(data, piece))
            write_frames(folder / f"{id}.mp4", frames, FRAME_RATE, quality=15)
        edges = piece_edges(pieces).tolist()
        references[id] = {
            "duration": edges[-1],
            "timestamps": list(pairwise(edges)),
            "sentences": [clips[clip].descriptions[0] for clip, _, _ in pieces],
        }
    with replacing(folder.with_suffix(".json")) as temporary:
        temporary.write_text(json.dumps(references), encoding="utf-8")
    return folder, folder.with_suffix(".json")


def write_frames(path: Path, frames: Iterable[np.ndarray], rate: int, quality: int = 23) -> None:
    """RGB pictures as H.264."""
    with replacing(path) as temporary, av.open(temporary, "w", format="mp4") as video:
        stream = video.add_stream("libx264", rate, {"crf": str(quality), "preset": "veryfast"})
        for index, pixels in enumerate(frames):
            if not index:
                stream.height, stream.width = pixels.shape[:2]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        video.mux(stream.encode())


def clip_frames(data: Path, piece: Piece) -> list[np.ndarray]:
    clip, first, last = piece
    with av.open(data / "msrvtt" / "videos" / f"{clip}.mp4") as source:
        frames = islice(source.decode(video=0), first, last)
        return [frame.to_ndarray(format="rgb24") for frame in frames]


@dataclass(frozen=True, eq=False)
class Montage:
    """Stands in for a `Video`: its rows are picked from those of other videos."""

    rows: Sequence[np.ndarray]
    duration: float
    spec: FeatureSpec
    speech = Track()

    def default_spec(self) -> FeatureSpec:
        return self.spec

    def features(self, spec: FeatureSpec) -> Features:
        return Features(np.stack(self.rows), row_times(self.duration), spec)

    def rows_at(self, spec: FeatureSpec, times: np.ndarray) -> np.ndarray:
        return np.stack([self.rows[row] for row in nearest(row_times(self.duration), times)])


def row_times(duration: float) -> np.ndarray:
    return np.arange(0.5, duration * ROW_RATE) / ROW_RATE


def stitch_rows(clips: dict[str, Features], pieces: Sequence[Piece]) -> tuple[Montage, Timeline]:
    """Nearly the features of the stitched video, without making it."""
    edges = piece_edges(pieces)
    times, rows = row_times(edges[-1]), []
    for (clip, first, _), (start, end) in zip(pieces, pairwise(edges), strict=True):
        within = times[(start <= times) & (times < end)] - start + first / FRAME_RATE
        rows += [clips[clip].rows[row] for row in nearest(clips[clip].times, within)]
    events = tuple(Event(start, end, "") for start, end in pairwise(edges.tolist()))
    return Montage(rows, float(edges[-1]), clips[clip].spec), Timeline(events=events)
