"""Both papers' ablation tables, with small models on the MSR-VTT subset.

Models are kept under --work, so a second run only scores them.
"""

from argparse import Namespace
from pathlib import Path

import densecap
from benchmarks.common import labelled, parser, print_table
from densecap.captioners.wording import is_broken
from densecap.loading import TWO_STREAMS, Loader
from densecap.system.devices import choose_compute
from densecap.training.data import describe_clips

MODELS = {
    "lstm-t-frame": {"model": "lstm-t", "streams": ["frame"]},
    "lstm-t-flow": {"model": "lstm-t", "streams": ["flow"]},
    "lstm-lstm": {"model": "lstm-lstm", "streams": ["frame", "flow"]},
    "vit-lstm": {"model": "vit-lstm", "streams": ["frame", "flow"]},
}
# 677 clips are learnt by heart within a few epochs; soonest with attention.
QUICK = {"min_count": 3, "epochs": 5, "decay": 0.65}
SLOW = {"min_count": 3, "epochs": 8, "decay": 0.8}
REWARDED = {"min_count": 3, "epochs": 8}


def trained(flags: Namespace, name: str, reward: str | None = None) -> Path:
    path = flags.work / "models" / f"{name}{f'+{reward}' if reward else ''}.safetensors"
    if not (finished := Path(f"{path}.finished")).exists():
        if reward:
            recipe = {"reward": reward, "init": trained(flags, name), "settings": REWARDED}
        else:
            recipe = MODELS[name] | {"settings": QUICK if name in TWO_STREAMS else SLOW}
        densecap.train(
            *("captioner", flags.data / "msrvtt" / "videodatainfo.json", path),
            features=labelled.store_of(flags, "msrvtt"),
            vocabulary="vlm",
            resume=Path(f"{path}.state").exists(),
            **recipe,
        )
        finished.touch()
    return path


def systems(flags: Namespace, loader: Loader) -> dict:
    found = {}
    for reward in (None, "cider"):
        label = ", CIDEr reward" if reward else ""
        paths = {name: trained(flags, name, reward) for name in MODELS}
        streams = [paths[name] for name in TWO_STREAMS]
        found |= {name + label: loader.load(path) for name, path in paths.items()}
        found["lstm-t fused equally" + label] = loader.fused(streams, [1, 1])
        found["lstm-t fused" + label] = loader.fused(streams, list(TWO_STREAMS.values()))
    found["lstm-t-frame, METEOR reward"] = loader.load(trained(flags, "lstm-t-frame", "meteor"))
    return dict(sorted(found.items()))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--splits", nargs="+", default=["validate", "test"])
    flags, compute = arguments.parse_args(), choose_compute()
    captioners = systems(flags, Loader(compute))
    blind = labelled.blind_sentence(labelled.msrvtt_sentences(flags))
    for split in flags.splits:
        clips = labelled.msrvtt(flags, split)
        said = {name: describe_clips(one, clips) for name, one in captioners.items()}
        said[f'blind: "{blind}"'] = [blind] * len(clips)
        print_table(
            [split, *labelled.METRICS], ([n, *labelled.cells(s, clips)] for n, s in said.items())
        )
        orderings = [
            ("lstm-t-frame", "lstm-t-flow", "CIDEr"),
            ("lstm-t fused equally", "lstm-t-frame", "CIDEr"),
            ("lstm-t fused", "lstm-t-frame", "CIDEr"),
            ("vit-lstm", "lstm-lstm", "CIDEr"),
            *((f"{name}, CIDEr reward", name, "CIDEr") for name in MODELS),
            ("lstm-t-frame, METEOR reward", "lstm-t-frame", "METEOR"),
        ]
        print_table(
            ["This", "less this", "in", split],
            ([a, b, m, labelled.difference(said[a], said[b], clips, m)] for a, b, m in orderings),
        )
        print("Broken endings:", sum(is_broken(s) for texts in said.values() for s in texts), "\n")


if __name__ == "__main__":
    main()
