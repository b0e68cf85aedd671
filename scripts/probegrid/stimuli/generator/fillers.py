"""What a slot can hold: a word's form under each label, ready for either twin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from probegrid.stimuli.generator.lexicon import Form
from probegrid.stimuli.generator.slots import Link, Slot

# One form for each of the template's labels. They are all the same in a slot that does not flip.
Filler = tuple[Form, ...]


@dataclass(frozen=True, slots=True)
class Grammar:
    """Each slot's fillers, in sentence order, and the links that a choice of them must meet."""

    fillers: Mapping[str, tuple[Filler, ...]]
    links: tuple[Link, ...]


def slot_fillers(slot: Slot, flipped: str | None, labels: Sequence[str]) -> tuple[Filler, ...]:
    if flipped is None:
        return tuple((form,) * len(labels) for form in slot.forms)
    families: dict[object, dict[str, Form]] = {}
    for form in slot.forms:
        rest = tuple(sorted(item for item in form.features.items() if item[0] != flipped))
        families.setdefault(rest, {}).update(dict.fromkeys(form.features[flipped], form))
    for family in families.values():
        if missing := [label for label in labels if label not in family]:
            raise slot.node.error(
                f"the twin flips `{flipped}` here, but `{next(iter(family.values())).text}` has "
                f"no form that differs from it only in being {missing[0]}. List one under the "
                "class's `forms`, and do not rule it out with `where`."
            )
    return tuple(tuple(family[label] for label in labels) for family in families.values())


def without_dead_ends(grammar: Grammar) -> Grammar:
    """Leave out the fillers that no filler of a linked slot goes with."""
    fillers = dict(grammar.fillers)
    changed = True
    while changed:
        changed = False
        for link in grammar.links:
            for one, two in ((link.own, link.other), (link.other, link.own)):
                offered = {v for f in fillers[two.slot] for v in f[0].features[two.feature]}
                kept = tuple(
                    f for f in fillers[one.slot] if offered.intersection(f[0].features[one.feature])
                )
                if not kept:
                    raise link.node.error(
                        f"no word's {one.slot}.{one.feature} is among the values of "
                        f"{two.slot}.{two.feature} ({', '.join(sorted(offered))}). "
                        "Check the spelling, add words, or loosen `where`."
                    )
                changed |= len(kept) < len(fillers[one.slot])
                fillers[one.slot] = kept
    return Grammar(fillers, grammar.links)
