from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap import Segment
from densecap.captioners.frames import shown_frames


def texture(seed):
    return (
        np.random.default_rng(seed)
        .integers(0, 255, (24, 24, 3), np.uint8)
        .repeat(8, 0)
        .repeat(8, 1)
    )


PICTURES = {name: texture(seed) for seed, name in enumerate("abcdefgh")}
PICTURES |= {
    ".": np.full((192, 192, 3), 3, np.uint8),
    "~": cv2.GaussianBlur(texture(99), (0, 0), 7),
}


@dataclass
class Film:
    """A second for each letter: `.` is black, and `~` is blurred."""

    letters: str

    def frames(self, times, size):
        return [PICTURES[self.letters[int(time)]] for time in times]


def shown(letters, count):
    names = {id(picture): name for name, picture in PICTURES.items()}
    frames = shown_frames(Film(letters), Segment(0, len(letters)), count, None)
    return "".join(names[id(frame)] for frame in frames)


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("abcdef", "be"),
        ("a..d~~", "ad"),
        ("~~a", "a"),
        ("aaaaaaab", "ab"),  # the one moment when something happens
        ("......abc", "bbb"),
        ("abc~~~def", "bbe"),
        ("....", ".."),
    ],
)
def test_middles_are_shown_unless_black_blurred_or_repeated(letters, expected):
    assert shown(letters, len(expected)) == expected


@given(st.text("ab.~", min_size=12, max_size=12), st.sampled_from([3, 4, 6]))
def test_no_bad_frame_is_shown_while_a_middle_is_sound(letters, count):
    found, length = shown(letters, count), len(letters) // count
    assert len(found) == count
    if set(letters[length // 2 :: length]) & set("ab"):
        assert set(found) <= set("ab")
