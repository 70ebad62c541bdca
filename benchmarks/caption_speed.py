"""`densecap caption` on full-rate video against ordinary code, and where its time goes.

The ratio is of equal work: the captioner's VLM alone, with the same events, frames, weights and
beam, in float32 and after a warm-up. The whole product is then timed by itself.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import densecap
from benchmarks.common import best_seconds, need, parser, print_table
from benchmarks.common.footage import sample
from benchmarks.common.plain_captioner import PlainCaptioner
from densecap import Segment
from densecap.captioners.checking import Checked
from densecap.captioners.decoder import Decoder
from densecap.captioners.vlm import View
from densecap.features import Video
from densecap.loading import Loader
from densecap.models.packing import packed
from densecap.run import Stages
from densecap.system.devices import choose_compute

FULL_RATE = ("v_GGSY1Qvo990", "v_ZNVhz7ctTq0")
MOMENT = [Segment(0, 0.01)]  # for warming up: its frame is not needed again
STAGES = {
    "decoding and the backbones": (Video, "prepare"),
    "proposing": (Stages, "_segments"),
    "the VLM's vision tower": (View, "see"),
    "SigLIP on the frames": (Checked, "look"),
    "SigLIP on the sentences": (Checked, "cosines"),
    "the prompt and the beam search": (Decoder, "candidates"),
}


def against_ordinary_code(name: str, events: Mapping[Path, Sequence[Segment]]) -> None:
    captioner = Loader(choose_compute("cpu", "float32")).load(name)
    decoder = getattr(captioner, "decoder", captioner)
    vlm = next(one for one in getattr(decoder, "members", [decoder]) if isinstance(one, View))
    plain, pipeline = (
        PlainCaptioner(vlm),
        densecap.Pipeline(captioners=vlm, device="cpu", precision="float32"),
    )

    def ours(videos: Mapping[Path, Sequence[Segment]]) -> list[str]:
        found = pipeline.caption(list(videos), segments={v.stem: s for v, s in videos.items()})
        return [event.sentence for of_video in found.values() for event in of_video]

    runs = {}
    for title, caption in {"ordinary code": plain.caption, "densecap": ours}.items():
        caption({next(iter(events)): MOMENT})
        began = time.perf_counter()
        sentences = caption(events)
        runs[title] = time.perf_counter() - began, len(" ".join(sentences).split())
    share_of_peak(vlm)
    count = sum(map(len, events.values()))
    print(f"{count} given events, {plain.frames} frames of {plain.side} pixels each\n")
    print_table(
        ["In float32", "Time", "For each event", "Words written", "Ratio"],
        (
            [
                title,
                f"{t:.1f} s",
                f"{t / count:.2f} s",
                words,
                f"{runs['ordinary code'][0] / t:.1f}x",
            ]
            for title, (t, words) in runs.items()
        ),
    )


def share_of_peak(vlm: View) -> None:
    """Of the vision tower, against one large matrix product."""
    config, chance = vlm.network.config.vision_config, np.random.default_rng(0)
    patches, matrix = (vlm.side // config.patch_size) ** 2, torch.rand(2048, 2048)
    widths = 2 * config.hidden_size + config.intermediate_size + patches
    work = 4 * config.num_hidden_layers * patches * config.hidden_size * widths
    with torch.inference_mode():
        looking, multiplying = best_seconds(
            lambda: vlm.network.look(chance.integers(0, 255, (vlm.side, vlm.side, 3), np.uint8)),
            partial(packed(torch.nn.Linear(2048, 2048)), matrix),
        )
    reached, peak = work / looking / 1e9, 2 * 2048**3 / multiplying / 1e9
    print(f"Vision tower: {reached:.0f} GFLOPS, {reached / peak:.0%} of the peak, {peak:.0f}\n")


def seconds_by_stage(videos: Sequence[Path], **options: str) -> Counter:
    """Of finding the events and captioning them, once the models are loaded."""
    pipeline, seconds = densecap.Pipeline(device="cpu", **options), Counter()
    pipeline.caption(videos[0], segments=MOMENT)
    pipeline.propose(videos[0])

    def timing(stage: str, call: Callable) -> Callable:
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
    flags = parser(__doc__)
    flags.add_argument("--captioner", default="default", help="one that has a VLM")
    flags.add_argument("--precision", default="auto", help="of the whole product's run")
    flags.add_argument("--events", type=int, default=2, help="of each video, for the ratio")
    flags.add_argument("videos", nargs="*", type=Path)
    given = flags.parse_args()
    folder = given.data / "activitynet" / "videos"
    videos = given.videos or [sample("bikes"), *(need(folder / f"{id}.mp4") for id in FULL_RATE)]
    proposed = densecap.propose(videos)
    length, count = sum(proposed.durations.values()), sum(map(len, proposed.values()))
    print(f"{len(videos)} videos, {length:.0f} s, {torch.get_num_threads()} threads")
    against_ordinary_code(given.captioner, {v: proposed[v.stem][: given.events] for v in videos})

    stages = {
        name: seconds_by_stage(videos, captioners=name, precision=given.precision)
        for name in (given.captioner, "lstm-t-frame")
    }
    totals = {name: seconds.total() for name, seconds in stages.items()}
    print(f"Finding and captioning {count} events, at the precision {given.precision}\n")
    print_table(
        ["Captioner", "Time", "For each event", "Seconds of video a second"],
        ([n, f"{t:.1f} s", f"{t / count:.2f} s", f"{length / t:.1f}"] for n, t in totals.items()),
    )
    shares = stages[given.captioner].most_common()
    print_table(["Stage", "Share"], ([n, f"{t / totals[given.captioner]:.0%}"] for n, t in shares))


if __name__ == "__main__":
    main()
