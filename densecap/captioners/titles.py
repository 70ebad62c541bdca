"""Titles for a video's chapters: headings, topics, key phrases, or what a captioner writes."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import zip_longest

import numpy as np

from densecap.captioners.base import BatchCaptioner, Caption
from densecap.captioners.topics import TOPIC_MODEL, Topics
from densecap.captioners.wording import SELDOM_LAST
from densecap.events import Segment
from densecap.features import Video
from densecap.features.streams import SPEECH, embed
from densecap.scoring.senses import senses

TITLE_PROMPT = (
    "Write a title of at most six words for this part of a video. Reply with the title alone. "
    "What is said in it: {speech}"
)
MOST_WORDS, MOST_LETTERS = 10, 80
TRIED_PHRASES = 20
LONE_WORD, GESTURE, STEP = -0.17, -0.2, 0.1  # added to the cosine of such a phrase
TOPIC_WORDS = 240  # of a chapter, from all over it, stand for the whole
OTHERS_WEIGHT = 0.3  # of a phrase's likeness to the video's other chapters, which counts against it

_FILLER_WORDS = """
about actually again ahead all also am any anything back basically be because been being bit both
but can could did do does doing don't down even get gets go goes going gonna got had he here here's
how i i'd i'll i'm i've if it it's just kind know let let's like little ll lot m maybe me mean
might more much my need no not now of off oh ok okay once one other our out over re really right s
said say see she should so some something sort still t that's them then there there's these they
they're thing things think this those though too uh um up us ve very want was way we we'll we're
we've well were what when where why will would yeah yes you you'll you're you've your
able absolutely amazing awesome bad best better big case certain cool couple course different
entire everybody everything example fact few first good great guy guys hello hey hi huge important
kinds last lots many minute minutes moment most new nice nothing ones only own people perfect point
pretty quick real reason same second seconds several stuff such super sure thanks time times today
ton type video ways whole having take taking put putting keep try look looking give start show
"""
_FILLERS = SELDOM_LAST.union(_FILLER_WORDS.split())
# Over a letter for each word: Adjective, Noun, Determiner, Of, Preposition, Verb, Subject or "to".
_THING = "A{0,2}N{1,3}(?:OD?A?N{1,2})?(?![AN])"
_PHRASES = [*map(re.compile, (f"(?<![SAN]){_THING}", f"VD?{_THING}", f"VD?{_THING}PD?{_THING}"))]
_LETTERS = {"JJ": "A", "NN": "N", "DT": "D", "PRP$": "D", "PRP": "S", "TO": "S", "MD": "S"}
_LINKS = {"of": "O"} | dict.fromkeys(("in", "into", "with", "from", "on", "for"), "P")
# The means, and never the subject.
_GESTURES = {"click", "drag", "press", "tap", "select", "choose"}
_ARTICLES = dict.fromkeys(("this", "that", "these", "those", "my", "our"), "the")
_CLAUSE_END = re.compile(
    r"[.,;:!?()\"](?:\s|$)|\s[-\u2013\u2014(]+|[\"\u201c\u201d]|[\u3001\u3002\uff0c\uff01\uff1f]"
)


class Titles(BatchCaptioner):
    """`captioner` writes them all, or beside `topics` only those of chapters without words."""

    def __init__(self, captioner: Callable[[], BatchCaptioner], topics: Topics | None) -> None:
        self._load, self.topics = captioner, topics
        self.identity = TOPIC_MODEL if topics else self.captioner.identity
        self.pretrained = () if topics else self.captioner.pretrained

    @cached_property
    def captioner(self) -> BatchCaptioner:
        return self._load()

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Caption]:
        titles = [""] * len(segments)
        if self.topics:
            headings = [video.heading(segment) if video.file else "" for segment in segments]
            titles = titles_of([*map(video.said, segments)], self.topics, headings)
        wordless = [index for index, title in enumerate(titles) if not title]
        if wordless and (video.file or not self.topics):
            self.captioner.store = self.store
            captions = self.captioner.describe(video, [segments[index] for index in wordless])
            for index, caption in zip(wordless, captions, strict=True):
                titles[index] = caption[0]
        seen: Counter[str] = Counter()
        distinct = []
        for number, title in enumerate(map(_as_title, titles), 1):
            seen[title.lower()] += 1
            again = f" ({seen[title.lower()]})" if seen[title.lower()] > 1 else ""
            distinct.append(Caption(title + again if title else f"Part {number}"))
        return distinct

    def write(self, observations: Sequence[Caption]) -> Sequence[Caption]:
        return observations

    def close(self) -> None:
        if "captioner" in vars(self):
            self.captioner.close()


def titles_of(texts: Sequence[str], topics: Topics, headings: Sequence[str] = ()) -> list[str]:
    """A key phrase stands in for a topic that is refused, or that an earlier text had."""
    titles: list[str] = []
    for text, heading, phrase in zip_longest(texts, headings, key_phrases(texts)):
        topic = topics(text) if phrase and not heading else ""
        is_new = topic and topic.lower() not in map(str.lower, titles)
        titles.append(heading or (topic if is_new else phrase))
    return titles


def key_phrases(texts: Sequence[str]) -> list[str]:
    """For each text, its whole phrase that is most like it, and least like the others."""
    counts = [Counter(re.findall(r"\w+", text.lower())) for text in texts]
    spread = Counter(word for count in counts for word in count)
    topics = np.array([_topic(text) for text in texts])
    titles: list[str] = []
    for text, count, topic in zip(texts, counts, topics, strict=True):
        worth = {w: math.log1p(n) * math.log1p(len(texts) / spread[w]) for w, n in count.items()}
        values = {
            phrase: sum(worth.get(w, 0) for w in phrase.lower().split()) * math.log1p(times)
            for phrase, times in Counter(_phrases(text)).items()
        }
        phrases = sorted(values, key=values.__getitem__, reverse=True)[:TRIED_PHRASES]
        aim = topic - OTHERS_WEIGHT * (topics.sum(axis=0) - topic) / max(1, len(texts) - 1)
        phrases = [one for one in phrases if one.lower() not in map(str.lower, titles)] or phrases
        fits = embed(phrases) @ aim + [*map(_form, phrases)]
        titles.append(phrases[fits.argmax()] if phrases else "")
    return titles


def _form(phrase: str) -> float:
    first, *rest = phrase.split()
    if not rest or first.lower() in _GESTURES:
        return GESTURE if rest else LONE_WORD
    return STEP * (_tag(first) == "V" or _tag(rest[0]) == "D")


def _topic(text: str) -> np.ndarray:
    words = text.split()
    if not words:
        return np.zeros(SPEECH.width)
    firsts = range(0, len(words), max(40, 40 * len(words) // TOPIC_WORDS))
    mean = embed([" ".join(words[at : at + 40]) for at in firsts]).mean(axis=0)
    return mean / np.linalg.norm(mean)


def _phrases(text: str) -> Iterator[str]:
    """Things, as "the size of the image", and steps, as "add a mask to the layer"."""
    for words in map(str.split, _CLAUSE_END.split(text)):
        tags = [_tag(word) for word in words]
        for at, word in enumerate(map(str.lower, words)):
            before, after = "".join(tags[at - 1 : at]), "".join(tags[at + 1 : at + 2])
            # The tagger knows only a word's commonest use: "we paint the wall".
            acts = before == "S" or after in ("D", "S") or word in _GESTURES
            may_act = tags[at] == "N" or (tags[at], before) == ("A", "S")
            if may_act and acts and before not in ("A", "D") and senses(word).is_verb:
                tags[at] = "-" if word.endswith("s") or word in _GESTURES else "V"
        for at in (at for at, word in enumerate(words) if word == "to"):
            tags[at] = "P" if tags[at + 1 : at + 2] == ["D"] else "S"
        for found in (found for phrase in _PHRASES for found in phrase.finditer("".join(tags))):
            yield " ".join(_ARTICLES.get(word, word) for word in words[slice(*found.span())])


@lru_cache(1 << 16)
def _tag(word: str) -> str:
    from textblob.en import tag  # takes a second

    if word in _LINKS:
        return _LINKS[word]
    kind = tag(word, tokenize=False)[0][1]
    letter = "V" if kind in ("VB", "VBG") else _LETTERS.get(kind) or _LETTERS.get(kind[:2], "-")
    is_vague = word.lower() in _FILLERS or "'" in word or not any(map(str.isalpha, word))
    return "S" if word.endswith("'ll") else "-" if is_vague and letter in "ANV" else letter


def _as_title(text: str) -> str:
    words = text.removeprefix("Title:").strip(" \"'#*.").split()
    if len(words) > MOST_WORDS:
        words = words[:MOST_WORDS]
        while len(words) > 1 and words[-1].strip(",;:") in _FILLERS:
            words.pop()
    title = " ".join(words).rstrip(",;:")[:MOST_LETTERS]
    return title[:1].upper() + title[1:]
