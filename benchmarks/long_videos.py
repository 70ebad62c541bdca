"""Peak memory and time of `extract` as videos grow longer and larger. Needs Linux or macOS."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.common import parser, print_table
from benchmarks.common.footage import footage

SIZE_TRIAL_SECONDS = 10


def measure(path: Path, warm_up: Path) -> tuple[float, float]:
    """Seconds, without start-up, and the process's peak in MB."""
    from densecap import extract

    extract(warm_up)
    with tempfile.TemporaryDirectory() as store:
        began = time.perf_counter()
        assert extract(path, store).done
        seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def apart(job: Callable[..., Any], *arguments: object) -> Any:
    """In a process of its own, since a peak never goes down again."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--minutes", type=float, default=60, help="of the longest video")
    options = flags.parse_args()
    longest = 60 * options.minutes
    trials = [
        (360, longest / 10),
        (360, longest),
        (360, SIZE_TRIAL_SECONDS),
        (2160, SIZE_TRIAL_SECONDS),
    ]
    warm_up = apart(footage, options.work, 360, 2)
    results = [apart(measure, apart(footage, options.work, *trial), warm_up) for trial in trials]
    print_table(
        ["Video", "Seconds", "Peak MB"],
        [
            [f"{height}p, {length:g} s", f"{seconds:.1f}", f"{peak:.0f}"]
            for (height, length), (seconds, peak) in zip(trials, results, strict=True)
        ],
    )
    short, long, small, large = results
    slower, fuller = long[0] / short[0], long[1] / short[1]
    print(f"Ten times as long: {slower:.1f}x the time, {fuller:.2f}x the memory")
    print(f"4K against 360p: {large[1] - small[1]:.0f} MB more")


if __name__ == "__main__":
    main()
