import io
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from densecap.video import VideoFile, decoding
from tests.support.videos import moving_square, number_of, numbered_frames, write_video

COUNT, FPS = 60, 25
GROUPS = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0"}
OPEN_GROUPS = {"x264-params": GROUPS["x264-params"] + ":open-gop=1"}
REFRESHED = {"x264-params": "keyint=12:intra-refresh=1:bframes=0"}
KINDS = {
    "plain.mp4": {"options": GROUPS},
    "open_groups.mp4": {"options": OPEN_GROUPS},
    "intra_refresh.mkv": {"options": REFRESHED},
    "interlaced.ts": {"options": {"x264-params": "keyint=12:interlaced=1"}},
    "reordered.avi": {"options": GROUPS},
    "bare.h264": {"options": GROUPS},
    "late.ts": {"options": GROUPS, "times": [100 + index / FPS for index in range(COUNT)]},
    "old.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "dvd.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "windows.wmv": {"codec": "wmv2"},
    "browser.webm": {"codec": "libvpx", "options": {"g": "12", "cpu-used": "8"}},
    "ten_bits.mov": {
        "codec": "libx265",
        "pix_fmt": "yuv420p10le",
        "options": {"preset": "ultrafast", "x265-params": "keyint=12:log-level=none:pools=none"},
    },
    "animated.gif": {"codec": "gif", "pix_fmt": "rgb8"},
}


def numbers(path, times):
    return [number_of(picture) for picture in VideoFile(path).pictures(times)]


@pytest.fixture(scope="module", params=KINDS)
def numbered(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("kinds") / request.param
    return write_video(path, numbered_frames(COUNT), FPS, **KINDS[request.param])


def test_duration_is_that_of_the_frames(numbered, caplog):
    assert VideoFile(numbered).duration == pytest.approx(COUNT / FPS, abs=0.002)
    assert not caplog.text


@settings(max_examples=15)
@given(st.lists(st.integers(0, COUNT - 1), max_size=6).map(sorted), st.floats(0, 0.9))
def test_each_time_gives_exactly_the_frame_on_the_screen(numbered, wanted, lateness):
    assert numbers(numbered, [(number + lateness) / FPS for number in wanted]) == wanted


def test_times_past_the_ends_give_the_ends(numbered):
    assert numbers(numbered, [-5, 99]) == [0, COUNT - 1]


@pytest.mark.parametrize("options", [GROUPS, OPEN_GROUPS])
def test_skipping_changes_no_pixel_and_saves_most_of_the_work(tmp_path, monkeypatch, options):
    path = write_video(tmp_path / "a.mp4", moving_square(120), FPS, options=options)
    with av.open(path) as container:
        every = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    decoded, stamped = [], decoding._Decoder._stamped
    monkeypatch.setattr(
        decoding._Decoder, "_stamped", lambda self, new: decoded.extend(new) or stamped(self, new)
    )
    wanted = [5, 47, 100]
    pictures = list(VideoFile(path).pictures([number / FPS for number in wanted]))
    assert np.array_equal(pictures, [every[number] for number in wanted])
    assert len(decoded) < 30


def test_a_variable_rate_is_timed_by_timestamps(tmp_path):
    path = write_video(tmp_path / "a.mkv", numbered_frames(4), 10, times=[0, 0.1, 2, 2.5])
    assert numbers(path, [0, 1, 1.99, 2, 2.55]) == [0, 1, 1, 2, 3]


def test_joined_recordings_may_restart_their_clock_and_change_size(tmp_path):
    small = write_video(tmp_path / "a.ts", numbered_frames(30), 10)
    large = write_video(tmp_path / "b.ts", list(numbered_frames(60, (192, 128)))[30:], 10)
    joined = tmp_path / "joined.ts"
    joined.write_bytes(small.read_bytes() + large.read_bytes())
    pictures = list(VideoFile(joined).pictures([1, 4, 5.9], (96, 48)))
    assert VideoFile(joined).duration == pytest.approx(6)
    assert [number_of(picture) for picture in pictures] == [10, 40, 59]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_and_mirrored_as_a_player_does(tmp_path, turns, mirrored):
    (stored,) = moving_square(1)
    path = write_video(
        tmp_path / "a.mp4",
        [stored] * 2,
        setup=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    upright = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    (picture,) = VideoFile(path).pictures([0.1])
    assert np.abs(picture.astype(int) - upright).mean() < 4


@pytest.mark.parametrize(
    ("size", "shape"), [(None, (48, 128)), (64, (24, 64)), (999, (48, 128)), ((10, 30), (30, 10))]
)
def test_wide_pixels_are_made_square(tmp_path, size, shape):
    path = write_video(
        tmp_path / "a.mp4",
        moving_square(2),
        setup=lambda stream: setattr(stream.codec_context, "sample_aspect_ratio", Fraction(2)),
    )
    assert next(VideoFile(path).pictures([0], size)).shape == (*shape, 3)


def test_thumbnails_of_frames_already_seen_need_no_decoding(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered_frames(10, (640, 160)))
    file = VideoFile(path)
    unseen = file.thumbnails([0.7, 0.2])
    list(file.pictures([0.5], (8, 8)))
    path.unlink()
    pictures = [np.array(Image.open(io.BytesIO(jpeg))) for jpeg in unseen + file.thumbnails([0.5])]
    assert [number_of(picture) for picture in pictures] == [7, 2, 5]
    assert pictures[2].shape == (80, 320, 3)


def test_the_awkward_collection_shows_what_the_plain_file_shows(shared):
    def pictures(name):
        file = VideoFile(shared / "data" / "awkward" / name)
        assert file.duration == pytest.approx(4.6 if name == "cut_off.mp4" else 8, abs=0.2)
        width, height = next(file.frames_at([0])).size()
        assert width / height == pytest.approx(4 / 3, abs=0.01)
        return np.array(list(file.pictures([0, 1, 4], (16, 12))), int)

    plain = pictures("plain.mp4")
    names = "rotated.mp4 anamorphic.mp4 variable_rate.mkv late_start.ts no_duration.webm av1.mp4"
    for name in [*names.split(), "hevc_10bit.mov", "odd_size.avi", "cut_off.mp4"]:
        assert np.abs(pictures(name) - plain).mean() < 3, name
    assert np.abs(pictures("animated.gif") - plain).mean() < 15  # few colours
