"""Short, distinct titles for a video's chapters: key phrases, or what a captioner writes."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from densecap.captioners.base import BatchCaptioner, Caption
from densecap.captioners.wording import SELDOM_LAST
from densecap.events import Segment
from densecap.features import Video
from densecap.features.streams import SPEECH, embed

TITLE_PROMPT = (
    "Write a title of at most six words for this part of a video. Reply with the title alone. "
    "What is said in it: {speech}"
)
MOST_WORDS, MOST_LETTERS = 10, 80
PHRASE_WORDS = range(2, 8)
TRIED_PHRASES = 40
OTHERS_WEIGHT = 0.3  # of a phrase's likeness to the video's other chapters, which counts against it

_FILLER_WORDS = """
about actually again ahead all also am any anything back basically be because been being bit both
but can could did do does doing don't down even get gets go goes going gonna got had he here here's
how i i'd i'll i'm i've if it it's just kind know let let's like little ll lot m maybe me mean
might more much my need no not now of off oh ok okay once one other our out over re really right s
said say see she should so some something sort still t that's them then there there's these they
they're thing things think this those though too uh um up us ve very want was way we we'll we're
we've well were what when where why will would yeah yes you you'll you're you've your
"""
_FILLERS = SELDOM_LAST.union(_FILLER_WORDS.split())
_LINKS = {"a", "an", "and", "for", "from", "in", "into", "of", "on", "the", "to", "with", "your"}
_CLAUSE_END = re.compile(
    r"[.,;:!?()\"](?:\s|$)|\s[-\u2013\u2014(\"]+|[\u3001\u3002\uff0c\uff01\uff1f]"
)


class Titles(BatchCaptioner):
    """`captioner` writes them all, or with `phrases` only those of chapters without words."""

    def __init__(self, captioner: Callable[[], BatchCaptioner], phrases: bool) -> None:
        self._load, self.phrases = captioner, phrases
        self.identity = "key phrases" if phrases else self.captioner.identity
        self.pretrained = () if phrases else self.captioner.pretrained

    @cached_property
    def captioner(self) -> BatchCaptioner:
        return self._load()

    def observe(self, video: Video, segments: Sequence[Segment]) -> Sequence[Caption]:
        texts = [video.said(segment) if self.phrases else "" for segment in segments]
        titles = key_phrases(texts)
        wordless = [index for index, title in enumerate(titles) if not title]
        if wordless and (video.file or not self.phrases):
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


def key_phrases(texts: Sequence[str]) -> list[str]:
    """For each text, the run of its words that is most like it, and least like the others."""
    clauses = [[*filter(None, map(str.split, _CLAUSE_END.split(text)))] for text in texts]
    counts = [Counter(word.lower() for clause in some for word in clause) for some in clauses]
    spread = Counter(word for count in counts for word in count)
    topics = np.array([_topic(text) for text in texts])
    titles: list[str] = []
    for index, (some, count) in enumerate(zip(clauses, counts, strict=True)):
        worth = {
            word: math.log1p(times) * math.log1p(len(texts) / spread[word])
            for word, times in count.items()
            if word not in _FILLERS
        }
        phrases = [p for p in _phrases(some, worth) if p.lower() not in map(str.lower, titles)]
        if not phrases:
            titles.append("")
            continue
        others = (topics.sum(axis=0) - topics[index]) / max(1, len(texts) - 1)
        titles.append(phrases[(embed(phrases) @ (topics[index] - OTHERS_WEIGHT * others)).argmax()])
    return titles


def _topic(text: str) -> np.ndarray:
    words = text.split()
    if not words:
        return np.zeros(SPEECH.width)
    mean = embed([" ".join(words[at : at + 40]) for at in range(0, len(words), 40)]).mean(axis=0)
    return mean / np.linalg.norm(mean)


def _phrases(clauses: Sequence[Sequence[str]], worth: dict[str, float]) -> list[str]:
    """Runs that begin and end with words of substance, and have only linking words between."""
    found: dict[str, float] = {}
    for clause in clauses:
        words = [word.lower() for word in clause]
        for first in (index for index, word in enumerate(words) if word in worth):
            for last in range(first, min(len(words), first + PHRASE_WORDS[-1])):
                if words[last] in worth:
                    run = words[first : last + 1]
                    value = sum(worth.get(word, 0) for word in set(run)) / len(run) ** 0.5
                    found[" ".join(clause[first : last + 1])] = value * (len(run) in PHRASE_WORDS)
                elif words[last] not in _LINKS:
                    break
    ranked = sorted(found, key=found.__getitem__, reverse=True)
    return ([phrase for phrase in ranked if found[phrase]] or ranked)[:TRIED_PHRASES]


def _as_title(text: str) -> str:
    words = text.removeprefix("Title:").strip(" \"'#*.").split()
    if len(words) > MOST_WORDS:
        words = words[:MOST_WORDS]
        while len(words) > 1 and words[-1].strip(",;:") in _FILLERS:
            words.pop()
    title = " ".join(words).rstrip(",;:")[:MOST_LETTERS]
    return title[:1].upper() + title[1:]
