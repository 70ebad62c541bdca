"""How often each metric prefers a clip's held-out human caption to another clip's, on MSR-VTT.

Each round holds out one caption of every clip. It is scored against the clip's other captions,
and so is the caption held out of another clip. A tie counts a half, so chance is 50%.
"""

import numpy as np

from benchmarks.common import need, parser, print_table
from densecap.formats import read_annotations
from densecap.options import MEANING_MODEL
from densecap.scoring.engines.native import NativeEngine
from densecap.scoring.lineup import line_up
from densecap.scoring.metrics.meaning import Meaning
from densecap.scoring.protocols.whole_videos import tally_clips

ROUNDS = 20
REFERENCES = (1, 19)  # as ActivityNet Captions has for an event, and all that a clip has left
SHOWN = ("Bleu_1", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "Meaning")


def wins(clips: dict[str, list[str]], references: int, meaning: Meaning) -> dict[str, np.ndarray]:
    """For each metric, each clip's share of the rounds that its own caption wins."""
    random, engine, rounds = np.random.default_rng(0), NativeEngine(), []

    def scores(captions: list[str], truth: dict[str, list[str]]) -> dict[str, np.ndarray]:
        predictions = read_annotations(dict(zip(clips, captions, strict=True)))
        tally = tally_clips(line_up(predictions, [read_annotations(truth)]), engine, meaning)
        return tally.scores(tally.rows)

    for _ in range(ROUNDS):
        # A clip's captions repeat, and a copy of the held-out one would give the answer away.
        drawn = [random.permutation(list(dict.fromkeys(c))).tolist() for c in clips.values()]
        truth = {id: texts[1 : 1 + references] for id, texts in zip(clips, drawn, strict=True)}
        held_out, shift = [texts[0] for texts in drawn], random.integers(1, len(clips))
        own, other = scores(held_out, truth), scores(held_out[shift:] + held_out[:shift], truth)
        rounds.append({name: (1 + np.sign(own[name] - other[name])) / 2 for name in SHOWN})
    return {name: np.mean([found[name] for found in rounds], axis=0) for name in SHOWN}


def with_interval(shares: np.ndarray) -> str:
    """The mean in percent, and its 95% bootstrap interval over the clips."""
    samples = np.random.default_rng(0).choice(shares, (2000, len(shares))).mean(axis=1)
    low, high = 100 * np.percentile(samples, (2.5, 97.5))
    return f"{100 * shares.mean():.1f} ({low:.1f} to {high:.1f})"


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--split", default="test")
    flags.add_argument("--model", default=MEANING_MODEL)
    given = flags.parse_args()
    file = read_annotations(need(given.data / "msrvtt" / "videodatainfo.json"))
    clips = {id: list(video.descriptions) for id, video in file.select(given.split).videos.items()}
    meaning = Meaning(given.model)
    columns = [wins(clips, count, meaning) for count in REFERENCES]
    rows = [[name, *(with_interval(found[name]) for found in columns)] for name in SHOWN]
    for name in ("METEOR", "CIDEr"):
        leads = (with_interval(found["Meaning"] - found[name]) for found in columns)
        rows.append([f"Meaning less {name}", *leads])
    print(f"{len(clips)} clips, {ROUNDS} rounds\n")
    print_table(["Metric", *(f"References: up to {count}" for count in REFERENCES)], rows)


if __name__ == "__main__":
    main()
