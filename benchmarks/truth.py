"""How many sentences about everyday video are useful, empty or false.

Useful is true in every part and says the main thing that happens; empty is true and misses it.
Verdicts are model-labelled, and kept by sentence in `labels/verdicts.json`. For sentences that have
none, `--sheets FOLDER` writes frames and shuffled, unnamed sentences for a judge, and
`--add FILE...` takes the answers in.
"""

import json
import random
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

import densecap
from benchmarks.common import labelled, need, parser, print_table
from densecap import Event
from densecap.features import VideoLibrary
from densecap.formats import read_annotations
from densecap.models import hub

VERDICTS = Path(__file__).parent / "labels" / "verdicts.json"
COLUMNS = ("Useful", "Empty", "False", "AUC", "True at 0.7", "Lead in Meaning")
KINDS = ("useful", "empty", "false")
BLIND = "A person talks to the camera."  # the commonest of the sentences that the default learnt
ENTAILMENT_MODEL = "facebook/bart-large-mnli"
EVENTS_ON_A_SHEET, SHOWN_FRAMES, FRAME_SIZE = 3, 6, (420, 250)
SYSTEMS = {
    "default": {},
    "one view": {"fusion": "none"},
    "fast": {"quality": "fast"},
    "best": {"quality": "best"},
    **{name: {"captioners": name} for name in ("vlm", "vlm-adapted")},
}

Said = dict[str, Event]  # by video and number, as in cook-01/2


def said_by(flags: Namespace, name: str, labels: Path) -> Said:
    """`name` is one of `SYSTEMS`, or a file of results."""
    if not (path := Path(name)).is_file():
        path = flags.work / "truth" / f"{flags.split}-{name}.json"
        densecap.caption(labels.parent / "videos", segments=labels, output=path, **SYSTEMS[name])
    videos = read_annotations(path).videos
    return {f"{id}/{n}": e for id, video in videos.items() for n, e in enumerate(video.events)}


def write_sheets(folder: Path, videos: Path, labels: dict, systems: dict[str, Said]) -> None:
    verdicts, open_ones = json.loads(VERDICTS.read_bytes()), defaultdict(set)
    for key, event in (pair for said in systems.values() for pair in said.items()):
        if event.sentence not in verdicts.get(key, {}):
            open_ones[key].add(event.sentence)
    folder.mkdir(parents=True, exist_ok=True)
    library, keys, questions = VideoLibrary(videos), sorted(open_ones), {}
    for first in range(0, len(keys), EVENTS_ON_A_SHEET):
        name, strips = f"sheet{first // EVENTS_ON_A_SHEET:02}.png", []
        for key in keys[first : first + EVENTS_ON_A_SHEET]:
            id, number = key.split("/")
            start, end = labels[id]["timestamps"][int(number)]
            times = start + (np.arange(SHOWN_FRAMES) + 0.5) / SHOWN_FRAMES * (end - start)
            strips += [_title(key), _grid(library.video(id).frames(times, max(FRAME_SIZE)))]
            sentences = random.Random(key).sample(sorted(open_ones[key]), len(open_ones[key]))
            account = labels[id]["accounts"][int(number)]
            questions[key] = {"sheet": name, "account": account, "sentences": sentences}
        cv2.imwrite(str(folder / name), np.vstack(strips)[..., ::-1])
    (folder / "questions.json").write_text(json.dumps(questions, indent=1))


