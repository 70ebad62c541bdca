"""A folder of numbered pictures as a video."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import av
import numpy as np

from densecap.errors import InputError
from densecap.video.container import check_length, open_video
from densecap.video.decoding import ROUNDING_SECONDS
from densecap.video.frame import Frame, Orientation

_PICTURE = re.compile(r"(?!\.)(.*)\.(?:jpe?g|png|bmp|tiff?|webp)", re.IGNORECASE | re.DOTALL)
_LAST_NUMBER = re.compile(r"(.*?)([0-9]+)([^0-9]*)", re.DOTALL)


def series(names: Iterable[str]) -> list[list[str]]:
    """The runs of pictures whose names differ only in their last number, each in its order."""
    runs = defaultdict(list)
    for name in names:
        if (picture := _PICTURE.fullmatch(name)) and (parts := _LAST_NUMBER.fullmatch(picture[1])):
            runs[parts[1], parts[3]].append((int(parts[2]), name))
    found = [[name for _, name in sorted(run)] for _, run in sorted(runs.items())]
    return [run for run in found if len(run) > 1] or found


class Stills:
    def __init__(self, folder: Path, fps: float) -> None:
        runs = series(path.name for path in folder.iterdir())
        if len(runs) != 1:
            raise InputError(
                f"{folder} holds {len(runs)} series of numbered pictures "
                f"({', '.join(run[0] for run in runs[:3])}). Give each video a folder of its own."
            )
        self._folder, self._fps, self._names = folder, fps, runs[0]
        self.duration = len(self._names) / fps
        check_length(folder, self.duration, len(self._names))
        self.frame_times = np.arange(len(self._names)) / fps

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(float(self._fps)).encode())
        for name in self._names:
            status = (self._folder / name).stat()
            digest.update(os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}"))
        return digest.hexdigest()[:32]

    def frames_at(self, times: np.ndarray) -> Iterator[Frame]:
        numbers = ((times + ROUNDING_SECONDS) * self._fps).clip(0, len(self._names) - 1)
        for number, repeats in groupby(numbers.astype(int).tolist()):
            frame = self._frame(number)
            yield from (frame for _ in repeats)

    def _frame(self, number: int) -> Frame:
        path = self._folder / self._names[number]
        with open_video(path) as (container, stream), suppress(av.FFmpegError):
            for picture in container.decode(stream):
                return Frame(path, number / self._fps, picture, 1.0, Orientation.of(picture))
        raise InputError(f"The picture {path} is damaged. Replace or remove it.")
