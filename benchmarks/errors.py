"""`score --errors` on faults planted in ActivityNet's `val_2`, which is scored against `val_1`."""

import random
import time
from dataclasses import replace

import densecap
from benchmarks.common import need, parser, print_table

OBJECTS, SHARE = ("giraffe", "trombone", "anvil", "submarine"), 0.3


def main() -> None:
    folder = need(parser(__doc__).parse_args().data / "activitynet")
    true, people, chance = (
        folder / "val_1.json",
        densecap.read(folder / "val_2.json"),
        random.Random(0),
    )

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
    main()
