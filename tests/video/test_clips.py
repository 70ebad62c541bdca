"""Clips hold the right frames and the right sound."""

from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from densecap.errors import InputError
from densecap.video import VideoFile
from densecap.video.clips import _edges, cut_clips
from tests.support.videos import number_of, numbered_frames, write_video


def write_with_beeps(path, codec="aac", rate=44100, layout="mono", clock=0):
    """Four seconds of numbered frames, 25 a second, and a beep from 1.0 and from 3.0 s."""
    with av.open(str(path), "w") as file:
        pictures = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=96, height=48)
        sound = file.add_stream(codec, rate, layout=layout)
        for number, pixels in enumerate(numbered_frames(100)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = 25 * clock + number
            file.mux(pictures.encode(frame))
            wave = np.sin(np.arange(rate // 25) * 2000 * np.pi / rate) * (25 <= number % 50 < 30)
            samples = np.tile(wave / 2, (sound.channels, 1)).astype(np.float32)
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.rate, frame.pts = rate, (25 * clock + number) * rate // 25
            frame.time_base = Fraction(1, rate)
            file.mux(sound.encode(frame))
        file.mux([*pictures.encode(), *sound.encode()])
    return path


def cut(video, *spans, **options):
    clips = {video.parent / f"clip{number}.mp4": span for number, span in enumerate(spans)}
    cut_clips(video, clips, **options)
    return list(clips)


def numbers(clip):
    with av.open(str(clip)) as file:
        return [number_of(frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)]


def beep_time(clip):
    with av.open(str(clip)) as file:
        for frame in file.decode(audio=0):
            if (loud := abs(frame.to_ndarray()[0]) > 0.15).any():
                return frame.time + loud.argmax() / frame.rate


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mkv", {"codec": "libopus", "rate": 48000, "layout": "stereo"}),
        ("a.ts", {"codec": "ac3", "rate": 48000, "layout": "5.1", "clock": 100}),
        ("a.mov", {"codec": "pcm_s16le", "rate": 8000}),
    ],
)
def test_frames_and_sound_are_those_of_the_span(tmp_path, name, options):
    video = write_with_beeps(tmp_path / name, **options)
    clips = cut(video, (2.52, 3.6), (0.68, 1.4), (0, 4))
    assert list(map(numbers, clips)) == [[*range(63, 90)], [*range(17, 35)], [*range(100)]]
    assert list(map(beep_time, clips)) == pytest.approx([0.48, 0.32, 1], abs=0.012)
    with av.open(str(clips[0])) as file:
        lengths = [float(stream.duration * stream.time_base) for stream in file.streams]
        assert lengths == pytest.approx([1.08, 1.08], abs=0.025)
        assert file.streams.video[0].average_rate == 25


def test_sound_follows_the_pictures_across_joined_recordings(tmp_path):
    part = write_with_beeps(tmp_path / "part.ts", "mp2", 48000, clock=100).read_bytes()
    (tmp_path / "joined.ts").write_bytes(2 * part)
    (clip,) = cut(tmp_path / "joined.ts", (4.6, 5.4))
    assert numbers(clip) == [*range(15, 35)] and beep_time(clip) == pytest.approx(0.4, abs=0.03)


def test_a_frame_that_stays_is_cut_to_the_span(tmp_path):
    slides = write_video(tmp_path / "a.mkv", numbered_frames(3), times=[0, 30, 60])
    (clip,) = cut(slides, (25, 32), comment="made so")
    assert numbers(clip) == [0, 1] and VideoFile(clip).duration == pytest.approx(7)
    with av.open(str(clip)) as file:
        assert not file.streams.audio and file.metadata["comment"] == "made so"


def test_a_clip_is_upright_even_sided_and_keeps_its_colours(tmp_path):
    picture = np.zeros((33, 65, 3), np.uint8)
    picture[:, :32], picture[:, 32:] = (200, 40, 40), (30, 160, 60)
    turned = write_video(
        tmp_path / "a.mov",
        [picture] * 3,
        pix_fmt="yuv444p",
        setup=lambda stream: stream.set_display_rotation(90),
    )
    (source,), (clip,) = (VideoFile(one).pictures([0]) for one in (turned, *cut(turned, (0, 1))))
    assert (source.shape, clip.shape) == ((65, 33, 3), (64, 32, 3))
    assert abs(source[[8, 56], 16].astype(int) - clip[[8, 56], 16]).max() < 6


def test_numbered_pictures_are_cut_too(tmp_path):
    (tmp_path / "stills").mkdir()
    for number, pixels in enumerate(numbered_frames(6)):
        Image.fromarray(np.array(pixels)).save(tmp_path / "stills" / f"{number}.png")
    clips = cut(tmp_path / "stills", (1, 2.5), (9, 12), fps=2)
    assert list(map(numbers, clips)) == [[2, 3, 4], [5]]


def test_a_bad_file_leaves_no_clip(tmp_path):
    (tmp_path / "a.mp4").write_text("no video")
    with pytest.raises(InputError, match="not a video"):
        cut(tmp_path / "a.mp4", (0, 1))
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


@given(st.floats(-1, 12), st.floats(-1, 12), st.sampled_from([0.5, 3, 30]))
def test_any_span_gets_frames_that_last(start, end, fps):
    edges = _edges(np.arange(10 * fps + 1) / fps, start, end)
    assert len(edges) > 1 and np.diff(edges).min() > 0 and 0 <= edges[0] < edges[-1] <= 10
    if 0 <= start < end - 0.01 and end <= 10:
        assert edges[[0, -1]] == pytest.approx([start, end], abs=0.051)


def test_awkward_files_give_clips_like_the_plain_one(shared, tmp_path):
    def middle(name):
        clip = tmp_path / f"{name}.mp4"
        cut_clips(shared / "data" / "awkward" / name, {clip: (2, 2.4)})
        assert VideoFile(clip).duration == pytest.approx(0.4, abs=0.1)
        return next(VideoFile(clip).pictures([0.2], (40, 30))).astype(int)

    plain = middle("plain.mp4")
    for name in "rotated.mp4", "anamorphic.mp4", "late_start.ts", "odd_size.avi", "hevc_10bit.mov":
        assert abs(middle(name) - plain).mean() < 8, name
