"""Small videos and a tiny backbone, made on the spot."""

import json
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np


def write_video(
    path,
    frames,
    fps=10,
    *,
    codec="libx264",
    pix_fmt="yuv420p",
    options=None,
    times=None,
    setup=None,
):
    """Encode RGB uint8 arrays. `times` gives each its own timestamp; `setup` gets the stream."""
    path, frames = Path(path), iter(frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    first = next(frames)
    if options is None:
        options = {"crf": "12", "preset": "veryfast"} if codec == "libx264" else {}
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt, stream.thread_count = pix_fmt, 1
        if setup:
            setup(stream)
        for index, pixels in enumerate(chain([first], frames)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = index if times is None else round(times[index] * fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def moving_square(count=20, colour=(255, 40, 40), step=(2, 0), size=(64, 48), seed=0):
    """Frames of a textured square that moves `step` pixels (right, down) each, on dark grey."""
    width, height = size
    side = min(size) // 3
    texture = np.random.default_rng(seed).uniform(0.5, 1, (side // 4 + 1, side // 4 + 1, 1))
    square = texture.repeat(4, 0).repeat(4, 1)[:side, :side] * colour
    first = np.full((height, width, 3), 30, np.uint8)
    first[side : 2 * side, side : 2 * side] = square
    return [np.roll(first, (index * step[1], index * step[0]), (0, 1)) for index in range(count)]


def write_backbone(folder, seed=0):
    """A timm ResNet with random weights, 32 pixels in and 32 numbers out. Gives its name."""
    import safetensors.torch
    import timm
    import torch

    arguments = {"channels": [8, 8, 16, 32], "stem_width": 8, "zero_init_last": False}
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = timm.create_model("test_resnet", num_classes=2, **arguments)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    config = {"architecture": "test_resnet", "num_classes": 2, "model_args": arguments}
    config["pretrained_cfg"] = {"input_size": [3, 32, 32], "mean": [0.5] * 3, "std": [0.25] * 3}
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def numbered_frames(count, size=(96, 48)):
    """Frames that spell their own number in eight black or white bars."""
    for number in range(count):
        bars = 255 * np.unpackbits(np.uint8(number)).repeat(size[0] // 8)
        yield np.broadcast_to(bars[None, :, None], (size[1], len(bars), 3))


def number_of(picture):
    middles = ((np.arange(8) + 0.5) * picture.shape[1] / 8).astype(int)
    return int(np.packbits(picture[len(picture) // 2, middles, 1] > 127)[0])


def damage():
    """A hypothesis strategy for `mangled`: bytes to overwrite, and the share of the file kept."""
    from hypothesis import strategies as st

    places = st.integers(0, 2**20) | st.integers(0, 1000)
    edits = st.lists(st.tuples(places, st.binary(min_size=1, max_size=4)), max_size=6)
    return st.tuples(edits, st.just(1.0) | st.floats(0, 1))


def mangled(content, damage):
    edits, kept = damage
    changed = bytearray(content)
    for place, new in edits:
        start = place % len(changed)
        changed[start : start + len(new)] = new
    return bytes(changed[: round(kept * len(changed))])
