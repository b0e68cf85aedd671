"""Subject-verb number pairs from a Universal Dependencies treebank."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.clauses import (
    OTHER_NUMBER,
    Attested,
    Clause,
    determiner_of,
    find_clauses,
    is_regular,
    obstacle,
    relation,
)
from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.pairs import settle_pairs
from probegrid.stimuli.records import (
    Dropped,
    Pair,
    PairTable,
    Recipe,
    Source,
    Twin,
    check_sentence_length,
)
from probegrid.stimuli.trees import read_conllu

COLUMNS = ("_before", "SUBJ", "BETWEEN", "VERB", "_after")

_LABELS = {"Sing": "singular", "Plur": "plural"}


class _NoTwinError(Exception):
    """Its message is the reason that the clause is dropped for."""


def build(source: Source, recipe: Recipe) -> PairTable:
    """The pairs that a treebank's files attest, checked and split."""
    paths = [source.files[role] for role in sorted(source.files)]
    return settle_pairs(treebank_pairs(paths, source.encoding), str(source), recipe)


def treebank_pairs(paths: Sequence[Path], encoding: str | None = None) -> PairTable:
    """A pair for each clause that the files' own word forms can put into the other number.

    The first twin is the attested sentence. A pair is named by its sentence and its subject's id.
    """
    trees = [(path, tree) for path in paths for tree in read_conllu(path, encoding)]
    attested = Attested(tree for _, tree in trees)
    pairs, dropped = [], []
    uses: Counter[str] = Counter()
    for path, tree in trees:
        check_sentence_length(len(tree.text), f"{path}, line {tree.line}")
        uses[tree.id] += 1
        sentence = tree.id if uses[tree.id] == 1 else f"{tree.id}({uses[tree.id]})"
        for clause in find_clauses(tree):
            name = f"{sentence}/{clause.subject.id}"
            try:
                pairs.append(Pair(name, "", *_twins(clause, attested)))
            except _NoTwinError as reason:
                dropped.append(Dropped(name, tree.text, str(reason)))
    if not pairs:
        reasons = Counter(item.reason for item in dropped).most_common(1)
        cause = f"most often {reasons[0][0]}" if reasons else "no noun precedes its finite verb"
        raise UserError(
            f"{', '.join(map(str, paths))}: no subject-verb pair can be made: {cause}. List all "
            "files of a treebank that has lemmas, dependencies, Number and VerbForm."
        )
    return PairTable(COLUMNS, tuple(pairs), tuple(dropped))


def _twins(clause: Clause, attested: Attested) -> tuple[Twin, Twin]:
    if reason := obstacle(clause, attested):
        raise _NoTwinError(reason)
    if clause.tree.text[: clause.subject.start].endswith(tuple("([{\"'“‘„«")):
        raise _NoTwinError("a bracket or a quotation mark stands right before the subject")
    first = _twin(clause, clause.number, {})
    text, end = clause.tree.text, clause.verb.end
    if join_cells(first.cells)[0] != text or text[end : end + 1].isalnum():
        raise _NoTwinError("the subject or the verb is joined to a word or has unusual spacing")
    return first, _twin(clause, OTHER_NUMBER[clause.number], _other_forms(clause, attested))


def _other_forms(clause: Clause, attested: Attested) -> dict[int, str]:
    """The forms that the twin needs, by word id."""
    number, noun = OTHER_NUMBER[clause.number], clause.subject
    forms = {}
    for role, word in (("verb", clause.verb), ("subject", noun)):
        form = attested.inflect(word, number, noun)
        if form is None:
            raise _NoTwinError(f"the {role} has no attested form in the other number")
        if form == word.form:
            raise _NoTwinError(f"the {role} has one form for both numbers")
        forms[word.id] = form
    for word in clause.modifiers:
        if relation(word) not in ("det", "amod") and word.deprel != "nmod:poss":
            continue
        if attested.agrees(word):
            form = attested.inflect(word, number, noun, determiner_of(clause.modifiers))
            if form is None or not is_regular(word):
                raise _NoTwinError("a modifier has no attested form in the other number")
            forms[word.id] = form
        elif relation(word) != "nmod" and not attested.suits(word, number):
            raise _NoTwinError("a modifier is not attested with the other number")
    return forms


def _twin(clause: Clause, number: str, forms: Mapping[int, str]) -> Twin:
    tree, subject, verb = clause.tree, clause.subject, clause.verb
    edges = (0, subject.start, subject.end, verb.start, verb.end, len(tree.text))
    cells = []
    for start, end in pairwise(edges):
        cell, position = "", start
        for word in tree.words:
            if word.id in forms and start <= word.start < end:
                cell += tree.text[position : word.start] + forms[word.id]
                position = word.end
        cells.append((cell + tree.text[position:end]).strip())
    attractors = sum(
        word.upos in ("NOUN", "PROPN") and word.feats.get("Number") == OTHER_NUMBER[number]
        for word in clause.between
    )
    distance = sum(word.upos != "PUNCT" for word in clause.between)
    annotations = {
        "attractors": str(attractors) if attractors < 2 else "2+",
        "distance": "0" if distance == 0 else "1 to 3" if distance < 4 else "4+",
    }
    return Twin(_LABELS[number], tuple(cells), annotations)
