"""`score --errors` on faults planted in ActivityNet's `val_2`, which is scored against `val_1`."""

import json
import random
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import densecap
from benchmarks.common import need, parser, print_table
from benchmarks.truth import VERDICTS
from densecap.scoring.errors import invented_in

OBJECTS, SHARE = ("giraffe", "trombone", "anvil", "submarine"), 0.3


def against_verdicts(folder: Path) -> None:
    """Whether a sentence has an invented word, by what the judge of `benchmarks.truth` found."""
    labels = {}
    for split in "validate", "test":
        labels |= json.loads((folder / f"{split}.json").read_bytes())
    marks = defaultdict(list)
    for key, verdicts in json.loads(VERDICTS.read_bytes()).items():
        video = labels[key.split("/")[0]]
        for references in ["sentences"], ["sentences", "accounts"]:
            found = invented_in(verdicts, [text for name in references for text in video[name]])
            for words, verdict in zip(found, verdicts.values(), strict=True):
                marks[" and ".join(references), verdict == "false"].append(bool(words))
    rows = ([*kind, len(some), f"{100 * np.mean(some):.0f}"] for kind, some in marks.items())
    print_table(["References", "Judged false", "Sentences", "Invented, %"], rows)


def planted_faults(folder: Path) -> None:
    true = folder / "val_1.json"
    people = densecap.read(folder / "val_2.json")
    chance = random.Random(0)

    def invented(e):
        return [replace(e, sentence=f"{e.sentence} A {chance.choice(OBJECTS)}.")]

    def shifted(e):
        by = (e.end - e.start) * 0.4
        return [replace(e, start=e.start + by, end=e.end + by)]

    faults = {"none": lambda e: [e], "invented": invented, "shifted": shifted}
    faults |= {"dropped": lambda e: [], "duplicated": lambda e: [e, e]}
    rows = []
    for name, plant in faults.items():
        planted = {
            id: [one for e in events for one in (plant(e) if chance.random() < SHARE else [e])]
            for id, events in people.items()
        }
        began, errors = time.process_time(), densecap.score(planted, true, errors=True).errors
        gains = [f"{100 * of['SODA_c']:+.2f}" for of in errors["gains"].values()]
        words, share = ", ".join([*errors["invented"]][:4]), f"{100 * errors['invented_share']:.1f}"
        rows.append([name, share, words, *gains, f"{time.process_time() - began:.0f} s"])
    print_table(["Fault", "Invented, %", "Commonest", *errors["gains"], "CPU time"], rows)


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    against_verdicts(need(data / "everyday"))
    planted_faults(need(data / "activitynet"))
