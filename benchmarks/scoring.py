"""Time and memory of `densecap score`, as whole processes: engines, controls, first run, scale."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import need, parser, print_table

PARTS = ("native", "controls", "first", "reference", "long", "scale")
ROUNDS = 3
COPIES = 10
LONG_CAPTION_WORDS = 5000


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float | None  # of the largest process; Windows does not tell
    scores: dict[str, float]


def run(files: Sequence[Path], *flags: str, **variables: str) -> Run:
    command = [sys.executable, "-m", "densecap", "score", *map(str, files), "--json", *flags]
    began, peak_mb = time.perf_counter(), None
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | variables) as child:
        output = child.stdout.read()
        if hasattr(os, "wait4"):
            unit_bytes = 1 if sys.platform == "darwin" else 1024
            peak_mb = os.wait4(child.pid, 0)[2].ru_maxrss * unit_bytes / 1e6
    if not output:
        raise SystemExit(f"Failed: {' '.join(command)}")
    return Run(time.perf_counter() - began, peak_mb, json.loads(output)["scores"])


def best(files: Sequence[Path], *flags: str) -> Run:
    return min((run(files, *flags) for _ in range(ROUNDS)), key=lambda found: found.seconds)


def multiplied(files: Sequence[Path], folder: Path) -> list[Path]:
    """Copies of every video. Each copy's sentences gain a word, so that no pair repeats."""
    predictions, *references = (json.loads(path.read_bytes()) for path in files)
    copies = [
        {
            f"{id}.{copy}": [{**e, "sentence": f"take{copy} {e['sentence']}"} for e in events]
            for copy in range(COPIES)
            for id, events in predictions["results"].items()
        }
    ]
    copies += [
        {
            f"{id}.{copy}": {**video, "sentences": [f"shot{copy} {s}" for s in video["sentences"]]}
            for copy in range(COPIES)
            for id, video in file.items()
        }
        for file in references
    ]
    return written(copies, folder)


def long_captions(references: Path, folder: Path) -> Iterator[tuple[str, list[Path]]]:
    videos = json.loads(references.read_bytes()).values()
    words = [word for video in videos for text in video["sentences"] for word in text.split()]
    count = LONG_CAPTION_WORDS
    for name, sides in {
        "prose": (words[:count], words[count : 2 * count]),
        "one word repeated": (["man"] * count, ["man"] * (count - 1)),
    }.items():
        data = [{"v": [{"timestamp": [0, 9], "sentence": " ".join(side)}]} for side in sides]
        yield f"{count:,} words against as many: {name}", written(data, folder)


def written(documents: Sequence[object], folder: Path) -> list[Path]:
    paths = [folder / f"{number}.json" for number in range(len(documents))]
    for path, document in zip(paths, documents, strict=True):
        path.write_text(json.dumps(document))
    return paths


def measure(parts: Sequence[str], files: Sequence[Path], folder: Path) -> Iterator[tuple[str, Run]]:
    flags = "--protocol", "2018"
    if "native" in parts:
        yield "native", best(files, *flags)
        yield "native, with SODA_c", best(files)
    if "controls" in parts:
        yield "native, with SODA_c and controls", run(files, "--controls")
    if "first" in parts:
        caches = {name: str(folder / name) for name in ("DENSECAP_CACHE", "NUMBA_CACHE_DIR")}
        yield "native, first run", run(files, *flags, **caches)
    if "reference" in parts:
        yield "reference", run(files, *flags, "--engine", "reference")
    if "long" in parts:
        for name, paths in long_captions(files[1], folder):
            yield name, run(paths, *flags)
    if "scale" in parts:  # last, because a child's peak memory starts from its parent's
        yield f"native, {COPIES} times the videos", run(multiplied(files, folder), *flags)


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--predictions", type=Path, help="for ActivityNet Captions' validation set")
    flags.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given = flags.parse_args()
    predictions = given.predictions or given.data.parent / "reference/scoring/cases/jittered.json"
    references = [given.data / "activitynet" / f"val_{number}.json" for number in (1, 2)]
    files = [need(path) for path in (predictions, *references)]
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, found in measure(given.parts, files, Path(folder)):
            print(f"{name}: {found.seconds:.1f} s", file=sys.stderr)
            runs[name] = found
    rows = [(name, f"{r.seconds:.1f}", r.peak_mb and round(r.peak_mb)) for name, r in runs.items()]
    print_table(("Run", "Seconds", "Peak MB"), rows)
    if {"native", "reference"} <= runs.keys():
        native, reference = runs["native"], runs["reference"]
        gap = max(abs(value - native.scores[name]) for name, value in reference.scores.items())
        speed = reference.seconds / native.seconds
        print(
            f"The native engine is {speed:.0f} times as fast. Scores differ by {gap:.0e} at most."
        )


if __name__ == "__main__":
    main()
