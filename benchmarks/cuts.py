"""Boundaries to the frame, on the edited videos, beside PySceneDetect (pip install scenedetect)."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

import densecap
from benchmarks.common import parser, print_table
from benchmarks.edited import PAN_FRAMES, RATE, Edit, write_edited
from densecap.video import VideoFile
from densecap.video.cuts import find_cuts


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
