"""Subject-verb number pairs from a Universal Dependencies treebank."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import mode

from probegrid.errors import UserError
from probegrid.stimuli.clauses import (
    OTHER_NUMBER,
    Attested,
    Clause,
    begins_with_vowel,
    determiner_of,
    find_clauses,
    is_elided,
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
from probegrid.stimuli.trees import Word, read_conllu

COLUMNS = ("_before", "SUBJ", "BETWEEN", "VERB", "_after")

# After a letter, an apostrophe is an elision.
_OPENED = re.compile(r"(?:[(\[{\"“‘„«]|(?<!\w)')$")
_SPACING = "the subject or the verb is joined to a word or has unusual spacing"
# What pairs are made from: how a message names it, and whether a word has it.
_NEEDED: dict[str, tuple[str, Callable[[Word], bool]]] = {
    "lemmas": ("a lemma", lambda word: word.lemma != "_"),
    "UPOS": ("the UPOS NOUN", lambda word: word.upos == "NOUN"),
    "dependencies": ("the relation nsubj", lambda word: relation(word) == "nsubj"),
    "Number": ("Number=Sing or Plur", lambda word: word.feats.get("Number") in OTHER_NUMBER),
    "VerbForm": ("VerbForm=Fin", lambda word: word.feats.get("VerbForm") == "Fin"),
}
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
        cause = _why_none([word for _, tree in trees for word in tree.words], dropped)
        raise UserError(f"{', '.join(map(str, paths))}: no subject-verb pair can be made: {cause}")
    return PairTable(COLUMNS, tuple(pairs), tuple(dropped))


def _why_none(words: list[Word], dropped: list[Dropped]) -> str:
    """The cause and the fix, for a treebank that gives no pair."""
    for layer, (name, has) in _NEEDED.items():
        if not any(map(has, words)):
            return f"no word has {name}. Use a treebank that marks {layer}."
    if not dropped:
        return "no noun subject with a Number precedes its finite verb. Use another treebank."
    reason = mode(item.reason for item in dropped)
    return f"most often {reason}. List all files of the treebank, which attest more forms."


def _twins(clause: Clause, attested: Attested) -> tuple[Twin, Twin]:
    if reason := obstacle(clause, attested):
        raise _NoTwinError(reason)
    if _OPENED.search(clause.tree.text[: clause.subject.start]):
        raise _NoTwinError("a bracket or a quotation mark stands right before the subject")
    first = _twin(clause, clause.number, {})
    text, end = clause.tree.text, clause.verb.end
    if join_cells(first.cells)[0] != text or text[end : end + 1].isalnum():
        raise _NoTwinError(_SPACING)
    second = _twin(clause, OTHER_NUMBER[clause.number], _other_forms(clause, attested))
    lead, subject = second.cells[:2]
    is_spaced = join_cells((lead, subject))[0] != lead + subject
    if lead != first.cells[0] and is_elided(lead.split()[-1]) and is_spaced:
        raise _NoTwinError(_SPACING)
    return first, second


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
    words, chosen = clause.tree.words, set()
    for word in reversed(clause.modifiers):  # A form may depend on the next word's new form.
        if relation(word) not in ("det", "amod") and word.deprel != "nmod:poss":
            continue
        if attested.agrees(word):
            if by_sound := attested.follows_sound(word, noun):
                following = forms.get(word.id + 1, words[word.id].form)
                form = attested.inflect_before(word, number, noun, following)
                chosen.add(word.id)
            else:
                form = attested.inflect(word, number, noun, determiner_of(clause.modifiers))
            if form is None or not is_regular(word, may_elide=by_sound):
                raise _NoTwinError("a modifier has no attested form in the other number")
            forms[word.id] = form
        elif relation(word) != "nmod" and not attested.suits(word, number):
            raise _NoTwinError("a modifier is not attested with the other number")
    for before, word in pairwise(words):
        # "qu'un" becomes "que des", and "n'est" becomes "ne sont".
        is_at_risk = before.lemma in attested.eliding and before.id not in chosen
        if (
            is_at_risk
            and len(set(map(begins_with_vowel, (word.form, forms.get(word.id, word.form))))) > 1
        ):
            raise _NoTwinError("a word would gain or lose its elision")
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
                if is_elided(forms[word.id]):
                    position += tree.text[position : position + 1] == " "
                elif is_elided(word.form):
                    cell += " "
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
