import numpy as np
import pytest

from probegrid.errors import UserError
from probegrid.stimuli.suites.formula import parse_formula

# One item, in the conditions `a` and `no-b`, with the regions `noun` and `main verb`.
BITS = np.array([[[1.0, 2.0], [4.0, 8.0]]])


def parse(text):
    return parse_formula(text, ["a", "no-b"], ["noun", "main verb"], "suite.csv, prediction 1")


@pytest.mark.parametrize(
    ("text", "holds", "effects"),
    [
        ("(2;%no-b%) > (2;%a%)", True, [6]),
        ("( main verb ; %no-b% )<(noun;%a%)", False, [-7]),
        ("(*;%a%) < (*;%no-b%)", True, [9]),
        ("(1;%a%) < (1;%a%)", False, [0]),
        ("(2;%no-b%) - (1;%no-b%) - (2;%a%) > 1.5", True, [0.5]),
        ("(2;%no-b%) - [(1;%no-b%) - (2;%a%)] > -1", True, [7]),
        ("(1;%a%) = 1.0009", True, [-0.0009]),
        ("(1;%a%) = 1.0011", False, [-0.0011]),
        ("[1 > 0] | [1 > 0] & [0 > 1]", False, [1, 1, -1]),
        ("1 > 0 | (1 > 0 & 0 > 1)", True, [1, 1, -1]),
        ("+".join(["(1;%a%)"] * 1200) + "> 0", True, [1200]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_formula_means_what_it_does_in_syntaxgym(text, holds, effects):
    formula = parse(text)
    assert formula.value(BITS).tolist() == [holds]
    assert [own.effect(BITS)[0] for own in formula.comparisons()] == pytest.approx(effects)


@pytest.mark.parametrize(
    ("text", "position", "cause"),
    [
        ("", 1, "a number or a bracket"),
        ("(2;%a%)", 8, "Expected <, > or ="),
        ("(2;%a%) >= 1", 10, "a number or a bracket"),
        ("(2;%a%) * 2 > 1", 9, "end of text"),
        ("1 < (3;%a%)", 6, "No region is named '3'; the regions are noun, main verb"),
        ("1 <\t(1;%b%)", 9, "No condition is named 'b'; the conditions are a, no-b"),
        ("(1;a) > 1", 4, "Expected '%'"),
        ("2 > 1 > 0", 7, "& or |"),
        ("2 & 1 > 0", 3, "a comparison on each side"),
        ("(1 > 0) + 1 > 0", 9, "not a comparison"),
        ("[1 > 0)", 7, "Expected ']'"),
        ("__import__('os').getcwd() > 0", 1, "a number or a bracket"),
    ],
)
def test_a_bad_formula_is_refused_with_its_position(text, position, cause):
    with pytest.raises(UserError) as refusal:
        parse(text)
    first, _, caret, _ = str(refusal.value).split("\n")
    assert first.startswith(f"suite.csv, prediction 1, character {position}: ")
    assert cause in first
    assert caret.index("^") == 4 + position - 1


def test_endless_brackets_get_a_message():
    with pytest.raises(UserError, match="nest too deeply"):
        parse("(" * 2000 + "1 > 0" + ")" * 2000)
