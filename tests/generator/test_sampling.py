import os
import subprocess
import sys
from collections import Counter

import pytest

from probegrid.errors import UserError
from probegrid.stimuli.generator import generate
from probegrid.stimuli.templates import load_template


def size(train, dev=0, test=0):
    return {"train": train, "dev": dev, "test": test}


def test_a_small_template_is_used_up_and_obeys_its_constraints(small):
    table = generate(small(), size(12), 0)
    twins = [twin for pair in table.pairs for twin in (pair.first, pair.second)]
    assert len({twin.cells[:3] for twin in twins}) == len(twins) == 24
    for twin in twins:
        determiner, subject, _, verb, _ = twin.cells
        plural = twin.label == "plural"
        assert determiner in (("These", "Those") if plural else ("This", "That"))
        assert subject.endswith("s") == plural != verb.endswith("s")
        assert subject.startswith("bell") == verb.startswith("ring")


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        (size(2, 0, 1), {"train": 4, "test": 2}),
        (size(4, 2, 2), {"train": 6, "dev": 2, "test": 2}),
        (size(8, 2, 2), {"train": 8, "dev": 2, "test": 2}),
    ],
)
def test_spare_pairs_are_shared_out_and_stay_balanced(small, asked, given):
    assert Counter(pair.split for pair in generate(small(), asked, 0).pairs) == given


def test_too_few_pairs(small):
    with pytest.raises(UserError, match=r"yields only 12 pairs.*Lower `size`"):
        generate(small(), size(4000, 1000, 1000), 0)


def test_too_many_asked_for(small):
    with pytest.raises(UserError, match="the limit is 200,000"):
        generate(small(), size(10**9), 0)


def test_twins_with_no_cue_are_left_out(small):
    template = small(("this/these, that/those", "the/the"), ("cat/cats", "sheep/sheep"))
    assert {p.first.cells[1][:3] for p in generate(template, size(4), 0).pairs} == {"dog", "bel"}


def test_three_labels(small):
    template = small(
        ("{number: plural}]", "{number: plural}, {number: dual}]"),
        *((f"/{word}", f"/{word}/{word}2") for word in ("these", "those", "dogs", "cats", "bells")),
        *((f"/{word}", f"/{word}/{word}2") for word in ("sleep", "eat", "ring")),
    )
    pairs = generate(template, size(6), 0).pairs
    assert Counter(pair.first.label for pair in pairs) == {"singular": 4, "plural": 4, "dual": 4}
    assert all(pair.first.label != pair.second.label for pair in pairs)


def test_an_annotation_copies_each_twins_feature(small):
    template = small(("flip:", "annotations: {number: DET.number}\nflip:"))
    pair = generate(template, size(1), 0).pairs[0]
    assert pair.first.annotations == {"number": "singular"}
    assert pair.second.annotations == {"number": "plural"}


@pytest.mark.parametrize("column", ["SUBJ", "VERB", "OBJ"])
def test_split_by_keeps_every_form_of_a_word_in_one_split(column):
    template = load_template("subject_number")
    table = generate(template, size(400, 100, 100), 0, column)
    lemmas = {form.text: form.lemma for each in template.grammar.fillers[column] for form in each}
    at = table.columns.index(column)
    placed = {(lemmas[pair.first.cells[at]], pair.split) for pair in table.pairs}
    assert len(placed) == len(dict(placed)) > 80
    assert Counter(pair.split for pair in table.pairs) == {"train": 800, "dev": 200, "test": 200}


@pytest.mark.parametrize(("column", "message"), [("OBJ", "names no slot"), ("DET", "has 2 there")])
def test_bad_split_by(small, column, message):
    with pytest.raises(UserError, match=message):
        generate(small(), size(1, 1, 1), 0, column)


def test_the_seed_alone_decides():
    code = (
        "from probegrid.stimuli.generator import generate;"
        "from probegrid.stimuli.templates import load_template;"
        f"print(ascii(generate(load_template('agreement_pp'), {size(9, 3, 3)}, 1, 'SUBJ')))"
    )
    env = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip()
    template = load_template("agreement_pp")
    assert printed == ascii(generate(template, size(9, 3, 3), 1, "SUBJ"))
    assert printed != ascii(generate(template, size(9, 3, 3), 2, "SUBJ"))
