"""Whole commands on an idle machine, beside a busy process, and two at once."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import densecap
from benchmarks.common import need, parser, print_table
from benchmarks.footage import footage
from scripts.demo import bikes


def seconds(words: list[object], copies: int = 1) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began, command = time.perf_counter(), [sys.executable, "-m", "densecap", *map(str, words)]
        runs = [
            subprocess.Popen([*command, "-o", Path(folder, f"{n}.json")], stderr=subprocess.DEVNULL)
            for n in range(copies)
        ]
        if {run.wait() for run in runs} != {0}:
            raise SystemExit(f"Failed: {' '.join(command)}")
        return time.perf_counter() - began


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("verbs", nargs="*", default=["caption", "extract", "train"])
    flags = arguments.parse_args()
    labels, store = need(flags.data / "activitynet" / "videos.json"), flags.work / "activitynet"
    commands = {
        "caption": ["caption", bikes(), "--granularity", "shots"],
        "extract": ["extract", footage(flags.work, 360, 120)],
        "train": ["train", "captioner", labels, "--features", store, "--stream", "frame"],
    }
    commands["train"] += ["--epochs", 10, "--set", "patience=10"]
    if "train" in flags.verbs:
        densecap.extract(need(labels.parent / "videos"), store, streams=["frame"])
    rows = []
    for verb in flags.verbs:
        idle, pair = seconds(commands[verb]), seconds(commands[verb], 2)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
            try:
                busy = seconds(commands[verb])
            finally:
                other.kill()
        rows.append([f"`{verb}`", f"{idle:.0f} s", f"{busy / idle:.2f}x", f"{pair / idle:.2f}x"])
    print_table(["Command", "Idle", "Beside a busy process", "Two at once"], rows)


if __name__ == "__main__":
    main()
