"""English present-tense verbs by number, from LemmInflect's dictionary."""

from collections.abc import Iterable


def present_tense_verbs(words: Iterable[str]) -> dict[str, list[str]]:
    """Those of `words` that agree with a third-person subject of one number only.

    >>> present_tense_verbs(["is", "are", "am", "be", "walks", "walk", "walked", "can", "the"])
    {'singular': ['is', 'walks'], 'plural': ['are', 'walk']}
    """
    from lemminflect import getAllInflections, getAllLemmas

    verbs: dict[str, list[str]] = {"singular": [], "plural": []}
    for word in words:
        lemmas = getAllLemmas(word, upos="VERB").get("VERB", ())
        tables = [getAllInflections(lemma, upos="VERB") for lemma in lemmas]
        singular = any(word in table.get("VBZ", ()) for table in tables)
        plural = any(word in table.get("VBP", ()) and "VBZ" in table for table in tables)
        if singular != plural and word not in _NOT_BY_NUMBER:
            verbs["singular" if singular else "plural"].append(word)
    return verbs


# The dictionary inflects the modals as if they were "to can" and "to will".
_NOT_BY_NUMBER = {"am", "can", "could", "may", "might", "must", "shall", "should", "will", "would"}
