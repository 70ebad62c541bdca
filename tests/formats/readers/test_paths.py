import subprocess
import sys

import pytest

from densecap.errors import InputError
from densecap.formats import read_annotations
from densecap.formats.readers import MAX_FILE_BYTES


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", " \n", "it is empty"),
        ("a.mp4", b"\0\0\0 ftyp", "it is a video"),
        ("a.ods", b"PK", "Save the sheet as 'CSV UTF-8'"),
        ("a.xlsx", b"PK", "Save the sheet as 'CSV UTF-8'"),
        ("a.csv", "video,sentence\na,café".encode("cp1252"), "not UTF-8 text at line 2"),
        ("a.csv", "video,sentence".encode("utf-16-le"), "zero bytes"),
        ("a.html", "<p>Hello", "not a whole page that densecap wrote"),
    ],
)
def test_a_file_of_the_wrong_kind_is_refused(refusal, name, content, words):
    assert words in refusal(name, content)


def test_a_missing_file_and_a_folder_of_other_things_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"gone\.json: .*Check the path"):
        read_annotations(tmp_path / "gone.json")
    with pytest.raises(InputError, match=r"a folder without \.srt or \.vtt files"):
        read_annotations(tmp_path)


def test_a_folder_with_two_subtitles_for_one_video_is_refused(tmp_path):
    (tmp_path / "a.srt").touch()
    (tmp_path / "a.vtt").touch()
    with pytest.raises(InputError, match="two subtitle files for video 'a'"):
        read_annotations(tmp_path)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 500 MB"):
        read_annotations(tmp_path / "a.json")


def test_importing_loads_nothing_heavy():
    heavy = {"torch", "av", "jinja2", "openpyxl"}
    code = f"import sys, densecap.formats; print(*{heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
