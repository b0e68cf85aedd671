import json

import pytest

from probegrid.errors import UserError
from probegrid.stimuli.blimp import read_blimp


def record(good, bad, word, after):
    return {
        "sentence_good": f"{good} {word}{after}",
        "sentence_bad": f"{bad} {word}{after}",
        "two_prefix_prefix_good": good,
        "two_prefix_prefix_bad": bad,
        "two_prefix_word": word,
    }


def test_prefixes_are_cut_where_they_differ(tmp_path):
    good = record("The geese by the pond", "The goose by the pond", "honk", ".")
    records = [good, record("Mice", "A mouse", "eat", " oats."), good | {"two_prefix_word": "x"}]
    (tmp_path / "b.jsonl").write_text("\n".join(map(json.dumps, records)))
    table = read_blimp(tmp_path / "b.jsonl")
    first, second = table.pairs
    assert table.columns == ("_before", "CUE", "BETWEEN", "TARGET", "_after")
    assert (first.first.label, first.second.label) == ("grammatical", "ungrammatical")
    assert first.first.cells == ("The", "geese", "by the pond", "honk", ".")
    assert second.second.cells == ("", "A mouse", "", "eat", "oats.")
    assert [item.item for item in table.dropped] == ["3"]


def test_a_two_prefix_paradigm_reads_whole(shared):
    table = read_blimp(shared / "data/blimp/irregular_plural_subject_verb_agreement_2.jsonl")
    assert (table.regions, len(table.pairs), table.dropped) == (("CUE", "TARGET"), 1000, ())


def test_a_one_prefix_paradigm_is_told_why_not(shared):
    with pytest.raises(UserError, match="share their prefix and differ in the target"):
        read_blimp(shared / "data/blimp/anaphor_number_agreement.jsonl")
