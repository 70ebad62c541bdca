import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from densecap.errors import InputError
from densecap.scoring import score
from densecap.scoring.engines.native import NativeEngine
from densecap.scoring.metrics import meteor
from densecap.scoring.metrics.compiled import ABSENT, KeyTable
from densecap.scoring.tally import Items
from tests.support.captions import PLAIN_WORDS

words = st.sampled_from(["a", "b", "c", "d", "1\xa01/2"])
hypotheses = st.lists(words, max_size=9).map(" ".join)
references = st.lists(st.lists(words, min_size=1, max_size=9).map(" ".join), min_size=1, max_size=3)


def meteor_of(hypothesis, *references):
    return meteor.sentence_scores(Items.of_texts([hypothesis], [references]))[0]


@given(st.lists(st.tuples(hypotheses, references), min_size=1, max_size=6))
def test_bleu_rouge_and_cider_equal_pycocoevalcaps(corpus):
    ours = NativeEngine().tally_corpus(Items.of_texts(*zip(*corpus, strict=True))).result()
    sides = dict(enumerate(item[1] for item in corpus)), dict(enumerate([h] for h, _ in corpus))
    expected = [
        *Bleu().compute_score(*sides, verbose=0)[0],
        *(scorer.compute_score(*sides)[0] for scorer in (Rouge(), Cider())),
    ]
    found = [value for name, value in ours.items() if name != "METEOR"]
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("hypothesis", "reference", "weight"),
    [("violin", "violin", 1.0), ("sofa", "lounge", 0.8), ("violin", "cabbage", 0.0)],
)
def test_meteor_weighs_a_word_by_its_matcher(hypothesis, reference, weight):
    assert meteor_of(hypothesis, reference) == pytest.approx(weight)


def test_meteor_drops_a_word_that_two_inexact_matchers_find_as_java_does():
    assert meteor_of("car", "automobile") == 0  # both a synonym and a paraphrase


def test_meteor_by_hand():
    # Two content words match, in two chunks; "the" is a function word and counts a quarter.
    precision, recall = 1.0, 1.5 / 1.75
    f_mean = 1 / (0.15 / precision + 0.85 / recall)
    assert meteor_of("violin cabbage", "the cabbage violin") == pytest.approx(f_mean * 0.4)


def test_meteor_takes_the_best_reference():
    assert meteor_of("red violin", "cabbage", "red violin", "violin") == 1


def test_meteor_uses_stems_and_paraphrases():
    texts = ["he xylophoned", "he xylophoning", "in front of", "before"]
    stemmed, paraphrased = meteor.pair_statistics(texts, np.array([0, 2]), np.array([1, 3]))
    assert stemmed[8:12].sum() == 2
    assert paraphrased[16:20].tolist() == [1, 1, 1, 0]


def test_words_64_apart_do_not_share_synonyms():
    padding = " ".join(f"qq{number}" for number in range(63))
    apart = meteor_of(f"violin {padding} sofa", "lounge")
    assert apart == meteor_of(f"violin sofa {padding}", "lounge") > 0


def test_captions_of_5000_words():
    text = random.Random(0).choices(PLAIN_WORDS + [f"w{n}" for n in range(2000)], k=5000)
    report = score({"a": " ".join(text), "b": "x"}, {"a": " ".join(text[:-1]), "b": "x"})
    assert report.scores["Bleu_4"] == pytest.approx(1, abs=0.002)
    assert report.scores["ROUGE_L"] == pytest.approx(1, abs=0.002)
    assert 0.5 < report.scores["METEOR"] < 1


def test_a_caption_past_the_limit_is_refused():
    with pytest.raises(InputError, match="50,001 words, over the limit of 50,000"):
        score({"a": "word " * 50_001}, {"a": "word"})


def test_a_pair_with_too_many_matches_is_refused(monkeypatch):
    monkeypatch.setattr(meteor, "MAX_CANDIDATES", 1 << 17)
    with pytest.raises(InputError, match="too long and repetitive"):
        meteor_of("man " * 400, "man " * 399)


def test_the_key_table_numbers_keys_in_order_as_it_grows():
    keys = np.random.default_rng(0).integers(1 << 64, size=40_000, dtype=np.uint64)
    table = KeyTable()
    for end in (10, 30_000):
        assert table.add(keys[:end]).tolist() == list(range(end))
    assert table.find(keys).tolist() == [*range(30_000), *[ABSENT] * 10_000]
