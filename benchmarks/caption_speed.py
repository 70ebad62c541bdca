"""`densecap caption` on full-rate video against ordinary code, and where its time goes."""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from unittest import mock

import densecap
from benchmarks.common import best_seconds, need, parser, print_table
from densecap.captioners.describe import Describer
from densecap.captioners.tokenizers import DEFAULT_VLM
from densecap.captioners.vlm import DEFAULT_PROMPT, Vlm, moments_of
from densecap.features import Video
from densecap.features.backbones import DEFAULT_BACKBONE
from densecap.formats import read_annotations
from densecap.models import hub
from densecap.pipeline.stages import Proposing
from scripts.demo import bikes

FULL_RATE = ("v_GGSY1Qvo990", "v_ZNVhz7ctTq0")
SETTINGS = {
    "default": {},
    "--precision float32": {"precision": "float32"},
    "--precision int8": {"precision": "int8"},
    "--captioner lstm-t-frame": {"captioners": "lstm-t-frame"},
}
STAGES = {
    "decoding, flow and the backbone": (Video, "prepare"),
    "proposing": (Proposing, "segments"),
    "the VLM's frames and vision tower": (Vlm, "observe"),
    "beam search, with all members": (Describer, "__call__"),
}


def python(*arguments) -> str:
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def baseline_job(videos, events_path) -> dict:
    found = read_annotations(events_path).videos
    return {
        "backbone": DEFAULT_BACKBONE,
        "vlm": str(hub.fetch(DEFAULT_VLM)),
        "prompt": DEFAULT_PROMPT,
        "generate": {
            "num_beams": Vlm.beam_size,
            "max_new_tokens": Vlm.max_tokens,
            "length_penalty": 0,
        },
        "videos": {
            str(v): [sorted(set(moments_of(e))) for e in found[v.stem].events] for v in videos
        },
    }


def loaded_run(videos, **options) -> Counter:
    """Seconds by stage, once the models are loaded."""
    pipeline, seconds = densecap.Pipeline(**options), Counter()
    pipeline.caption(videos[0], segments=[densecap.Segment(0, 0)])  # a frame not needed again
    pipeline.propose(videos[0])

    def timing(stage, call):
        def timed(*arguments):
            began, inner = time.perf_counter(), seconds.total()
            result = call(*arguments)
            seconds[stage] += time.perf_counter() - began - (seconds.total() - inner)
            return result

        return timed

    with ExitStack() as patches:
        for stage, (owner, name) in STAGES.items():
            patches.enter_context(
                mock.patch.object(owner, name, timing(stage, getattr(owner, name)))
            )
        timing("the rest", pipeline.caption)(videos)
    return seconds


def main() -> None:
    flags = parser(__doc__).parse_args()
    folder = need(flags.data / "activitynet" / "videos")
    videos = [bikes(), *(next(folder.glob(f"{id}.*")) for id in FULL_RATE)]
    events, job = flags.work / "speed-events.json", flags.work / "speed-job.json"
    proposed = densecap.propose(videos, output=events)
    job.write_text(json.dumps(baseline_job(videos, events)))
    length, count = sum(proposed.durations.values()), sum(map(len, proposed.values()))
    print(f"{len(videos)} videos, {length:.0f} s, {count} events\n")

    plain_loaded = []
    plain, ours = best_seconds(
        lambda: plain_loaded.append(float(python("benchmarks.caption_plainly", job))),
        lambda: python("densecap", "caption", *videos),
        rounds=2,
    )
    print(f"Whole processes: {plain:.1f} s against {ours:.1f} s, {plain / ours:.1f}x\n")
    stages = {name: loaded_run(videos, **options) for name, options in SETTINGS.items()}
    totals = {"ordinary code": min(plain_loaded)} | {n: s.total() for n, s in stages.items()}
    print_table(
        ["Once loaded", "Time", "Per event", "Video per second", "Ratio"],
        (
            [
                n,
                f"{t:.1f} s",
                f"{t / count:.2f} s",
                f"{length / t:.1f} s",
                f"{min(plain_loaded) / t:.1f}x",
            ]
            for n, t in totals.items()
        ),
    )
    shares = stages["default"].most_common()
    print_table(["Stage", "Share"], ([n, f"{t / totals['default']:.0%}"] for n, t in shares))


if __name__ == "__main__":
    main()
