import pytest

from densecap.formats import IdIndex


@pytest.mark.parametrize(
    ("known", "asked", "found"),
    [
        (["v_abc"], "abc", "v_abc"),
        (["abc"], "v_abc", "abc"),
        (["v_abc"], "abc.MP4", "v_abc"),
        (["abc.mkv"], "v_abc", "abc.mkv"),
        (["abc", "v_abc"], "abc", "abc"),
        (["abc", "v_abc"], "v_abc.mp4", "v_abc"),
        (["v_v_abcdefghi"], "v_abcdefghi", "v_v_abcdefghi"),
        (["day 1/v_abc"], "day 1/abc.mts", "day 1/v_abc"),
        (["cafe\u0301"], "café.mov", "cafe\u0301"),
        (["day 1/abc"], "day 1\\abc.mts", "day 1/abc"),
        (["trip.2024"], "trip", None),
        (["a.mp4", "a.mov"], "a", None),
        (["abc"], "ABC", None),
        (["abc"], "videos/v_abc.mp4", "abc"),
        (["abc"], "C:\\My videos\\abc.MP4", "abc"),
        (["run1"], "/data/frames/run1", "run1"),
        (["1", "a/1", "b/1"], "/cards/a/1.MTS", "a/1"),
        (["./videos/abc.mp4"], "abc", "./videos/abc.mp4"),
        (["a/1.mp4", "b/1.mp4"], "1", None),
        (["1"], "a/1", None),
        (["a/1"], "b/1.mp4", None),
    ],
)
def test_finds_another_spelling_only_if_one_fits(known, asked, found):
    assert IdIndex(known).find(asked) == found