def _title(text: str) -> np.ndarray:
    strip = np.full((30, 3 * FRAME_SIZE[0], 3), 255, np.uint8)
    return cv2.putText(strip, text, (4, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 2)


def _grid(frames) -> np.ndarray:
    cells = np.zeros((SHOWN_FRAMES, *FRAME_SIZE[::-1], 3), np.uint8)
    for cell, frame in zip(cells, frames, strict=True):
        scale = min(np.divide(FRAME_SIZE, frame.shape[1::-1]))
        small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        cell[: len(small), : small.shape[1]] = small
    return np.vstack([np.hstack(cells[:3]), np.hstack(cells[3:])])


def entailed(said: Said, labels: dict) -> float:
    """The stand-in for a judge: the share that the event's sentence and account entail."""
    from transformers import pipeline

    def premise(id: str, number: str) -> str:
        return " ".join(labels[id][key][int(number)] for key in ("sentences", "accounts"))

    classify = pipeline("text-classification", str(hub.fetch(ENTAILMENT_MODEL)))
    pairs = [{"text": premise(*k.split("/")), "text_pair": e.sentence} for k, e in said.items()]
    return np.mean([found["label"] == "entailment" for found in classify(pairs)])


def figures(said: Said, verdicts: dict, labels: dict) -> list[str]:
    """Intervals are by the bootstrap over videos, whose events are much alike."""
    kinds = np.array([verdicts.get(key, {}).get(e.sentence, "") for key, e in said.items()])
    if "" in kinds:
        return [f"{np.sum(kinds == '')} not judged", "", "", "", "", lead_in_meaning(said, labels)]
    _, video = np.unique([key.split("/")[0] for key in said], return_inverse=True)
    draws = np.random.default_rng(0).integers(video.max() + 1, size=(2000, video.max() + 1))
    cells = []
    for kind in KINDS:
        counts = np.bincount(video, kinds == kind)[draws].sum(1) / np.bincount(video)[draws].sum(1)
        low, high = 100 * np.percentile(counts, (2.5, 97.5))
        cells.append(f"{100 * np.mean(kinds == kind):.0f} ({low:.0f}-{high:.0f})")
    scores, true = np.array([event.score for event in said.values()]), kinds != "false"
    area = (1 + np.sign(scores[true, None] - scores[~true]).mean()) / 2 if true.any() else 0.5
    sure = f"{true[scores >= 0.7].sum()} of {np.sum(scores >= 0.7)}"
    return [*cells, f"{area:.2f}", sure, lead_in_meaning(said, labels)]


def lead_in_meaning(said: Said, labels: dict) -> str:
    true = {key: [labels[key.split("/")[0]]["sentences"][int(key.split("/")[1])]] for key in said}
    found = {key: event.sentence for key, event in said.items()}
    report = densecap.score(found, true, protocol="clips", controls=True, meaning=True)
    return f"{100 * report.leads['shuffled']['Meaning'].value:.1f}"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("systems", nargs="*", default=["default"])
    arguments.add_argument("--split", default="validate", choices=["validate", "test"])
    arguments.add_argument("--sheets", type=Path)
    arguments.add_argument("--add", nargs="*", type=Path, default=[])
    arguments.add_argument("--entailment", action="store_true")
    flags = arguments.parse_args()
    labels = json.loads(
        (file := need(flags.data / "everyday" / f"{flags.split}.json")).read_bytes()
    )
    verdicts = json.loads(VERDICTS.read_bytes())
    for answers in flags.add:
        for key, new in json.loads(answers.read_bytes()).items():
            verdicts[key] = new | verdicts.get(key, {})
        VERDICTS.write_text(json.dumps(verdicts, indent=1, sort_keys=True) + "\n")
    labelled.remember_frames(flags.work)
    systems = {Path(name).name: said_by(flags, name, file) for name in flags.systems}
    systems[f'blind: "{BLIND}"'] = dict.fromkeys(next(iter(systems.values())), Event(0, 0, BLIND))
    if flags.sheets:
        return write_sheets(flags.sheets, file.parent / "videos", labels, systems)
    rows = [[name, *figures(said, verdicts, labels)] for name, said in systems.items()]
    for row, said in zip(rows, systems.values(), strict=True) if flags.entailment else ():
        row.append(f"{100 * entailed(said, labels):.0f}")
    print_table([flags.split, *COLUMNS, *["Entailed"] * flags.entailment], rows)


if __name__ == "__main__":
    main()
