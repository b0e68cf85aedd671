"""What the report says of a search."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite
from typing import TYPE_CHECKING

from probegrid.scores.searches import (
    CIRCUIT,
    ENOUGH,
    FAITHFULNESS,
    NUMBERS,
    SUMMARY,
    UNITS,
    Faithfulness,
    Summary,
    label,
)
from probegrid.scores.tidy import read_rows
from probegrid.text import listing

if TYPE_CHECKING:
    from probegrid.report.findings import Evidence
    from probegrid.report.network import Network
    from probegrid.report.tables import Table

_LISTED, _STABLE = 20, 0.9
_VERDICTS = {"above": "helps", "below": "hinders"}


def search_findings(found: Evidence) -> Iterator[str | Table | Network]:
    """Sentences on the chosen circuit, and tables of the circuits and the best units."""
    from probegrid.report.findings import interval, number
    from probegrid.report.network import network
    from probegrid.report.tables import NOTHING, Table
    from probegrid.scores.frames import read_table

    about, summary = found.about, Summary.load(found.files[SUMMARY])
    rows = read_rows(found.files[FAITHFULNESS], Faithfulness)
    chosen = {row.ablation: row for row in rows if row.size == summary.size}
    twin, mean, over = chosen["twin"], chosen["mean"], summary.over
    circuit = f"{summary.kept:,} of the {summary.units:,} {over} of {about.model}"
    items = f"{summary.tested_on:,} {'held-out items' if summary.held_out else 'items'}"
    if not isfinite(twin.low):
        yield (
            f"No circuit of {over} can be judged in {about.model}: on {items}, giving them all "
            "the twin's values is not seen to change its answer."
        )
    else:
        text = (
            f"A circuit of {circuit} keeps {interval(*twin[4:7])} of their effect on {items}, "
            f"against {number(twin.random)} for random circuits of its size."
        )
        yield text + " It was chosen on those same items." * (not summary.held_out)
        if not summary.is_enough:
            yield f"No size that was tried reached {ENOUGH}, and that is the largest."
        stability = read_table(found.files[CIRCUIT], NUMBERS)["stability"]
        text = f"{(stability >= _STABLE).sum():,} of its {over} are chosen in {_STABLE:.0%} or more"
        text += " of resamples of the pairs."
        if isfinite(mean.low):
            text += f" With the others mean-ablated it keeps {interval(*mean[4:7])}."
        yield text
        if summary.areas:
            yield f"Its {listing([f'{n} is {number(v, 3)}' for n, v in summary.areas.items()])}."
    if summary.unexplained:
        shares = [f"{share:.0%} in {name}" for name, share in summary.unexplained.items()]
        yield f"Of the states' variance, the dictionaries leave unexplained {listing(shares)}."

    if over == "edges" and summary.kept:
        yield network(
            f"graph_{found.method.partition(':')[2]}", read_table(found.files[CIRCUIT], NUMBERS)
        )
    lines = [["Ablation", "Size", "Kept", "Faithfulness", "Random"]]
    lines += [
        [r.ablation, f"{r.size:,}", f"{r.kept:,}", interval(*r[4:7]), number(r.random)]
        for r in rows
    ]
    note = "All else has the twin's values, or the mean. The whole model has 1, and no unit 0."
    yield Table(f"Circuits of {over}", note, 1, lines)
    claims = {c.head: c for c in found.claims if c.method == found.method}
    lines = [["Unit", "Verdict", "Score", "Exact effect", "Stability"]]
    for unit in read_table(found.files[UNITS], NUMBERS).head(_LISTED).to_dict("records"):
        claim = claims.get(name := label(unit["unit"], unit["receiver"]))
        exact = [unit[column] for column in NUMBERS[4:]]
        lines.append([
            name,
            _VERDICTS.get(claim.shown, claim.shown) if claim else "not tested",
            interval(*(unit[column] for column in NUMBERS[:3]), digits=3),
            interval(*exact, digits=3) if isfinite(exact[0]) else NOTHING,
            number(unit["stability"]),
        ])  # fmt: skip
    note = f"The change in {summary.metric} when the unit takes the twin's values. A verdict says "
    yield Table(
        f"The best {over}", note + "whether it is shown to help the right answer.", 2, lines
    )
