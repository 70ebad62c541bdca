"""A trial for the default: LSTM-T on SigLIP's features, alone and fused with the adapted VLM.

A sentence without a video stands in for its own frames: its SigLIP vector, moved to where
pictures lie, with noise (Nukrai, Mokady and Globerson, 2022).
"""

import random
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import captions
from benchmarks.common import parser, print_table
from densecap import Segment
from densecap.captioners.fusion import LateFusion
from densecap.captioners.loading import Loader
from densecap.features.backbones.siglip import STREAM
from densecap.system.devices import choose_compute
from densecap.training.captioner import CaptionerTraining, TrainOptions
from densecap.training.data import Clip
from densecap.training.evaluation import caption_scores, describe_clips

NOISE = 0.02
SETTINGS = {"rows": 3, "min_count": 3, "epochs": 5, "decay": 0.65, "feature_dropout": 0.3}


class WithRows:
    """A video, or none, whose features are given."""

    def __init__(self, video: object, rows: np.ndarray, noise: float = 0.0) -> None:
        self.video, self.rows, self.noise = video, rows, noise

    def __getattr__(self, name: str):
        return getattr(self.video, name)

    def rows_at(self, spec: object, times: np.ndarray) -> np.ndarray:
        rows = self.rows[np.arange(len(times)) * len(self.rows) // len(times)]
        return rows + np.random.normal(0, self.noise, rows.shape[1]).astype(np.float32)


def kept(path: Path, make: Callable[[], object]) -> np.ndarray:
    if not path.exists():
        np.save(path, make())
    return np.load(path)


def with_rows(flags: Namespace, judge, name: str, clips: Sequence[Clip]) -> list[Clip]:
    """The rows are those of the frames that the default looks at."""

    def look(clip: Clip) -> np.ndarray:
        rows = judge.look(judge.decoder.frames(clip.video, clip.segment))
        return rows[np.arange(3) * len(rows) // 3]

    looks = kept(flags.work / f"looks-{name}.npy", lambda: [*map(look, clips)])
    return [replace(c, video=WithRows(c.video, r)) for c, r in zip(clips, looks, strict=True)]


def without_videos(flags: Namespace, judge, seen: Sequence[Clip]) -> list[Clip]:
    chance = random.Random(0)
    lines = (flags.data / "msrvtt" / "sentences.txt").read_text("utf-8").splitlines()
    others = [text.strip() for (text,) in captions.activitynet_sentences(flags)]
    texts = chance.sample(lines, flags.sentences) + chance.sample(others, flags.sentences)
    rows = kept(flags.work / f"texts-{flags.sentences}.npy", lambda: judge.texts.embed(texts))
    rows += np.mean([clip.video.rows for clip in seen], axis=(0, 1)) - rows.mean(axis=0)
    return [
        Clip(WithRows(Namespace(id=text), row[None], NOISE), Segment(0, 1), (text,))
        for text, row in zip(texts, rows, strict=True)
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sentences", type=int, default=3000, help="of each data set")
    arguments.add_argument("--half", default="tuning", choices=["tuning", "held out"])
    flags, loader = arguments.parse_args(), Loader(choose_compute())
    captions.remember_frames(flags.work)
    np.random.seed(0)
    judge, sets = loader.load("default"), captions.sets(flags, flags.half)
    training = with_rows(flags, judge, "train", captions.msrvtt(flags, "train"))
    sets = {name: with_rows(flags, judge, name, clips) for name, clips in sets.items()}
    systems = {}
    for name, more in {"clips": [], "texts too": without_videos(flags, judge, training)}.items():
        path = flags.work / "models" / f"siglip-lstm-{name}.safetensors"
        if not path.exists():
            validation = captions.msrvtt(flags, "validate")
            CaptionerTraining(TrainOptions(vocabulary="vlm", changes=SETTINGS)).run(
                *([*training, *more], with_rows(flags, judge, "MSR-VTT validate", validation)),
                *([judge.backbone.spec(STREAM)], path, loader.compute),
            )
        systems[f"LSTM-T on SigLIP, from {name}"] = lstm = loader.load(path)
    members = ["vlm", "lstm"], [judge.decoder, lstm]
    systems["The adapter and that, 0.7 to 0.3"] = LateFusion(*members, [0.7, 0.3], 0.0)
    print_table(
        ["Captioner", *(f"{name} {metric}" for name in sets for metric in ("METEOR", "CIDEr"))],
        (
            [name]
            + [
                f"{100 * scores[metric]:.1f}"
                for scores in (caption_scores(describe_clips(one, c), c) for c in sets.values())
                for metric in ("METEOR", "CIDEr")
            ]
            for name, one in systems.items()
        ),
    )


if __name__ == "__main__":
    main()
