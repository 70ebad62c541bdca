import cv2
import numpy as np
import pytest

import densecap
from densecap.features import VideoLibrary
from densecap.text.screen import Line, heading_of
from tests.support.videos import write_video

SLIDES = {"Photosynthesis": "Plants make sugar", "Respiration": "Cells burn it"}


@pytest.fixture(scope="module")
def lecture(tmp_path_factory):
    def slide(heading):
        picture = np.full((270, 480, 3), 250, np.uint8)
        cv2.putText(picture, heading, (40, 70), cv2.FONT_HERSHEY_DUPLEX, 1.3, (0, 0, 60), 2)
        cv2.putText(picture, SLIDES[heading], (40, 160), cv2.FONT_HERSHEY_DUPLEX, 0.7, (0, 0, 0), 1)
        return [picture] * 24

    frames = [frame for heading in SLIDES for frame in slide(heading)]
    return write_video(tmp_path_factory.mktemp("screen") / "lecture.mp4", frames, 2)


def test_each_event_has_the_lines_of_its_slide_and_search_finds_them(lecture, world, tmp_path):
    output = tmp_path / "slides.json"
    events = densecap.propose(lecture, screen=True, backbones=world.backbone, output=output)
    assert [event.screen.splitlines() for event in events] == [*map(list, SLIDES.items())]
    (hit,) = densecap.search("burning cells", events=output)
    assert (hit.start, hit.kind, hit.text) == (12, "screen", "Cells burn it")
    assert densecap.search("giraffe", events=output) == []


def test_a_slide_is_known_by_its_heading_without_the_flag(lecture):
    assert VideoLibrary(lecture).video("lecture").heading(densecap.Segment(13, 24)) == "Respiration"


def test_someone_who_moves_under_a_name_is_no_slide(tmp_path):
    def picture(number):
        wall = cv2.putText(
            np.full((270, 480, 3), 250, np.uint8), "Speaker", (40, 70), 2, 1.3, (0,) * 3, 2
        )
        return cv2.circle(wall, (240 + 12 * (number % 3), 150), 50, (90, 60, 40), -1)

    video = write_video(tmp_path / "talk.mp4", map(picture, range(50)), 5)
    assert VideoLibrary(video).video("talk").heading(densecap.Segment(0, 10)) == ""


@pytest.mark.parametrize(
    "line",
    [
        Line("12:04:31 CAM 2", 0.3, 0.3, 0.7, 0.4),
        Line("ACME", 0.85, 0.02, 0.98, 0.1),
        Line("www.example.com", 0.3, 0.4, 0.7, 0.5),
    ],
)
def test_clocks_logos_and_watermarks_are_no_headings(line):
    assert heading_of([line]) == ""
    assert heading_of([line, Line("Results", 0.1, 0.15, 0.4, 0.21)]) == "Results"
