"""Opening a local file within our limits, and saying plainly why that fails."""

import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from densecap.errors import InputError

MAX_HOURS = 25
MAX_FRAMES = MAX_HOURS * 3600 * 240
MAX_PIXELS = 100_000_000
MAX_ASPECT = 50
MAX_FILE_BYTES = 4 * 10**12
MAX_FOLDER_DEPTH = 50

# Left out: playlists, which open other files and addresses, and FFmpeg's renderers of plain text.
_VIDEO = "apng,asf,avi,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf"
_RARE_VIDEO = "dhav,nut,obu,ogg,rm,vvc,wtv,yuv4mpegpipe"
_PICTURES = "image2,bmp_pipe,jpeg_pipe,png_pipe,tiff_pipe,webp_pipe"
_SOUND = "aac,ac3,aiff,flac,mp3,wav"
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": f"{_VIDEO},{_RARE_VIDEO},{_PICTURES},{_SOUND}",
    "pattern_type": "none",  # a % in a picture's name is only that
    "max_pixels": str(2 * MAX_PIXELS),  # for sizes that no header declares
}
_COVER_CODECS = ("mjpeg", "png", "bmp")


def check_picture(path: Path, width: float, height: float) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_ASPECT * min(width, height):
        raise InputError(
            f"{path} has pictures of {width:.0f}x{height:.0f}; the limit is {MAX_PIXELS:,} pixels "
            f"and sides of {MAX_ASPECT} to 1. Scale it down."
        )


def check_length(path: Path, seconds: float, frames: int = 0) -> None:
    if seconds > MAX_HOURS * 3600 or frames > MAX_FRAMES:
        raise InputError(
            f"{path} is longer than the limit of {MAX_HOURS} hours or {MAX_FRAMES:,} frames. "
            "Cut it into parts."
        )


def check_stated_length(id: str, seconds: float) -> float:
    """For a duration that annotations or a store give, with no file to check it by."""
    if seconds > MAX_HOURS * 3600:
        raise InputError(
            f"{id} is said to last {seconds:g} s, over the limit of {MAX_HOURS} hours. Give its "
            "duration in seconds."
        )
    return seconds


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    check_file(path)
    with _open(path) as container:
        yield container, _video_stream(path, container)


def open_media(path: Path) -> InputContainer:
    """A video or a sound file."""
    check_file(path)
    return _open(path)


def has_pictures(path: Path) -> bool:
    with open_media(path) as container:
        return bool(_filmed(path, container))


def packets(container: InputContainer, *streams: av.stream.Stream) -> Iterator[av.Packet]:
    """Those with content, as far as the file can be read."""
    # PyAV raises IndexError at the end of a file in which a stream appeared late.
    with suppress(av.FFmpegError, IndexError):
        yield from (packet for packet in container.demux(*streams) if packet.size)


def tracks(container: InputContainer) -> list[VideoStream]:
    """The video streams that can be decoded, largest first: the smaller ones are previews."""
    known = [
        stream for stream in _unattached(container) if stream.codec_context and stream.time_base
    ]
    return sorted(known, key=lambda stream: -stream.width * stream.height)


def check_file(path: Path) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is a pipe or a device. Save the video to a file first.")
        path.open("rb").close()
    except OSError as error:
        raise unreadable(path, error) from error
    if status.st_size == 0:
        raise InputError(f"{path} is empty. Copy or download it again.")
    if status.st_size > MAX_FILE_BYTES:
        terabytes = MAX_FILE_BYTES // 10**12
        raise InputError(f"{path} is larger than the limit of {terabytes} TB. Cut it into parts.")


def unreadable(path: Path, error: OSError) -> InputError:
    if path.parts and path.parts[0] in ("http:", "https:", "rtsp:", "ftp:", "s3:"):
        return InputError(f"{path} is an address, and only local files are read. Download it.")
    remedy = "Check its permissions" if isinstance(error, PermissionError) else "Check the path"
    return InputError(f"Cannot read {path}: {error.strerror}. {remedy}.")


def _open(path: Path) -> InputContainer:
    try:
        return av.open(f"file:{path}", options=dict(_OPTIONS), metadata_errors="replace")
    except (av.FFmpegError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {_why_unreadable(path)}.") from error


def _why_unreadable(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(16)
    if head[4:8] == b"ftyp":
        return (
            "its index (the moov atom) is missing or damaged, as when a recording or download "
            "stops early. Copy or download it again"
        )
    if head.startswith((b"#EXTM3U", b"ffconcat")):
        return "it is a playlist, and these are not followed. Name the video files themselves"
    return "it is not a video, or is damaged. Check that it plays, or convert it to MP4"


def _filmed(path: Path, container: InputContainer) -> list[VideoStream]:
    known = tracks(container)
    if _unattached(container) and not known:
        raise InputError(f"{path} uses a video codec that cannot be decoded. Convert it to H.264.")
    # Copied into another container, a cover loses its mark and becomes a track of one picture.
    covers = [s for s in known if container.streams.audio and s.codec_context.name in _COVER_CODECS]
    if len(known) > 1 or covers:
        moving = _moving(path, path.stat().st_mtime_ns)
        known = [s for s in known if s.index in moving] or [s for s in known if s not in covers]
    return known


def _video_stream(path: Path, container: InputContainer) -> VideoStream:
    if not (known := _filmed(path, container)):
        raise InputError(f"{path} has no video stream. Name a file with moving pictures.")
    stream = known[0]
    if stream.width and stream.height:
        check_picture(path, stream.width * pixel_aspect(stream), stream.height)
    stream.codec_context.options = {"max_pixels": _OPTIONS["max_pixels"]}
    return stream


def _unattached(container: InputContainer) -> list[VideoStream]:
    return [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]


@lru_cache(maxsize=16)
def _moving(path: Path, changed: int) -> set[int]:
    """Tracks with more than one picture, up to the largest such. Few headers count them."""
    counts: Counter[int] = Counter()
    with _open(path) as container:
        candidates = tracks(container)
        for packet in packets(container, *candidates):
            counts[packet.stream.index] += 1
            if counts[candidates[0].index] > 1:
                break
    return {index for index, count in counts.items() if count > 1}


def pixel_aspect(stream: VideoStream) -> float:
    return abs(float(stream.sample_aspect_ratio or 1))
