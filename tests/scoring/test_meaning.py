"""The sentence embedder, and how each protocol pairs sentences for Meaning."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from densecap.errors import DensecapError
from densecap.events import Event
from densecap.models.embedding import SentenceEmbedder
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


def test_long_blank_and_ill_formed_texts(model, tmp_path):
    embed = SentenceEmbedder(str(model))
    long, cut, blank, odd = embed(
        ["red foxes dig " * 999, "red foxes dig " * 200, " ", "owls \ud800"]
    )
    np.testing.assert_allclose(long, cut, atol=1e-6)
    assert not blank.any() and np.linalg.norm(odd) == pytest.approx(1)
    assert embed([]).shape == (0, 8)


@pytest.mark.parametrize("where", ["config.json", "modules.json"])
def test_a_models_own_code_is_neither_run_nor_offered(model, tmp_path, monkeypatch, where):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass A: ...")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.A"}}
    modules = [{"idx": 0, "name": "0", "path": "", "type": "own.A"}]
    (tmp_path / where).write_text(json.dumps(config if where == "config.json" else modules))
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    with pytest.raises(DensecapError, match="code of its own"):
        SentenceEmbedder(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_events_are_paired_by_overlap_and_a_stray_one_scores_zero(model, cosine):
    predictions = {"v": [Event(0, 16, CAT), Event(50, 60, FOX)], "w": STORY}
    references = {"v": STORY, "w": STORY, "missing": STORY}
    report = score(predictions, references, tious=[0.25, 0.5, 0.9], meaning=model)
    of_v = np.array([(cosine(CAT, FOX) + cosine(CAT, OWL)) / 3, cosine(CAT, FOX) / 2, 0])
    assert report.per_tiou["Meaning"] == pytest.approx((of_v + 1) / 3, abs=1e-5)
    assert f"|meaning:{model.name}|" in report.signature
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
