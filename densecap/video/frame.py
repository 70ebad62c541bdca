"""A decoded frame, which becomes an upright picture in a screen's colours only if asked for."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter

from densecap.errors import InputError
from densecap.video.container import check_picture

# Matrices by their number in ITU-T H.273. FFmpeg's scaler refuses the others.
_KNOWN_MATRICES = (1, 4, 5, 6, 7, 9)
_WIDE_MATRICES = (10, 14)  # forms of BT.2020, to which its usual matrix comes nearest
_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)

WHITE_NITS = 203  # of a white page in HDR (ITU-R BT.2408)
KNEE = 0.5  # light up to this share of white is kept as it is
GAMMA = 2.4  # of an ordinary screen (BT.1886)
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(  # BT.2407
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)

Size = tuple[int, int] | int | None


def pixels(
    frame: av.VideoFrame, width: int, height: int, format: str, scaler: VideoReformatter
) -> np.ndarray:
    """`format` is rgb24, bgr24 or gray. Grey is for measuring motion, and is not tone-mapped."""
    is_hdr, matrix = frame.color_trc in _HDR and format != "gray", _matrix(frame)
    scaled = scaler.reformat(
        frame, width, height, "rgb48le" if is_hdr else format, matrix, matrix, threads=1
    ).to_ndarray()
    if not is_hdr:
        return scaled
    return _tone_mapped(scaled, frame)[..., :: -1 if format == "bgr24" else 1]


def _matrix(frame: av.VideoFrame) -> Colorspace | None:
    """None leaves it to the frame's tag. Without a usable tag, players go by the size."""
    if frame.colorspace in _KNOWN_MATRICES or frame.format.is_rgb or frame.format.has_palette:
        return None
    if frame.colorspace in _WIDE_MATRICES or frame.color_trc in _HDR:
        return Colorspace.BT2020
    is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) > 576
    return Colorspace.ITU709 if is_hd else Colorspace.ITU601


def _tone_mapped(signal: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
    """One curve for all frames, so that no change of exposure passes for a cut."""
    light = _light(frame.color_trc)[signal]
    if frame.color_trc == ColorTrc.ARIB_STD_B67:  # from the scene's light to the screen's
        light *= (light @ _LUMINANCE)[..., None] ** 0.2
    light /= WHITE_NITS / 1000
    if frame.color_primaries != ColorPrimaries.BT709:
        light = (light @ _BT2020_TO_BT709.T).clip(0)
    # Highlights are pressed into the room above the knee, all channels alike to keep their hue.
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2].clip(KNEE))
    excess = (peak - KNEE) / (1 - KNEE)
    light *= ((KNEE + (1 - KNEE) * excess / (1 + excess)) / peak)[..., None]
    return np.rint(255 * light ** (1 / GAMMA)).astype(np.uint8)


@cache
def _light(transfer: int) -> np.ndarray:
    """The light for each 16-bit value, where 1 is 1,000 nits (BT.2100, tables 4 and 5)."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == ColorTrc.SMPTE2084:
        root = signal ** (1 / 78.84375)
        light = 10 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    return light.astype(np.float32)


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
        check_picture(self.path, width, height)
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
            scaled = pixels(self.decoded, width, height, format, scaler)
        except av.FFmpegError as error:
            raise InputError(
                f"Cannot convert the colours of {self.path} ({error.strerror}). Convert it to "
                "ordinary H.264."
            ) from error
        return self.orientation.apply(scaled)
