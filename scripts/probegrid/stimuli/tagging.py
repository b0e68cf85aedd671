"""The stimuli of `kind: tagging`: a treebank's words, labelled by a column or a feature."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.corpus import (
    check_learnable,
    gather,
    limit,
    partition,
    unify_spellings,
)
from probegrid.stimuli.records import Corpus, Dropped, Mark, Recipe, Sentence, Source
from probegrid.stimuli.trees import COLUMNS, Tree, Word, read_conllu


def build(source: Source, recipe: Recipe) -> Corpus:
    """A mark on every word that has the label and letters of its own."""
    corpus = gather(source, lambda path, encoding: _read(path, encoding, recipe.label))
    # In the other columns, case can tell two labels apart.
    if recipe.label.casefold() in ("upos", "deprel"):
        corpus = unify_spellings(corpus, source)
    return check_learnable(limit(partition(corpus, source, recipe), recipe), source)


def _read(path: Path, encoding: str | None, label: str) -> Corpus:
    trees = read_conllu(path, encoding)
    label_of = _labeller(trees, label, path)
    uses = Counter(tree.id for tree in trees)
    sentences, dropped = [], []
    for tree in trees:
        name = tree.id if uses[tree.id] == 1 else f"{path.name}:{tree.line}"
        marks = []
        for word in tree.words:
            if (value := label_of(word)) == "_":
                continue
            if word.fused:
                reason = "a word that is fused with another in one token"
                dropped.append(Dropped(f"{name} word {word.id}", tree.text, reason))
            else:
                marks.append(Mark(word.start, word.end, value))
        if marks:
            sentences.append(Sentence(name, "", tree.text, tuple(marks)))
        else:
            dropped.append(Dropped(name, tree.text, f"no word to label with {label}"))
    return Corpus(tuple(sentences), tuple(dropped))


def _labeller(trees: list[Tree], label: str, path: Path) -> Callable[[Word], str]:
    """A function from a word to its label, which is `_` where it has none."""
    wanted = label.casefold()
    if wanted == "feats":
        return lambda word: "|".join(map("=".join, sorted(word.feats.items()))) or "_"
    if wanted == "head":
        return lambda word: str(word.head) if word.head or word.deprel != "_" else "_"
    if wanted in COLUMNS:
        return lambda word: str(getattr(word, wanted))
    features = sorted({name for tree in trees for word in tree.words for name in word.feats})
    spellings = [name for name in features if name.casefold() == wanted]
    if not spellings:
        raise UserError(
            f"{path}: `label: {label}` is neither a CoNLL-U column nor a feature in this file. "
            f"Choose one of {', '.join([*COLUMNS, *features])}."
        )
    return lambda word: next((word.feats[name] for name in spellings if name in word.feats), "_")
