"""What 30 corrected events teach the default: on other cooking videos, and on fixed cameras.

The earlier half of each camera's events are cut into pieces, captioned, and corrected to their
labels. Its later ones are judged as in `benchmarks.truth`, whose `--sheets` and `--add` serve here.
"""

import json
import re
from argparse import Namespace
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

import densecap
from benchmarks import captions, truth
from benchmarks.common import labelled, need, parser, print_table
from densecap import Event
from densecap.training.data import Clip

FEWEST_EVENTS, LONG_SECONDS, CORRECTIONS = 3, 10, 30
COOKING = re.compile(r"\b(cook|chef|salt|onion|ingredient)")

Events = dict[str, list[Event]]


def taught(videos: Path, labels: Events, later: Events, work: Path) -> dict[str, Events]:
    """What the default says of the `later` events, before and after it is corrected to `labels`."""
    if not (model := work / "mine.safetensors").exists():
        said = densecap.caption(videos, segments=labels, output=work / "early.json")
        corrected = {
            id: [
                replace(event, original=guess.sentence, checked=True)
                for event, guess in zip(events, said[id], strict=True)
            ]
            for id, events in labels.items()
        }
        densecap.train("captioner", corrected, model, videos=videos, model="vlm")
    return {
        name: densecap.caption(videos, segments=later, captioners=one, output=work / f"{name}.json")
        for name, one in {"default": "default", "taught": model}.items()
    }


def cooking(flags: Namespace) -> None:
    """The first videos by id give the corrections, and the others are scored."""
    folder, early, late = need(flags.data / "activitynet"), {}, {}
    for id, events in sorted(densecap.read(folder / "videos.json").items()):
        if any(COOKING.search(event.sentence) for event in events):
            room = CORRECTIONS - sum(map(len, early.values()))
            (early if room else late)[id] = events[: room or None]
    clips = [Clip(None, None, [event.sentence]) for events in late.values() for event in events]
    found = taught(folder / "videos", early, late, flags.work / "cooking")
    said = {name: [e.sentence for id in late for e in of[id]] for name, of in found.items()}
    blind = labelled.blind_sentence([[e.sentence] for events in early.values() for e in events])
    said[f'blind: "{blind}"'] = [blind] * len(clips)
    print_table(
        [f"{len(clips)} events of {len(late)} videos", *captions.METRICS, *captions.COLUMNS],
        ([name, *captions.cells(sentences, clips)] for name, sentences in said.items()),
    )
    for metric in captions.METRICS:
        print(metric, labelled.difference(said["taught"], said["default"], clips, metric))


def pieces(event: Event) -> list[Event]:
    edges = np.linspace(event.start, event.end, 3 + (event.end - event.start >= LONG_SECONDS))
    return [replace(event, start=start, end=end) for start, end in pairwise(edges.tolist())]


def fixed_cameras(flags: Namespace) -> None:
    folder, labels = need(flags.data / "everyday"), {}
    for split in "validate", "test":
        labels |= json.loads((folder / f"{split}.json").read_bytes())
    cameras = {
        id: events
        for id, events in densecap.read(labels).items()
        if id.startswith("fixed") and len(events) >= FEWEST_EVENTS
    }
    early = {id: [p for e in of[: len(of) // 2] for p in pieces(e)] for id, of in cameras.items()}
    late = {id: of[len(of) // 2 :] for id, of in cameras.items()}
    videos = folder / "videos"
    systems = {
        name: {
            f"{id}/{number}": event
            for id in late
            for number, event in enumerate(said[id], len(cameras[id]) // 2)
        }
        for name, said in taught(videos, early, late, flags.work / "corrections").items()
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
    arguments = parser(__doc__)
    arguments.add_argument("--sheets", type=Path)
    flags = arguments.parse_args()
    labelled.remember_frames(flags.work)
    cooking(flags)
    fixed_cameras(flags)
