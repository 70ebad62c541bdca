"""How many of the labelled words on everyday slides and screens are read, and how fast."""

import json
import re
import time

from benchmarks.common import need, parser, print_table
from densecap import Segment
from densecap.features import VideoLibrary


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def main() -> None:
    folder = need(parser(__doc__).parse_args().data / "everyday")
    library, rows = VideoLibrary(folder / "videos"), []
    for split in "validate", "test":
        for id, labels in json.loads((folder / f"{split}.json").read_bytes()).items():
            if id.startswith(("slides", "screen")):
                video, began = library.video(id), time.process_time()
                screen, seconds = video.screen, time.process_time() - began
                pairs = [
                    (words(screen.during(Segment(*span))), words(text))
                    for span, text in zip(labels["timestamps"], labels["text"], strict=True)
                ]
                found, total = sum(len(a & b) for a, b in pairs), sum(len(b) for _, b in pairs)
                rows.append([id, split, found, total, f"{seconds:.1f}", f"{video.duration:.0f}"])
    print_table(["Video", "Split", "Words read", "Of", "CPU seconds", "Length"], rows)


if __name__ == "__main__":
    main()
