"""The trials, on tuning data only, that the weights of `lstm-t` were chosen from."""

from benchmarks import captions
from benchmarks.common import parser, print_table
from densecap.captioners.loading import TWO_STREAMS, Loader
from densecap.system.devices import choose_compute
from densecap.training.evaluation import caption_scores, describe_clips

FRAME_SHARES = (1, 0.9, 0.8, 0.7, 0.5, 0)
METRICS = ("METEOR", "CIDEr")


def main() -> None:
    flags, compute = parser(__doc__).parse_args(), choose_compute()
    captions.store_of(flags, "msrvtt")
    loader, familiar = Loader(compute), captions.msrvtt(flags, "validate")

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


if __name__ == "__main__":
    main()
