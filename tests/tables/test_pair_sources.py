from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from probegrid.errors import UserError
from probegrid.stimuli import blimp, generator, treebank
from probegrid.stimuli.records import Recipe, Source
from probegrid.stimuli.storage import read_stimuli, write_stimuli
from probegrid.stimuli.table import build, read_pairs

OWN = Source("", {"table": Path(__file__).parents[2] / "examples/own_sentences.csv"})
SIZE = {"train": 12, "dev": 4, "test": 4}


def pairs(source, build=build, **options):
    defaults = {"size": SIZE, "seed": 0, "split_by": None, "target": "VERB"}
    return build(source, Recipe(**defaults | options))


def assert_reads_back(table, folder):
    write_stimuli(table, path := folder / "stimuli.tsv")
    assert read_stimuli(path) == read_pairs(path) == replace(table, dropped=())


def test_a_table_is_split_by_the_seed(tmp_path):
    table = pairs(OWN)
    assert Counter(pair.split for pair in table.pairs) == SIZE
    assert table == pairs(OWN) != pairs(OWN, seed=1)
    assert_reads_back(table, tmp_path)
    assert pairs(Source("", {"table": tmp_path / "stimuli.tsv"}), seed=1) == table


@pytest.mark.parametrize(("name", "target"), [("agreement_pp", "VERB"), ("french_gender", "ADJ")])
def test_a_template_keeps_each_subject_in_one_split(tmp_path, name, target):
    table = pairs(Source(name, {}), generator.build, target=target, split_by="SUBJ")
    assert Counter(pair.split for pair in table.pairs) == {"train": 24, "dev": 8, "test": 8}
    subjects = {(p.first.cells[table.columns.index("SUBJ")], p.split) for p in table.pairs}
    assert len(subjects) == len(dict(subjects))
    assert_reads_back(table, tmp_path)


def test_blimp_is_scored_by_surprisal_only(tmp_path, shared):
    path = shared / "data/blimp/irregular_plural_subject_verb_agreement_2.jsonl"
    source = Source("", {"blimp": path})
    assert_reads_back(pairs(source, blimp.build, target="TARGET", answers="surprisal"), tmp_path)
    with pytest.raises(UserError, match="Use `answers: surprisal`"):
        pairs(source, blimp.build, target="TARGET", answers="pair")


def test_a_treebanks_pairs_read_back_as_a_table(tmp_path, shared):
    table = pairs(
        Source("", {"treebank0": shared / "data/ud/en_ewt-ud-dev.conllu"}), treebank.build
    )
    assert table.regions == ("SUBJ", "BETWEEN", "VERB")
    assert_reads_back(table, tmp_path)


def test_a_target_that_is_no_region_is_named_with_the_file():
    with pytest.raises(UserError, match=r"own_sentences\.csv: `target` is 'verb'.* VERB"):
        pairs(OWN, target="verb")
