import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densecap.captioners.vocabulary import UNKNOWN, Vocabulary, identity_of
from densecap.captioners.wording import is_broken
from tests.support.captioners import Scripted, random_captioner, random_observations


def said(script, **options):
    ((sentence, *_),) = Scripted(script, **options).write([None])
    return sentence


@pytest.mark.parametrize(
    "flawed", ["a man is talking about a", "a man holds <unk>", "the image shows a dog", ""]
)
def test_a_flawed_sentence_loses_to_a_sound_one(flawed):
    assert said({flawed: 0.9, "dogs run": 0.1}) == "Dogs run."


@pytest.mark.parametrize(
    ("written", "sentence"),
    [
        ("a picture of two dogs", "Two dogs."),
        ("a blurry image shows a street", "A street."),
        ("a woman hangs the picture", "A woman hangs the picture."),
        ("a boy jumps in", "A boy jumps in."),
    ],
)
def test_a_sentence_is_about_the_scene(written, sentence):
    assert said({written: 1}) == sentence


@pytest.mark.parametrize(
    ("written", "sentence"),
    [
        ("a man cooks and talks to the big red camera", "A man cooks."),
        ("a man stands next to a big red car", "A man stands."),
    ],
)
def test_a_sentence_that_runs_out_of_tokens_is_cut_at_a_clause(written, sentence):
    model = Scripted({written: 1}, max_tokens=6)
    model.beam_size = 1
    assert model.write([None])[0][0] == sentence


@pytest.mark.parametrize(
    ("tokens", "sentence"),
    [
        ("ĠA Ġdog Ġruns . ĠIt Ġis Ġwet .", "A dog runs."),
        ("ĠA Ġdog Ġruns . Ċ Next", "A dog runs."),
        ("ĠMr . ĠSmith Ġruns .", "Mr. Smith runs."),
        ("ĠA ĠU . S . ĠNavy Ġship .", "A U.S. Navy ship."),
        ("ĠA Ġ 2 . 5 Ġm Ġwall .", "A 2.5 m wall."),
    ],
)
def test_one_sentence_is_enough(tokens, sentence):
    assert said({tokens: 1}, tokenizer="subwords") == sentence


@settings(max_examples=20)
@given(st.integers(0, 10_000))
def test_even_a_random_model_writes_whole_sentences(seed):
    model = random_captioner(words=["a", "the", "of", "dog", "runs"], seed=seed, max_tokens=6)
    for sentence, score, _ in model.write(random_observations(4, seed)):
        assert sentence[0].isupper() and sentence.endswith(".") and "<" not in sentence
        assert 0 < score <= 1


def test_broken_endings_are_told_from_whole_ones():
    assert all(map(is_broken, ["", "A man is talking about a.", "A cat and"]))
    assert not any(map(is_broken, ["A man is talking.", "The letter A.", "He jumps in"]))


def test_words_are_lower_case_without_punctuation():
    vocabulary = Vocabulary("words").learning(["A man\u2019s caf\u00e9, well-lit!", "a b a"], 1)
    assert vocabulary.decode(vocabulary.encode("CAFE\u0301: a man's")) == "caf\u00e9 a man's"
    assert Vocabulary("words").learning(["a b a"], min_count=2).encode("a b") == [2, UNKNOWN]


def test_subwords_keep_only_what_was_seen_and_spell_as_the_vlm_does():
    sentence = "a skateboarder  types <end_of_utterance>"
    vocabulary = Vocabulary(identity_of("vlm")).learning([sentence])
    assert len(vocabulary) < 20 and "<end_of_utterance>" not in vocabulary.tokens
    assert vocabulary.decode(vocabulary.encode(sentence)) == (
        "A skateboarder types <end_of_utterance>."
    )
