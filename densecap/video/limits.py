"""The largest inputs that are read. Each lies well above real use."""

from pathlib import Path

from densecap.errors import InputError

MAX_HOURS = 25
MAX_FRAMES = MAX_HOURS * 3600 * 240
MAX_PIXELS = 100_000_000
MAX_ASPECT = 50
MAX_FILE_BYTES = 4 * 10**12
MAX_FOLDER_DEPTH = 50


def check_picture(path: Path, width: float, height: float) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_ASPECT * min(width, height):
        raise InputError(
            f"{path} has pictures of {width:.0f}x{height:.0f}; the limit is {MAX_PIXELS:,} pixels "
            f"and sides of {MAX_ASPECT} to 1. Scale it down."
        )


def check_length(path: Path, seconds: float, frames: int = 0) -> None:
    if seconds > MAX_HOURS * 3600 or frames > MAX_FRAMES:
        raise InputError(
            f"{path} is longer than the limit of {MAX_HOURS} hours or {MAX_FRAMES:,} frames. "
            "Cut it into parts."
        )


def check_stated_length(id: str, seconds: float) -> float:
    """For a duration that annotations or a store give, with no file to check it by."""
    if seconds > MAX_HOURS * 3600:
        raise InputError(
            f"{id} is said to last {seconds:g} s, over the limit of {MAX_HOURS} hours. Give its "
            "duration in seconds."
        )
    return seconds
