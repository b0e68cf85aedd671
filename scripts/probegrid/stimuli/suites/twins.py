"""A test suite as pairs: two conditions of each item are twins."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import regex

from probegrid.errors import UserError
from probegrid.stimuli.groups import difference
from probegrid.stimuli.joining import SENTENCE, join_cells
from probegrid.stimuli.pairs import check_target, filled_columns, settle_pairs
from probegrid.stimuli.prompts import TARGET, WORD, annotated, prompt_pairs
from probegrid.stimuli.records import (
    SPLITS,
    Dropped,
    Pair,
    PairTable,
    Recipe,
    Source,
    TableKeys,
    Twin,
)
from probegrid.stimuli.suites.files import read_suites
from probegrid.stimuli.suites.record import Item, Suite
from probegrid.stimuli.table import MAX_NAME
from probegrid.text import clean

ALIGNED = ("BEFORE", "CUE", TARGET)

_LAST_WORDS = "the twins differ only in their last words"
_ONLY_TARGET = "the twins differ only in the target"


def build(source: Source, recipe: Recipe) -> PairTable:
    """The pairs of a suite, checked and split. A file whose role names a split is that split."""
    roles = sorted(source.files, key=[*SPLITS, "suite"].index)
    suites = {role: _one_suite(source.files[role], recipe.keys, recipe.task) for role in roles}
    if (suite := suites[roles[0]]).has_answers:
        return prompt_pairs(suites, str(source), recipe)
    pairs: list[Pair] = []
    for role, of_role in suites.items():
        if of_role.regions != suite.regions:
            raise UserError(
                f"{of_role.origin} has other regions than {suite.origin}. Name splits of one suite."
            )
        conditions = _conditions(of_role, recipe.conditions)
        found = _one_way([_pair(item, conditions, recipe.spacing) for item in of_role.items])
        if role in SPLITS:
            found = [replace(pair, id=f"{role}/{pair.id}", split=role) for pair in found]
        pairs += found
    if is_whole := len(suite.regions) == 1:
        table = PairTable(ALIGNED, tuple(map(_aligned, pairs)))
    else:
        table = PairTable(_column_names(suite), tuple(pairs))
    if recipe.target == TARGET and TARGET not in table.columns:
        raise UserError(
            f"{source}: say which region the model must predict. Add `target:` with one of "
            f"{', '.join(table.regions)}."
        )
    table = filled_columns(_swappable(table, str(source), recipe.target))
    table = replace(
        table, dropped=(*table.dropped, *(d for s in suites.values() for d in s.dropped))
    )
    column = table.columns.index(recipe.target)
    is_shared = all(pair.first.cells[column] == pair.second.cells[column] for pair in table.pairs)
    answers = "surprisal" if is_shared else "pair"
    recipe = replace(recipe, answers=recipe.answers or answers)
    # CausalGym's splits share some sentences. Without those, its scores would not be CausalGym's.
    as_published = suite.answer_last and roles[0] in SPLITS
    table = settle_pairs(table, str(source), recipe, keep_repeats=as_published)
    trained = {twin.cells[:-1] for p in table.pairs if p.split == "train" for twin in p.twins}
    tested = [pair for pair in table.pairs if pair.split == "test"]
    if as_published and (
        seen := sum(any(t.cells[:-1] in trained for t in p.twins) for p in tested)
    ):
        logging.warning(
            f"{seen} of the {len(tested)} test pairs share a sentence with train, and are kept as "
            "published. Name one file as `suite` to have the splits drawn by the seed."
        )
    return replace(
        table, answers=answers, start_token=suite.start_token, cut_at_difference=is_whole
    )


def _one_suite(path: Path, keys: TableKeys, task: str | None) -> Suite:
    names = []
    for suite in read_suites([path], keys):
        if suite.name == task:
            return suite
        names.append(suite.name)
    if task is None and len(names) == 1:
        return suite
    cause = f"has no task {task!r}" if task else f"holds {len(names)} tasks"
    raise UserError(f"{path} {cause}. Set `task:` to one of {', '.join(names)}.")


def _conditions(suite: Suite, named: Sequence[str] | None) -> Sequence[str]:
    """The two conditions that are compared: those named, or else the only two with labels."""
    spelled = {condition.casefold(): condition for condition in suite.conditions}
    chosen = named or (suite.conditions[:2] if suite.answer_last else suite.conditions)
    found = [spelled[name] for name in dict.fromkeys(map(str.casefold, chosen)) if name in spelled]
    if len(found) != 2:
        raise UserError(
            f"{suite.origin}: a pairs study compares two conditions. Name them as in "
            f"`conditions: [a, b]`, from {', '.join(suite.conditions)}."
        )
    return found


def _pair(item: Item, conditions: Sequence[str], spacing: str) -> Pair:
    twins = []
    for condition in conditions:
        sentence = item.sentences[condition]
        label, cells = item.labels.get(condition, condition), tuple(map(clean, sentence.cells))
        text = sentence.text or (sentence.joined(spacing) if cells != sentence.cells else "")
        text = sentence.joined(spacing) if spacing == "exact" else text
        twins.append(Twin(label, cells, annotated({SENTENCE: text}, sentence.notes), item.row))
    return Pair(item.name, "", *twins)


def _one_way(pairs: list[Pair]) -> list[Pair]:
    """Each pair once, if the file has them all in both directions.

    The two directions are not independent. As one pair they are still two items, since its
    second twin brings a new label, but they are resampled together.
    """
    ways = Counter(tuple((twin.label, twin.cells) for twin in pair.twins) for pair in pairs)
    labels = {pair.first.label for pair in pairs}
    if len(labels) != 2 or any(ways[way[::-1]] != count for way, count in ways.items()):
        return pairs
    return [pair for pair in pairs if pair.first.label == min(labels)]


def _aligned(pair: Pair) -> Pair:
    """The twins cut into what comes before, the words that differ, and what follows."""
    texts = [twin.annotations[SENTENCE] or twin.cells[0] for twin in pair.twins]
    words = [list(WORD.finditer(text)) for text in texts]
    start, end = difference(*([word[0] for word in spelled] for spelled in words))
    # Where one twin only adds words, the other needs a word whose states can be swapped.
    if end and start + end == min(map(len, words)):
        end -= 1
    twins = []
    for twin, text, twin_words in zip(pair.twins, texts, words, strict=True):
        edges = [*(word.start() for word in twin_words), len(text)]
        first, stop = edges[start], edges[len(twin_words) - end]
        cells = tuple(map(clean, (text[:first], text[first:stop], text[stop:])))
        twins.append(replace(twin, cells=cells, annotations={**twin.annotations, SENTENCE: text}))
    return Pair(pair.id, pair.split, *twins)


def _column_names(suite: Suite) -> tuple[str, ...]:
    """The regions' names, made fit for file names and distinct from a table's own columns."""
    names: list[str] = []
    for number, region in enumerate(suite.regions, 1):
        name = regex.sub(r"[^\w -]", "_", region)[: MAX_NAME - 4].strip(" -") or "region"
        if name.lower() in ("pair", "label", "split", "mask", "region", *map(str.lower, names)):
            name = f"{name}_{number}"
        names.append(name)
    return (*names[:-1], TARGET) if suite.answer_last else tuple(names)


def _swappable(table: PairTable, source: str, target: str) -> PairTable:
    """The table without the pairs in which nothing that differs can lead to the target."""
    check_target(replace(table, pairs=()), source, target)
    column, is_aligned = table.columns.index(target), table.columns == ALIGNED
    kept, dropped = [], []
    for pair in table.pairs:
        first, second = (twin.cells for twin in pair.twins)
        differing = [index for index, cell in enumerate(first) if cell != second[index]]
        if not differing:
            reason = "the twins are the same sentence"
        elif is_aligned and not any(map(str.isalnum, first[-1])):
            reason = _LAST_WORDS
        elif differing == [column]:
            reason = _ONLY_TARGET
        elif not (first[column] and second[column]):
            reason = "the target is empty"
        elif pair.first.label == pair.second.label:
            reason = "the twins have one label"
        else:
            kept.append(pair)
            continue
        text = pair.first.annotations["sentence"] or join_cells(first)[0]
        dropped.append(Dropped(pair.id, text, reason))
    for reason, count in Counter(item.reason for item in dropped).most_common():
        message = f"in {count} of {len(table.pairs)} pairs {reason}."
        if reason in (_LAST_WORDS, _ONLY_TARGET):
            message += (
                " They have a behaviour, but nothing to swap. To see which sentence a model "
                "prefers, give the file as `suites` to a study of `kind: behaviour`."
            )
        if not kept:
            others = "" if is_aligned else " Or choose other `conditions`, or another `target`."
            raise UserError(f"{source}: {message}{others}")
        logging.warning(message)
    if not any(twin.annotations[SENTENCE] for pair in kept for twin in pair.twins):
        kept = [Pair(p.id, p.split, *map(_without_sentence, p.twins)) for p in kept]
    return PairTable(table.columns, tuple(kept), tuple(dropped))


def _without_sentence(twin: Twin) -> Twin:
    return replace(twin, annotations={k: v for k, v in twin.annotations.items() if k != SENTENCE})
