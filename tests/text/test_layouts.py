"""One talk, as each recogniser, meeting tool and subtitle editor saves it."""

import json

import pytest

import densecap
from densecap.features import VideoLibrary

FIRST, SECOND = "The ferry leaves at noon.", "We should buy tickets."
TIMED = [(1, 4, FIRST), (6, 9, SECOND)]
WORDS = [(start + n / 2, word) for start, _, text in TIMED for n, word in enumerate(text.split())]
ASS = "[Script Info]\n[Events]\nFormat: Layer, Start, End, Style, Text\n"
SAVED = {
    "otter.txt": f"Speaker 1  0:01\n{FIRST}\n\nSpeaker 2  0:06\n{SECOND}\n",
    "signed.txt": f"A  0:01\n{FIRST}\n\nB  0:06\n{SECOND}\n\nTranscribed by https://otter.ai \n\n",
    "silent_end.txt": f"0:01\n{FIRST}\n0:06\n{SECOND}\n0:09\n\n",
    "panel.txt": f"0:01\n{FIRST}\n0:06\n{SECOND}\n",
    "studio.sbv": f"0:00:01.000,0:00:04.000\n{FIRST}\n\n0:00:06.000,0:00:09.000\n{SECOND}\n",
    "styled.ass": ASS
    + "Dialogue: 0,0:00:01.00,0:00:04.00,D,The fer{\\i1}ry leaves\\Nat noon.\n"
    + "Dialogue: 0,0:00:04.00,0:00:05.00,D,{\\p1}m 0 0 l 80 0\n"
    + f"Dialogue: 0,0:00:06.00,0:00:09.00,D,{SECOND}\n",
    "a.ttml": f'<tt><p begin="1s" dur="3s">{FIRST}</p>'
    f'<p begin="00:00:06" end="9s">{SECOND}</p></tt>',
    "labels.srt": f"1\n00:00:01,000 --> 00:00:04,000\n[SPEAKER_00]: {FIRST}\n\n"
    f"2\n00:00:06,000 --> 00:00:09,000\n[SPEAKER_01]: {SECOND}\n",
    "a.json3": {
        "wireMagic": "pb3",
        "events": [
            {"tStartMs": 1000 * start, "dDurationMs": 3000, "segs": [{"utf8": text}]}
            for start, _, text in TIMED
        ],
    },
    "assemblyai.json": {
        "id": "job",
        "audio_url": "",
        "words": [{"start": 1000 * t, "end": 1000 * t + 400, "text": word} for t, word in WORDS],
    },
    "deepgram.json": {
        "metadata": {},
        "results": {
            "channels": [
                {
                    "alternatives": [
                        {
                            "words": [
                                {"start": t, "end": t + 0.4, "punctuated_word": w} for t, w in WORDS
                            ]
                        }
                    ]
                }
            ]
        },
    },
    "amazon.json": {
        "jobName": "job",
        "results": {
            "items": [
                {"start_time": str(t), "end_time": str(t + 0.4), "alternatives": [{"content": w}]}
                for t, w in WORDS
            ]
        },
    },
    "chunks.json": {
        "chunks": [{"timestamp": [1, 4], "text": FIRST}, {"timestamp": [6, None], "text": SECOND}]
    },
}


@pytest.mark.parametrize("name", SAVED)
def test_each_layout_gives_the_sentences_at_their_times(name, tmp_path):
    saved = SAVED[name]
    (path := tmp_path / name).write_text(saved if isinstance(saved, str) else json.dumps(saved))
    library = VideoLibrary(speech=path)
    sentences = library.video(library.ids[0]).speech.sentences
    assert [(one.start, one.sentence) for one in sentences] == [(1, FIRST), (6, SECOND)]


@pytest.mark.parametrize(
    ("video", "speech", "words"),
    [
        ("talk.mp4", "highlighted_words.srt", 181),
        ("auto_captions.mkv", "embedded", 20),
        ("styled.mkv", "embedded", 11),
    ],
)
def test_repeated_and_drawn_text_counts_as_a_player_shows_it(shared, video, speech, words):
    folder = shared / "data" / "spoken"
    speech = speech if speech == "embedded" else folder / speech
    (event,) = densecap.propose(folder / video, speech=speech, proposer="uniform", max_events=1)
    assert len(event.speech.split()) == words


def test_a_last_paragraph_without_an_end_is_not_lost_past_the_videos(bikes, tmp_path):
    (path := tmp_path / "otter.txt").write_text(SAVED["otter.txt"].replace("0:06", "0:09"))
    (event,) = densecap.propose(bikes, speech=path, proposer="uniform", max_events=1)
    assert event.speech == f"{FIRST} {SECOND}"
