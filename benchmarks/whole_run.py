"""Time and memory of `densecap caption` as a whole process, beside another checkout's."""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.common import need, parser, print_table

VIDEOS = ("v_GGSY1Qvo990", "v_ZNVhz7ctTq0")  # those at full frame rate
ROOT = Path(__file__).resolve().parents[1]


def run(checkout: Path, videos: list[Path], precision: str) -> list[object]:
    command = [sys.executable, "-m", "densecap", "caption", *videos, "--no-merge"]
    began = time.perf_counter()
    process = subprocess.Popen(
        [*command, "--precision", precision], cwd=checkout, stdout=subprocess.PIPE, text=True
    )
    events = sum(line.strip()[:1].isdigit() for line in process.stdout)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"The run in {checkout} failed.")
    return [events, f"{time.perf_counter() - began:.1f} s", f"{usage.ru_maxrss / 2**20:.2f} GB"]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("videos", nargs="*", type=Path)
    arguments.add_argument("--beside", type=Path, nargs="*", default=[], metavar="CHECKOUT")
    arguments.add_argument("--precisions", nargs="+", default=["float32", "auto"])
    flags = arguments.parse_args()
    folder = flags.data / "activitynet" / "videos"
    videos = [v.resolve() for v in flags.videos or (need(folder / f"{id}.mp4") for id in VIDEOS)]
    print_table(
        ["Checkout", "Precision", "Events", "Time", "Peak memory"],
        (
            [checkout, precision, *run(checkout, videos, precision)]
            for precision in flags.precisions
            for checkout in (ROOT, *flags.beside)
        ),
    )
