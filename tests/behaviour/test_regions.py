"""Which items can be scored, and where a sentence's words end."""

from dataclasses import replace
from functools import cache
from itertools import groupby

import pytest
import tokenizers

from in_process import Model
from probegrid.behaviour.regions import Aligner
from probegrid.models.hub import download_tokenizer
from probegrid.stimuli.suites.record import Condition, Item, Suite
from probegrid.tokens.tokenizer import Boundary
from tiny_models import save_tiny_model

GPT2 = "distilbert/distilgpt2"
WHOLE, ANSWER = "(*;%a%) < (*;%b%)", "(ANS;%a%) < (ANS;%b%)"
AIR = ("On the air|strip| now.", "On the air|borne| now.")  # ` airborne` is one token.


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    @cache
    def get(name):
        if "/" in name:
            download_tokenizer((model := Model(name)).checkpoint)
            return model.tokenizer
        family, _, uncased = name.partition(" ")
        found = Model(save_tiny_model(tmp_path_factory.mktemp(family), family)).tokenizer
        backend = tokenizers.Tokenizer.from_str(found.definition)
        if uncased:
            backend.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=True)
        return replace(found, definition=backend.to_str())

    return get


def aligned(tokenizer, texts, *predictions, **design):
    """One item, whose conditions are a, b and so on. `|` parts the regions."""
    sentences = {
        name: Condition(tuple(cell.strip() for cell in text.split("|")), text.replace("|", ""))
        for name, text in zip("abc", texts, strict=False)
    }
    regions = ("CTX", "ANS", "END")[: texts[0].count("|") + 1]
    suite = Suite("s", "", regions, (Item("1", 1, sentences),), predictions, **design)
    aligner = Aligner(tokenizer, None)
    return aligner, [s for _, each in aligner.align(suite, suite.items) for (s,) in each]


@pytest.mark.parametrize(
    ("name", "texts", "prediction", "reason"),
    [
        ("gpt2", ("It is.", "It is."), WHOLE, "are identical"),
        ("gpt2", ("It is.", "It is.", "It are."), WHOLE, "are identical"),
        ("gpt2", ("It is.", "It are.", "It is."), WHOLE, None),
        ("bert", ("In May.", "In may."), WHOLE, None),
        ("bert uncased", ("In May.", "In may."), WHOLE, "are the same tokens"),
        ("bert uncased", ("May", "may", "Can"), f"{WHOLE} & (*;%a%) < (*;%c%)", "the same tokens"),
        ("bert", ("A 猫.", "A 犬."), WHOLE, "differ in text that the tokenizer lacks"),
        ("bert", ("A 猫.", "A dog."), WHOLE, "differ in text that the tokenizer lacks"),
        ("bert", ("A 猫 is.", "A 猫 are."), WHOLE, None),
        ("bert", ("A| \x01| b", "A| c| b"), ANSWER, "ANS yields no token"),
        ("bert", ("A|| b", "A| c| b"), ANSWER, None),
        (GPT2, AIR, ANSWER, "ANS shares a token"),
        (GPT2, AIR, "(CTX;%a%) < (CTX;%b%)", "CTX shares a token"),
        (GPT2, AIR, "(1;%a%) + (2;%a%) < (1;%b%) + (2;%b%)", None),
        (GPT2, AIR, "(END;%a%) < (END;%b%)", None),
        (GPT2, AIR, WHOLE, None),
    ],
)
def test_an_item_is_left_out_if_its_tokens_would_decide_it(
    tokenizer, name, texts, prediction, reason
):
    aligner, placed = aligned(tokenizer(name), texts, prediction)
    assert [reason in dropped.reason for dropped in aligner.dropped] == [True] * bool(reason)
    assert len(placed) == (0 if reason else len(texts))


def test_a_design_that_repeats_a_sentence_keeps_its_other_comparisons(tokenizer):
    texts, formula = ("It is.", "It is.", "It are."), f"{WHOLE} & (*;%a%) < (*;%c%)"
    aligner, placed = aligned(tokenizer("gpt2"), texts, formula)
    assert len(placed) == 3
    assert "1 of the items of s have the same sentence in two conditions" in aligner.warnings()[0]


def test_an_answer_that_counts_by_its_first_token_has_no_boundary_and_must_differ_there(tokenizer):
    _, placed = aligned(tokenizer(GPT2), ("He| is", "He| annoys"), ANSWER, answer_last=True)
    assert [list(each.encoded.boundaries) for each in placed] == [[0]] * 2
    aligner, _ = aligned(tokenizer(GPT2), ("He| annoy", "He| annoys"), ANSWER, answer_last=True)
    assert "the same tokens" in aligner.dropped[0].reason


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He left|, she| slept", ["NO_SPACE", "NON_WORD", "SPACE", "SPACE"]),
        ("He left|\nShe| slept", ["NO_SPACE", "NON_WORD", "SPACE", "SPACE"]),
        ("“He left|” she| said", ["NO_SPACE", "NON_WORD", "SPACE", "SPACE"]),
        ("The air|strip", ["NO_SPACE", "SPACE"]),
        ("小猫|吃了鱼|。", []),
    ],
)
def test_a_regions_boundary_is_that_which_the_text_goes_on_with(tokenizer, text, expected):
    _, [placed] = aligned(tokenizer(GPT2), [text])
    regions, found = [*placed.regions, None], placed.encoded.boundaries
    ends = [kind for at, kind in found.items() if regions[at] != regions[at + 1]]
    assert ends == [Boundary[name] for name in expected]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "FacebookAI/xlm-roberta-base",
            "老师已经写完信。",
            ["老师", "已经", "写", "完", "信", "。"],
        ),
        ("FacebookAI/xlm-roberta-base", "Ballerinas pirouetted", ["Ballerinas", "pirouetted"]),
        ("roberta", "猫が goes", ["猫", "が", "goes"]),  # A character is three tokens here.
        ("roberta", "เด็ก", ["เ", "ด", "็", "ก"]),
    ],
)
def test_a_text_without_spaces_is_not_one_word(tokenizer, name, text, words):
    _, [(encoded, *_)] = aligned(tokenizer(name), [text])
    groups = groupby(zip(encoded.words, encoded.ids, strict=True), lambda each: each[0])
    found = [tokenizer(name).decode([token for _, token in group]).strip() for _, group in groups]
    assert list(filter(None, found)) == words


def test_a_space_ends_a_word_even_if_the_tokenizer_cuts_none(tokenizer):
    backend = tokenizers.Tokenizer.from_str(tokenizer("xlm-roberta").definition)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(split=False)
    uncut = replace(tokenizer("xlm-roberta"), definition=backend.to_str())
    assert set(uncut.encode("go on").words) == {None, 0}
    _, [(encoded, *_)] = aligned(uncut, ["go on"])
    assert encoded.words == [None, 1, 1, 1, 4, 4, 4, None]
