"""Clauses with a noun subject before a finite verb, and what keeps their number from changing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from probegrid.stimuli.treebanks.attested import OTHER_NUMBER, Attested, dependents, is_regular
from probegrid.stimuli.treebanks.conllu import Tree, Word

_NOMINAL = ("NOUN", "PROPN", "PRON", "NUM", "DET", "SYM", "X")
# Dependents that keep their form and make sense whatever the number of their noun.
_INERT = ("nmod", "compound", "punct", "acl", "advmod")


@dataclass(frozen=True, slots=True)
class Clause:
    """`predicate` is the subject's head, and `verb` is that word or its finite auxiliary."""

    tree: Tree
    children: Mapping[int, list[Word]]
    subject: Word
    predicate: Word
    verb: Word

    @property
    def number(self) -> str:
        return self.subject.feats["Number"]

    @property
    def modifiers(self) -> list[Word]:
        return self.children[self.subject.id]

    @property
    def between(self) -> tuple[Word, ...]:
        return self.tree.words[self.subject.id : self.verb.id - 1]


def relation(word: Word) -> str:
    return word.deprel.partition(":")[0]


def find_clauses(tree: Tree) -> Iterator[Clause]:
    children = dependents(tree)
    for subject in tree.words:
        if (
            subject.deprel not in ("nsubj", "nsubj:pass")
            or subject.upos != "NOUN"
            or subject.feats.get("Number") not in OTHER_NUMBER
            or not subject.head
        ):
            continue
        predicate = tree.words[subject.head - 1]
        auxiliaries = [w for w in children[predicate.id] if relation(w) in ("aux", "cop")]
        finite = [w for w in (predicate, *auxiliaries) if w.feats.get("VerbForm") == "Fin"]
        if len(finite) == 1 and finite[0].id > subject.id:
            yield Clause(tree, children, subject, predicate, finite[0])


def obstacle(clause: Clause, attested: Attested) -> str | None:
    """Why inflecting the subject, its modifiers and the verb would not give a good sentence."""
    verb = clause.verb
    if any(relation(word) in ("conj", "cc") for word in clause.modifiers):
        return "the subject is coordinated"
    if verb.feats.get("Number") == OTHER_NUMBER[clause.number] or (
        verb.feats.get("Person", "3") != "3"
    ):
        return "the verb does not agree with the subject"
    if not (is_regular(clause.subject) and is_regular(verb)):
        return "the subject or the verb is contracted, abbreviated or misspelled"
    return _subject_obstacle(clause, attested) or _predicate_obstacle(clause, attested)


def _subject_obstacle(clause: Clause, attested: Attested) -> str | None:
    for word in clause.modifiers:
        is_possessive = word.feats.get("Poss") == "Yes" or word.deprel.endswith(":poss")
        if relation(word) == "det" and not is_possessive:
            if word.feats.get("PronType") not in ("Art", "Dem"):
                return "the subject has a numeral or a quantifier"
        elif relation(word) == "nummod":
            return "the subject has a numeral or a quantifier"
        elif relation(word) not in ("det", "amod", *_INERT):
            return "the subject has an apposition or the like"
        elif relation(word) == "acl" and _shows_number(word, clause):
            return "a relative clause agrees with the subject"
        elif relation(word) == "amod" and any(
            relation(child) == "conj" and "Number" in child.feats
            for child in clause.children[word.id]
        ):
            return "the subject has coordinated adjectives that agree with it"
    if attested.has_articles and not any(
        relation(word) == "det" or word.deprel == "nmod:poss" for word in clause.modifiers
    ):
        return "the subject has no determiner, which the other number may need"
    return None


def _shows_number(head: Word, clause: Clause) -> bool:
    """Whether a clause that modifies the subject takes its number from it."""
    words = [head, *clause.children[head.id]]
    if any("Rel" in w.feats.get("PronType", "") and "Number" in w.feats for w in words):
        return True
    subjects = [w for w in words[1:] if relation(w) == "nsubj"]
    if subjects and not any("Rel" in w.feats.get("PronType", "") for w in subjects):
        return False
    return "Number" in head.feats or any(w.feats.get("VerbForm") == "Fin" for w in words)


def _predicate_obstacle(clause: Clause, attested: Attested) -> str | None:
    predicate, children = clause.predicate, clause.children
    parts = children[predicate.id]
    complements = [word for word in parts if relation(word) in ("xcomp", "aux", "cop")]
    for word in (predicate, *complements):
        is_marked = word.upos in _NOMINAL or "Number" in word.feats
        in_phrase = any(
            relation(child) == "case" and child.feats.get("Case") != "Nom"
            for child in children[word.id]
        )
        if word is not clause.verb and is_marked and not in_phrase:
            return "a predicate agrees with the subject"
    if sum(relation(word) in ("nsubj", "csubj", "expl") for word in parts) > 1:
        return "the clause has a second subject"
    for word in parts:
        if relation(word) in ("conj", "parataxis") and _shares_subject(word, clause):
            return "a second verb agrees with the subject"
    for word in clause.tree.words[clause.subject.id :]:
        if word.lemma in attested.universals and word.head in (predicate.id, clause.subject.id):
            return "the subject has a numeral or a quantifier"
        if _may_refer_to(word, clause.number):
            return "a later pronoun may refer to the subject"
    return None


def _shares_subject(head: Word, clause: Clause) -> bool:
    words = [head, *clause.children[head.id]]
    if any(relation(word) in ("nsubj", "csubj", "expl") for word in words[1:]):
        return False
    return head.upos in _NOMINAL or any(word.feats.get("VerbForm") == "Fin" for word in words)


def _may_refer_to(word: Word, number: str) -> bool:
    feats = word.feats
    return feats.get("PronType") == "Rcp" or (
        feats.get("PronType") in ("Prs", "Emp")
        and feats.get("Person") == "3"
        and feats.get("Number[psor]", feats.get("Number")) == number
        and relation(word) != "expl"
    )
