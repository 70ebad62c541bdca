"""A little world: videos of coloured scenes, their labels, and a captioner that has learnt them."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import densecap
from tests.support.captioners import tiny_settings
from tests.support.videos import write_backbone, write_video

COLOURS = {"red": (230, 20, 20), "green": (20, 200, 20), "blue": (20, 20, 230)}
SCENE_SECONDS = 3
SETTINGS = tiny_settings("lstm-t") | {"learning_rate": 0.02, "warmup_steps": 0, "word_dropout": 0}
SET = [f"--set={key}={value}" for key, value in SETTINGS.items()]


def sentence(colour):
    return f"A {colour} wall stands here."


def write_scenes(path, colours):
    frames = [np.full((32, 32, 3), COLOURS[colour], np.uint8) for colour in colours]
    return write_video(path, np.repeat(frames, 4 * SCENE_SECONDS, axis=0), fps=4)


@dataclass(frozen=True)
class World:
    videos: Path  # red-green.mp4, red-blue.mp4 and so on
    labels: Path
    backbone: str
    store: Path
    model: Path

    @property
    def flags(self):
        return ["--captioner", self.model, "--backbone", self.backbone, "--proposer=changepoint"]


def build_world(folder):
    backbone = write_backbone(folder / "backbone", seed=14)  # one that sets the colours far apart
    world = World(
        folder / "videos", folder / "labels.csv", backbone, folder / "store", folder / "m"
    )
    rows = ["video,start,end,sentence"]
    for colours in itertools.permutations(COLOURS, 2):
        name = write_scenes(world.videos / f"{'-'.join(colours)}.mp4", colours).name
        rows += [
            f"{name},{n * SCENE_SECONDS},{(n + 1) * SCENE_SECONDS},{sentence(colour)}"
            for n, colour in enumerate(colours)
        ]
    world.labels.write_text("\n".join(rows))
    densecap.extract(world.videos, world.store, backbones=[backbone])
    options = {"features": world.store, "settings": SETTINGS, "epochs": 15}
    densecap.train("captioner", world.labels, world.model, validation=world.labels, **options)
    return world
