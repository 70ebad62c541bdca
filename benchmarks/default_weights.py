"""The trials, on tuning data only, that the built-in fusions' weights were chosen from."""

from benchmarks import captions
from benchmarks.common import parser, print_table
from densecap.captioners.loading import DEFAULT_MEMBERS, TWO_STREAMS, Loader
from densecap.system.devices import choose_compute
from densecap.training.evaluation import caption_scores, describe_clips

FRAME_SHARES = (1, 0.9, 0.8, 0.7, 0.5, 0)
VLM_SHARES_AND_GATES = ((1, 0), (0.7, 0), (0.6, 0.15), (0.5, 0.1), (0.5, 0.2), (0.5, 0.3))
METRICS = ("METEOR", "CIDEr")


def main() -> None:
    flags, compute = parser(__doc__).parse_args(), choose_compute()
    captions.remember_frames(flags.work)
    loader = Loader(compute)
    familiar, unfamiliar = captions.msrvtt(flags, "validate"), captions.activitynet(flags, "tuning")

    def cells(captioner, *sets) -> list[str]:
        scores = [caption_scores(describe_clips(captioner, c), c) for c in sets]
        return [f"{100 * of_set[metric]:.1f}" for of_set in scores for metric in METRICS]

    print_table(
        ["Frame stream's weight", *METRICS],
        (
            [share, *cells(loader.fused(list(TWO_STREAMS), [share, 1 - share]), familiar)]
            for share in FRAME_SHARES
        ),
    )
    rows = []
    for share, gate in VLM_SHARES_AND_GATES:
        weights = [share, *((1 - share) * weight for weight in TWO_STREAMS.values())]
        fused = loader.fused(list(DEFAULT_MEMBERS), weights, gate)
        rows.append([share, gate, *cells(fused, familiar, unfamiliar)])
    titles = [f"{name} {metric}" for name in ("MSR-VTT", "ActivityNet") for metric in METRICS]
    print_table(["VLM's weight", "Gate", *titles], rows)


if __name__ == "__main__":
    main()
