"""Features of videos: computing them, keeping them in stores, and asking for them."""

from densecap.features.extraction import Extraction, extract
from densecap.features.library import VideoLibrary
from densecap.features.spec import Features, FeatureSpec
from densecap.features.video import Video

__all__ = ["Extraction", "FeatureSpec", "Features", "Video", "VideoLibrary", "extract"]
