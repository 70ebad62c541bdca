"""The default captioner, as a table by `quality`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    frames: int
    beam_size: int
    checked: bool


QUALITIES = {
    "fast": Recipe(frames=2, beam_size=1, checked=False),
    "default": Recipe(frames=3, beam_size=4, checked=True),
    "best": Recipe(frames=6, beam_size=6, checked=True),
}
