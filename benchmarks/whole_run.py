"""Whole commands, from start to exit, beside those of another checkout: time and peak memory."""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import need, parser, print_table
from benchmarks.common.footage import FPS, repeat
from benchmarks.common.stitched import write_frames
from densecap.features import VideoLibrary

CAMERA, IDLE, BUSY = "fixed-08", (0.0, 17.0), (20.0, 26.0)  # of the everyday videos; seconds
IDLE_SECONDS = 54
DECODE = "import av,sys\nv=av.open(sys.argv[1]);v.streams.video[0].thread_type='AUTO'\n"
DECODE += "for _ in v.decode(video=0): pass"


def camera(flags: Namespace) -> Path:
    """720p, idle for nine tenths of each minute, in which its own noise is played to and fro."""
    loop, path = flags.work / "camera-loop.mp4", flags.work / f"camera-{flags.minutes}.mp4"
    if not loop.exists():
        video = VideoLibrary(flags.data / "everyday" / "videos").video(CAMERA)
        idle, busy = ([*video.frames(np.arange(*s, 1 / FPS), (1280, 720))] for s in (IDLE, BUSY))
        write_frames(loop, (2 * (idle + idle[::-1]))[: IDLE_SECONDS * FPS] + busy, FPS)
    if not path.exists():
        repeat(loop, path, 60 * flags.minutes)
    return path


def measured(checkout: Path, *words: object) -> list[str]:
    began, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, *map(str, words)]
    process = subprocess.Popen(command, cwd=checkout, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return [f"{time.perf_counter() - began:.0f} s", f"{usage.ru_maxrss / 1e6:.1f} GB"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("baseline", type=Path, help="a checkout of an earlier release")
    arguments.add_argument("--minutes", type=int, default=10, help="of the camera")
    arguments.add_argument("--every", type=int, default=3, help="so many test videos, one is taken")
    flags, here = arguments.parse_args(), Path(__file__).parents[1]
    folder = need(flags.data / "everyday")
    ids = sorted(json.loads((folder / "test.json").read_bytes()))[:: flags.every]
    caption = ["-m", "densecap", "caption", *(folder / "videos" / f"{id}.mp4" for id in ids)]
    with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts at its parent's
        idle = apart.submit(camera, flags).result()
    propose = ["-m", "densecap", "propose", idle]
    runs = {
        "decoding the camera": (here, "-c", DECODE, idle),
        "propose, baseline": (flags.baseline, *propose),
        "propose": (here, *propose),
        "caption, baseline": (flags.baseline, *caption),
        "caption": (here, *caption),
        "caption --quality fast": (here, *caption, "--quality=fast"),
    }
    print_table(["Command", "Time", "Memory"], ([n, *measured(*run)] for n, run in runs.items()))


if __name__ == "__main__":
    main()
