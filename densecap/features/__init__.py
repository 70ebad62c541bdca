"""Features of videos: computing them, keeping them in stores, and asking for them."""

from densecap.features.library import VideoLibrary
from densecap.features.spec import Features, FeatureSpec
from densecap.features.video import Video

__all__ = ["FeatureSpec", "Features", "Video", "VideoLibrary"]
