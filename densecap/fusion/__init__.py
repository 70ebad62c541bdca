"""Late fusion: a captioner made of captioners."""

from densecap.fusion.late import LateFusion

__all__ = ["LateFusion"]
