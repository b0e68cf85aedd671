"""What the report says of steering and of transfer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from probegrid.scores.directions import (
    COST,
    GENERATIONS,
    NUMBERS,
    RANDOM,
    STEERING,
    TRANSFER,
    WRONG_WAY,
)
from probegrid.text import listing

if TYPE_CHECKING:
    from probegrid.report.findings import Evidence
    from probegrid.report.tables import Table

_MOST_NAMED = 6


def steering_findings(found: Evidence) -> Iterator[str | Table]:
    """The effect and the cost at the strongest cell, and the texts written there."""
    from probegrid.figures.directions import at_cell, steered_cells, steering_metric
    from probegrid.report.findings import interval, where
    from probegrid.report.tables import NOTHING, Table
    from probegrid.scores.frames import read_table

    rows = read_table(found.files[STEERING], NUMBERS)
    if not (cells := steered_cells(rows)):
        return
    about, cell, metric = found.about, cells[0], steering_metric(rows)
    rows = at_cell(rows, cell).query("subset == 'all'")
    ends = {(r.method == RANDOM, r.strength, r.metric): r for r in rows.itertuples()}

    def shown(strength: float, name: str, at_random: bool = False) -> str:
        row = ends.get((at_random, strength, name))
        return interval(row.value, row.low, row.high) if row else NOTHING

    strengths = sorted(set(rows["strength"]))
    errors = {
        s: ends[False, s, "error_rate"].value for s in strengths if (False, s, "error_rate") in ends
    }
    flips = [s for s in errors if s > 0 and errors[s] > 0.5]
    place, strength = where(next(rows.itertuples())), (flips or strengths[-1:])[0]
    text = f"Steering moves {about.model} most {place}. At strength {strength:g}"
    if errors:
        first = ", the least at which most items do," if flips else ""
        ours, chance = (shown(strength, "error_rate", at_random) for at_random in (False, True))
        text += f"{first} it gives the twin's answer at a rate of {ours}, against "
        text += f"{chance} along a random direction."
    else:
        text += f" the surprisal changes by {shown(strength, metric)} bits."
    yield text
    yield (
        f"There the cost on unrelated predictions is {shown(strength, COST)} nats, and a share "
        f"{shown(strength, WRONG_WAY)} of the items move the wrong way."
    )
    names = {metric: "Effect", "error_rate": "Twin's answer", WRONG_WAY: "Wrong way", COST: "Cost"}
    lines = [["Strength", *names.values(), "Random: effect", "Random: cost"]]
    lines += [
        [
            f"{s:g}",
            *(shown(s, name) for name in names),
            shown(s, metric, True),
            shown(s, COST, True),
        ]
        for s in strengths
    ]
    unit = {"restored": "a share of a full swap's", "log_odds": "in log odds"}.get(
        metric, "in bits"
    )
    yield Table(f"Steering {place}", f"The effect is {unit}, and the cost is in nats.", 0, lines)
    if GENERATIONS in found.files:
        texts = read_table(found.files[GENERATIONS], NUMBERS)
        texts = texts.merge(texts[["region", "layer", "component", "head"]].head(1))
        lines = [["Prompt", *(f"Strength {s:g}" for s in strengths)]]
        for _, of_item in texts.groupby("item", sort=False):
            prompt = of_item["prompt"].iloc[0]
            lines.append([prompt if len(prompt) <= 160 else "…" + prompt[-160:], *of_item["text"]])
        note = "The first test items, each steered toward its twin's label."
        yield Table(
            f"What it writes, steered {where(next(texts.itertuples()))}", note, len(lines[0]), lines
        )


def transfer_findings(found: Evidence) -> Iterator[str]:
    """For each probe and direction, what is shown to transfer at the cell where it is used most."""
    from probegrid.figures.directions import transfer_cells
    from probegrid.report.findings import where
    from probegrid.scores.frames import read_table

    rows = read_table(found.files[TRANSFER], NUMBERS)
    if not (cells := transfer_cells(rows)):
        return
    crossing = {
        f"{a}→{b}": f"from {a} to {b}"
        for a, b in zip(rows["from"], rows["to"], strict=True)
        if a != b
    }
    claims = [c for c in found.claims if c.subset in crossing]
    if not claims:
        yield "No transfer can be claimed: no target has new words with its source's labels."
    for method in dict.fromkeys(c.method for c in claims):
        of_method = [c for c in claims if c.method == method]
        if not (here := [c for c in of_method if c.cell == cells[0]]):
            continue
        name, is_probe = method.partition(":")[2], here[0].metric == "accuracy"
        subject = f"the {name} probe" if is_probe else f"the effect of {name}"
        verdicts = {
            "above": "transfers",
            "below": "gives inverted labels" if is_probe else "does not transfer",
            "undecided": "is undecided",
        }
        parts = []
        for shown, verb in verdicts.items():
            if ways := [crossing[c.subset] for c in here if c.shown == shown]:
                count = f"in {len(ways)} of the {len(here)} directions"
                named = len(ways) <= _MOST_NAMED and not len(here) == len(ways) > 2
                parts.append(f"{verb} {listing(ways) if named else count}")
        text = f"In {found.about.model} {where(here[0])}, on new words, "
        text += f"{subject} {'; it '.join(parts)}."
        inverted = [c for c in of_method if is_probe and c.shown == "below" and c not in here]
        if inverted and all(c.shown != "below" for c in here):
            text += f" Its labels are inverted {crossing[inverted[0].subset]} {where(inverted[0])}."
        yield text
