"""The track, the times and the colours are those that a player shows."""

import hashlib
from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from densecap.errors import InputError
from densecap.features.rows import StoredRows
from densecap.video import VideoFile
from tests.support.videos import number_of, numbered_frames

FPS, RATE = 10, 16000
PQ, HLG, BT2020 = 16, 18, 9
ORANGE = (200, 90, 30)


def write_tracks(path, *, picture=0.0, sound=None, cover=None):
    """Two seconds of numbered frames from `picture` on, and silence from `sound` on."""
    with av.open(str(path), "w") as container:
        work = []
        if cover:
            still = container.add_stream(cover, FPS, width=320, height=240)
            still.pix_fmt = "yuvj420p" if cover == "mjpeg" else "yuv420p"
            work.append((still, [av.VideoFrame.from_ndarray(np.zeros((240, 320, 3), np.uint8))]))
        if picture is not None:
            frames = [av.VideoFrame.from_ndarray(one.copy()) for one in numbered_frames(20)]
            for number, frame in enumerate(frames):
                frame.pts = round(picture * FPS) + number
            moving = container.add_stream("libx264", FPS, {"bf": "0"}, width=96, height=48)
            work.append((moving, frames))
        if sound is not None:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 4 * RATE), "f4"), "fltp", "mono")
            silence.sample_rate, silence.time_base = RATE, Fraction(1, RATE)
            silence.pts = round(sound * RATE)
            work.append((container.add_stream("aac", RATE, layout="mono"), [silence]))
        for stream, frames in work:
            for frame in [*frames, None]:
                container.mux(stream.encode(frame))
    return path


def rows_of_first_release(path):
    return StoredRows(path, None, fingerprint=fingerprint_of_first_release(path))


def fingerprint_of_first_release(path):
    content, status = path.read_bytes(), path.stat()
    facts = f"{status.st_size} {status.st_mtime_ns}".encode()
    return hashlib.sha256(facts + content[:16384] + content[-16384:]).hexdigest()[:32]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv"])
def test_a_late_picture_is_timed_from_the_sound(tmp_path, name):
    file = VideoFile(write_tracks(tmp_path / name, picture=2, sound=0))
    assert file.duration == pytest.approx(4, abs=0.07)  # AAC begins with 64 ms of padding
    assert [number_of(one) for one in file.pictures([0, 2.08, 3.08])] == [0, 0, 10]
    with av.open(file.path) as container:
        first = next(container.decode(video=0)).time
    assert next(file.frames_at([0])).start + file.origin == pytest.approx(first)
    assert not rows_of_first_release(file.path).is_of(file)


@pytest.mark.parametrize(
    ("name", "picture", "sound"),
    [("a.mp4", 0, 0), ("a.ts", 0, 0), ("a.mkv", 0, 1), ("a.mkv", 3, None), ("a.ts", 100, 100)],
)
def test_other_videos_start_with_their_first_frame_and_keep_their_stored_features(
    tmp_path, name, picture, sound
):
    file = VideoFile(write_tracks(tmp_path / name, picture=picture, sound=sound))
    assert file.duration == pytest.approx(2)
    assert file.origin == pytest.approx(picture, abs=0.07)
    assert rows_of_first_release(file.path).is_of(file)


@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
@pytest.mark.parametrize("codec", ["mjpeg", "mpeg4"])
def test_a_still_is_never_chosen_over_a_moving_track(tmp_path, name, codec):
    file = VideoFile(write_tracks(tmp_path / name, cover=codec))
    assert file.duration == pytest.approx(2)
    assert [number_of(one) for one in file.pictures([1.5])] == [15]
    assert not rows_of_first_release(file.path).is_of(file)


def test_sound_with_a_cover_as_its_track_is_no_video(tmp_path):
    path = write_tracks(tmp_path / "a.mkv", picture=None, sound=0, cover="mjpeg")
    with pytest.raises(InputError, match="no video stream"):
        _ = VideoFile(path).duration


def write_colour(path, colour, size=(64, 48), weights=(0.299, 0.114), **tags):
    """One frame of an RGB signal from 0 to 1, in 10-bit YUV by the red and blue `weights`."""
    (red, green, blue), (kr, kb) = colour, weights
    luma = kr * red + (1 - kr - kb) * green + kb * blue
    yuv = 64 + 876 * luma, 512 + 448 * (blue - luma) / (1 - kb), 512 + 448 * (red - luma) / (1 - kr)
    frame = av.VideoFrame(*size, "yuv420p10le")
    for plane, value in zip(frame.planes, yuv, strict=True):
        plane.update(np.full(plane.buffer_size // 2, round(value), "<u2"))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"qp": "1", "preset": "ultrafast"})
        (stream.width, stream.height), stream.pix_fmt = size, "yuv420p10le"
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        container.mux(stream.encode(frame) + stream.encode())
    return path


def colour_of(path, format="rgb24"):
    frame = next(VideoFile(path).frames_at([0]))
    return frame.picture((16, 16), VideoReformatter(), format)[8, 8].tolist()


@pytest.mark.parametrize(
    ("size", "weights", "tags"),
    [
        ((1280, 536), (0.2126, 0.0722), {}),
        ((720, 1280), (0.2126, 0.0722), {}),
        ((720, 576), (0.299, 0.114), {}),
        ((1280, 720), (0.299, 0.114), {"colorspace": 6}),
        ((64, 48), (0.2126, 0.0722), {"colorspace": 1}),
    ],
)
def test_the_matrix_is_the_tagged_one_or_else_that_of_the_size(tmp_path, size, weights, tags):
    path = write_colour(tmp_path / "a.mp4", np.divide(ORANGE, 255), size, weights, **tags)
    assert colour_of(path) == pytest.approx(ORANGE, abs=3)


@pytest.mark.parametrize("matrix", [3, 8, 10, 11, 12, 13, 14])
def test_no_colour_tag_stops_a_video(tmp_path, matrix):
    path = write_colour(tmp_path / "a.mp4", np.divide(ORANGE, 255), colorspace=matrix)
    assert colour_of(path) == pytest.approx(ORANGE, abs=12 if matrix in (10, 14) else 3)
    assert colour_of(path, "gray") == pytest.approx(116, abs=2)


@pytest.mark.parametrize(
    ("transfer", "signal", "shown"),
    [
        # BT.2408's levels: a grey card at 26 nits, and white at 203. Then the brightest signal.
        (PQ, [0.38] * 3, [108] * 3),
        (HLG, [0.38] * 3, [108] * 3),
        (PQ, [0.58] * 3, [226] * 3),
        (HLG, [0.75] * 3, [226] * 3),
        (PQ, [1.0] * 3, [254] * 3),
        (PQ, [0.0] * 3, [0] * 3),
        # 100, 20 and 20 nits of BT.709 are 70.2, 25.5 and 21.3 of BT.2020.
        (PQ, [0.4724, 0.3782, 0.3624], [190, 97, 97]),
    ],
)
def test_hdr_is_tone_mapped(tmp_path, transfer, signal, shown):
    tags = {"colorspace": BT2020, "color_primaries": BT2020, "color_trc": transfer}
    path = write_colour(tmp_path / "a.mp4", signal, weights=(0.2627, 0.0593), **tags)
    assert colour_of(path) == pytest.approx(shown, abs=3)
    assert colour_of(path, "bgr24") == colour_of(path)[::-1]
