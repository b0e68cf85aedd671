import pytest

from probegrid.errors import UserError
from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.treebank import treebank_pairs

FINITE = "Mood=Ind|Tense=Pres|VerbForm=Fin"
WORDS = {
    "the": ("the", "DET", "PronType=Art"),
    "a": ("a", "DET", "Definite=Ind|PronType=Art"),
    "this": ("this", "DET", "Number=Sing|PronType=Dem"),
    "these": ("this", "DET", "Number=Plur|PronType=Dem"),
    "dog": ("dog", "NOUN", "Number=Sing"),
    "dogs": ("dog", "NOUN", "Number=Plur"),
    "dogz": ("dog", "NOUN", "Number=Plur|Typo=Yes"),
    "cat": ("cat", "NOUN", "Number=Sing"),
    "barks": ("bark", "VERB", f"Number=Sing|Person=3|{FINITE}"),
    "bark": ("bark", "VERB", FINITE),
    "is": ("be", "AUX", f"Number=Sing|Person=3|{FINITE}"),
    "near": ("near", "ADP", "_"),
    "two": ("two", "NUM", "_"),
    "itself": ("itself", "PRON", "Number=Sing|Person=3|PronType=Prs"),
}
BACKGROUND = [
    *["these:2:det dogs:3:nsubj bark:0:root", "this:2:det dog:3:nsubj barks:0:root"] * 3,
    *["the:2:det dogs:3:nsubj bark:0:root", "the:2:det dog:3:nsubj barks:0:root"] * 3,
    *["dogz:0:root"] * 9,
]


def pairs_of(folder, *sentences):
    """The pairs of a treebank whose sentences are given as `form:head:relation` words."""
    lines = []
    for number, sentence in enumerate(sentences):
        lines.append(f"\n# sent_id = s{number}")
        for index, word in enumerate(sentence.split(), 1):
            form, head, relation = word.split(":")
            lemma, upos, feats = WORDS[form.lower()]
            lines.append(f"{index}\t{form}\t{lemma}\t{upos}\t_\t{feats}\t{head}\t{relation}\t_\t_")
    (folder / "t.conllu").write_text("\n".join(lines))
    return treebank_pairs([folder / "t.conllu"])


def test_the_determiner_subject_and_verb_change_and_nothing_else(tmp_path):
    sentence = "This:2:det dog:6:nsubj near:5:case this:5:det cat:2:nmod barks:0:root"
    pair = pairs_of(tmp_path, sentence, *BACKGROUND).pairs[0]
    assert (pair.id, pair.first.label, pair.second.label) == ("s0/2", "singular", "plural")
    assert pair.first.cells == ("This", "dog", "near this cat", "barks", "")
    assert pair.second.cells == ("These", "dogs", "near this cat", "bark", "")
    assert pair.first.annotations == {"attractors": "0", "distance": "1 to 3"}
    assert pair.second.annotations["attractors"] == "1"


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("a:2:det dog:3:nsubj barks:0:root", "a modifier is not attested"),
        ("the:2:det cat:3:nsubj barks:0:root", "the subject has no attested form"),
        ("dogs:2:nsubj bark:0:root", "no determiner"),
        ("the:3:det two:3:nummod dogs:4:nsubj bark:0:root", "numeral"),
        ("the:2:det dog:4:nsubj cat:2:conj bark:0:root", "coordinated"),
        ("the:2:det dog:5:nsubj is:5:cop a:5:det cat:0:root", "a predicate agrees"),
        ("the:2:det dog:3:nsubj barks:0:root barks:3:conj", "a second verb"),
        ("the:2:det dog:3:nsubj barks:0:root itself:3:obj", "pronoun"),
        ("the:2:det dogs:3:nsubj barks:0:root", "does not agree"),
    ],
)
def test_clauses_with_no_good_twin_are_dropped(tmp_path, sentence, reason):
    (dropped,) = pairs_of(tmp_path, sentence, *BACKGROUND).dropped
    assert dropped.item.startswith("s0/")
    assert reason in dropped.reason


def test_a_treebank_with_no_pair_says_why(tmp_path):
    with pytest.raises(UserError, match="most often the verb has no attested form"):
        pairs_of(tmp_path, "the:2:det dog:3:nsubj barks:0:root")


def test_german_articles_follow_their_noun(shared):
    table = treebank_pairs(sorted(shared.glob("data/ud/de_gsd-*.conllu")))
    assert len(table.pairs) >= 20
    for pair in table.pairs:
        plural = pair.first if pair.first.label == "plural" else pair.second
        assert not plural.cells[0].lower().endswith(("der", "das"))
        assert join_cells(pair.first.cells)[0] != join_cells(pair.second.cells)[0]
