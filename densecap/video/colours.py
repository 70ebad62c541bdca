"""From a decoded frame's own colours to those that a player shows on an ordinary screen."""

from functools import cache

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter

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
