"""The sentence embedder, and how each protocol pairs sentences for Meaning."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from densecap.errors import DensecapError
from densecap.events import Event
from densecap.models import sentence_embedding
from densecap.models.sentence_embedding import SentenceEmbedder
from densecap.scoring import compare, score
from tests.support.commands import run

FOX, OWL, CAT = "Red foxes dig.", "Owls hunt.", "A cat naps in the café."
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] . red foxes dig owls hunt a cat naps in the cafe"
STORY = [Event(0, 10, FOX), Event(10, 20, OWL)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A tiny encoder with random weights, and no word on how to pool it."""
    folder, vocabulary = tmp_path_factory.mktemp("encoder"), WORDS.split()
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), num_hidden_layers=1, initializer_range=0.5, **sizes
    )
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(vocabulary)})
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def cosine(model):
    embed = SentenceEmbedder(str(model))
    return lambda first, second: float(np.dot(*embed([first, second])))


def configured(model, folder, pooling, modules=("Transformer", "Pooling"), **settings):
    shutil.copytree(model, folder, dirs_exist_ok=True)
    listed = [
        {"type": f"sentence_transformers.models.{kind}", "path": f"{n}_{kind}" if n else ""}
        for n, kind in enumerate(modules)
    ]
    (folder / "1_Pooling").mkdir()
    for name, content in {
        "modules.json": listed,
        "1_Pooling/config.json": pooling,
        "sentence_bert_config.json": settings,
    }.items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        (None, lambda tokens: tokens.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda t: t[0]),
        ({"pooling_mode_lasttoken": True}, lambda tokens: tokens[-1]),
        ({"pooling_mode_weightedmean_tokens": True}, lambda t: torch.arange(1.0, len(t) + 1) @ t),
        (
            {"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_max_tokens": True},
            lambda tokens: torch.cat([tokens.amax(0), tokens.sum(0) / len(tokens) ** 0.5]),
        ),
    ],
)
@torch.no_grad()
def test_a_batch_is_pooled_as_the_model_asks(model, tmp_path, monkeypatch, pooling, pool):
    monkeypatch.setattr(sentence_embedding, "_TOKENS_AT_ONCE", 20)
    name = configured(model, tmp_path, pooling) if pooling else str(model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    encoder, texts = transformers.AutoModel.from_pretrained(model), [OWL, CAT, FOX]
    for text, found in zip(texts, SentenceEmbedder(name)(texts), strict=True):
        alone = pool(encoder(**tokenizer(text, return_tensors="pt")).last_hidden_state[0])
        np.testing.assert_allclose(found, alone / alone.norm(), atol=1e-5)


def test_long_blank_and_ill_formed_texts(model, tmp_path):
    name = configured(model, tmp_path, {"pooling_mode_mean_tokens": True}, max_seq_length=5)
    embed = SentenceEmbedder(name)
    long, cut, blank, odd = embed(["red foxes dig " * 999, "red foxes dig", " ", "owls \ud800"])
    np.testing.assert_allclose(long, cut, atol=1e-6)
    assert not blank.any() and np.linalg.norm(odd) == pytest.approx(1)
    assert embed([]).shape == (0, 8)


def test_a_model_that_would_be_misread_is_refused(model, tmp_path):
    with pytest.raises(DensecapError, match="cannot be used to embed sentences"):
        SentenceEmbedder(str(tmp_path))
    dense = configured(model, tmp_path, {}, ("Transformer", "Pooling", "Dense"))
    with pytest.raises(DensecapError, match="Dense module"):
        SentenceEmbedder(dense)


def test_events_are_paired_by_overlap_and_a_stray_one_scores_zero(model, cosine):
    predictions = {"v": [Event(0, 16, CAT), Event(50, 60, FOX)], "w": STORY}
    references = {"v": STORY, "w": STORY, "missing": STORY}
    report = score(predictions, references, tious=[0.25, 0.5, 0.9], meaning=model)
    of_v = np.array([(cosine(CAT, FOX) + cosine(CAT, OWL)) / 3, cosine(CAT, FOX) / 2, 0])
    assert report.per_tiou["Meaning"] == pytest.approx((of_v + 1) / 3, abs=1e-5)
    assert f"|meaning:{model.resolve()}|" in report.signature
    others = {name: value for name, value in report.scores.items() if name != "Meaning"}
    assert others == score(predictions, references, tious=[0.25, 0.5, 0.9]).scores


def test_the_other_protocols_pair_as_for_meteor(model, cosine):
    def meaning(predictions, references, protocol):
        return score(predictions, references, protocol=protocol, meaning=model).scores["Meaning"]

    best = max(cosine(CAT, FOX), cosine(CAT, OWL))
    found = meaning({"v": CAT, "w": ""}, {"v": [FOX, OWL], "w": [FOX]}, "clips")
    assert found == pytest.approx(best / 2, abs=1e-5)
    found = meaning({"v": STORY}, {"v": CAT}, "paragraph")
    assert found == pytest.approx(cosine(f"{FOX} {OWL}", CAT), abs=1e-5)
    found = meaning({"v": [Event(0, 5, CAT)]}, {"v": STORY}, "soda")
    assert found == pytest.approx(2 * 0.5 * cosine(CAT, FOX) / 3, abs=1e-5)
    for protocol in ("2018", "soda"):
        assert meaning({"v": [Event(50, 60, FOX)]}, {"v": STORY}, protocol) == 0


def test_meaning_has_intervals_differences_and_controls(model, cosine):
    truth, swapped = {"v": FOX, "w": OWL}, {"v": OWL, "w": FOX}
    found = compare(truth, swapped, truth, meaning=model, intervals=True, controls=True)
    gap = pytest.approx(1 - cosine(FOX, OWL), abs=1e-5)
    assert found.predictions.intervals["Meaning"] == pytest.approx((1, 1), abs=1e-5)
    assert found.differences["Meaning"].low == gap
    assert [leads["Meaning"].low for leads in found.predictions.leads.values()] == [gap, gap]


def test_the_flag_takes_a_model_or_none(model, tmp_path, monkeypatch):
    file = tmp_path / "clips.json"
    file.write_text(json.dumps({"v": FOX, "w": OWL}))
    monkeypatch.setattr("densecap.models.hub.fetch", lambda name: model)
    default = "sentence-transformers/all-MiniLM-L6-v2"
    for flags, name in [
        (["--meaning"], default),
        (["--meaning", "--per-video"], default),
        (["--meaning", "mine"], "mine"),
    ]:
        assert f"|meaning:{name}@{model.name}|" in run("score", file, file, *flags).out
