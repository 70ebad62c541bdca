import json

import numpy as np
import pytest

from densecap.speech.whisper import RATE, STEP, WINDOW, Whisper, _windows, model_named
from densecap.system.devices import choose_compute
from densecap.video import VideoFile
from densecap.video.recording import Recording
from tests.support.speech import write_sound


@pytest.fixture(scope="module")
def whisper():
    return Whisper(model_named("tiny"), choose_compute("cpu"))


def recording(path, samples):
    return Recording(VideoFile(write_sound(path, samples)))


def melody(seconds):
    pitches = 220 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 7, 9], 2 * seconds) / 12)
    time = np.arange(RATE // 2) / RATE
    notes = [sum(np.sin(2 * np.pi * n * pitch * time) / n for n in (1, 2, 3)) for pitch in pitches]
    return 0.2 * (np.array(notes) * np.exp(-4 * time)).ravel()


def test_silence_noise_and_music_give_no_words(whisper, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.05, 4 * RATE)
    for samples in np.zeros(100 * RATE), noise, melody(8):
        assert whisper.transcribe(recording(tmp_path / "a.flac", samples)) == []


def test_speech_is_recognised_at_its_time(whisper, shared, tmp_path):
    folder = shared / "data" / "speech"
    name, text = next(iter(json.loads((folder / "transcripts.json").read_bytes()).items()))
    (path,) = folder.rglob(f"{name.removesuffix('.flac')}.flac")
    original = Recording(VideoFile(path))
    with original.soundtrack(RATE) as sound:
        spoken = sound.samples(0, round(original.duration * RATE))[0]
    cues = whisper.transcribe(recording(tmp_path / "a.flac", np.r_[np.zeros(70 * RATE), spoken]))
    assert 70 <= cues[0].start < 71.5 and cues[-1].end <= 70.1 + original.duration
    heard = {word.strip(".,?!").lower() for cue in cues for word in cue.sentence.split()}
    assert len(heard & set(text.split())) > len(set(text.split())) / 2


def test_windows_hold_all_the_sound_once_and_end_in_pauses(tmp_path):
    time = np.arange(200 * RATE) / RATE
    samples = 0.3 * np.sin(2000 * time) * (time % 7 < 6) * ((time < 80) | (time > 150))
    samples = np.pad(samples, (0, RATE))
    joined = np.zeros_like(samples)
    with recording(tmp_path / "a.flac", samples).soundtrack(RATE) as sound:
        for start, window in _windows(sound):
            assert len(window) <= WINDOW * STEP
            assert not window[-STEP:].any()
            joined[start * STEP :][: len(window)] += window
    assert abs(joined - samples).max() < 1e-3
