import re
from collections import Counter
from functools import cache

import pytest

from probegrid.stimuli.generator import generate
from probegrid.stimuli.lexicons import read_lexicons
from probegrid.stimuli.templates import load_template, template_files

FLIPPED = {
    "subject_number": {"ART1", "SUBJ", "VERB"},
    "agreement_pp": {"SUBJ", "VERB"},
    "agreement_relative": {"SUBJ", "VERB"},
    "reflexive_number": {"SUBJ", "REFL"},
    "reflexive_gender": {"SUBJ", "REFL"},
    "french_gender": {"DET", "SUBJ", "ADJ"},
    "french_number": {"DET", "SUBJ", "VERB"},
}


@cache
def table(name):
    return generate(load_template(name), {"train": 4000, "dev": 1000, "test": 1000}, 0)


def rows(name):
    for pair in table(name).pairs:
        for twin in (pair.first, pair.second):
            yield twin, dict(zip(table(name).columns, twin.cells, strict=True))


def plurals():
    nouns = read_lexicons(template_files("subject_number")[1:])["nouns"]
    return {form.text for form in nouns.forms if form.text != form.lemma}


@pytest.mark.parametrize("name", FLIPPED)
def test_full_size_balanced_minimal_and_free_of_duplicates(name):
    template, columns, pairs = load_template(name), table(name).columns, table(name).pairs
    assert Counter((pair.split, pair.first.label) for pair in pairs) == {
        (split, label): count
        for split, count in (("train", 4000), ("dev", 1000), ("test", 1000))
        for label in template.labels
    }
    at = columns.index(template.target)
    masked = {t.cells[:at] + t.cells[at + 1 :] for p in pairs for t in (p.first, p.second)}
    assert len(masked) == 24_000
    assert all(pair.first.cells[at] != pair.second.cells[at] for pair in pairs)
    assert FLIPPED[name] == {
        column
        for pair in pairs
        for column, one, two in zip(columns, pair.first.cells, pair.second.cells, strict=True)
        if one != two
    }


def test_subject_number_follows_the_paper():
    template = load_template("subject_number")
    assert (template.target, template.answers) == ("VERB", "english_verb_number")
    assert " ".join(table("subject_number").columns) == "ART1 ADJ SUBJ ADV VERB ART2 OBJ _end"
    shapes = {
        "singular": re.compile(r"(This|That) \w+ \w+[^s] \w+ \w+s the \w+ nowadays\."),
        "plural": re.compile(r"(These|Those) \w+ \w+s \w+ \w+([^s]|ss) the \w+ nowadays\."),
    }
    assert all(shapes[t.label].fullmatch(" ".join(t.cells)) for t, _ in rows("subject_number"))


def test_the_objects_number_is_independent_of_the_subjects():
    plural = plurals()
    counts = Counter(
        (p.first.label, p.first.cells[6] in plural) for p in table("subject_number").pairs
    )
    assert all(2850 < count < 3150 for count in counts.values())


def test_the_lexicon_is_large_and_in_use():
    fillers = load_template("subject_number").grammar.fillers
    for slot, least in {"OBJ": 200, "VERB": 100, "ADJ": 80, "ADV": 20}.items():
        assert len({filler[0].lemma for filler in fillers[slot]}) >= least


@pytest.mark.parametrize("name", ["agreement_pp", "agreement_relative"])
def test_the_attractor_is_annotated_for_each_twin(name):
    plural = plurals()
    for twin, row in rows(name):
        same = (row["SUBJ"] in plural) == (row["ATTR"] in plural)
        assert twin.annotations == {"attractor": "match" if same else "mismatch"}
        assert len({row["SUBJ"], row["ATTR"], row["OBJ"]}) == 3
    matches = sum(pair.first.annotations["attractor"] == "match" for pair in table(name).pairs)
    assert 5800 < matches < 6200


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("reflexive_number", {"nun": "herself", "men": "themselves"}),
        ("reflexive_gender", {"king": "himself", "aunt": "herself"}),
    ],
)
def test_reflexives_agree(name, expected):
    found = {(row["SUBJ"], row["REFL"]) for _, row in rows(name) if row["SUBJ"] in expected}
    assert found == set(expected.items())


@pytest.mark.parametrize("name", ["french_gender", "french_number"])
def test_french_needs_no_elision(name):
    assert all(row["SUBJ"][0] in "bcdfgjlmnprstv" for _, row in rows(name))


def test_french_agrees():
    for twin, row in rows("french_gender"):
        feminine = twin.label == "feminine"
        assert (row["DET"] in ("La", "Cette", "Ma", "Ta", "Sa")) == feminine
        assert row["ADJ"].endswith("e") == feminine
    for twin, row in rows("french_number"):
        plural = twin.label == "plural"
        assert (row["DET"] == "Les") == row["SUBJ"].endswith("s") == plural
        assert (row["VERB"].endswith("ent") and row["VERB"] != "vient") == plural
