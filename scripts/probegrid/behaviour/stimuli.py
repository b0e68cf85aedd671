"""A behaviour study's suites, ready for any model: sentences joined, and predictions checked."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from probegrid.errors import UserError, choose
from probegrid.stimuli.records import Recipe, Source, TableKeys
from probegrid.stimuli.suites.files import read_suites
from probegrid.stimuli.suites.formula import parse_formula
from probegrid.stimuli.suites.record import ANSWER, LIKELIEST, RIGHT, WRONG, Item, Suite
from probegrid.stimuli.suites.storage import Suites

# A study's `predictions`: one list, or a list for each of some suites by name.
Predictions = Sequence[str] | Mapping[str, Sequence[str]] | None


def build(source: Source, recipe: Recipe) -> Suites:
    """A behaviour study's suites. With a `size`, each is a seeded sample of its items."""
    paths = [source.files[role] for role in sorted(source.files)]
    suites = study_suites(paths, recipe.keys, recipe.predictions, recipe.spacing)
    return Suites.of(_sample(suite, recipe.size.get("test"), recipe.seed) for suite in suites)


def _sample(suite: Suite, size: int | None, seed: int) -> Suite:
    if size is None or size >= len(suite.items):
        return suite
    chosen = sorted(random.Random(seed).sample(range(len(suite.items)), size))
    return replace(suite, items=tuple(suite.items[index] for index in chosen))


def study_suites(
    paths: Sequence[Path],
    keys: TableKeys,
    predictions: Predictions = None,
    spacing: str = "natural",
) -> Iterator[Suite]:
    """Yields each suite with its sentences' `text` and its predictions, all of which parse.

    One list of `predictions` is for the suites that have none of their own, or else for all.
    """
    names = []
    replacing = isinstance(predictions, Sequence) and all(
        suite.predictions or suite.has_answers for suite in read_suites(paths, keys)
    )
    for suite in read_suites(paths, keys):
        names.append(suite.name)
        suite = _of_answers(suite) if suite.has_answers else suite
        if isinstance(predictions, Mapping):
            given = predictions.get(suite.name)
        else:
            given = predictions if replacing or not suite.predictions else None
        if given is None and not suite.predictions and suite.conditions[1:]:
            raise _no_predictions(suite, by_name=isinstance(predictions, Mapping))
        formulas = suite.predictions if given is None else tuple(given)
        for number, formula in enumerate(formulas, 1):
            whose = "prediction" if given is None else "the study's prediction"
            where = f"{suite.origin}, {whose} {number}"
            parse_formula(formula, suite.conditions, suite.regions, where)
        items = tuple(_joined(item, spacing) for item in suite.items)
        yield replace(suite, items=items, predictions=formulas)
    for name in predictions if isinstance(predictions, Mapping) else ():
        if name not in names:
            raise UserError(f"`predictions`: no suite is named {name!r}. {choose(name, names)}")


def _of_answers(suite: Suite) -> Suite:
    """Prompts with their prediction: that the likeliest of all answers is a right one."""
    several = any(s.answers[1:] for item in suite.items for s in item.sentences.values())
    prefixes = ("", LIKELIEST) if several else ("",)
    items = (
        replace(
            item, sentences={p + s: item.sentences[s] for p in prefixes for s in (RIGHT, WRONG)}
        )
        for item in suite.items
    )
    right, wrong = (f"({ANSWER};%{prefixes[-1]}{side}%)" for side in (RIGHT, WRONG))
    return replace(suite, items=tuple(items), predictions=(f"{right} < {wrong}",))


def _joined(item: Item, spacing: str) -> Item:
    sentences = {
        condition: replace(
            written, cells=tuple(map(str.strip, written.cells)), text=written.joined(spacing)
        )
        for condition, written in item.sentences.items()
    }
    return replace(item, sentences=sentences)


def _no_predictions(suite: Suite, by_name: bool) -> UserError:
    example = f'["(*;%{suite.conditions[0]}%) < (*;%{suite.conditions[-1]}%)"]'
    return UserError(
        f"{suite.origin}: nothing says which of the conditions {', '.join(suite.conditions)} "
        "should be likelier. Add `predictions` to the study, as in `predictions: "
        f"{f'{{{suite.name}: {example}}}' if by_name else example}`. The * stands for all of the "
        f"regions {', '.join(suite.regions)}. An empty list gives surprisals alone."
    )
