"""Boundaries to the frame, beside PySceneDetect (pip install scenedetect).

The stitched videos get 25 frames a second, with cuts at any frame, fades, flashes and pans.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import densecap
from benchmarks.common import parser, print_table
from benchmarks.common.stitched import FRAME_RATE, Piece, clip_frames, plans, write_frames
from densecap.video import VideoFile
from densecap.video.cuts import find_cuts

RATE = 25
FADED_SHARE, FLASHED_SHARE, PANNED_SHARE = 0.2, 0.4, 0.2  # of the clips
PAN_FRAMES = 15


@dataclass(frozen=True, eq=False)
class Edit:
    """All in frames."""

    edges: np.ndarray  # of the clips
    fades: dict[int, int]  # an edge, and how long it takes to go black before it and back after
    flashes: dict[int, int]  # a first frame, and how many are lit
    pans: list[int]  # first frames

    @classmethod
    def draw(cls, pieces: Sequence[Piece], chance: np.random.Generator) -> "Edit":
        lengths = [(last - first) * RATE // FRAME_RATE for _, first, last in pieces]
        edges = np.cumsum([0, *(lengths - chance.integers(RATE // FRAME_RATE, size=len(pieces)))])

        def some(frames: np.ndarray, share: float) -> list[int]:
            return frames[chance.random(len(frames)) < share].tolist()

        def inside() -> np.ndarray:
            return chance.integers(edges[:-1] + RATE, edges[1:] - RATE - PAN_FRAMES)

        fades = {edge: chance.integers(6, 20) for edge in some(edges[1:-1], FADED_SHARE)}
        flashes = {frame: chance.integers(1, 5) for frame in some(inside(), FLASHED_SHARE)}
        return cls(edges, fades, flashes, some(inside(), PANNED_SHARE))

    def frames(self, data: Path, pieces: Sequence[Piece]) -> Iterator[np.ndarray]:
        """The clips have 3 pictures a second, so each is held."""
        for piece, first, last in zip(pieces, self.edges, self.edges[1:], strict=False):
            pictures = clip_frames(data, piece)
            for frame in range(first, last):
                yield self._spoilt(pictures[(frame - first) * FRAME_RATE // RATE], frame)

    def _spoilt(self, picture: np.ndarray, frame: int) -> np.ndarray:
        for first in self.pans:
            if 0 <= frame - first < PAN_FRAMES:
                shift = (frame - first + 1) * picture.shape[1] // PAN_FRAMES
                picture = cv2.blur(np.roll(picture, shift, axis=1), (25, 1))
        for first, count in self.flashes.items():
            if 0 <= frame - first < count:
                picture = cv2.convertScaleAbs(picture, alpha=1.5, beta=150)
        for edge, count in self.fades.items():
            if abs(frame - edge) < count:
                picture = cv2.convertScaleAbs(picture, alpha=abs(frame - edge) / count)
        return picture


def write_edited(data: Path, work: Path, split: str) -> tuple[Path, dict[str, Edit]]:
    folder, chance, edits = work / "edited-videos" / split, np.random.default_rng(0), {}
    for id, pieces in plans(data, split).items():
        edits[id] = Edit.draw(pieces, chance)
        if not (folder / f"{id}.mp4").exists():
            write_frames(folder / f"{id}.mp4", edits[id].frames(data, pieces), RATE)
    return folder, edits


def adaptive_detector(path: Path) -> list[float]:
    import scenedetect

    scenes = scenedetect.detect(str(path), scenedetect.AdaptiveDetector())
    return [start.get_seconds() for start, _ in scenes[1:]]


def cells(found: Mapping[str, Sequence[float]], edits: Mapping[str, Edit]) -> list[object]:
    marks: dict[str, list[bool]] = {"cuts": [], "fades": [], "flashes": [], "pans": []}
    for id, edit in edits.items():
        frames = np.round(np.array(found[id]) * RATE)
        spans = [("fades" if at in edit.fades else "cuts", at, at) for at in edit.edges[1:-1]]
        spans += [("flashes", first, first + count) for first, count in edit.flashes.items()]
        spans += [("pans", first, first + PAN_FRAMES) for first in edit.pans]
        for kind, first, last in spans:
            marks[kind].append(((first - 1 <= frames) & (frames <= last + 1)).any())
    shares = (f"{100 * np.mean(some):.1f} of {len(some)}" for some in marks.values())
    return [*shares, sum(map(len, found.values()))]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--split", default="test")
    flags = arguments.parse_args()
    folder, edits = write_edited(flags.data, flags.work, flags.split)
    densecap.extract(folder, store := flags.work / "edited", streams=["frame", "change"])
    found = {
        f"`{name}`": {
            id: [event.start for event in events[1:]]
            for id, events in densecap.propose(folder, features=store, proposer=name).items()
        }
        for name in ("uniform", "changepoint", "three-stage")
    }
    detectors = {"Every cut": lambda path: find_cuts(VideoFile(path))}
    for name, detect in (detectors | {"PySceneDetect": adaptive_detector}).items():
        began = time.process_time()
        found[name] = {id: detect(folder / f"{id}.mp4") for id in edits}
        print(f"{name}: {time.process_time() - began:.0f} CPU seconds")
    print_table(
        [
            "Percent with a boundary within a frame",
            "Cuts",
            "Fades",
            "Flashes",
            "Pans",
            "Boundaries",
        ],
        ([name, *cells(times, edits)] for name, times in found.items()),
    )


if __name__ == "__main__":
    main()
