"""What an adapter of the VLM gains from 50, 200 and all of MSR-VTT's training clips.

Adapters are kept under --work. `python -m scripts.bundle_captioners` bundles the last.
"""

import random
import re
import resource
import time
from argparse import Namespace
from pathlib import Path

import densecap
from benchmarks import captions
from benchmarks.common import parser

# What is only heard cannot be learnt from frames, except as a habit of inventing it.
UNSEEN = re.compile(
    r"\b((talk|speak)\w* about|explain|describ|discuss|narrat|review|comment"
    r"|voice|tell|there (is|are))"
)
FEWEST_WORDS = 7


def labels(flags: Namespace, count: int | None) -> dict[str, list[str]]:
    """Of `count` training clips, the sentences that say at some length what is seen."""
    clips = captions.msrvtt(flags, "train")
    random.Random(0).shuffle(clips)
    chosen = {}
    for clip in clips[:count]:
        seen = [text for text in clip.sentences if not UNSEEN.search(text)] or clip.sentences
        chosen[clip.video.id] = [t for t in seen if len(t.split()) >= FEWEST_WORDS] or list(seen)
    return chosen


def trained(flags: Namespace, count: int | None = None) -> Path:
    path = flags.work / "models" / f"adapter-{count or 'all'}.safetensors"
    if not (finished := Path(f"{path}.finished")).exists():
        validation = captions.msrvtt(flags, "validate")[: count and count // 10]
        began = time.process_time()
        report = densecap.train(
            *("captioner", labels(flags, count), path),
            model="vlm",
            videos=flags.data / "msrvtt" / "videos",
            validation={clip.video.id: list(clip.sentences) for clip in validation},
            precision=flags.precision,
            resume=Path(f"{path}.state").exists(),
        )
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{time.process_time() - began:.0f} CPU seconds, {gigabytes:.1f} GB:", report.history)
        finished.touch()
    return path


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--clips", nargs="+", type=int, default=[50, 200, 0], help="0 is all")
    arguments.add_argument("--precision", default="auto")
    flags = arguments.parse_args()
    captions.remember_frames(flags.work)
    for count in flags.clips:
        trained(flags, count or None)
