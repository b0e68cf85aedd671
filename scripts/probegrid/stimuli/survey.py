"""The size and shape of a study's stimuli, which planning needs before any job has run."""

from collections import Counter
from dataclasses import dataclass, field
from heapq import nlargest

from probegrid.stimuli.joining import SENTENCE, gives_sentences, join_cells
from probegrid.stimuli.labels import MOST_SUBSETS, is_identifier
from probegrid.stimuli.lookalikes import Lookalike, lookalikes
from probegrid.stimuli.prompts import ANSWERS, END, LISTED
from probegrid.stimuli.records import FOLD, SPLITS, Corpus, PairTable, Recipe
from probegrid.stimuli.splits import limits
from probegrid.stimuli.storage import annotation_names
from probegrid.stimuli.suites.record import PROMPT
from probegrid.stimuli.suites.storage import Suites
from probegrid.stimuli.texts import Texts

_LETTERS_A_WORD, _LONGEST = 6, 200
# The size of a SentEval task.
_UNSEEN = {"train": 100_000, "dev": 10_000, "test": 10_000}


@dataclass(frozen=True)
class Survey:
    """`items` counts by split, and `words` is a sentence's mean length. All are estimates."""

    regions: list[str]
    items: dict[str, int]
    sentences: int
    words: float
    labels: int
    has_subsets: bool
    example: dict[str, str] = field(default_factory=dict)  # One sentence's words, by column.
    sparse: list[str] = field(default_factory=list)  # Regions too often empty to be probed.
    lookalikes: list[Lookalike] = field(default_factory=list)
    annotations: list[str] = field(default_factory=list)  # Of pairs.
    answers: str = ""  # This and the rest are what a suite implies.
    start_token: bool | None = None
    cut_at_difference: bool = False
    prompts: list[str] = field(default_factory=list)  # The longest.
    factorial: bool = False  # Some suite has predictions about its regions.
    timed: bool = False  # Texts have reading times.


def guess(recipe: Recipe, region: str, has_subsets: bool) -> Survey:
    """A survey for a corpus that is yet to be downloaded."""
    counts = _UNSEEN | dict(recipe.size)
    return Survey([region], counts, sum(counts.values()), 20, 20, has_subsets)


def survey(stimuli: PairTable | Corpus | Suites | Texts, recipe: Recipe, region: str) -> Survey:
    """Counts the stimuli. `region` is the one region of a corpus."""
    if isinstance(stimuli, Texts):
        count, timed = len(stimuli.in_order()), any(w.time == w.time for w in stimuli.words)
        counts = {"train": 0, "dev": 0, "test": len(stimuli.words)}
        return Survey([region], counts, count, len(stimuli.words) / count, 0, False, timed=timed)
    if isinstance(stimuli, Suites):
        counts = {"train": 0, "dev": 0, "test": stimuli.items}
        words = stimuli.characters / stimuli.sentences / _LETTERS_A_WORD
        return Survey(
            [region], counts, stimuli.sentences, words, 2, False, factorial=stimuli.factorial
        )
    notes = [name for name in annotation_names(stimuli) if name != FOLD or not recipe.folds]
    notes = [name for name in notes if not is_identifier(name, _values(stimuli, name))]
    if isinstance(stimuli, Corpus):
        sentences = stimuli.sentences
        return Survey(
            [region],
            {split: sum(len(s.marks) for s in sentences if s.split == split) for split in SPLITS},
            len(sentences),
            sum(len(s.text.split()) for s in sentences) / len(sentences),
            len({mark.label for s in sentences for mark in s.marks}),
            any(_gives_subsets(stimuli, name) for name in notes),
        )
    pairs, both = stimuli.pairs, stimuli.uses_both(recipe.both_directions)
    counts = {split: sum(pair.split == split for pair in pairs) for split in SPLITS}
    size = limits(recipe.size, recipe.folds)
    counts = {s: (1 + both) * min(count, size.get(s, count)) for s, count in counts.items()}
    prompts = stimuli.answers == LISTED
    notes = [name for name in notes if not (prompts and name in (PROMPT, ANSWERS))]
    texts = {pair.first.annotations[PROMPT]: None for pair in pairs if prompts}
    if gives_sentences(stimuli):
        notes = [name for name in notes if name.lower() != SENTENCE]
    # The example is short, and has a word in as many regions as any has.
    cells = min((p.first.cells for p in pairs[:50]), key=lambda c: (c.count(""), len("".join(c))))
    return Survey(
        list(stimuli.regions),
        counts,
        2 * sum(counts.values()) + counts["test"],
        sum(len(join_cells(pair.first.cells)[0].split()) for pair in pairs) / len(pairs),
        len({twin.label for pair in pairs for twin in (pair.first, pair.second)}),
        any(_gives_subsets(stimuli, name) for name in notes),
        dict(zip(stimuli.columns, cells, strict=True)),
        [region for region in stimuli.regions if _is_sparse(stimuli, region, both, recipe)],
        [] if prompts else lookalikes(stimuli, recipe.target),
        notes,
        stimuli.answers,
        stimuli.start_token,
        stimuli.cut_at_difference,
        nlargest(_LONGEST, texts, key=len),
    )


def _values(stimuli: PairTable | Corpus, name: str) -> list[tuple[str, str]]:
    if isinstance(stimuli, Corpus):
        return [(sentence.id, sentence.annotations.get(name, "")) for sentence in stimuli.sentences]
    return [(pair.id, twin.annotations[name]) for pair in stimuli.pairs for twin in pair.twins]


def _gives_subsets(stimuli: PairTable | Corpus, name: str) -> bool:
    return len({value for _, value in _values(stimuli, name)}) <= MOST_SUBSETS


def _is_sparse(table: PairTable, region: str, both: bool, recipe: Recipe) -> bool:
    column = table.columns.index(region)
    if table.answers == LISTED and (region == END or (recipe.chat and region.startswith("AFTER"))):
        return False  # These have tokens where their cells have no words.
    filled = Counter(
        twin.annotations[FOLD] if recipe.folds else pair.split
        for pair in table.pairs
        for twin in (pair.first, pair.second)[: 1 + both]
        if twin.cells[column]
    )
    if recipe.folds:
        return filled.total() - max(filled.values(), default=0) < 2
    all_test = all(pair.split != "train" for pair in table.pairs)
    return filled["test"] < 1 or (filled["train"] < 2 and not all_test)
