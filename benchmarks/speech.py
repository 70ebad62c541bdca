"""Whisper's word errors and speed by size, and with `--hour` its memory on a long recording."""

import json
import re
import resource
import time
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import av
import numpy as np
from num2words import num2words

from benchmarks.common import need, parser, print_table
from densecap.system.devices import choose_compute
from densecap.text.whisper import RATE, Whisper, model_named
from densecap.video import VideoFile
from densecap.video.sound import Recording

SPELT = {"mr": "mister", "mrs": "missus", "dr": "doctor"}  # as LibriSpeech has them


def words(text: str) -> list[str]:
    text = re.sub(r"\d+", lambda number: f" {num2words(number[0])} ", text.lower())
    return [SPELT.get(word, word) for word in re.findall(r"[a-z]+(?:'[a-z]+)?", text)]


def errors(heard: Sequence[str], said: Sequence[str]) -> int:
    """Levenshtein's distance."""
    row = list(range(len(said) + 1))
    for number, word in enumerate(heard, 1):
        above, row = row, [number]
        for index, true in enumerate(said):
            row.append(min(above[index] + (word != true), above[index + 1] + 1, row[-1] + 1))
    return row[-1]


def joined(files: Iterable[Path], path: Path) -> Path:
    """With a second of silence after each."""
    with av.open(path, "w") as new:
        stream = new.add_stream("flac", RATE, layout="mono")
        for file in files:
            with av.open(file) as old:
                parts = [frame.to_ndarray() for frame in old.decode(audio=0)]
            samples = np.hstack([*parts, np.zeros((1, RATE), np.int16)])
            frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
            frame.sample_rate = RATE
            new.mux(stream.encode(frame))
        new.mux(stream.encode())
    return path


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sizes", nargs="+", default=["tiny", "base", "small"])
    arguments.add_argument("--precision", default="auto")
    arguments.add_argument("--hour", action="store_true")
    flags = arguments.parse_args()
    texts = json.loads(need(flags.data / "speech" / "transcripts.json").read_bytes())
    said = {flags.data / "speech" / name: words(text) for name, text in texts.items()}
    flags.work.mkdir(parents=True, exist_ok=True)
    whole = joined([*said] * (9 if flags.hour else 1), flags.work / "speech.flac")
    tasks = {"joined": {whole: [*chain(*said.values())] * (9 if flags.hour else 1)}}
    rows = []
    for size in flags.sizes:
        whisper = Whisper(model_named(size), choose_compute("cpu", flags.precision))
        for name, task in (tasks if flags.hour else {"each file": said} | tasks).items():
            began, recordings = time.perf_counter(), [Recording(VideoFile(p)) for p in task]
            heard = [
                " ".join(c[2] for cues, _ in whisper.transcribe(r) for c in cues)
                for r in recordings
            ]
            speed = sum(r.duration for r in recordings) / (time.perf_counter() - began)
            share = sum(map(errors, map(words, heard), task.values())) / sum(
                map(len, task.values())
            )
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            rows.append([size, name, f"{100 * share:.1f}", f"{speed:.1f}", f"{peak:.2f}"])
    print_table(["Size", "Input", "Word errors, %", "Times real time", "Peak so far, GB"], rows)


if __name__ == "__main__":
    main()
