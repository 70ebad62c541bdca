"""What is said in a video: read from a transcript or a subtitle track, or recognised."""

from densecap.text.sources import Speech, open_speech
from densecap.text.track import Track

__all__ = ["Speech", "Track", "open_speech"]
