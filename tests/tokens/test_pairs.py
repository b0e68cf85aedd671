"""Which pairs a model keeps, and how their answers are spelled."""

from dataclasses import replace

import pytest

from in_process import align, table_of
from probegrid.errors import UserError
from probegrid.tokens.answers import AnswerKey, answer_key
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import load_trials, save_trials

COLUMNS = "ART SUBJ VERB _end"
EQUAL = ("singular: The|boy|is|.", "plural: The|boys|are|.")
UNEQUAL = ("singular: The|ox|is|.", "plural: The|oxen|are|.")


def key_of(tokenizer, answers, *pairs):
    tokenised = align(table_of(COLUMNS, *pairs), tokenizer)
    return answer_key(answers, tokenised.trials["test"], tokenised.items.labels, tokenizer)


@pytest.mark.parametrize(
    ("family", "pair", "reason"),
    [
        ("bert", UNEQUAL, "the twins' SUBJ differs in token count"),
        ("bert", ("a: The|boy|is|.", "b: |boys|are|."), "the twins' ART differs in token count"),
        (
            "bert",
            ("a: The|猫|is|.", "b: The|犬|are|."),
            "SUBJ holds a character that the tokenizer lacks",
        ),
        ("llama", ("a: The|boy|ﬁt|.", "b: The|boys|fit|."), "the two targets are the same tokens"),
        ("gpt2", ("a: ||is|.", "b: ||are|."), "no token comes before the target"),
    ],
)
def test_a_pair_is_dropped_with_its_reason(model, family, pair, reason):
    tokenised = align(table_of(COLUMNS, pair, EQUAL), model(family).tokenizer)
    assert [(own.item, own.reason) for own in tokenised.dropped] == [("0", reason)]
    assert (tokenised.items.stimulus, tokenised.offered) == (["1"], 2)


def test_unequal_twins_meet_at_their_last_token(model):
    tokenised = align(table_of(COLUMNS, UNEQUAL), model("bert").tokenizer, unequal="last_token")
    (trial,) = tokenised.trials["test"]
    assert trial.aligned("ART") == ([1], [1])
    assert trial.aligned("SUBJ") == ([3], [5])
    assert trial.aligned("MASK", slots=2) == ([4, 5], [6, 7])


@pytest.mark.parametrize(("family", "dropped"), [("roberta", 1), ("bert", 0)])
def test_a_target_that_opens_only_one_twin_must_keep_its_tokens(model, family, dropped):
    table = table_of(COLUMNS, ("a: The|boy|is|.", "b: ||are|."))
    assert len(align(table, model(family).tokenizer, unequal="last_token").dropped) == dropped


def test_size_is_applied_after_dropping(model):
    table = table_of(COLUMNS, UNEQUAL, UNEQUAL, EQUAL, EQUAL, EQUAL)
    stimuli = align(table, model("bert").tokenizer, size={"test": 2}).items.stimulus
    assert len(stimuli) == 2
    assert set(stimuli) <= {"2", "3", "4"}


def test_both_directions_are_the_default_when_first_rows_have_one_label(model):
    def labels(*pairs):
        table = table_of(COLUMNS, *pairs)
        return align(table, model("bert").tokenizer, both_directions=None).items.label

    assert labels(EQUAL, EQUAL) == [0, 1, 0, 1]
    assert labels(EQUAL, EQUAL[::-1]) == [0, 1]


def test_no_answer_takes_a_sentence_past_the_models_limit(model):
    tokenizer = replace(model("bert").tokenizer, longest=8)
    table = table_of(COLUMNS, ("a: The|man|is|.", "b: The|boys|ran|."))
    (dropped,) = align(table, tokenizer, unequal="last_token").dropped
    assert dropped.reason == "longer than the limit of 8 tokens"
    with pytest.raises(UserError, match="longer than this model's limit of 8 tokens"):
        key_of(tokenizer, {"singular": ["goes"], "plural": ["go"]}, EQUAL)


def test_listed_words_are_spelled_whole_and_as_they_would_stand(model, reference):
    name = "distilbert/distilroberta-base"
    words = {"Singular": ["'s", "pirouettes"], "plural": ["are"]}
    key = key_of(model(name).tokenizer, words, EQUAL, ("singular: ||Is|.", "plural: ||Are|."))
    spelled = [[reference(name).decode(answer) for answer in own] for own in key.sets]
    assert spelled == [["'s", " pirouettes"], [" are"], ["'s", "pirouettes"], ["are"]]
    assert key.choices == {0: [0, 1], 1: [2, 3]}


def test_listed_words_are_cleaned_as_cells_are(model):
    clean, untidy = (
        key_of(model("roberta").tokenizer, {"singular": [word], "plural": ["are"]}, EQUAL)
        for word in ("été", " e\u0301te\u0301 ")
    )
    assert untidy == clean


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "gpt2"])
def test_the_verb_classes_hold_whole_words_only(model, reference, family):
    key = key_of(model(family).tokenizer, "english_verb_number", EQUAL)
    singular, plural = (
        {reference(family).decode(answer).strip() for answer in own} for own in key.sets
    )
    assert {"is", "feeds", "sleeps"} <= singular <= {"is", "feeds", "sleeps", "cats"}
    assert {"are", "feed", "sleep"} <= plural <= {"are", "feed", "sleep", "cat"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"singular": ["猫"], "plural": ["are"]}, "no tokens for '猫'"),
        ({"singular": ["ﬁt"], "plural": ["fit"]}, "are the same tokens"),
    ],
)
def test_words_that_the_model_cannot_tell_apart_are_refused(model, words, message):
    with pytest.raises(UserError, match=message):
        key_of(model("xlm-roberta").tokenizer, words, EQUAL)


@pytest.mark.parametrize(("family", "warns"), [("gpt2", True), ("roberta", False)])
def test_an_answer_that_begins_the_other_gives_a_warning_if_causal(model, caplog, family, warns):
    key_of(model(family).tokenizer, "pair", EQUAL, ("a: The|boy|goes|.", "b: The|boys|go|."))
    assert ("in 1 of 2 items, such as 'The boy goes.'" in caplog.text) == warns


def test_what_is_saved_loads_equal(model, tmp_path):
    tokenizer, path = model("roberta").tokenizer, tmp_path / "file"
    tokenizer.save(path)
    assert Tokenizer.load(path) == tokenizer
    trials = align(table_of(COLUMNS, EQUAL), tokenizer).trials
    save_trials(trials, path)
    assert load_trials(path) == trials
    (key := key_of(tokenizer, "pair", EQUAL)).save(path)
    assert AnswerKey.load(path) == key
