"""The values of the public evaluators, at every step. These need the research data."""

import gzip
import json
from functools import cache

import numpy as np
import pytest

from densecap.formats import read_annotations
from densecap.scoring import score
from densecap.scoring.metrics import meteor
from densecap.scoring.metrics.meteor import pair_statistics
from densecap.scoring.metrics.meteor.lexicon import load_lexicon, normalise, stem
from densecap.scoring.tally import Items
from densecap.scoring.tokenizer import Tokenizer, blank_non_ascii

ROWS = 25
ROWS_BY_VIDEO = 6
read = cache(read_annotations)


@pytest.fixture(autouse=True)
def no_java(monkeypatch):
    monkeypatch.setenv("PATH", "")


@pytest.fixture(scope="module")
def folder(shared):
    yield shared / "reference" / "scoring"
    read.cache_clear()


@pytest.fixture(scope="module")
def rows(folder):
    found = {row["name"]: row for row in json.loads((folder / "expected.json").read_bytes())}
    assert len(found) == ROWS
    return found


def step(folder, name):
    with gzip.open(folder / "steps" / f"{name}.gz") as stream:
        return list(map(json.loads, stream)) if name.endswith("l") else json.load(stream)


def run(folder, row, **changes):
    options = {name: row[name] for name in row.keys() & {"tious", "soda_references", "split"}}
    return score(
        read(folder / row["predictions"]),
        [read(folder / path) for path in row["references"]],
        protocol=row["protocol"],
        max_proposals_per_video=row.get("max_proposals"),
        **options | changes,
    )


def tolerance(row):
    return 1e-7 if row["name"].startswith(("bmt", "jittered")) else 1e-9


@pytest.mark.parametrize("number", range(ROWS))
def test_expected_row(folder, rows, number):
    row = list(rows.values())[number]
    report = run(folder, row)
    for found, expected in (
        (report.scores, row["scores"]),
        (report.per_tiou, row.get("per_tiou", {})),
    ):
        for name, value in expected.items():
            assert found[name] == pytest.approx(value, abs=tolerance(row)), (row["name"], name)


@pytest.mark.parametrize("number", range(ROWS_BY_VIDEO))
def test_each_video(folder, rows, number):
    by_row = step(folder, "per_video.json")
    assert len(by_row) == ROWS_BY_VIDEO
    name, videos = list(by_row.items())[number]
    for place, tiou in enumerate(rows[name]["tious"]):
        found = run(folder, rows[name], tious=[tiou], per_video=True).per_video
        for id, values in videos.items():
            expected = {metric: values[metric][place] for metric in ("METEOR", "ROUGE_L", "CIDEr")}
            expected |= {f"Bleu_{n}": v for n, v in enumerate(values["Bleu_1to4"][place], 1)}
            assert {m: found[id][m] for m in expected} == pytest.approx(expected, abs=1e-9), id


def test_tokens(folder):
    cases = step(folder, "tokens.jsonl")
    found = Tokenizer()(blank_non_ascii(case["text"]) for case in cases)
    assert [(c, t) for c, t in zip(cases, found, strict=True) if c["tokens"] != t] == []


def test_normaliser(folder):
    for case in step(folder, "meteor_normalised.jsonl"):
        assert normalise(case["tokens"], load_lexicon().prefixes) == case["normalised"]


def test_stems(folder):
    stems = step(folder, "meteor_stems.json")
    assert {word: stem(word) for word in stems} == stems


def test_meteor_pairs(folder):
    cases = step(folder, "meteor_pairs.jsonl")
    items = Items.of_texts([case["hyp"] for case in cases], [[case["ref"]] for case in cases])
    found = pair_statistics(items.sentences, items.hypotheses, items.references)
    np.testing.assert_array_equal(found, [case["stats"] for case in cases])
    expected = [case["score"] for case in cases]
    np.testing.assert_allclose(meteor.sentence_scores(items), expected, rtol=0, atol=1e-9)
