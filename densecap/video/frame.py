"""A decoded frame, which becomes an upright picture only if someone asks for it."""

from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from densecap.errors import InputError
from densecap.video import colours, limits

Size = tuple[int, int] | int | None


@dataclass(frozen=True)
class Orientation:
    """How a player turns and mirrors the stored picture, to the nearest quarter turn."""

    transposed: bool = False
    across: int = 1
    down: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        try:
            matrix = frame.side_data.get("DISPLAYMATRIX")
        except ValueError:  # side data of a kind that PyAV does not know
            matrix = None
        if matrix is None:
            return cls()
        a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
        transposed = abs(b) > abs(a)
        across, down = (c, b) if transposed else (a, d)
        return cls(transposed, -1 if across < 0 else 1, -1 if down < 0 else 1)

    def apply(self, picture: np.ndarray) -> np.ndarray:
        turned = picture.swapaxes(0, 1) if self.transposed else picture
        return np.array(turned[:: self.down, :: self.across], order="C")


@dataclass(frozen=True, eq=False)
class Frame:
    """What comes on the screen at `start`, in seconds from the start."""

    path: Path
    start: float
    decoded: av.VideoFrame
    pixel_aspect: float
    orientation: Orientation

    def size(self, wanted: Size = None) -> tuple[int, int]:
        """Width and height as a player shows them, or as `wanted`: exact, or a bound on both."""
        width, height = self.decoded.width * self.pixel_aspect, float(self.decoded.height)
        limits.check_picture(self.path, width, height)
        if isinstance(wanted, tuple):
            return wanted
        if self.orientation.transposed:
            width, height = height, width
        scale = 1 if wanted is None else min(1, wanted / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))

    def picture(self, size: Size, scaler: VideoReformatter, format: str = "rgb24") -> np.ndarray:
        """Upright. Scaling comes first, so no full-sized RGB picture is ever made."""
        width, height = self.size(size)[:: -1 if self.orientation.transposed else 1]
        try:
            scaled = colours.pixels(self.decoded, width, height, format, scaler)
        except av.FFmpegError as error:
            raise InputError(
                f"Cannot convert the colours of {self.path} ({error.strerror}). Convert it to "
                "ordinary H.264."
            ) from error
        return self.orientation.apply(scaled)
