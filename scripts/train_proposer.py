"""Train the bundled three-stage proposer. From the root: python -m scripts.train_proposer

It learns from videos stitched from the `train` clips of MSR-VTT, and from ActivityNet's videos.
The stitched `validate` videos choose each stage's epoch.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.common import need, parser
from benchmarks.common.stitched import FRAME_RATE, ROW_RATE, Montage, plans, row_times, stitch_rows
from densecap.events import Event, Timeline
from densecap.features import Features, FeatureSpec, VideoLibrary
from densecap.features.spec import nearest
from densecap.formats import read_annotations
from densecap.proposals import BUNDLED_PROPOSER
from densecap.proposals.three_stage import ThreeStage
from densecap.run import fill_store
from densecap.system.devices import choose_compute
from densecap.training.proposer import train_proposer

EPOCHS = 5
STITCHED, QUICK, STILL, REAL = 480, 120, 60, 240  # training videos of each kind
HELD_SHARE = 0.25  # of the stitched videos hold each picture for one of:
HOLDS = (2, 30)  # seconds: as most of the real videos here do, and as slides do
CALM_PRODUCT = 0.75  # a clip whose neighbouring rows are all this alike has no cut

Example = tuple[Montage, Timeline]


@dataclass(frozen=True)
class Material:
    spec: FeatureSpec
    clips: dict[str, Features]
    train: list[str]  # of the clips
    validation: list[Example]
    real: dict[str, tuple[Features, Timeline]]


def frame_library(videos: Path, store: Path, ids: Iterable[str]) -> VideoLibrary:
    """The videos, with their frame stream kept in `store`."""
    library = VideoLibrary(need(videos))
    spec = library.spec("frame")
    library.keep_in(store)
    fill_store(library, list(ids), [spec])
    return library


def read_material(data: Path, work: Path) -> Material:
    notes = read_annotations(need(data / "msrvtt" / "videodatainfo.json"))
    train = list(notes.select("train").videos)
    ids = [*train, *notes.select("validate").videos]
    library = frame_library(data / "msrvtt" / "videos", work / "msrvtt", ids)
    spec = library.spec("frame")
    clips = {id: library.video(id).features(spec) for id in ids}
    validation = [stitch_rows(clips, pieces) for pieces in plans(data, "validate").values()]
    labels = read_annotations(need(data / "activitynet" / "videos.json")).videos
    library = frame_library(data / "activitynet" / "videos", work / "activitynet", labels)
    real = {id: (library.video(id).features(spec), labels[id]) for id in labels}
    return Material(spec, clips, train, validation, real)


def train(
    material: Material, real: Iterable[str], output: Path, changes: Mapping[str, object] = {}
) -> None:
    """Of the real videos, only those named in `real` are used."""
    examples = list(_examples(material, sorted(real), np.random.default_rng(0)))
    unfinished, compute = output.with_suffix(".training"), choose_compute("cpu", "float32")
    train_proposer(
        examples,
        material.validation,
        [material.spec],
        unfinished,
        changes={"epochs": EPOCHS, **changes},
        compute=compute,
    )
    ThreeStage.read(unfinished, compute.device).file().halved().write(output)


def _examples(
    material: Material, real: list[str], chance: np.random.Generator
) -> Iterator[Example]:
    for _ in range(STITCHED):
        count = chance.integers(2, 11 if chance.random() < 0.9 else 25)
        example = _stitched(material, count, 4.0, 30.0, chance)
        yield _held(*example, chance.choice(HOLDS)) if chance.random() < HELD_SHARE else example
    for _ in range(QUICK):  # in a video of a few seconds, every shot is an event
        yield _stitched(material, chance.integers(2, 9), 1.0, 3.5, chance)
    calm = [material.clips[id] for id in material.train if _is_calm(material.clips[id])]
    for _ in range(STILL):
        yield _still(calm[chance.integers(len(calm))], chance)
    for number in range(REAL if real else 0):
        yield _varied(*material.real[real[number % len(real)]], chance)


def _stitched(
    material: Material, count: int, shortest: float, longest: float, chance: np.random.Generator
) -> Example:
    pieces = []
    for id in chance.choice(material.train, count, replace=False):
        frames = len(material.clips[id].rows) * FRAME_RATE // ROW_RATE
        most = min(frames, int(longest * FRAME_RATE))
        length = chance.integers(round(shortest * FRAME_RATE), most + 1)
        first = chance.integers(frames - length + 1)
        pieces.append((id, first, first + length))
    return stitch_rows(material.clips, pieces)


def _held(video: Montage, labels: Timeline, seconds: int) -> Example:
    """Each event shows a new picture only every so many seconds."""
    rows, hold = np.arange(len(video.rows)), seconds * ROW_RATE
    firsts = np.searchsorted(row_times(video.duration), [event.start for event in labels.events])
    since = rows - firsts[np.searchsorted(firsts, rows, side="right") - 1]
    return replace(video, rows=[video.rows[row] for row in rows - since % hold]), labels


def _is_calm(clip: Features) -> bool:
    rows = clip.rows / np.linalg.norm(clip.rows, axis=1, keepdims=True)
    return bool((rows[1:] * rows[:-1]).sum(axis=1).min() > CALM_PRODUCT)


def _still(clip: Features, chance: np.random.Generator) -> Example:
    """One event: a part of a calm clip, down to a single picture, played to and fro."""
    duration = float(np.exp(chance.uniform(np.log(3), np.log(256))))
    reach = int(np.exp(chance.uniform(0, np.log(len(clip.rows)))))
    shown = abs(
        (np.arange(len(row_times(duration))) + reach - 1) % max(2 * reach - 2, 1) - reach + 1
    )
    video = Montage([clip.rows[row] for row in shown], duration, clip.spec)
    return video, Timeline(events=(Event(0.0, duration, ""),))


def _varied(features: Features, labels: Timeline, chance: np.random.Generator) -> Example:
    """A part of a real video, at another speed, and backwards half of the time."""
    length = labels.duration * chance.uniform(0.5, 1)
    start = chance.uniform(0, labels.duration - length)
    duration = min(256.0, length * np.exp(chance.uniform(-0.3, 0.3)))
    source, target = (start, start + length), (0.0, duration)
    backwards = -1 if chance.random() < 0.5 else 1
    shown = nearest(features.times, np.interp(row_times(duration), target, source[::backwards]))
    spans = [np.interp((e.start, e.end), source, target[::backwards]) for e in labels.events]
    events = tuple(Event(*sorted(span.tolist()), "") for span in spans)
    video = Montage([features.rows[row] for row in shown], float(duration), features.spec)
    return video, Timeline(events=events)


if __name__ == "__main__":
    flags = parser(__doc__).parse_args()
    logging.getLogger("densecap").setLevel(logging.INFO)
    material = read_material(flags.data, flags.work)
    trained = flags.work / "proposers" / "all.safetensors"
    train(material, material.real, trained)
    shutil.copyfile(trained, BUNDLED_PROPOSER)
