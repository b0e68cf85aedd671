"""A template's slots, the links between them, and the words that can fill each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from probegrid.stimuli.generator.lexicon import Form, WordClass, feature_values
from probegrid.stimuli.generator.nodes import Node


@dataclass(frozen=True, slots=True)
class Slot:
    """`forms` are those of `word_class` that pass `where`. Fixed text has no class."""

    node: Node
    word_class: WordClass | None
    forms: tuple[Form, ...]


@dataclass(frozen=True, slots=True)
class Reference:
    """A feature of the word in a slot, written `SUBJ.number`."""

    slot: str
    feature: str


@dataclass(frozen=True, slots=True)
class Link:
    """Two features that must share a value: both agreement and selection come to this."""

    node: Node
    own: Reference
    other: Reference


def check_column_name(node: Node, name: str) -> None:
    if not name.replace("-", "_").isidentifier():
        raise node.error("make this name of letters, digits, `_` and `-`, with no digit first.")


def read_slots(node: Node, classes: Mapping[str, WordClass]) -> dict[str, Slot]:
    slots: dict[str, Slot] = {}
    for name, child in node.mapping().items():
        check_column_name(child, name)
        if name.casefold() in ("pair", "label", "split") or name == "MASK":
            raise child.error("the pairs table keeps this name for itself. Rename the slot.")
        if name.casefold() in map(str.casefold, slots):
            raise child.error("another slot's name differs from this only in case. Rename one.")
        slots[name] = _read_slot(child, classes)
    return slots


def _read_slot(node: Node, classes: Mapping[str, WordClass]) -> Slot:
    if node.is_text:
        return Slot(node, None, (Form(node.text(), node.text(), {}),))
    fields = node.fields(["from"], ["where", "agree", "suits"])
    fields["from"].check_known("word class", fields["from"].text(), classes)
    word_class = classes[fields["from"].text()]
    forms = word_class.forms
    for feature, child in (fields["where"].mapping() if "where" in fields else {}).items():
        child.check_known("feature", feature, forms[0].features)
        wanted = child.texts()
        for value in wanted:
            child.check_known("value", value, feature_values(word_class.forms, feature))
        forms = tuple(f for f in forms if any(v in wanted for v in f.features[feature]))
        if not forms:
            raise child.error(f"no word of `{word_class.name}` meets all of `where`. Loosen it.")
    return Slot(node, word_class, forms)


def read_reference(node: Node, slots: Mapping[str, Slot]) -> Reference:
    slot, dot, feature = node.text().partition(".")
    if not dot:
        raise node.error(f"write `{slot}` as a slot and a feature, such as `SUBJ.number`.")
    return _reference(node, slots, slot, feature)


def _reference(node: Node, slots: Mapping[str, Slot], slot: str, feature: str) -> Reference:
    node.check_known("slot", slot, slots)
    if slots[slot].word_class is None:
        raise node.error(f"{slot} is fixed text and has no features. Give it `from`.")
    node.check_known(f"feature of {slot}", feature, slots[slot].forms[0].features)
    return Reference(slot, feature)


def read_links(slots: Mapping[str, Slot], classes: Mapping[str, WordClass]) -> list[Link]:
    links = []
    for name, slot in slots.items():
        fields = {} if slot.node.is_text else slot.node.mapping()
        for key in ("agree", "suits"):
            for feature, node in (fields[key].mapping() if key in fields else {}).items():
                own = _reference(node, slots, name, feature)
                if key == "agree":
                    other = _reference(node, slots, node.text(), feature)
                else:
                    other = read_reference(node, slots)
                if other.slot == name:
                    raise node.error("a slot cannot depend on itself. Name another slot.")
                links.append(Link(node, own, other))
                _check_spelling(links[-1], slots, classes)
    return links


def _check_spelling(
    link: Link, slots: Mapping[str, Slot], classes: Mapping[str, WordClass]
) -> None:
    """Within one file, a value that no word has is a typo, and would hide words in silence."""
    own, other = slots[link.own.slot].word_class, slots[link.other.slot].word_class
    if own is None or other is None or own.path != other.path:
        return
    forms = (form for each in classes.values() if each.path == own.path for form in each.forms)
    known = feature_values(forms, link.other.feature)
    for value in feature_values(slots[link.own.slot].forms, link.own.feature):
        if value not in known:
            raise link.node.error(
                f"`{own.name}` in {own.path} asks for `{value}`, but no word there has that "
                f"`{link.other.feature}`. Use one of: {', '.join(known)}."
            )


def linked_to(start: Reference, links: Sequence[Link]) -> list[Reference]:
    """`start` and every feature that is tied to it, directly or through others."""
    found = [start]
    for reference in found:
        for link in links:
            if reference in (link.own, link.other):
                found += [end for end in (link.own, link.other) if end not in found]
    return found
