"""Lexicon files: classes of words, each word with its forms and features."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from probegrid.stimuli.generator.nodes import Node, read_nodes

Features = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class Form:
    """One form of a word, with the features of both. A word's lemma is its first form."""

    text: str
    lemma: str
    features: Features


@dataclass(frozen=True, slots=True)
class WordClass:
    name: str
    path: Path
    forms: tuple[Form, ...]


def feature_values(forms: Iterable[Form], feature: str) -> tuple[str, ...]:
    """Every value that the forms have for a feature, in the lexicon's order."""
    return tuple(dict.fromkeys(v for form in forms for v in form.features.get(feature, ())))


def read_lexicons(paths: Sequence[Path]) -> dict[str, WordClass]:
    classes: dict[str, WordClass] = {}
    for path in paths:
        for name, node in read_nodes(path).mapping().items():
            if name in classes:
                raise node.error(f"{classes[name].path} has a class of this name. Rename one.")
            classes[name] = WordClass(name, path, tuple(_read_class(node)))
    return classes


def _read_class(node: Node) -> Iterator[Form]:
    fields = node.fields(["groups"], ["forms"])
    paradigm = _read_paradigm(fields["forms"]) if "forms" in fields else [{}]
    lemmas: set[str] = set()
    groups = fields["groups"].items()
    # Every group sets the same features, so that a misspelt one cannot pass for a new one.
    keys = list(dict.fromkeys(["words", *groups[0].mapping()]))
    for group in groups:
        entries = group.fields(keys)
        words = entries.pop("words")
        shared = _read_features(entries)
        for name in shared:
            if name in paradigm[0]:
                raise entries[name].error("`forms` already sets this feature. Remove it here.")
        for word in words.items():
            texts = _split_forms(word, len(paradigm))
            lemma = texts[0]
            if lemma in lemmas:
                raise word.error(f"`{lemma}` is in this class twice. Keep it in one group.")
            lemmas.add(lemma)
            for text, own in zip(texts, paradigm, strict=True):
                yield Form(text, lemma, {**shared, **own, "lemma": (lemma,)})


def _read_paradigm(node: Node) -> list[Features]:
    paradigm: list[Features] = []
    for item in node.items():
        features = _read_features(item.mapping())
        if features in paradigm:
            raise item.error("two forms have the same features. Change or remove one.")
        if paradigm and features.keys() != paradigm[0].keys():
            raise item.error(f"give every form the same features: {', '.join(paradigm[0])}.")
        paradigm.append(features)
    return paradigm


def _read_features(entries: Mapping[str, Node]) -> Features:
    if "lemma" in entries:
        raise entries["lemma"].error("a word's lemma is its first form. Rename this feature.")
    return {name: values.texts() for name, values in entries.items()}


def _split_forms(word: Node, count: int) -> list[str]:
    texts = [text.strip() for text in word.text().split("/")]
    if len(texts) != count or not all(texts):
        raise word.error(
            f"`{word.text()}` must have {count} form(s), one for each item of the class's "
            "`forms`. Put `/` between forms and a comma between words."
        )
    return texts
