"""The captioners on known segments: trials on the tuning data, and scores on the held-out data.

Sentences are kept under --work, so a second run only scores them.
"""

import json
from argparse import Namespace
from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import mannwhitneyu

import densecap
from benchmarks import adapter, captions
from benchmarks.common import parser, print_table
from densecap.captioners.judging import Judged
from densecap.captioners.loading import Loader
from densecap.captioners.options import CaptionerOptions
from densecap.captioners.vlm.adapting import AdapterSettings
from densecap.captioners.vlm.captioner import DEFAULT_PROMPT
from densecap.system.devices import choose_compute
from densecap.training.data import Clip
from densecap.training.evaluation import describe_clips

METRICS = ("METEOR", "CIDEr")


def systems(flags: Namespace) -> dict[str, Callable]:
    compute = choose_compute(precision=flags.precision)

    def chosen(*names: object, **options: object):
        return Loader(compute, CaptionerOptions(names, **options)).chosen()

    def adapted(frames: int, size: int = 384, prompt: str | None = None):
        """With a prompt, the adapter is left out."""
        vlm = chosen("vlm-adapted")
        settings = {"prompt": prompt or vlm.settings.prompt, "frames": frames, "size": size}
        vlm = Loader(compute).vlm(vlm.name, None if prompt else vlm.adapter, **settings)
        vlm.beam_size = 4
        return vlm

    def fused():
        folder, path = flags.data / "msrvtt", flags.work / "models" / "fused.safetensors"
        if not path.exists():
            labels, members = folder / "videodatainfo.json", ["vlm-adapted", "lstm-t-frame"]
            print(densecap.fuse(labels, members, path, videos=folder / "videos"))
        return chosen(path)

    return {
        "image prompt": lambda: adapted(3, prompt=DEFAULT_PROMPT),
        "video prompt": lambda: adapted(3, prompt=AdapterSettings.prompt),
        **{f"{n} frames": lambda n=n: adapted(n) for n in (1, 2, 3)},
        "4 small frames": lambda: adapted(4, 320),
        **{name: lambda name=name: chosen(quality=name) for name in ("fast", "default", "best")},
        **{name: lambda name=name: chosen(name) for name in ("vlm", "vlm-adapted", "lstm-t-frame")},
        **{
            f"{n} clips": lambda n=n: chosen(adapter.trained(flags, n), frames=2) for n in (50, 200)
        },
        "fused": fused,
    }


def cells(sentences: Sequence[str], clips: Sequence[Clip]) -> list[str]:
    report = densecap.score(
        captions.by_number(sentences),
        captions.references(clips),
        **{"protocol": "clips", "intervals": True, "controls": True, "meaning": True},
    )
    lead = report.leads["shuffled"]["Meaning"].value
    return [*captions.with_intervals(report, METRICS), f"{100 * lead:.1f}"]


def area_under_curve(judged: Judged, sentences: Sequence[str], clips: Sequence[Clip]) -> float:
    """How often the score puts an event's own sentence above that of another video's event."""
    looks = np.array(
        [judged.look(judged.decoder.frames(c.video, c.segment)).mean(0) for c in clips]
    )
    cosines, ids = judged.texts.embed(sentences) @ looks.T, np.array([c.video.id for c in clips])
    own, others = np.diag(cosines), cosines[ids[:, None] != ids]
    return mannwhitneyu(own, others).statistic / len(own) / len(others)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("systems", nargs="*", default=["fast", "default", "best"])
    arguments.add_argument("--half", default="held out", choices=["tuning", "held out"])
    arguments.add_argument("--only", default="", help="MSR-VTT or ActivityNet")
    arguments.add_argument("--precision", default="auto")
    flags = arguments.parse_args()
    captions.remember_frames(flags.work)
    (folder := flags.work / "sentences").mkdir(parents=True, exist_ok=True)
    trainings = captions.msrvtt_sentences, captions.activitynet_sentences
    for (title, clips), training in zip(
        captions.sets(flags, flags.half).items(), trainings, strict=True
    ):
        if not title.startswith(flags.only):
            continue
        blind = captions.blind_sentence(training(flags))
        rows = [[f'blind: "{blind}"', *cells([blind] * len(clips), clips), ""]]
        for name in flags.systems:
            path, area = folder / f"{title}, {name}, {flags.precision}.json", ""
            if not path.exists():
                said = describe_clips(captioner := systems(flags)[name](), clips)
                if name == "default":
                    area = f"{area_under_curve(captioner, said, clips):.3f}"
                path.write_text(json.dumps([said, area]))
            said, area = json.loads(path.read_bytes())
            rows.append([name, *cells(said, clips), area])
        print_table([f"{title}, {len(clips)}", *METRICS, "Lead in Meaning", "AUC"], rows)


if __name__ == "__main__":
    main()
