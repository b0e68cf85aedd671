"""Prompts and their twins as pairs, cut into regions where the two differ."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby, pairwise

import regex

from probegrid.errors import UserError
from probegrid.stimuli.groups import difference
from probegrid.stimuli.joining import SENTENCE
from probegrid.stimuli.pairs import settle_pairs
from probegrid.stimuli.records import SPLITS, Dropped, Pair, PairTable, Recipe, Twin
from probegrid.stimuli.suites.record import PROMPT, RIGHT, TWIN, Item, Suite
from probegrid.text import clean

END, TARGET = "END", "TARGET"
# The `answers` of a study whose items list their own, and the annotation that has them as JSON.
LISTED, ANSWERS = "listed", "answers"
# Where a script has no spaces, nothing marks a word's end, so each character counts as one.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Line_Break=Complex_Context}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
WORD = regex.compile(
    rf"{_LETTERS}(?:(?:['’\p{{Hyphen}}]|[.,](?=\d)){_LETTERS})*|(?=\S)\X", regex.V1
)
# The last cue takes in any further differences.
_MOST_CUES = 6
_COLUMNS = (
    "BEFORE",
    *(f"{name}{n if n > 1 else ''}" for n in range(1, _MOST_CUES + 1) for name in ("CUE", "AFTER")),
)
_SAME = "the prompt and its twin are the same"


def prompt_pairs(suites: Mapping[str, Suite], source: str, recipe: Recipe) -> PairTable:
    """Returns the pairs of each file, by its role. They are all tested if nothing is fitted."""
    pairs, dropped = [], []
    for role, suite in suites.items():
        if TWIN not in suite.conditions:
            raise UserError(
                f"{suite.origin}: a pairs study patches in the states of a twin. Give `columns` "
                "the roles prompt, twin, right and wrong, or use `kind: behaviour`."
            )
        for item in suite.items:
            name = f"{role}/{item.name}" if role in SPLITS else item.name
            split = role if role in SPLITS else "" if recipe.fits else "test"
            if twins := _twins(item, recipe.chat):
                pairs.append(Pair(name, split, *twins))
            else:
                dropped.append(Dropped(name, item.sentences[RIGHT].text, _SAME))
    if not pairs:
        raise UserError(f"{source}: in every row {_SAME}. Name two columns that differ.")
    if dropped:
        logging.warning(f"in {len(dropped):,} of {len(pairs) + len(dropped):,} rows {_SAME}.")
    filled = {
        n for pair in pairs for twin in pair.twins for n, cell in enumerate(twin.cells) if cell
    }
    kept = sorted(filled | {len(_COLUMNS), len(_COLUMNS) + 1})
    if recipe.chat:  # The template's tokens come after the last cue.
        kept = sorted({*kept, *(n + 1 for n in filled if n % 2 and n < len(_COLUMNS))})
    pairs = [
        Pair(p.id, p.split, *(replace(t, cells=tuple(t.cells[n] for n in kept)) for t in p.twins))
        for p in pairs
    ]
    columns = tuple((*_COLUMNS, END, TARGET)[n] for n in kept)
    # Only a probe has a use for a dev split.
    ratio = {} if recipe.size or recipe.fits_labels else {"train": 1, "dev": 0, "test": 1}
    recipe = replace(recipe, answers=None, size=ratio or recipe.size)
    table = PairTable(columns, tuple(pairs), tuple(dropped))
    return replace(settle_pairs(table, source, recipe, keep_repeats=True), answers=LISTED)


def annotated(reserved: Mapping[str, str], notes: Mapping[str, str]) -> dict[str, str]:
    """Returns our annotations and then the user's, of which none keeps a name that we need."""
    taken = {*reserved, SENTENCE}
    return {**reserved, **{n + "_" * (n.lower() in taken): text for n, text in notes.items()}}


def stretches(first: Sequence[str], second: Sequence[str]) -> list[tuple[int, int]]:
    """Returns where, in each of two lists of words, they begin and cease to differ, in turn.

    >>> stretches("the cat by a box is".split(), "the old cats by the box is".split())
    [(1, 1), (2, 3), (3, 4), (4, 5)]
    """
    if len(first) == len(second):
        runs = groupby(range(len(first)), lambda at: first[at] != second[at])
        found: list[tuple[int, ...]] = [
            (at[0], at[-1] + 1) * 2 for differ, run in runs if differ and (at := list(run))
        ]
    else:
        start, end = difference(first, second)
        one, other = (words[start : len(words) - end] for words in (first, second))
        steps = SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
        found = [tuple(start + at for at in step[1:]) for step in steps if step[0] != "equal"]
    edges: list[tuple[int, int]] = []
    for start, stop, other_start, other_stop in found:
        # Where one twin only adds words, the other needs a word whose states can be swapped.
        more = (start == stop or other_start == other_stop) and stop < len(first)
        if edges and (start <= edges[-1][0] or len(edges) == 2 * _MOST_CUES):
            edges.pop()
        else:
            edges.append((start, other_start))
        edges.append((stop + more, other_stop + more))
    return edges


def _twins(item: Item, chat: bool) -> list[Twin]:
    """In a chat the prompt's last word is not the last that the model reads, so END is empty."""
    sides = item.sentences[RIGHT], item.sentences[TWIN]
    if sides[0].text == sides[1].text:
        return []
    words = [list(WORD.finditer(side.text)) for side in sides]
    edges, twins = stretches(*([word[0] for word in found] for found in words)), []
    for index, (label, side) in enumerate(zip((PROMPT, TWIN), sides, strict=True)):
        text, starts = side.text, [word.start() for word in words[index]]
        last = len(text) if chat or text[-1].isspace() else starts[-1]
        cuts = [0, *(min(last, [*starts, last][edge[index]]) for edge in edges)]
        cuts += [last] * (len(_COLUMNS) + 1 - len(cuts))
        cells = [clean(text[start:stop]) for start, stop in pairwise([*cuts, len(text)])]
        ours = {PROMPT: text, ANSWERS: json.dumps(side.answers, ensure_ascii=False)}
        target = clean(str(side.answers[0])) or repr(side.answers[0])
        twins.append(Twin(label, (*cells, target), annotated(ours, side.notes), item.row))
    return twins
