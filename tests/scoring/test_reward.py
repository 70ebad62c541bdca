import random

import pytest

from densecap.errors import UsageError
from densecap.scoring import Reward, score
from densecap.scoring.reward import PooledMeteor
from tests.support.captions import sentence

generator = random.Random(0)
CORPUS = [[sentence(generator) for _ in range(1 + item % 3)] for item in range(30)]
SAMPLES = ["", "words that no reference has", *(sentence(generator) for _ in CORPUS[2:])]


@pytest.mark.parametrize(("metric", "name"), [("cider", "CIDEr"), ("meteor", "METEOR")])
def test_any_batch_gets_the_scores_of_the_whole_corpus(metric, name):
    report = score(dict(enumerate(SAMPLES)), dict(enumerate(CORPUS)), per_video=True)
    reward = Reward(metric, CORPUS)
    for batch in range(30), [7], [9, 1, 9, 0], []:
        expected = [report.per_video[str(item)][name] for item in batch]
        assert reward([SAMPLES[item] for item in batch], batch) == pytest.approx(expected)


def test_marking_ends_makes_a_broken_ending_lose():
    corpus = [["a man is talking about a car", "a man is talking"], ["a dog"], ["a cat"]]
    sentences = ["a man is talking", "a man is talking about a"]
    plain, marked = (Reward("cider", corpus, mark_ends=m)(sentences, [0, 0]) for m in (False, True))
    assert marked[1] / marked[0] < 0.9 * plain[1] / plain[0]
    assert Reward("meteor", corpus, mark_ends=True)([""], [0]) == 0


@pytest.mark.parametrize(
    ("metric", "corpus", "items"),
    [
        ("bleu", CORPUS, [0]),
        ("cider", [], [0]),
        ("cider", [[]], [0]),
        ("cider", ["not a list"], [0]),
        ("cider", CORPUS, [30]),
        ("cider", CORPUS, [-1]),
        ("cider", CORPUS, [0, 1]),
    ],
)
def test_a_wrong_call_is_refused(metric, corpus, items):
    with pytest.raises(UsageError):
        Reward(metric, corpus)(["a man"], items)


def test_pooled_meteor_pays_less_for_reciting_a_short_reference():
    corpus = [["a man talks", "a man in a red shirt talks about his new car"], ["a dog runs"]]
    said = ["a man talks", "a man in a blue shirt talks about his new car", "a dog sleeps"]
    alone, pooled = (r(said, [0, 0, 1]) for r in (Reward("meteor", corpus), PooledMeteor(corpus)))
    assert pooled[0] - pooled[1] < (alone[0] - alone[1]) / 2
    assert pooled[2] == pytest.approx(alone[2])
