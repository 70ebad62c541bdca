"""What is said in a video: read from a transcript or a subtitle track, or recognised."""

from densecap.speech.sources import Speech, open_speech
from densecap.speech.transcript import Transcript

__all__ = ["Speech", "Transcript", "open_speech"]
