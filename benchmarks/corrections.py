"""What 30 corrected events teach the default, on later events of the same fixed cameras.

The earlier half of each camera's events are cut into pieces, captioned, and corrected to their
labels. The sentences are judged as in `benchmarks.truth`, whose `--sheets` and `--add` serve here.
"""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

import densecap
from benchmarks import truth
from benchmarks.common import labelled, need, parser, print_table
from densecap import Event

FEWEST_EVENTS, LONG_SECONDS = 3, 10


def pieces(event: Event) -> list[Event]:
    edges = np.linspace(event.start, event.end, 3 + (event.end - event.start >= LONG_SECONDS))
    return [replace(event, start=start, end=end) for start, end in pairwise(edges.tolist())]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sheets", type=Path)
    flags, labels = arguments.parse_args(), {}
    folder, work = need(flags.data / "everyday"), flags.work / "corrections"
    for split in "validate", "test":
        labels |= json.loads((folder / f"{split}.json").read_bytes())
    cameras = {
        id: events
        for id, events in densecap.read(labels).items()
        if id.startswith("fixed") and len(events) >= FEWEST_EVENTS
    }
    early = {id: [p for e in of[: len(of) // 2] for p in pieces(e)] for id, of in cameras.items()}
    late = {id: of[len(of) // 2 :] for id, of in cameras.items()}
    labelled.remember_frames(flags.work)
    videos, model = folder / "videos", work / "mine.safetensors"
    if not model.exists():
        said = densecap.caption(videos, segments=early, output=work / "early.json")
        corrected = {
            id: [
                replace(event, original=guess.sentence, checked=True)
                for event, guess in zip(events, said[id], strict=True)
            ]
            for id, events in early.items()
        }
        densecap.train("captioner", corrected, model, videos=videos, model="vlm")
    systems = {}
    for name, one in {"default": "default", "taught": model}.items():
        said = densecap.caption(videos, segments=late, captioners=one, output=work / f"{name}.json")
        systems[name] = {
            f"{id}/{number}": event
            for id in late
            for number, event in enumerate(said[id], len(cameras[id]) // 2)
        }
    systems["blind: the camera's first label"] = {
        key: cameras[key.split("/")[0]][0] for key in systems["default"]
    }
    print(sum(map(len, early.values())), "corrected events,", len(systems["default"]), "others")
    if flags.sheets:
        return truth.write_sheets(flags.sheets, videos, labels, systems)
    verdicts = json.loads(truth.VERDICTS.read_bytes())
    print_table(
        ["Captioner", *truth.COLUMNS],
        ([name, *truth.figures(said, verdicts, labels)] for name, said in systems.items()),
    )


if __name__ == "__main__":
    main()
