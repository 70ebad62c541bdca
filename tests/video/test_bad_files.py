import os
import socket
import wave

import av
import numpy as np
import pytest
from hypothesis import given, settings

from densecap.errors import InputError
from densecap.video import VideoFile
from densecap.video.container import MAX_HOURS
from tests.support.videos import damage, mangled, number_of, numbered_frames, write_video


def refusal(path):
    with pytest.raises(InputError) as caught:
        list(VideoFile(path).pictures([0]))
    assert path.name in str(caught.value)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_missing_empty_and_foreign_files_name_their_cause(tmp_path):
    (tmp_path / "empty.mp4").touch()
    for name in ("words.mp4", "notes.txt"):
        (tmp_path / name).write_text("Not a video.\n" * 500)
        assert "not a video" in refusal(tmp_path / name)
    assert "No such file" in refusal(tmp_path / "missing.mp4")
    assert "is empty" in refusal(tmp_path / "empty.mp4")


def test_a_recording_without_its_index(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered_frames(20))
    path.write_bytes(path.read_bytes().partition(b"moov")[0][:-4])
    assert "index" in refusal(path)


def test_sound_is_not_video(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    assert "no video stream" in refusal(tmp_path / "a.wav")


@pytest.mark.parametrize("name", ["audio_only.m4a", "cover_art.mp3"])
def test_a_cover_picture_is_not_video(shared, name):
    assert "no video stream" in refusal(shared / "data" / "awkward" / name)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.mp4")
    assert "pipe" in refusal(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4"])
@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile '{}'\n",
    ],
)
def test_a_playlist_opens_no_address(tmp_path, name, playlist):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        (tmp_path / name).write_text(
            playlist.format(f"http://127.0.0.1:{server.getsockname()[1]}/a.ts")
        )
        assert "playlist" in refusal(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_cut_off_download_gives_its_readable_part_and_says_where_it_ends(tmp_path, caplog):
    path = write_video(tmp_path / "a.mkv", numbered_frames(100), codec="mjpeg", pix_fmt="yuvj420p")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    file = VideoFile(path)
    assert 4 < file.duration < 6
    assert [number_of(picture) for picture in file.pictures([1, 3.9])] == [10, 39]
    assert f"cut off after {file.duration:.1f} of 10.0 s" in caplog.text


def test_damage_in_the_middle_loses_only_the_middle(tmp_path, caplog):
    path = write_video(tmp_path / "a.mp4", numbered_frames(60), options={"g": "10", "bf": "0"})
    content = bytearray(path.read_bytes())
    with av.open(path) as container:
        for packet in list(container.demux())[20:40]:
            content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(content)
    assert [number_of(picture) for picture in VideoFile(path).pictures([1, 3, 5])] == [10, 19, 50]
    assert "damaged after 1.9 s" in caplog.text


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_more_than_a_day_is_refused(tmp_path, name):
    hours = range(0, (MAX_HOURS + 2) * 3600, 3600)
    path = write_video(tmp_path / name, numbered_frames(len(hours)), 1, times=hours)
    assert "25 hours" in refusal(path)


def test_huge_and_needle_thin_pictures_are_refused(tmp_path):
    path = tmp_path / "huge.y4m"
    path.write_bytes(b"YUV4MPEG2 W12000 H9000 F25:1 Ip A1:1 C420\nFRAME\n" + bytes(1000))
    assert "12000x9000" in refusal(path)
    thin = write_video(tmp_path / "thin.mp4", [np.zeros((2, 400, 3), np.uint8)])
    assert "50 to 1" in refusal(thin)


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("densecap.video.container.MAX_FILE_BYTES", 100)
    assert "larger than the limit" in refusal(write_video(tmp_path / "a.mp4", numbered_frames(2)))


@pytest.fixture(scope="module", params=["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv"])
def sound_file(request, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("mangled") / request.param, numbered_frames(20))


@settings(max_examples=30)
@given(damage())
def test_a_mangled_file_gives_pictures_or_our_error(sound_file, damage):
    path = sound_file.with_stem("mangled")
    path.write_bytes(mangled(sound_file.read_bytes(), damage))
    file = VideoFile(path)
    try:
        pictures = list(file.pictures(np.linspace(0, file.duration, 4), (16, 8)))
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert file.duration > 0
        assert np.shape(pictures) == (4, 8, 16, 3)
