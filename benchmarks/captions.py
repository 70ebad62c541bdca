"""The captioners against people's sentences: on known segments, and with `--whole` on videos.

Sentences are kept under --work, so a second run only scores them.
"""

import json
from argparse import Namespace
from collections.abc import Sequence

import densecap
from benchmarks.common import labelled, need, parser, print_table
from densecap.loading import Loader
from densecap.system.devices import choose_compute
from densecap.training.data import Clip, describe_clips

METRICS = ("METEOR", "CIDEr")
COLUMNS = ("Lead in Meaning", "Invented", "Distinct", "Vocabulary", "Commonest invented")


def cells(sentences: Sequence[str], clips: Sequence[Clip]) -> list[str]:
    report = densecap.score(
        labelled.by_number(sentences),
        labelled.references(clips),
        **{"protocol": "clips", "intervals": True, "controls": True, "meaning": True},
        errors=True,
    )
    errors, lead = report.errors, report.leads["shuffled"]["Meaning"].value
    shares = lead, errors["invented_share"], errors["distinct_share"]
    return [
        *labelled.with_intervals(report, METRICS),
        *(f"{100 * share:.1f}" for share in shares),
        str(errors["vocabulary"]),
        ", ".join(f"{word} {n}" for word, n in [*errors["invented"].items()][:5]),
    ]


def whole_videos(flags: Namespace) -> None:
    """`densecap caption` as it comes, beside the controls of `densecap score`."""
    folder, metrics = need(flags.data / "activitynet"), (*METRICS, "SODA_c", "Meaning", "F1")
    kept = {"features": flags.work / "activitynet", "output": flags.work / "whole.json"}
    found = densecap.caption(folder / "videos", **kept)
    report = densecap.score(
        found, folder / "videos.json", intervals=True, controls=True, meaning=True
    )
    rows = [["densecap", *labelled.with_intervals(report, metrics)]]
    rows += [
        [name, *(f"{100 * of[m]:.1f}" for m in metrics)] for name, of in report.controls.items()
    ]
    print_table([f"{sum(map(len, found.values()))} events", *metrics], rows)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("captioners", nargs="*", default=["default", "vlm-adapted"])
    arguments.add_argument("--half", default="held out", choices=["tuning", "held out"])
    arguments.add_argument("--only", default="", help="MSR-VTT or ActivityNet")
    arguments.add_argument("--whole", action="store_true")
    flags = arguments.parse_args()
    labelled.remember_frames(flags.work)
    if flags.whole:
        return whole_videos(flags)
    (folder := flags.work / "sentences").mkdir(parents=True, exist_ok=True)
    trainings = labelled.msrvtt_sentences, labelled.activitynet_sentences
    for (title, clips), training in zip(
        labelled.sets(flags, flags.half).items(), trainings, strict=True
    ):
        if not title.startswith(flags.only):
            continue
        blind = labelled.blind_sentence(training(flags))
        rows = [[f'blind: "{blind}"', *cells([blind] * len(clips), clips)]]
        for name in flags.captioners:
            if not (path := folder / f"{title}, {name}.json").exists():
                path.write_text(
                    json.dumps(describe_clips(Loader(choose_compute()).load(name), clips))
                )
            rows.append([name, *cells(json.loads(path.read_bytes()), clips)])
        print_table([f"{title}, {len(clips)}", *METRICS, *COLUMNS], rows)


if __name__ == "__main__":
    main()
