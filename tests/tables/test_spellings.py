import json

import pytest

from probegrid.errors import UserError
from probegrid.stimuli.blimp import read_blimp
from probegrid.stimuli.records import Recipe, Source, TableKeys
from probegrid.stimuli.sentences import read_sentence_sheet
from probegrid.stimuli.table import build, read_pairs


def test_annotations_that_differ_in_case_are_one_subset(tmp_path):
    (path := tmp_path / "t.csv").write_text("pair,label,sentence,#kind\n1,x,a,Match\n1,y,b,match")
    (pair,) = read_pairs(path).pairs
    items = [pair.first, pair.second, *read_sentence_sheet(path, TableKeys()).sentences]
    assert [item.annotations["kind"] for item in items] == ["match"] * 4


def test_paradigms_that_differ_in_case_are_one(tmp_path):
    record = {
        "sentence_good": "Mice eat.",
        "sentence_bad": "A mouse eat.",
        "two_prefix_prefix_good": "Mice",
        "two_prefix_prefix_bad": "A mouse",
        "two_prefix_word": "eat",
    }
    lines = (json.dumps(record | {"UID": name}) for name in ("mine", "Mine"))
    (path := tmp_path / "b.jsonl").write_text("\n".join(lines))
    assert [(p.id, p.first.annotations) for p in read_blimp(path).pairs] == [("1", {}), ("2", {})]


@pytest.mark.parametrize("slip", ["pl.", "\uff50\uff4c"])
def test_a_label_that_is_nearly_another_is_refused_however_often_it_occurs(tmp_path, slip):
    rows = (f"{n},sg,owl{n},is\n{n},{slip if n > 5 else 'pl'},owls{n},are\n" for n in range(9))
    (path := tmp_path / "t.csv").write_text("pair,label,SUBJ,VERB\n" + "".join(rows), "utf-8")
    source = Source("", {"table": path})
    with pytest.raises(UserError, match=f"row 15: the label '{slip}' is nearly 'pl'"):
        build(source, Recipe(size={}, seed=0, split_by=None, target="VERB", both_directions=None))
