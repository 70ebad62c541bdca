"""Generated captions and events, for testing the scorer."""

import random

from densecap.events import Event, Timeline

# Inflections, synonyms and paraphrases of one another, so that every METEOR matcher has work.
_PLAIN = (
    "a|the|is|are|and|of|in|on|man|men|guy|woman|lady|child|children|kid|runs|running|ran|talks|"
    "speaks|speaking|begins|starts|car|automobile|big|large|a lot of|many|in front of|before|"
    "next to|beside|a number of|several|is able to|can"
)
_ODD = (
    "He's|can't|cannot|T-shirt|U.S.|Mr.|etc.|no.|B.|The|3|1/2|1,000|10:30|50%|$5|(red)|\"go\"|"
    "'free'|café|dogs'|--|...|?!|<unk>|R&B|a/b|site.com|:)"
)
PLAIN_WORDS, ODD_WORDS = _PLAIN.split("|"), _ODD.split("|")


def sentence(generator, most_words=14):
    words = generator.choices(PLAIN_WORDS * 3 + ODD_WORDS, k=generator.randint(1, most_words))
    return " ".join(words) + generator.choice(["", "."])


def timed_videos(seed, count, most_events=4):
    """Times are multiples of ten, so that starts tie and overlaps fall exactly on thresholds."""
    generator = random.Random(seed)

    def event():
        start, length = 10 * generator.randrange(6), 10 * generator.randint(1, 6)
        return Event(start, start + length, sentence(generator), generator.random())

    return {
        f"v{number}": [event() for _ in range(generator.randint(1, most_events))]
        for number in range(count)
    }


def labels_of(events=(), descriptions=(), duration=None, split=None):
    return Timeline("", duration, events, descriptions, split)
