"""The built-in captioners, the default, and a tuned fusion, on known segments of held-out data."""

import densecap
from benchmarks import captions
from benchmarks.common import parser, print_table
from densecap.captioners.loading import Loader
from densecap.system.devices import choose_compute
from densecap.training.evaluation import describe_clips

MEMBERS = ["vlm", "lstm-t-frame", "vit-lstm"]
METRICS = ("METEOR", "CIDEr")


def main() -> None:
    flags, compute = parser(__doc__).parse_args(), choose_compute()
    captions.remember_frames(flags.work)
    tuned = flags.work / "models" / "tuned.safetensors"
    if not tuned.exists():
        folder = flags.data / "msrvtt"
        sources = {"videos": folder / "videos", "features": captions.store_of(flags, "msrvtt")}
        print(densecap.fuse(folder / "videodatainfo.json", MEMBERS, tuned, **sources), "\n")
    loader = Loader(compute)
    systems = {name: loader.load(name) for name in ["lstm-t-flow", "lstm-t", *MEMBERS]}
    systems |= {"default": loader.chosen(), "tuned": loader.load(tuned)}

    sets = {
        "MSR-VTT test": (
            captions.msrvtt(flags, "test"),
            captions.msrvtt_sentences(flags),
        ),
        "ActivityNet held out": (
            captions.activitynet(flags, "held out"),
            captions.activitynet_sentences(flags),
        ),
    }
    for title, (clips, training) in sets.items():
        said = {name: describe_clips(one, clips) for name, one in systems.items()}
        blind = captions.blind_sentence(training)
        said[f'blind: "{blind}"'] = [blind] * len(clips)
        rows = ([name, *captions.cells(texts, clips, METRICS)] for name, texts in said.items())
        print_table([f"{title}, {len(clips)} clips", *METRICS], rows)
        pairs = [("default", "vlm"), *(("tuned", member) for member in MEMBERS)]
        print_table(
            ["Difference", *METRICS],
            (
                [
                    f"{a} less {b}",
                    *(captions.difference(said[a], said[b], clips, m) for m in METRICS),
                ]
                for a, b in pairs
            ),
        )


if __name__ == "__main__":
    main()
