"""Template files: a sentence's slots, and the feature that its twin flips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.generator.fillers import Grammar, slot_fillers, without_dead_ends
from probegrid.stimuli.generator.lexicon import feature_values, read_lexicons
from probegrid.stimuli.generator.nodes import Node, read_nodes
from probegrid.stimuli.generator.slots import (
    Reference,
    Slot,
    check_column_name,
    linked_to,
    read_links,
    read_reference,
    read_slots,
)

_DATA = Path(__file__).parents[2] / "data"


@dataclass(frozen=True, slots=True)
class Template:
    """An annotation of one reference copies that feature; one of two says if they match."""

    name: str
    target: str
    answers: str | dict[str, list[str]]
    labels: tuple[str, ...]
    grammar: Grammar
    distinct: tuple[str, ...]
    annotations: Mapping[str, tuple[Reference, ...]]


def template_files(name: str) -> tuple[Path, ...]:
    """The file of a built-in name or a path, then the lexicons that it uses."""
    path, fields = _open(name)
    return (path, *_lexicon_files(fields["lexicons"]))


def load_template(name: str) -> Template:
    _, fields = _open(name)
    classes = read_lexicons(_lexicon_files(fields["lexicons"]))
    slots = read_slots(fields["slots"], classes)
    links = read_links(slots, classes)
    flip = read_reference(fields["flip"], slots)
    labels = feature_values(slots[flip.slot].forms, flip.feature)
    if len(labels) < 2:
        raise fields["flip"].error(f"every word here is {labels[0]}. A twin needs a second value.")
    flipping = linked_to(flip, links)
    flipped = {reference.slot: reference.feature for reference in flipping}
    if len(flipped) < len(flipping):
        raise fields["flip"].error("two features of one slot are tied to this. Untie one.")
    grammar = Grammar(
        {key: slot_fillers(slot, flipped.get(key), labels) for key, slot in slots.items()},
        # Fillers agree in the flipped feature by construction.
        tuple(link for link in links if link.own not in flipping),
    )
    answers = _read_answers(fields["answers"], labels) if "answers" in fields else "pair"
    target = _read_target(fields["target"], grammar, answers)
    annotations = fields["annotations"].mapping() if "annotations" in fields else {}
    distinct = fields["distinct"].texts() if "distinct" in fields else ()
    for slot in distinct:
        fields["distinct"].check_known("slot", slot, slots)
    return Template(
        name,
        target,
        answers,
        labels,
        without_dead_ends(grammar),
        distinct,
        {key: _read_annotation(key, node, slots) for key, node in annotations.items()},
    )


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # A name that is too long, or a folder that may not be read.
        return False


def _built_in(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((_DATA / folder).glob("*.yaml"))}


def _open(name: str) -> tuple[Path, dict[str, Node]]:
    built_in = _built_in("templates")
    path = built_in.get(name, Path(name))
    if not _is_file(path):
        raise UserError(
            f"The template `{name}` is neither a file nor built in. Give a path from the "
            f"working directory, or one of: {', '.join(built_in)}."
        )
    required = ["lexicons", "slots", "flip", "target"]
    return path, read_nodes(path).fields(required, ["answers", "distinct", "annotations"])


def _lexicon_files(node: Node) -> list[Path]:
    built_in = _built_in("lexicons")
    paths = [built_in.get(name, node.path.parent / name) for name in node.texts()]
    for path in paths:
        if not _is_file(path):
            raise node.error(
                f"there is no file {path}. Give a path from the template's folder, "
                f"or a built-in lexicon: {', '.join(built_in)}."
            )
    return paths


def _read_target(node: Node, grammar: Grammar, answers: object) -> str:
    target = node.text()
    node.check_known("region", target, [s for s in grammar.fillers if not s.startswith("_")])
    changing = [
        slot
        for slot, fillers in grammar.fillers.items()
        if any(form.text != filler[0].text for filler in fillers for form in filler)
    ]
    if not set(changing) - {target}:
        raise node.error(
            f"nothing but {target} can differ between twins, so a model has no cue to it. "
            "Let it `agree` with another slot in the flipped feature."
        )
    if target not in changing and answers != "surprisal":
        raise node.error(
            f"{target} is the same in both twins. Let it `agree` in the flipped feature, "
            "or set `answers: surprisal`."
        )
    return target


def _read_answers(node: Node, labels: Sequence[str]) -> str | dict[str, list[str]]:
    if not node.is_text:
        return {label: list(words.texts()) for label, words in node.fields(labels).items()}
    node.check_known("answers", node.text(), ["english_verb_number", "pair", "surprisal"])
    if node.text() == "english_verb_number" and set(labels) != {"singular", "plural"}:
        raise node.error(
            f"this needs the labels singular and plural, not {', '.join(labels)}. Use `pair`."
        )
    return node.text()


def _read_annotation(name: str, node: Node, slots: Mapping[str, Slot]) -> tuple[Reference, ...]:
    check_column_name(node, name)
    references = tuple(read_reference(item, slots) for item in node.items())
    if len(references) > 2:
        raise node.error("give one feature to copy, or two to compare.")
    return references
