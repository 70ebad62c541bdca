"""Make the bundled captioners: `python -m scripts.bundle_captioners [NAME...]`."""

import re
from argparse import Namespace
from pathlib import Path

import densecap
from benchmarks import ablation
from benchmarks.common import labelled, parser
from densecap.loading import LARGER_VLM
from densecap.models.files import BUNDLED, read_model

LABELS = Path(__file__).parent / "labels"
NAMES = ["default", "vlm-adapted", "lstm-t-frame", "lstm-t-flow", "vit-lstm"]
# What is only heard cannot be learnt from frames, except as a habit of inventing it.
UNSEEN = re.compile(
    r"\b((talk|speak)\w* about|explain|describ|discuss|narrat|review|comment"
    r"|voice|tell|there (is|are))"
)
FEWEST_WORDS = 7


def taught_by_corrections(flags: Namespace) -> Path:
    """First the style, from plain sentences; then corrections of what that first model said."""
    start, rounds = f"vlm:{LARGER_VLM}", {"described": (4e-4, 80), "corrected": (2e-4, 120)}
    for name, (rate, halving) in rounds.items():
        path = flags.work / "models" / f"{name}.safetensors"
        settings = {"prompt": "What happens?", "size": 320, "frames": 3, "epochs": 1}
        settings["like_default"] = True
        densecap.train(
            *("captioner", LABELS / f"{name}.jsonl", path),
            init=start,
            videos=flags.data / "msrvtt" / "videos",
            # Its own first clips: CIDEr on others would not notice truth, and keep the start.
            validation=dict(list(densecap.read(LABELS / f"{name}.jsonl").items())[:12]),
            settings=settings | {"learning_rate": rate, "halving_steps": halving},
            resume=Path(f"{path}.state").exists(),
        )
        start = path
    return path


def adapted_to_msrvtt(flags: Namespace) -> Path:
    """From the training sentences that say at some length what is seen."""
    path, chosen = flags.work / "models" / "vlm-adapted.safetensors", {}
    for clip in labelled.msrvtt(flags, "train"):
        seen = [text for text in clip.sentences if not UNSEEN.search(text)] or clip.sentences
        chosen[clip.video.id] = [t for t in seen if len(t.split()) >= FEWEST_WORDS] or list(seen)
    densecap.train(
        *("captioner", chosen, path),
        init="vlm",
        videos=flags.data / "msrvtt" / "videos",
        validation={c.video.id: list(c.sentences) for c in labelled.msrvtt(flags, "validate")},
        resume=Path(f"{path}.state").exists(),
    )
    return path


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", default=NAMES)
    flags = arguments.parse_args()
    for name in flags.names:
        adapters = {"default": taught_by_corrections, "vlm-adapted": adapted_to_msrvtt}
        path = adapters[name](flags) if name in adapters else ablation.trained(flags, name, "cider")
        read_model(path).halved().write(BUNDLED / f"{name}.safetensors")
