"""Boundaries in real files: on the frame of a cut, and where the picture hardly changes."""

import cv2
import numpy as np
import pytest

import densecap
from densecap.video import VideoFile
from densecap.video.cuts import find_cuts
from tests.support.videos import write_video

RATE = 25


def scene(seed, size=(160, 90)):
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 8, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def starts(video, world, **options):
    return [event.start for event in densecap.propose(video, backbones=world.backbone, **options)]


def test_a_boundary_lies_on_the_frame_of_its_cut(world, tmp_path):
    tints = {(1, 0.1, 0.1): 83, (0.1, 1, 0.1): 108, (0.1, 0.1, 1): 90}
    shots = [[(scene(n) * tint).astype(np.uint8)] * n for tint, n in tints.items()]
    video = write_video(tmp_path / "a.mp4", np.concatenate(shots), RATE)
    assert starts(video, world) == pytest.approx([0, 83 / RATE, 191 / RATE])
    assert starts(video, world, proposer="uniform", granularity="shots") == [0]


def test_a_flash_and_a_pan_are_no_cuts_and_a_fade_is_one(tmp_path):
    frames = [scene(0)] * 100 + [scene(1)] * 50
    frames[20:23] = [cv2.convertScaleAbs(scene(0), alpha=1.5, beta=150)] * 3
    frames[45:60] = [np.roll(scene(0), 160 * (n + 1) // 15, axis=1) for n in range(15)]
    for number in range(90, 111):
        frames[number] = cv2.convertScaleAbs(frames[number], alpha=abs(number - 100) / 10)
    cuts = find_cuts(VideoFile(write_video(tmp_path / "a.mp4", frames, RATE)))
    assert cuts == pytest.approx([4], abs=1.01 / RATE)


def test_slides_on_one_template_are_events_but_a_pointer_and_an_inset_are_not(world, tmp_path):
    def frames():
        for number, words in enumerate(["Sales went up", "Costs fell", "Next year", "Thank you"]):
            for step in range(40):
                slide = np.full((180, 320, 3), 240, np.uint8)
                slide[:30] = (20, 40, 120)
                cv2.putText(slide, words, (20, 90), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 2)
                cv2.circle(slide, (30 + 5 * step, 120 + 4 * number), 2, (200, 0, 0), -1)
                slide[140:, 270:] = scene(step, (50, 40))
                yield slide

    video = write_video(tmp_path / "a.mp4", frames(), 4)
    assert starts(video, world) == pytest.approx([0, 10, 20, 30])


def test_what_happens_before_a_fixed_camera_is_an_event(world, tmp_path):
    def frames():
        chance, room = np.random.default_rng(0), scene(0)
        for number in range(600):
            picture = (room + chance.normal(0, 2, room.shape)).clip(0, 255).astype(np.uint8)
            if 200 <= number < 216:
                picture[30:70, 9 * (number - 200) :][:, :14] = 0
            yield picture

    video = write_video(tmp_path / "a.mp4", frames(), 2)
    assert starts(video, world) == pytest.approx([100], abs=1)
