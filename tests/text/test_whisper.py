import numpy as np
import pytest
import transformers

import densecap
from densecap import Event
from densecap.models import hub
from densecap.system.devices import CPU, choose_compute
from densecap.text import Track
from densecap.text.whisper import (
    RATE,
    STEP,
    WINDOW,
    Whisper,
    _Attempt,
    _repeats,
    _windows,
    model_named,
)
from densecap.video import VideoFile
from densecap.video.sound import Recording
from tests.support.commands import ROOT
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


def heard(whisper, recording):
    return [cue for cues, _ in whisper.transcribe(recording) for cue in cues]


@pytest.fixture(scope="module")
def spoken():
    """By eSpeak NG: The train leaves the station at noon. Please buy your tickets now."""
    original = Recording(VideoFile(ROOT / "tests" / "support" / "synthetic-speech.ogg"))
    with original.soundtrack(RATE) as sound:
        return sound.samples(0, round(original.duration * RATE))[0]


def test_speech_is_heard_at_its_time_and_silence_noise_and_music_are_not(whisper, spoken, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.05, 4 * RATE)
    for samples in noise, melody(8):
        cues = heard(whisper, recording(tmp_path / "a.flac", samples))
        assert not Track.of(Event(*cue) for cue in cues).sentences
    cues = heard(whisper, recording(tmp_path / "a.flac", np.r_[np.zeros(70 * RATE), spoken]))
    assert 70 <= cues[0][0] < 71.5 and cues[-1][1] <= 70.1 + len(spoken) / RATE
    assert "station" in cues[0][2] and "ticket" in cues[-1][2]


def test_greedy_decoding_gives_the_words_of_generate(spoken):
    whisper, folder = Whisper(model_named("tiny"), CPU), hub.fetch(model_named("tiny"))
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    mel = whisper.processor(spoken, sampling_rate=RATE, return_tensors="pt").input_features
    ids = model.generate(mel, return_timestamps=True, language="en")
    ours = whisper._recognise(np.pad(spoken, (0, WINDOW * STEP - len(spoken))))
    theirs = whisper.processor.decode(ids[0], skip_special_tokens=True)
    assert " ".join(text for *_, text in ours).split() == theirs.split()


def test_a_kill_loses_no_window_that_was_recognised(spoken, tmp_path, monkeypatch):
    path = write_sound(tmp_path / "a.flac", np.tile(np.r_[spoken, np.zeros(40 * RATE)], 3))
    windows = []

    def recognise(self, samples, *_):
        windows.append(samples)
        if len(windows) == 3:
            raise KeyboardInterrupt
        return [(0, len(samples) // STEP, f"Window {len(windows)}.")]

    monkeypatch.setattr(Whisper, "_recognise", recognise)
    options = {"speech": "whisper:tiny", "proposer": "uniform", "output": tmp_path / "o.json"}
    with pytest.raises(KeyboardInterrupt):
        densecap.propose(path, max_events=1, **options)
    (event,) = densecap.propose(path, max_events=1, **options)
    assert event.speech == "Window 1. Window 2. Window 4."


def test_windows_hold_all_the_sound_once_and_end_in_pauses(tmp_path):
    time = np.arange(200 * RATE) / RATE
    samples = 0.3 * np.sin(2000 * time) * (time % 7 < 6) * ((time < 80) | (time > 150))
    samples = np.pad(samples, (0, RATE))
    joined = np.zeros_like(samples)
    with recording(tmp_path / "a.flac", samples).soundtrack(RATE) as sound:
        for start, _, window in _windows(sound):
            assert len(window) <= WINDOW * STEP
            assert not window[-STEP:].any()
            joined[start * STEP :][: len(window)] += window
    assert abs(joined - samples).max() < 1e-3


def test_what_a_window_leaves_unfinished_is_heard_again(whisper, spoken, monkeypatch):
    def timed(text, end):
        words = whisper.processor.tokenizer.encode(text, add_special_tokens=False)
        return [whisper.first_time, *words, whisper.first_time + end]

    replies = iter(
        [
            _Attempt(timed(" la" * 60, 50), -0.1, 0, None),  # a loop, so it is tried again
            _Attempt([*timed(" 3 * 4 is twelve", 50), whisper.first_time + 50], -0.1, 0, None),
            _Attempt(timed(" What the f*** is this", 100), -0.1, 0, None),
        ]
    )
    monkeypatch.setattr(whisper, "_decode", lambda *_: next(replies))
    found = whisper._recognise(spoken[: 150 * STEP])
    assert found == [(0, 50, "3 * 4 is twelve"), (50, 150, "What the f*** is this")]


def test_speech_that_is_given_up_is_told_with_its_times(
    whisper, spoken, tmp_path, monkeypatch, caplog
):
    loop = whisper.processor.tokenizer.encode(" la" * 60, add_special_tokens=False)
    monkeypatch.setattr(whisper, "_decode", lambda *_: _Attempt(loop, -0.1, 0, None))
    heard(whisper, recording(tmp_path / "a.flac", np.r_[np.zeros(70 * RATE), spoken]))
    assert "from 1:1" in caplog.text and "could not be recognised" in caplog.text


def test_ordinary_hindi_is_no_loop():
    assert not _repeats("आज हम बात करेंगे कि पौधे अपना भोजन कैसे बनाते हैं और उन्हें धूप क्यों चाहिए। " * 2)
    assert _repeats("धन्यवाद " * 30)


@pytest.mark.parametrize("name", ["out_of_phase.mp4", "second_track.mkv"])
def test_speech_is_heard_wherever_it_lies(shared, name):
    options = {"speech": "whisper:tiny", "proposer": "uniform", "max_events": 1}
    (event,) = densecap.propose(shared / "data" / "spoken" / name, **options)
    assert "train" in event.speech
