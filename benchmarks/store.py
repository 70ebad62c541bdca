"""A store of 10,000 videos: adding to it, opening it, reading rows, and resuming."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import best_seconds, parser, print_table
from benchmarks.footage import footage
from densecap.features import Features, FeatureSpec, VideoLibrary
from densecap.features.store import Store
from densecap.video import VideoFile

ROWS, WIDTH, READ_ROWS = 30, 512, 16


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--videos", type=int, default=10_000)
    options = flags.parse_args()
    file, spec = VideoFile(footage(options.work, 360, 2)), FeatureSpec("frame", WIDTH)
    random = np.random.default_rng(0)
    features = Features(random.random((ROWS, WIDTH), np.float32), np.arange(ROWS) + 0.5, spec)
    ids = [f"video{number}" for number in range(options.videos)]
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        store, writes = Store(Path(folder)), []
        store.add_shelf(spec)
        for id in ids:
            began = time.perf_counter()
            store.write(id, features, file, "float32")
            writes.append(time.perf_counter() - began)
        library = VideoLibrary(stores=folder)
        videos = [library.video(id) for id in ids[:: len(ids) // 100]]
        opening, reading, resuming = best_seconds(
            lambda: VideoLibrary(stores=folder).video(ids[-1]).features(spec),
            lambda: [video.rows_at(spec, random.uniform(0, ROWS, READ_ROWS)) for video in videos],
            lambda: [store.holds(id, spec, file, "float32") for id in ids],
        )
    tenth = len(ids) // 10
    print_table(
        [f"{len(ids):,} videos", "Milliseconds"],
        [
            ["Add a video, median of the first tenth", f"{1000 * np.median(writes[:tenth]):.2f}"],
            ["Add a video, median of the last tenth", f"{1000 * np.median(writes[-tenth:]):.2f}"],
            ["Open the store and read one video", f"{1000 * opening:.0f}"],
            [f"Read {READ_ROWS} scattered rows", f"{1000 * reading / len(videos):.2f}"],
            ["Check every video, as resuming does", f"{1000 * resuming:.0f}"],
        ],
    )


if __name__ == "__main__":
    main()
