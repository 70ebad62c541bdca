"""Decoding video by timestamp, and optical flow."""

from densecap.video.file import VideoFile
from densecap.video.find import find_videos
from densecap.video.frame import Frame, Size

__all__ = ["Frame", "Size", "VideoFile", "find_videos"]
