"""Training LSTM-T from a generated store of ActivityNet's size, in the layout of its C3D file."""

import resource
import sys
import time
from pathlib import Path

import h5py
import numpy as np

from benchmarks.common import need, parser, print_table

BEGAN = time.perf_counter()
ROWS_PER_SECOND, WIDTH = 30 / 8, 500


class Enough(Exception):
    pass


def write_store(path: Path, videos) -> None:
    from densecap.system.files import replacing

    noise = np.random.default_rng(0).random((10_000, WIDTH), np.float32)
    with replacing(path) as temporary, h5py.File(temporary, "w") as store:
        for id, video in videos.items():
            store[f"{id}/c3d_features"] = noise[: 1 + int(video.duration * ROWS_PER_SECOND)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--steps", type=int, default=100)
    arguments.add_argument("--preset", default="small")
    flags = arguments.parse_args()
    import densecap
    from densecap.formats import read_annotations
    from densecap.training.loop import Trainer

    labels, store = need(flags.data / "activitynet" / "train.json"), flags.work / "c3d.hdf5"
    if not store.exists():
        write_store(store, read_annotations(labels).videos)
        raise SystemExit(f"Wrote {store}. Run this again to measure.")

    step, spans = Trainer.step, []

    def timed(*arguments, **options):
        began, loss = time.perf_counter(), step(*arguments, **options)
        spans.append((began, time.perf_counter()))
        if len(spans) == flags.steps:
            raise Enough
        return loss

    Trainer.step = timed
    try:
        densecap.train("captioner", labels, flags.work / "c3d", features=store, preset=flags.preset)
    except Enough:
        working = sum(end - start for start, end in spans) / (spans[-1][1] - spans[0][0])
    unit = 1 if sys.platform == "darwin" else 1024
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print_table(
        ["Store", "First step after", "Peak memory", "Waiting for data"],
        [
            [
                f"{store.stat().st_size / 1e9:.1f} GB",
                f"{spans[0][0] - BEGAN:.1f} s",
                f"{memory / 1e9:.2f} GB",
                f"{1 - working:.1%}",
            ]
        ],
    )


if __name__ == "__main__":
    main()
