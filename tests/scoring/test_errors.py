"""`score --errors`, on faults that were planted, and the report's files."""

import csv
import json
from dataclasses import replace

import pytest

import densecap
from densecap import Event
from densecap.scoring.errors import invented_in
from tests.support.commands import refusal, run

SAID = "A man throws a ball.", "A poodle sprints over the lawn.", "The woman slices bread."
TRUE = {
    f"v{n}": [Event(10 * k, 10 * k + 8, f"{s} {n}") for k, s in enumerate(SAID)] for n in range(4)
}


def planted(change):
    return {id: change(events) for id, events in TRUE.items()}


@pytest.mark.parametrize(
    ("sentence", "reference", "invented"),
    [
        ("A dog runs.", "Two poodles are running.", []),
        ("A poodle runs.", "A dog runs.", ["poodle"]),
        ("A person sits on a sofa.", "She sits on the couch.", []),
        ("A red car is then shown quickly.", "An automobile.", []),
        ("A man plays a guitar and sings.", "A man plays.", ["guitar", "sings"]),
    ],
)
def test_words_are_supported_by_synonyms_and_kinds(sentence, reference, invented):
    assert invented_in([sentence], [reference]) == [invented]


def test_an_added_object_leads_the_list_at_its_share():
    ours = planted(lambda e: [replace(e[0], sentence=f"{e[0].sentence} with a horse"), *e[1:]])
    errors = densecap.score(ours, TRUE, errors=True).errors
    assert (errors["invented"], errors["invented_share"]) == ({"horse": 4}, pytest.approx(1 / 3))
    assert densecap.score(ours, TRUE).errors is None


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("not found", lambda e: e[:2]),
        ("loose boundaries", lambda e: [replace(one, start=one.start + 3) for one in e]),
        ("duplicates", lambda e: [*e, e[0]]),
        ("stray events", lambda e: [*e, Event(40, 50, "So.")]),
        ("wrong words", lambda e: [replace(one, sentence="Nothing.") for one in e]),
    ],
)
def test_each_fault_shows_under_its_own_cause_alone(cause, change):
    errors = densecap.score(planted(change), TRUE, errors=True).errors
    gains = {name: abs(of["SODA_c"]) + abs(of["F1"]) for name, of in errors["gains"].items()}
    assert [name for name, gain in gains.items() if gain > 1e-9] == [cause]
    assert errors["missed_events"]["last third"]["missed"] == (cause == "not found")


def test_reports_are_written_and_videos_sorted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    densecap.write(TRUE, "true.json")
    densecap.write(TRUE | {"v2": [Event(0, 8, "A <b>horse</b>.")]}, "ours.json")
    command = ["score", "ours.json", "true.json", "--baseline=true.json", "--sort=METEOR"]
    out = run(*command, "-o", "r.html", "-o", "r.json", "-o", "r.csv").out
    assert "something invented" in out and "Gain from mending" in out
    assert "&lt;b&gt;<mark>horse</mark>" in (tmp_path / "r.html").read_text("utf-8")
    assert next(iter(json.loads((tmp_path / "r.json").read_text())["per_video"])) == "v2"
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[-4]["system"], rows[-4]["video"]) == ("difference", "v2")
    assert "also an input" in refusal(*command, "-o", "true.json", "--overwrite")
    assert ".html, .json or .csv" in refusal(*command, "-o", "r.pdf")


def test_an_irregular_form_of_a_word_that_is_said_is_not_missed():
    said, true = {"a": "A man sits."}, {"a": ["Two men are sitting on a horse."]}
    assert [*densecap.score(said, true, errors=True).errors["never_said"]] == ["horse"]
