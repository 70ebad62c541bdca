"""`densecap caption` as it comes, on the real videos, beside the controls of `densecap score`."""

import densecap
from benchmarks import captions
from benchmarks.common import need, parser, print_table

METRICS = ("METEOR", "CIDEr", "SODA_c", "Meaning", "F1")

if __name__ == "__main__":
    flags = parser(__doc__).parse_args()
    folder = need(flags.data / "activitynet")
    captions.remember_frames(flags.work)
    densecap.extract(
        folder / "videos", store := flags.work / "activitynet", streams=["frame", "change"]
    )
    found = densecap.caption(folder / "videos", features=store, output=flags.work / "whole.json")
    report = densecap.score(
        found, folder / "videos.json", intervals=True, controls=True, meaning=True
    )
    rows = [["densecap", *captions.with_intervals(report, METRICS)]]
    for name, scores in report.controls.items():
        leads = map(report.leads[name].get, METRICS)
        rows += [
            [name, *(f"{100 * scores[metric]:.1f}" for metric in METRICS)],
            [
                "lead",
                *(
                    f"{100 * x.value:+.1f} ({100 * x.low:+.1f} to {100 * x.high:+.1f})"
                    for x in leads
                ),
            ],
        ]
    print_table([f"{sum(map(len, found.values()))} events", *METRICS], rows)
