from pathlib import Path

import pytest
from PIL import Image

from densecap.errors import InputError, UsageError
from densecap.video import VideoFile, find_videos
from densecap.video.container import MAX_FOLDER_DEPTH
from tests.support.videos import number_of, numbered_frames, write_video


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def write_stills(folder, pattern="frame{}.png", count=12):
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(numbered_frames(count)):
        Image.fromarray(pixels).save(folder / pattern.format(number + 1))
    return folder


def test_a_folder_gives_its_videos_by_their_paths_and_nothing_else(tmp_path):
    touch(tmp_path, "a/00001.MTS", "b/00001.MTS", "my.trip.Mp4", "notes.txt", "._my.trip.Mp4")
    touch(tmp_path, ".trash/old.mp4", "photos/1.jpg")
    assert list(find_videos([tmp_path])) == ["my.trip", "a/00001", "b/00001"]


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    touch(tmp_path, "elsewhere/a.mp4", "in/b.mp4")
    (tmp_path / "in/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/circle").symlink_to(tmp_path / "in")
    assert list(find_videos([tmp_path / "in"])) == ["b", "link/a"]


def test_two_files_with_one_id_are_refused_but_one_file_twice_is_not(tmp_path):
    touch(tmp_path, "a/x.mp4", "b/x.mov")
    assert list(find_videos([tmp_path / "a", tmp_path / "b/../a/x.mp4"])) == ["x"]
    with pytest.raises(UsageError, match=r"x\.mp4 and .*x\.mov would both have the id 'x'"):
        find_videos([tmp_path / "a", tmp_path / "b"])


def test_folders_without_videos_and_too_deep_ones_are_refused(tmp_path):
    with pytest.raises(InputError, match="no video files"):
        find_videos([tmp_path])
    touch(tmp_path, "d/" * (MAX_FOLDER_DEPTH + 1) + "a.mp4")
    with pytest.raises(InputError, match="nested deeper"):
        find_videos([tmp_path])


@pytest.mark.parametrize(
    "id", ["my trip", "v1.2 final", "été 日本", "-i", "take:2", "100%d", "[a]*"]
)
def test_any_name_is_just_a_name(tmp_path, monkeypatch, id):
    write_video(tmp_path / "a.mp4", numbered_frames(5)).rename(tmp_path / f"{id}.mp4")
    monkeypatch.chdir(tmp_path)
    assert find_videos([f"{id}.mp4"]) == {id: Path(f"{id}.mp4")}
    assert VideoFile(Path(f"{id}.mp4")).duration == 0.5


@pytest.mark.parametrize("pattern", ["frame{}.png", "{:05}.JPG", "50%d take2_{}_left.jpeg"])
def test_numbered_pictures_are_a_video_in_the_order_of_their_numbers(tmp_path, pattern):
    folder = write_stills(tmp_path / "clips" / "run.1", pattern)
    touch(folder, "cover.jpg", "poster1.jpg", "notes.txt")
    assert find_videos([folder], 4) == find_videos([folder.parent], 4) == {"run.1": folder}
    file = VideoFile(folder, 4)
    assert file.duration == 3
    assert [number_of(picture) for picture in file.pictures([0, 0.3, 2.5, 9])] == [0, 1, 10, 11]
    assert file.fingerprint != VideoFile(folder, 5).fingerprint


def test_numbered_pictures_need_a_rate_one_series_and_sound_files(tmp_path):
    write_stills(tmp_path)
    for fps in (None, 0, float("nan")):
        with pytest.raises(UsageError, match="`fps`"):
            find_videos([tmp_path], fps)
    (tmp_path / "frame1.png").write_text("broken")
    with pytest.raises(InputError, match=r"frame1\.png"):
        list(VideoFile(tmp_path, 4).pictures([0]))
    write_stills(tmp_path, "flow{}.png")
    with pytest.raises(InputError, match="2 series"):
        list(VideoFile(tmp_path, 4).pictures([0]))
