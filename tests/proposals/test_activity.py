"""A fixed camera's log: events while someone is there, and none while nobody is."""

import cv2
import numpy as np
import pytest

import densecap
from tests.support.videos import write_video

RATE = 4
ROOM, STREET, TELEVISION = (
    cv2.resize(
        np.random.default_rng(seed).integers(90, 200, (9, 16, 3), np.uint8),
        (256, 144),
        None,
        0,
        0,
        0,
    )
    for seed in range(3)
)


STREET = np.roll(STREET, (7, 9), (0, 1))  # other outlines too


def camera(second, visits=((10, 18),), view=ROOM):
    noise = np.random.default_rng(int(second * RATE)).normal(0, 4, view.shape)
    picture = np.clip(view + noise, 0, 255).astype(np.uint8)
    for start, end in visits:
        if start <= second < end:
            left = int(20 + 190 * (second - start) / (end - start))
            picture[60:130, left : left + 25] = 10
    return picture


def with_clock(second):
    return cv2.putText(camera(second), f"12:00:{int(second):02}", (2, 12), 0, 0.4, (255,) * 3)


def with_television(second):
    picture = camera(second)
    picture[:24, -40:] = np.roll(TELEVISION, int(second * RATE) * 23, axis=1)[:24, :40] * 3
    return picture


def with_night(second):
    return camera(second) if second < 28 else (camera(second)[..., [1, 1, 1]] * 0.5).astype("u1")


def with_flicker(second):
    return (camera(second) * (1 + 0.2 * np.sin(5 * second))).clip(0, 255).astype("u1")


def events(world, path, picture, **options):
    video = write_video(path / "a.mp4", map(picture, np.arange(40 * RATE) / RATE), RATE)
    found = densecap.propose(video, backbones=world.backbone, **options)
    return np.array([(event.start, event.end) for event in found])


@pytest.mark.parametrize("picture", [camera, with_clock, with_television, with_night, with_flicker])
def test_only_the_visit_is_an_event(world, tmp_path, picture):
    assert events(world, tmp_path, picture) == pytest.approx(np.array([[10, 18]]), abs=0.6)


def test_idle_time_can_be_kept_and_chapters_always_keep_it(world, tmp_path):
    kept = events(world, tmp_path, camera, keep_idle=True)
    assert kept == pytest.approx(np.array([[0, 10], [10, 18], [18, 40]]), abs=0.6)
    assert np.diff(events(world, tmp_path, camera, granularity="chapters")).sum() == 40


def test_a_video_that_is_still_throughout_is_one_event(world, tmp_path):
    assert events(world, tmp_path, lambda second: camera(second, ())).tolist() == [[0, 40]]


@pytest.mark.parametrize("fade", [1e-3, 3])
def test_a_still_shot_of_an_edited_video_is_an_event(world, tmp_path, fade):
    def edited(second):
        share = np.clip((second - 25) / fade, 0, 1)
        return cv2.addWeighted(camera(second), 1 - share, camera(second, (), STREET), share, 0)

    assert np.diff(events(world, tmp_path, edited)).sum() == pytest.approx(40)


def test_a_screen_is_shown_whole_though_little_moves_on_it(world, tmp_path):
    window = np.full((360, 640, 3), 255, np.uint8)
    for row, line in enumerate(["File Edit", "Inbox", "Drafts", "Sent mail", "Archive", "Trash"]):
        cv2.putText(window, line, (20, 40 + 50 * row), 0, 1, (0, 0, 0), 2)

    def dragging(second):
        left = int(250 + 40 * np.clip(second - 10, 0, 8))
        return cv2.rectangle(window.copy(), (left, 150), (left + 60, 300), (0, 0, 0), -1)

    assert np.diff(events(world, tmp_path, dragging)).sum() == pytest.approx(40)
