"""Predictions in SyntaxGym's notation (Gauthier et al. 2020), parsed into trees of arrays."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyparsing as pp

from probegrid.errors import UserError

ALL_REGIONS = "*"
_EXAMPLE = "(VERB;%mismatch%) > (VERB;%match%)"
_OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "+": operator.add,
    "-": operator.sub,
    "<": operator.lt,
    ">": operator.gt,
    "=": lambda a, b: np.isclose(a, b, rtol=1e-5, atol=1e-3),
    "&": operator.and_,
    "|": operator.or_,
}


@dataclass(frozen=True)
class Surprisal:
    """A region's surprisal in one condition, by their indices. A region of None is all of them."""

    condition: int
    region: int | None

    def value(self, bits: np.ndarray) -> np.ndarray:
        """[item], from surprisals [item, condition, region]."""
        of_condition = bits[:, self.condition]
        return of_condition.sum(-1) if self.region is None else of_condition[:, self.region]


@dataclass(frozen=True)
class Constant:
    """A number of bits."""

    bits: float

    def value(self, bits: np.ndarray) -> np.ndarray:
        """[item]: the same for each."""
        return np.full(len(bits), self.bits)


@dataclass(frozen=True)
class Chain:
    """Operands with an operator between each two, read from left to right."""

    text: str
    operands: tuple["Surprisal | Constant | Chain", ...]
    operators: tuple[str, ...]

    def value(self, bits: np.ndarray) -> np.ndarray:
        """[item]: bits for a sum, and else whether it holds."""
        value = self.operands[0].value(bits)
        for sign, operand in zip(self.operators, self.operands[1:], strict=True):
            value = _OPERATORS[sign](value, operand.value(bits))
        return value

    def comparisons(self) -> Iterator["Chain"]:
        """The comparisons within, in reading order."""
        if self.operators[0] in "<>=":
            yield self
        for operand in self.operands:
            if isinstance(operand, Chain):
                yield from operand.comparisons()

    def regions(self) -> Iterator[int]:
        """The regions that it names, in reading order."""
        for operand in self.operands:
            if isinstance(operand, Chain):
                yield from operand.regions()
            elif isinstance(operand, Surprisal) and operand.region is not None:
                yield operand.region

    def effect(self, bits: np.ndarray) -> np.ndarray:
        """[item]: the bits by which a comparison holds. For `=` it is left minus right."""
        left, right = (operand.value(bits) for operand in self.operands)
        return right - left if self.operators == ("<",) else left - right


def parse_formula(
    text: str, conditions: Sequence[str], regions: Sequence[str], where: str
) -> Chain:
    """The prediction `text` about a suite with these conditions and regions.

    >>> formula = parse_formula("(2;%b%) > (verb;%a%) + 1", ["a", "b"], ["noun", "verb"], "")
    >>> formula.effect(np.array([[[9.0, 2.0], [9.0, 7.0]]]))
    array([4.])
    """
    try:
        [formula] = _grammar(conditions, regions).parse_string(text, parse_all=True)
        if not _is_truth(formula):
            raise pp.ParseFatalException(text, len(text), "Expected <, > or =")
    except pp.ParseBaseException as error:
        shown = "".join(" " if character.isspace() else character for character in text)
        raise UserError(
            f"{where}, character {error.loc + 1}: {error.msg}.\n"
            f"    {shown}\n    {' ' * error.loc}^\nA prediction reads like {_EXAMPLE}."
        ) from None
    except RecursionError:
        raise UserError(f"{where}: its brackets nest too deeply. Remove some.") from None
    return formula


def _grammar(conditions: Sequence[str], regions: Sequence[str]) -> pp.ParserElement:
    """Sums and truths share one grammar, so that no bracket is parsed twice; `_chain` tells them.

    In pyparsing, `-` joins like `+`, and forbids going back: that keeps a fault's position.
    """

    def region_index(text: str, at: int, found: pp.ParseResults) -> list[int | None]:
        name = found[0].strip()
        if name == ALL_REGIONS:
            return [None]
        if name not in regions and name.isdecimal() and 0 < float(name) <= len(regions):
            return [int(name) - 1]
        return [_index(name, regions, "region", text, at)]

    def condition_index(text: str, at: int, found: pp.ParseResults) -> int:
        return _index(found[0].strip(), conditions, "condition", text, at)

    region = pp.Regex(r"(?:[^;%()\[\]]|\([^;%()]*\))+(?=;)").set_parse_action(region_index)
    condition = pp.Regex(r"[^%;]+(?=%)").set_name("a condition's name between two % signs")
    condition.set_parse_action(condition_index)
    opening, percent, closing = map(pp.Suppress, "(%)")
    surprisal = opening + region - pp.Suppress(";") - percent - condition - percent - closing
    surprisal.set_parse_action(lambda found: Surprisal(found[1], found[0]))
    number = pp.Regex(r"-?(?:\d+\.?\d*|\.\d+)").set_parse_action(lambda f: Constant(float(f[0])))
    formula = pp.Forward()
    term = surprisal | number | opening - formula - closing
    term |= pp.Suppress("[") - formula - pp.Suppress("]")
    term.set_name("(region;%condition%), a number or a bracket")
    formula <<= _chain(_chain(_chain(term, "+-"), "<>="), "&|")
    return formula.parse_with_tabs()


def _chain(operand: pp.ParserElement, signs: str) -> pp.ParserElement:
    def build(text: str, _: int, found: pp.ParseResults) -> Any:
        start, parts, end = found
        operands, placed = parts[::2], parts[1::2]
        for index, (at, sign, _) in enumerate(placed):
            if index and sign[0] in "<>=":
                raise pp.ParseFatalException(text, at, "Expected & or | between two comparisons")
            if any(_is_truth(side) != (signs == "&|") for side in operands[index : index + 2]):
                sides = "a comparison" if signs == "&|" else "bits, not a comparison,"
                raise pp.ParseFatalException(text, at, f"Expected {sides} on each side")
        operators = tuple(sign[0] for _, sign, _ in placed)
        return Chain(text[start:end].strip(), tuple(operands), operators) if placed else operands

    sign = pp.Group(pp.Located(pp.Char(signs)))
    return pp.Located(operand + pp.ZeroOrMore(sign - operand)).set_parse_action(build)


def _is_truth(node: object) -> bool:
    return isinstance(node, Chain) and node.operators[0] not in "+-"


def _index(name: str, names: Sequence[str], kind: str, text: str, at: int) -> int:
    if name not in names:
        raise pp.ParseFatalException(
            text, at, f"No {kind} is named {name!r}; the {kind}s are {', '.join(names)}"
        )
    return names.index(name)
