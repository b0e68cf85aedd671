import hashlib

import pytest

from probegrid.errors import UserError
from probegrid.stimuli.catalogue import named_corpus

TASKS = [
    "sentence_length",
    "word_content",
    "bigram_shift",
    "tree_depth",
    "top_constituents",
    "past_present",
    "subj_number",
    "obj_number",
    "odd_man_out",
    "coordination_inversion",
]


def test_every_senteval_task_has_a_hash_and_is_no_stand_in():
    corpora = [named_corpus(f"senteval/{task}", "sentences") for task in TASKS]
    assert len({corpus.files["table"].git_blob for corpus in corpora}) == 10
    assert not any(corpus.stand_in for corpus in corpora)


def test_stand_ins_say_so():
    assert "Stand-in for SentEval" in named_corpus("xprobe/tree_depth", "sentences").stand_in
    assert "Stand-in for Linzen" in named_corpus("linzen", "attractors").stand_in


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("lindsen", "attractors", "No corpus is named 'lindsen'.* linzen, linzen_full"),
        ("conll2000", "tagging", "is for `kind: phrases`.* ud_english_ewt"),
        ("linzen", "pairs", "reads no corpus"),
    ],
)
def test_a_wrong_name_lists_the_choices(name, kind, message):
    with pytest.raises(UserError, match=message):
        named_corpus(name, kind)


def test_the_hashes_are_those_of_the_public_files(shared):
    kinds = {"conll2000": "phrases", "ud_english_ewt": "tagging", "linzen": "attractors"}
    kinds |= {f"xprobe/{task}": "sentences" for task in TASKS if task != "top_constituents"}
    for name, kind in kinds.items():
        for file in named_corpus(name, kind).files.values():
            content = (shared / "data" / file.path).read_bytes()
            assert hashlib.sha256(content).hexdigest() == file.sha256
