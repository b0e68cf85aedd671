"""What a treebank attests about number: the forms of its words, and which words agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from probegrid.stimuli.treebanks.conllu import Tree, Word

OTHER_NUMBER = {"Sing": "Plur", "Plur": "Sing"}
# A form or a combination below this share of its occurrences is taken for a slip.
_SLIP = 0.1
_IRREGULAR = ("Typo", "Abbr", "Foreign", "Style")

# A lemma, its part of speech, its features but for Number and Person, and its determiner.
_Slot = tuple[str, str, tuple[tuple[str, str], ...], str]


def is_regular(word: Word) -> bool:
    """Whether a word is spelled out in full, in letters of its own, and is no known typo."""
    return (
        not word.fused
        and word.lemma != "_"
        and word.form[0].isalpha()
        and (word.form[-1] not in ".'’")
        and not any(feature in word.feats for feature in _IRREGULAR)
    )


def dependents(tree: Tree) -> Mapping[int, list[Word]]:
    """The words that depend on each word, by its id."""
    children = defaultdict(list)
    for word in tree.words:
        children[word.head].append(word)
    return children


def determiner_of(modifiers: Iterable[Word]) -> str:
    """The lemma that decides between an adjective's strong and weak forms, as in German."""
    return next((word.lemma for word in modifiers if word.deprel.startswith("det")), "")


def _slot(word: Word, feats: Mapping[str, str], determiner: str) -> _Slot:
    # Person is always the third here, and some treebanks leave it out.
    rest = tuple(sorted(item for item in feats.items() if item[0] not in ("Number", "Person")))
    return word.lemma, word.upos, rest, determiner if word.upos == "ADJ" else ""


class Attested:
    def __init__(self, trees: Iterable[Tree]) -> None:
        self._forms: dict[tuple[_Slot, str], Counter[str]] = defaultdict(Counter)
        self._modifies: Counter[tuple[str, str]] = Counter()
        self._plural_matches: Counter[tuple[str, str, bool]] = Counter()
        self.has_articles = False
        self.universals: set[str] = set()
        for tree in trees:
            children = dependents(tree)
            for word in tree.words:
                self._count_form(word, children)
                self.has_articles |= word.feats.get("PronType") == "Art"
                if word.feats.get("PronType") == "Tot":
                    self.universals.add(word.lemma)
                if word.upos == "NOUN" and (number := word.feats.get("Number")):
                    for modifier in children[word.id]:
                        self._count_modifier(modifier, number)
        self._syncretic = self._find_syncretic()

    def _count_form(self, word: Word, children: Mapping[int, list[Word]]) -> None:
        number = word.feats.get("Number")
        if word.feats.get("VerbForm") == "Fin":
            if word.feats.get("Person", "3") != "3":
                return
            # Older English treebanks give plural verbs no Number; their subjects tell it.
            if number is None:
                clause = children[word.head if word.upos == "AUX" else word.id]
                subjects = [w for w in clause if w.deprel.startswith("nsubj") and w.upos == "NOUN"]
                number = subjects[0].feats.get("Number") if subjects else None
        if number in OTHER_NUMBER and not any(feature in word.feats for feature in _IRREGULAR):
            slot = _slot(word, word.feats, determiner_of(children[word.head]))
            self._forms[slot, number][word.form.lower()] += 1

    def _count_modifier(self, word: Word, number: str) -> None:
        self._modifies[word.form.lower(), number] += 1
        if number == "Plur" and "Number" in word.feats:
            self._plural_matches[word.deprel, word.upos, word.feats["Number"] == number] += 1

    def _find_syncretic(self) -> set[object]:
        """The kinds of word that mostly have one form for both numbers, as English past verbs."""
        votes: Counter[object] = Counter()
        for (slot, number), forms in self._forms.items():
            if number == "Sing" and (plurals := self._forms.get((slot, "Plur"))):
                votes[slot[1:]] += 1 if forms.keys() & plurals.keys() else -1
        return {kind for kind, vote in votes.items() if vote > 0}

    def agrees(self, modifier: Word) -> bool:
        """Whether its Number is its noun's, as for German "mein", or its own, as for "my"."""
        kind = (modifier.deprel, modifier.upos)
        return "Number" in modifier.feats and (
            self._plural_matches[*kind, True] >= 4 * self._plural_matches[*kind, False]
        )

    def suits(self, modifier: Word, number: str) -> bool:
        """Whether a word that does not inflect goes with this number: "the" does, "many" not."""
        wanted, other = (
            self._modifies[modifier.form.lower(), n] for n in (number, OTHER_NUMBER[number])
        )
        return wanted >= _SLIP * (wanted + other) or (other < 3 and modifier.upos == "ADJ")

    def inflect(self, word: Word, number: str, noun: Word, determiner: str = "") -> str | None:
        """The one form that `word` has when `noun` has this number, if there is one."""
        own = _slot(word, word.feats, determiner)
        if self._usual(own, OTHER_NUMBER[number]) != word.form.lower():
            return None
        # Many languages mark gender in the singular only.
        genderless = {name: value for name, value in word.feats.items() if name != "Gender"}
        gendered = genderless | {n: v for n, v in noun.feats.items() if n == "Gender"}
        slots = [_slot(word, feats, determiner) for feats in (gendered, genderless)]
        slot = next((slot for slot in slots if (slot, number) in self._forms), None)
        if slot is None or (form := self._usual(slot, number)) is None:
            return None
        if form == word.form.lower():
            return word.form
        # Where number rarely shows, two rare forms are likelier variants: "learnt", "learned".
        # A rare determiner is likely to be archaic: "solches Argument".
        is_doubtful = slot[1:] in self._syncretic or word.upos == "DET"
        if is_doubtful and self._forms[slot, number][form] < 3:
            return None
        if word.form.isupper() and len(word.form) > 1:
            return form.upper()
        return form.capitalize() if word.form[0].isupper() else form

    def _usual(self, slot: _Slot, number: str) -> str | None:
        forms = self._forms.get((slot, number), Counter())
        usual = [form for form, count in forms.items() if count > 2 * _SLIP * forms.total()]
        return usual[0] if len(usual) == 1 and usual[0][0].isalpha() else None
